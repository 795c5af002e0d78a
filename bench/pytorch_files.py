"""Times pretrained networks from PyTorch's two formats, beside their ONNX files and PyTorch.

    make bench-pytorch

The weights are downloaded from Hugging Face. Each network is traced, exported and converted to
ONNX, and each file's answer is checked against PyTorch's before it is timed.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers

import forerun

TOLERANCE = 1e-4
Network = tuple[Any, tuple[Any, ...]]


class FirstResult(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> Any:
        return self.model(*inputs)[0]


def resnet18() -> Network:
    return timm.create_model("resnet18.a1_in1k", pretrained=True), (torch.randn(1, 3, 224, 224),)


def minilm() -> Network:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    mask = (torch.arange(128)[None] < 112).long()
    return FirstResult(model), (torch.randint(1000, 30000, mask.shape) * mask, mask)


def whisper_encoder() -> Network:
    model = transformers.AutoModel.from_pretrained("openai/whisper-tiny")
    return FirstResult(model.encoder), (torch.randn(1, 80, 3000) / 2,)


NETWORKS = {make.__name__: make for make in (resnet18, minilm, whisper_encoder)}


def save(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    if path.suffix == ".pt":
        torch.jit.save(torch.jit.trace(model, inputs, check_trace=False), path)
    elif path.suffix == ".pt2":
        torch.export.save(torch.export.export(model, inputs), path)
    else:
        torch.onnx.export(model, inputs, path, opset_version=17, dynamo=False)


def median_ms(calls: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Of the CPU's time, which on one thread is the time that a caller waits."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.thread_time()
            call()
            times[name].append((time.thread_time() - start) * 1000)
    return {name: statistics.median(own) for name, own in times.items()}


def measure(name: str, folder: Path, rounds: int) -> dict[str, float]:
    torch.manual_seed(0)
    model, inputs = NETWORKS[name]()
    expected = model.eval()(*inputs).numpy()
    calls: dict[str, Callable[[], Any]] = {"PyTorch": partial(model, *inputs)}
    for suffix in (".pt", ".pt2", ".onnx"):
        if not (path := folder / f"{name}{suffix}").exists():
            save(model, inputs, path)
        calls[suffix] = partial(forerun.load(path, threads=1), *(x.numpy() for x in inputs))
        error = np.abs(calls[suffix]() - expected).max() / np.abs(expected).max()
        if not error <= TOLERANCE:
            raise SystemExit(f"{path.name} is off by {error:.2g}")
    return median_ms(calls, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(NETWORKS), help=", ".join(NETWORKS))
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--keep", type=Path, help="a folder in which the files are kept and found")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Network, ms on one thread | PyTorch | Forerun .pt | Forerun .pt2 | Forerun .onnx |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        for name in arguments.networks:
            times = measure(name, arguments.keep or Path(scratch), arguments.rounds)
            print(f"| {name} | " + " | ".join(f"{ms:.1f}" for ms in times.values()) + " |")


if __name__ == "__main__":
    main()
