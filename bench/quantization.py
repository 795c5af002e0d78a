"""Forerun's quantiser beside ONNX Runtime's, on pretrained models and the same samples.

    make bench-quantization

An error is that of the first output against the float model's, on samples that neither quantiser
has seen, as the root mean square of the change over that of the output. Both files run in both
runtimes, and ours counts with its worse result and theirs with its better. The speed is that of
Forerun on its own file, against the faster of ONNX Runtime and OpenVINO on the float one;
"Float" is the same for Forerun on the float one.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pretrained
import report
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from pretrained import Array
from runtimes import Job
from timing import Contender, isolated, race

import forerun

ROOT = Path(__file__).parents[1]
MODELS = [*pretrained.REPOSITORIES, "minilm", "digits"]
TITLES = (
    "Model | Error | ONNX Runtime's | Layers in float | Time, s | ONNX Runtime's | Float | Speed"
)
Feed = dict[str, Array]


def sentences(count: int) -> list[Feed]:
    """Lines of the manual, as whole words of MiniLM's vocabulary."""
    vocabulary = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "vocab.txt")).read_text()
    numbers = {word: number for number, word in enumerate(vocabulary.split("\n"))}
    words = (ROOT / "docs/architecture.md").read_text().lower().split()
    known = np.array([numbers[word] for word in words if word in numbers])
    feeds = []
    for start in np.random.default_rng(0).integers(len(known) - 30, size=count):
        ids = np.array([[numbers["[CLS]"], *known[start : start + 30], numbers["[SEP]"]]])
        feeds.append({"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})
    return feeds


def prepare(name: str, path: Path, count: int, photographs: Path | None) -> list[Feed]:
    """Puts the float model at `path`, and gives its samples."""
    if name == "minilm":
        # A scale for each channel needs a later opset than the file has.
        model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
        onnx.save(onnx.version_converter.convert_version(model, 14), path)
        return sentences(count)
    if name == "digits":
        forerun.convert(ROOT / "examples/digits/digits.h5", path)
        rows = np.load(ROOT / "examples/digits/images.npy")[:count]
    else:
        pretrained.save_network(name, path)
        rows = pretrained.pictures(count, photographs)
    key = forerun.load(path).inputs[0].name
    return [{key: row[None]} for row in rows]


def quantize_in_onnxruntime(source: Path, target: Path, feeds: list[Feed]) -> None:
    rest = iter(feeds)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Feed | None:
            return next(rest, None)

    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        source, target, Reader(), per_channel=True, activation_type=unsigned
    )


def outputs(path: Path, feeds: list[Feed], threads: int) -> Array:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, threads
    session = onnxruntime.InferenceSession(path, options)
    return np.stack([session.run(None, feed)[0] for feed in feeds])


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def speed_ups(source: Path, ours: Path, feed: Feed, threads: int, seconds: float) -> list[float]:
    def contender(runtime: str, path: Path) -> Contender:
        job = Job(path, list(feed.values()), threads, list(feed))
        return Contender(runtime, job, list(outputs(source, [feed], threads)), tolerance=1)

    peers = [contender(runtime, source) for runtime in ("onnxruntime", "openvino")]
    own = [contender("forerun", path) for path in (source, ours)]
    times = [result["ms"] for result in isolated(race, own + peers, seconds, False)]
    return [min(times[2:]) / ms for ms in times[:2]]


def measure(name: str, folder: Path, options: argparse.Namespace) -> list[str]:
    source, ours, theirs = (folder / f"{name}-{kind}.onnx" for kind in ("float", "ours", "theirs"))
    feeds = prepare(name, source, options.samples + options.tests, options.photographs)
    tests, samples = feeds[: options.tests], feeds[options.tests :]
    settings = {"threads": options.threads, "tolerance": options.tolerance}
    made, our_time = timed(lambda: forerun.quantize(source, ours, samples, **settings))
    _, their_time = timed(lambda: quantize_in_onnxruntime(source, theirs, samples))
    exact = outputs(source, tests, options.threads)

    def errors_of(path: Path) -> list[float]:
        model = forerun.load(path, threads=options.threads)
        own = np.stack([next(iter(model.run(feed).values())) for feed in tests])
        both = own, outputs(path, tests, options.threads)
        return [float(np.linalg.norm(got - exact) / np.linalg.norm(exact)) for got in both]

    speeds: Sequence[float | None] = [None, None]
    if options.seconds:
        speeds = speed_ups(source, ours, tests[0], options.threads, options.seconds)
    return [
        name,
        report.number(max(errors_of(ours))),
        report.number(min(errors_of(theirs))),
        f"{len(made.float_layers)} of {len(made.float_layers) + made.quantized_layers}",
        report.number(our_time),
        report.number(their_time),
        *(report.number(speed, "x") for speed in speeds),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="*", default=MODELS, help=", ".join(MODELS))
    add("--samples", type=int, default=64, help="for each quantiser")
    add("--tests", type=int, default=16, help="further samples, on which the errors are measured")
    add("--photographs", type=Path, help="a folder to crop the pictures from")
    add("--tolerance", type=float)
    add("--threads", type=int, default=2)
    add("--seconds", type=float, default=0.5, help="for each runtime; 0 leaves the speed out")
    options = parser.parse_args()
    print(report.machine(), end="\n\n")
    print(f"| {TITLES} |\n|---|" + "---:|" * TITLES.count("|"))
    with tempfile.TemporaryDirectory() as folder:
        for name in options.models:
            print("|", " | ".join(measure(name, Path(folder), options)), "|", flush=True)


if __name__ == "__main__":
    main()
