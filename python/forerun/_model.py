"""Loading a model, and what it says about itself."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from forerun import _native
from forerun._error import Error
from forerun._extensions import Extension, separate
from forerun._origin import Bundle, Files

Path = str | os.PathLike[str]
Shapes = Mapping[str, Sequence[int | None]] | Sequence[int | None]


class Quantization(NamedTuple):
    """An integer q stands for the real number `scale * (q - zero_point)`."""

    scale: float
    zero_point: int


class _Tensor(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    quantization: Quantization | None


class TensorInfo(_Tensor):
    """An input or output. A free extent is None, and so is a shape whose rank is open."""

    aliases: tuple[str, ...] = ()
    """Other names that the file gives it."""
    labels: tuple[str, ...] = ()
    """What each index of its last axis stands for, where the file says."""


class Step(NamedTuple):
    """One row of a profile, under the file's own name for the layer."""

    name: str
    op: str
    device: str
    ms: float
    flops: float


class Model(_native.Model):
    """A loaded model, as `load` gives it. Any number of threads may run it at once.

    `model(x, y)` runs it on inputs given by position, and gives one array or a tuple of several.
    It also takes them as one list, dict or DataFrame, and writes to the arrays given as `out=`.
    It can be pickled. The pickle holds the content of its files, and not its state.
    """

    __module__ = "forerun"
    _origin: Files | Bundle
    _signature: str | None = None

    @property
    def inputs(self) -> list[TensorInfo]:
        """The inputs, in the order that a call takes them."""
        return _tensor_infos(self._inputs())

    @property
    def outputs(self) -> list[TensorInfo]:
        """The outputs, in the order that a call gives them."""
        return _tensor_infos(self._outputs())

    def profile(self, inputs: Mapping[str, Any]) -> list[Step]:
        """Runs once on a dict of inputs, and times each step."""
        return [Step(*row) for row in self._profile(inputs)]

    def clone(self) -> Model:
        """Another handle on the same weights, with a state of its own that starts as a copy."""
        other = Model(self)
        other._origin, other._signature = self._origin, self._signature
        return other

    def signature(self, name: str) -> Model:
        """One of the `signatures` that it was loaded with. They share their weights and state."""
        other = Model(self, name)
        other._origin, other._signature = self._origin, name
        return other

    def __copy__(self) -> Model:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Model:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._origin.bundle(), self._signature)

    def __repr__(self) -> str:
        def listed(tensors: list[TensorInfo]) -> str:
            return ", ".join(f"{t.name!r} {t.dtype} {t.shape}" for t in tensors)

        return f"<forerun.Model, {self.format}: {listed(self.inputs)} -> {listed(self.outputs)}>"


def load(
    model: Path | bytes | bytearray | memoryview,
    *,
    inputs: str | Iterable[str] | None = None,
    outputs: str | Iterable[str] | None = None,
    weights: Path | None = None,
    signature: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    precision: Literal["f32", "half"] = "f32",
    extensions: Extension | Iterable[Extension] | None = None,
    memory_limit: int | None = None,
    shapes: Shapes | None = None,
    seed: int | None = None,
    signatures: Iterable[str] | None = None,
) -> Model:
    """Loads a model. Its format is read from its content.

    Args:
        model: The path of a file or of a SavedModel folder, or the bytes of a file.
        inputs: Tensors that you will feed. One that is not an input cuts the graph there.
        outputs: The tensors to compute, in this order. By default, the model's own outputs.
        weights: A separate weights file.
        signature: The entry point, in a file that has several.
        device: "cpu", "gl" or "cuda".
        threads: The most threads that a run uses. By default, one for each core.
        precision: "f32" is the model's own; "half" the 16-bit float that the device is fastest in.
        extensions: Shared libraries that supply operators, and dicts of functions on arrays.
        memory_limit: The most bytes that the tensors of the load, and of each run, may take.
        shapes: Shapes for inputs, by name, in place of those that the file states. None is a free
            extent. A model with one input takes the shape alone.
        seed: Makes random operators draw the same numbers on every load.
        signatures: Further entry points, which `Model.signature` then gives.

    Raises:
        Error: The file, an option or the device cannot be used.
    """
    options = load_options(
        inputs=inputs,
        outputs=outputs,
        weights=weights,
        signature=signature,
        device=device,
        threads=threads,
        precision=precision,
        extensions=extensions,
        memory_limit=memory_limit,
        shapes=shapes,
        seed=seed,
        signatures=signatures,
    )
    source: str | bytes = (
        bytes(model) if isinstance(model, bytes | bytearray | memoryview) else os.fsdecode(model)
    )
    loaded = Model(source, options)
    loaded._origin = Files(source, options, loaded._files())
    return loaded


def load_options(
    *,
    inputs: str | Iterable[str] | None = None,
    outputs: str | Iterable[str] | None = None,
    weights: Path | None = None,
    signature: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    precision: Literal["f32", "half"] = "f32",
    extensions: Extension | Iterable[Extension] | None = None,
    memory_limit: int | None = None,
    shapes: Shapes | None = None,
    seed: int | None = None,
    signatures: Iterable[str] | None = None,
) -> dict[str, Any]:
    """The options of `load`, checked, as the native module takes them."""
    if precision not in ("f32", "half"):
        raise Error(f'precision is {precision!r}, expected "f32" or "half"')
    libraries, operators = separate(extensions)
    return {
        "inputs": _strings(inputs),
        "outputs": _strings(outputs),
        "weights": os.fsdecode(weights or ""),
        "signature": signature or "",
        "device": device,
        "threads": _count("threads", threads, bits=31),
        "precision": precision,
        "extensions": libraries,
        "operators": operators,
        "memory_limit": _count("memory_limit", memory_limit, bits=63),
        "shapes": _shapes(shapes),
        "seed": None if seed is None else _count("seed", seed, bits=64),
        "signatures": _strings(signatures),
    }


def _unpickle(bundle: Bundle, signature: str | None = None) -> Model:
    with bundle.unpacked() as (source, options):
        # The first version of the pickle lacks these options.
        model = Model(source, {"shapes": [], "seed": None, "signatures": []} | options)
    model._origin = bundle
    return model if signature is None else model.signature(signature)


def _strings(given: Path | Iterable[Path] | None) -> list[str]:
    if given is None:  # A process's first check against an abstract class is slow.
        return []
    if isinstance(given, str | os.PathLike):
        return [os.fsdecode(given)]
    return [os.fsdecode(item) for item in given]


def _count(name: str, given: int | None, bits: int) -> int:
    count = operator.index(given or 0)
    if not 0 <= count < 2**bits:
        raise Error(f"{name} is {count}, expected a number from 0 to {2**bits - 1}")
    return count


def _shapes(given: Shapes | None) -> list[tuple[str, list[int | None]]]:
    if given is None:
        return []
    named = given if isinstance(given, Mapping) else {"": given}
    return [
        (name, [None if n is None or n == -1 else _count("an extent", n, bits=63) for n in shape])
        for name, shape in named.items()
    ]


def _tensor_infos(rows: list[tuple[Any, ...]]) -> list[TensorInfo]:
    infos = []
    for name, dtype, shape, quantization, aliases, labels in rows:
        info = TensorInfo(
            name, np.dtype(dtype), shape, quantization and Quantization(*quantization)
        )
        info.aliases, info.labels = tuple(aliases), tuple(labels)
        infos.append(info)
    return infos
