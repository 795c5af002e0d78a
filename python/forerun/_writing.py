"""Writing a model of any format as ONNX, as it is or quantised."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from forerun import _native
from forerun._error import Error
from forerun._model import load_options

Path = str | os.PathLike[str]
MODES = ("int8", "weights8", "weights4")


class Converted(NamedTuple):
    """What was written. The sizes count side files."""

    opset: int
    bytes: int
    source_bytes: int


class QuantizeReport(NamedTuple):
    """What was written, and what it costs. The errors and the times are None without samples."""

    opset: int
    bytes: int
    source_bytes: int
    calibration_samples: int
    held_back_samples: int
    calibration: str
    quantized_layers: int
    float_layers: list[tuple[str, float]]
    tolerance: float
    error_of_all: float | None
    error: float | None
    float_ms: float | None
    quantized_ms: float | None


def convert(model: Path, save: Path, *, largest_file: int = 2**31 - 1, **options: Any) -> Converted:
    """Writes a model as ONNX. `options` are those of `load`.

    A file that would have more than `largest_file` bytes gets its weights in a side file.

    Raises:
        Error: ONNX cannot say the model, or a file cannot be used. A file at `save` stays whole.
    """
    paths = os.fsdecode(model), os.fsdecode(save)
    fields = _native.convert(*paths, load_options(**options), largest_file)
    return Converted(**fields)


def quantize(
    model: Path,
    save: Path,
    samples: Any = None,
    *,
    mode: Literal["int8", "weights8", "weights4"] = "int8",
    tolerance: float | None = None,
    **options: Any,
) -> QuantizeReport:
    """Writes a model as quantised ONNX. `options` are those of `load`.

    Args:
        samples: A batch, or a list or an iterator of batches, which is read once. A batch is an
            array, a dict of arrays by input, or a tuple of arrays in the order of the inputs.
        mode: "int8" needs samples. The others round only the weights.
        tolerance: The most relative error of an output. By default 0.1, or 0.3 for "weights4".

    Raises:
        Error: As in `convert`; a sample does not fit; or the error stays past the tolerance.
    """
    if mode not in MODES:
        raise Error(f"mode is {mode!r}, expected one of {', '.join(MODES)}")
    batches = _batches(samples)

    def next_batch(names: list[str]) -> dict[str, Any]:
        batch = next(batches, None)
        if batch is None or isinstance(batch, Mapping):
            return dict(batch or {})
        arrays = batch if isinstance(batch, tuple) else (batch,)
        if len(arrays) != len(names):
            raise Error(f"a batch has {len(arrays)} arrays, and the inputs are {names}")
        return dict(zip(names, arrays, strict=True))

    paths = os.fsdecode(model), os.fsdecode(save)
    fields = _native.quantize(
        *paths, load_options(**options), next_batch, MODES.index(mode), tolerance
    )
    written = fields.pop("written")
    report = QuantizeReport(**fields)
    if not written:
        causes = ", ".join(f'"{name}" ({error:.3g})' for name, error in report.float_layers)
        raise Error(
            f"{paths[0]}: nothing was saved, as the error is {report.error:.3g} and the tolerance "
            f"{report.tolerance:.3g}; the layers that cost most are {causes}"
        )
    return report


def _batches(samples: Any) -> Iterator[Any]:
    if samples is None:
        return iter(())
    is_one = isinstance(samples, Mapping | tuple) or hasattr(samples, "shape")
    return iter([samples] if is_one or not isinstance(samples, Iterable) else samples)
