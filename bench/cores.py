"""Times Forerun beside ONNX Runtime on more and more threads, for machines with many cores.

Needs PyTorch, torchvision, onnx and onnxruntime. Each cell is the median time in ms of Forerun,
that of ONNX Runtime, and their ratio. The decoder's is the time of a token.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import loops
import onnxruntime
import random_decoder
from bursts import SETTLING_TIME, median_ms
from torch_networks import NETWORKS

import forerun

PROMPT, REPLY = 120, 40


def time_network(name: str, folder: Path, threads: int, seconds: float) -> list[float]:
    path = NETWORKS[name].exported(folder / f"{name}.onnx")
    x = NETWORKS[name].sample(1).numpy()
    model = forerun.load(path, threads=threads)
    ours = median_ms(lambda: model(x), seconds)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    return [ours, median_ms(lambda: session.run(None, {"x": x}), seconds)]


def time_tokens(make_loop: Callable[[Path, int], loops.Loop], path: Path, threads: int) -> float:
    loop = make_loop(path, threads)
    token, times = loop.read(list(range(PROMPT))), []
    for _ in range(REPLY):
        start = time.perf_counter()
        token = loop.read([token])
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def time_decoder(size: str, folder: Path, threads: int) -> list[float]:
    path = folder / f"decoder-{size}.onnx"
    if not path.exists():
        random_decoder.write(size, path)
    return [
        time_tokens(make, path, threads) for make in (loops.forerun_loop, loops.onnxruntime_loop)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = ["resnet50", "mobilenet_v2", "minilm", "135m"]
    known = ", ".join([*NETWORKS, *random_decoder.SIZES])
    parser.add_argument("rows", nargs="*", default=rows, help=known)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 4, 8, 16])
    parser.add_argument("--seconds", type=float, default=0.4, help="for each figure")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "forerun-gpu")
    given = parser.parse_args()

    print("| Model | " + " | ".join(f"{threads} threads" for threads in given.threads) + " |")
    print("|---|" + "--:|" * len(given.threads))
    for row in given.rows:
        cells = [row]
        for threads in given.threads:
            time.sleep(SETTLING_TIME)
            if row in NETWORKS:
                ours, theirs = time_network(row, given.cache, threads, given.seconds)
            else:
                ours, theirs = time_decoder(row, given.cache, threads)
            cells.append(f"{ours:.3g} / {theirs:.3g} = {theirs / ours:.2f}x")
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
