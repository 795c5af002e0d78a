"""Times the ONNX file of Xenova/all-MiniLM-L6-v2, whose batch and length are free.

    make bench-minilm

Forerun runs beside ONNX Runtime and OpenVINO on padded batches, after its answer is checked
against ONNX Runtime's. Then come the cost of a length that it has not seen, and its memory over
many shapes. The model is downloaded from Hugging Face, unless a path is given.
"""

from __future__ import annotations

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import report
from huggingface_hub import hf_hub_download
from runtimes import Job, load_forerun, open_onnxruntime
from timing import Contender, isolated, memory_mb, race
from workloads import VOCABULARY, Array

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
RUNTIMES = ["forerun", "onnxruntime", "openvino"]
TOLERANCE = 1e-4


def padded_batch(batch: int, length: int) -> list[Array]:
    """Rows of different lengths, each of which ends in padding."""
    random = np.random.default_rng(0)
    used = np.linspace(length * 7 // 8, length // 2, batch).astype(np.int64).clip(min=1)
    mask = (np.arange(length) < used[:, None]).astype(np.int64)
    return [random.integers(1, VOCABULARY, mask.shape) * mask, mask, np.zeros_like(mask)]


def reference(job: Job) -> list[Array]:
    return open_onnxruntime(job).outputs()


def new_length_ms(job: Job) -> list[float]:
    """For each length, how much longer its first run takes than its later ones."""
    model = load_forerun(job)
    model(*job.inputs)
    extra = []
    for length in range(8, 128):
        inputs = padded_batch(1, length)
        times = []
        for _ in range(4):
            start = time.perf_counter()
            model(*inputs)
            times.append((time.perf_counter() - start) * 1000)
        extra.append(times[0] - statistics.median(times[1:]))
    return extra


def memory_over_shapes(job: Job, count: int) -> list[float]:
    """The memory of the process after each quarter of `count` different shapes."""
    model = load_forerun(job)
    shapes = sorted(((b, n) for b in range(1, 513) for n in range(1, 513)), key=np.prod)[:count]
    model(*padded_batch(*shapes[-1]))
    sizes = []
    for quarter in np.array_split(np.random.default_rng(0).permutation(shapes), 4):
        for batch, length in quarter:
            model(*padded_batch(batch, length))
        sizes.append(memory_mb("VmRSS"))
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("model", type=Path, nargs="?")
    add("--threads", type=int, nargs="*", default=[1, 2])
    add("--seconds", type=float, default=0.5, help="for each runtime in each row")
    add("--shapes", type=int, default=2000, help="how many the memory is measured over")
    options = parser.parse_args()
    path = options.model or Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

    print(report.machine(), end="\n\n")
    table = report.Table(RUNTIMES, ["ms"])
    for threads in options.threads:
        for batch, length in ((b, n) for b in (1, 8) for n in (7, 128, 512)):
            job = Job(path, padded_batch(batch, length), threads, INPUTS)
            expected = isolated(reference, job)
            contenders = [Contender(runtime, job, expected, TOLERANCE) for runtime in RUNTIMES]
            results = isolated(race, contenders, options.seconds, False)
            row = report.Row(f"{batch} x {length}", threads)
            row.results = dict(zip(RUNTIMES, results, strict=True))
            table.print(row)

    job = Job(path, padded_batch(1, 128), 1, INPUTS)
    extra = isolated(new_length_ms, job)
    print(
        f"\nA new length adds {statistics.median(extra):.2f} ms (the median of {len(extra)}; "
        f"the 95th percentile is {np.percentile(extra, 95):.2f} ms)."
    )
    sizes = ", ".join(f"{mb:.1f}" for mb in isolated(memory_over_shapes, job, options.shapes))
    print(f"Memory after each quarter of {options.shapes} shapes: {sizes} MB.")


if __name__ == "__main__":
    main()
