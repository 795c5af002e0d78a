"""Times each family of operations on Tensor beside NumPy and PyTorch, after checking the answers.

    make bench-tensor
    make bench-tensor ARGS="'*_channels' --sizes medium"
    taskset -c 0 make bench-tensor

Each library is called from its own language, with the threads that it takes by default, and makes
a new result on each call. A ratio is the other's time over Forerun's.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import torch
from bursts import SETTLING_TIME, burst

PROGRAM = Path(__file__).parent.parent / "build/release/bin/forerun_arrays"
SHAPES = {"small": (1, 5, 4, 5), "medium": (2, 32, 50, 32), "large": (8, 64, 306, 64)}
LAYOUTS = ["nchw", "nhwc"]
ROUNDS = 3

Array = np.ndarray[Any, Any]
Calls = dict[str, Callable[[], Any]]


def stored(x: Array, layout: str) -> Array:
    """A copy that is indexed (batch, channel, height, width) and stored in `layout`."""
    return x.copy() if layout == "nchw" else x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)


def other(layout: str) -> str:
    return "nhwc" if layout == "nchw" else "nchw"


def make_operands(shape: tuple[int, ...]) -> dict[str, Array]:
    random = np.random.default_rng(0)
    return {
        "a": random.standard_normal(shape, np.float32),
        "b": random.random(shape, np.float32) + 0.1,
        "mask": random.random(shape) < 0.5,
        "bytes": random.integers(0, 256, shape, np.uint8),
        "bias": random.standard_normal((1, shape[1], 1, 1), np.float32),
        "weights": random.standard_normal((shape[3], shape[3]), np.float32),
    }


def in_layout(operands: dict[str, Array], layout: str) -> list[Array]:
    """The operands in their order, then `b` in the other layout, `a` as rows, and a copy of `a`."""
    a = operands["a"]
    own = [stored(x, layout) if x.ndim == 4 else x for x in operands.values()]
    return [
        *own,
        stored(operands["b"], other(layout)),
        a.reshape(-1, a.shape[3]),
        stored(a, layout),
    ]


def numpy_calls(operands: dict[str, Array], layout: str) -> Calls:
    a, b, mask, pixels, bias, weights, mixed, rows, out = in_layout(operands, layout)
    random, target = np.random.default_rng(7), other(layout)

    def softmax() -> Array:
        y = a - a.max(1, keepdims=True)
        np.exp(y, out=y)
        return np.divide(y, y.sum(1, keepdims=True), out=y)

    def top_k() -> Array:
        return np.take_along_axis(a, np.argsort(a, 1)[:, :-4:-1], 1)

    return {
        "full": lambda: np.full_like(a, 1.5),
        "normal": lambda: random.standard_normal(a.shape, np.float32),
        "add": lambda: a + b,
        "add_in_place": lambda: np.add(out, b, out=out),
        "add_mixed": lambda: a + mixed,
        "multiply_channels": lambda: a * bias,
        "add_scaled": lambda: a + 0.5 * b,
        "pow": lambda: b**2.2,
        "less": lambda: a < b,
        "where": lambda: np.where(mask, a, b),
        "clamp": lambda: a.clip(-0.5, 0.5),
        "exp": lambda: np.exp(a),
        "tanh": lambda: np.tanh(a),
        "cast": lambda: pixels.astype(np.float32),
        "sum": lambda: b.sum(),
        "mean_pixels": lambda: b.mean((2, 3), keepdims=True),
        "max_channels": lambda: a.max(1),
        "argmax_channels": lambda: a.argmax(1),
        "norm_channels": lambda: np.linalg.norm(a, axis=1),
        "softmax_channels": softmax,
        "top_k_channels": top_k,
        "matmul": lambda: rows @ weights,
        "change_layout": lambda: stored(a, target),
        "transpose": lambda: stored(a.swapaxes(2, 3), layout),
        "concatenate": lambda: np.concatenate((a, b), 1),
    }


def torch_calls(operands: dict[str, Array], layout: str) -> Calls:
    tensors = [torch.from_numpy(x).clone() for x in in_layout(operands, layout)]
    a, b, mask, pixels, bias, weights, mixed, rows, out = tensors
    formats = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}
    own, target = formats[layout], formats[other(layout)]
    return {
        "full": lambda: torch.full_like(a, 1.5),
        "normal": lambda: torch.randn(a.shape),
        "add": lambda: a + b,
        "add_in_place": lambda: out.add_(b),
        "add_mixed": lambda: a + mixed,
        "multiply_channels": lambda: a * bias,
        "add_scaled": lambda: torch.add(a, b, alpha=0.5),
        "pow": lambda: b.pow(2.2),
        "less": lambda: a < b,
        "where": lambda: torch.where(mask, a, b),
        "clamp": lambda: a.clamp(-0.5, 0.5),
        "exp": a.exp,
        "tanh": a.tanh,
        "cast": pixels.float,
        "sum": b.sum,
        "mean_pixels": lambda: b.mean((2, 3), keepdim=True),
        "max_channels": lambda: a.amax(1),
        "argmax_channels": lambda: a.argmax(1),
        "norm_channels": lambda: torch.linalg.vector_norm(a, dim=1),
        "softmax_channels": lambda: a.softmax(1),
        "top_k_channels": lambda: a.topk(3, 1)[0],
        "matmul": lambda: rows @ weights,
        "change_layout": lambda: a.contiguous(memory_format=target),
        "transpose": lambda: a.transpose(2, 3).contiguous(memory_format=own),
        "concatenate": lambda: torch.cat((a, b), 1),
    }


@dataclass
class Row:
    name: str
    size: str
    layout: str
    forerun: float  # Milliseconds, as are the other two.
    numpy: float
    torch: float

    def ratio(self) -> float:
        return min(self.numpy, self.torch) / self.forerun


def measure(size: str, layout: str, options: argparse.Namespace, folder: Path) -> Iterator[Row]:
    operands = make_operands(SHAPES[size])
    for name, operand in operands.items():
        np.save(folder / name, operand)
    peers = [numpy_calls(operands, layout), torch_calls(operands, layout)]
    pipe = subprocess.PIPE
    with subprocess.Popen([PROGRAM, folder, layout], stdin=pipe, stdout=pipe, text=True) as program:

        def ask(request: str) -> list[float]:
            assert program.stdin and program.stdout
            print(request, file=program.stdin, flush=True)
            return [float(word) for word in program.stdout.readline().split()]

        for name in peers[0]:
            if not any(fnmatch(name, pattern) for pattern in options.rows):
                continue
            ask(f"save {name}")
            result = np.load(folder / "result.npy")
            for calls in peers if name != "normal" else []:
                if not np.allclose(result, np.asarray(calls[name]()), rtol=1e-4, atol=1e-4):
                    raise SystemExit(f"the answers to {name} differ, {size} and {layout}")
            seconds = options.seconds / ROUNDS
            times: list[list[float]] = [[], [], []]
            for _ in range(ROUNDS):
                times[0] += ask(f"time {name} {seconds}")
                for calls, own in zip(peers, times[1:], strict=True):
                    own += burst(calls[name], seconds)
                    time.sleep(SETTLING_TIME)
            yield Row(name, size, layout, *map(statistics.median, times))


def summary(rows: list[Row]) -> str:
    own = {(row.name, row.size, row.layout): row.forerun for row in rows}
    gaps = {
        f"{name}, {size}, {layout}": ms / own[name, size, other(layout)]
        for (name, size, layout), ms in own.items()
    }
    worst = min(rows, key=Row.ratio)
    uneven = [f"{key} ({gap:.2f}x)" for key, gap in gaps.items() if gap > 1.5]
    return (
        f"Geometric mean over {len(rows)} rows:"
        f" {statistics.geometric_mean(row.numpy / row.forerun for row in rows):.2f}x NumPy,"
        f" {statistics.geometric_mean(map(Row.ratio, rows)):.2f}x the better of the two."
        f" The lowest is {worst.ratio():.2f}x ({worst.name}, {worst.size}, {worst.layout}).\n"
        f"Over 1.5x slower than in the other layout: {'; '.join(uneven) or 'none'}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", default=["*"], help="names or patterns of the rows")
    parser.add_argument("--sizes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    parser.add_argument("--seconds", type=float, default=0.1, help="for each library in each row")
    options = parser.parse_args()

    print(f"NumPy {np.__version__}, PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    print("\n| Operation | Size | Layout | Forerun, us | NumPy, us | PyTorch, us | Ratio |")
    print("|---|---|---|--:|--:|--:|--:|")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for size in options.sizes:
            for layout in LAYOUTS:
                for row in measure(size, layout, options, Path(folder)):
                    rows.append(row)
                    times = " | ".join(
                        f"{ms * 1000:9.2f}" for ms in (row.forerun, row.numpy, row.torch)
                    )
                    print(
                        f"| {row.name:17} | {size:6} | {layout} | {times} | {row.ratio():5.2f}x |",
                        flush=True,
                    )
    if not rows:
        parser.error("no row has such a name")
    print("\n" + summary(rows))


if __name__ == "__main__":
    main()
