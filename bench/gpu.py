"""Times Forerun on an NVIDIA GPU beside PyTorch, and checks that they agree.

Needs PyTorch built for CUDA, torchvision and onnx. Each figure is the median time in ms from a call
until its result is ready. On `cuda` all inputs and outputs stay on the GPU. On `gl` they are in
host memory, for PyTorch too. PyTorch runs without TF32, with cuDNN's own benchmarking, and in the
faster of its two memory formats.
"""

from __future__ import annotations

import argparse
import copy
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from bursts import median_ms
from torch import Tensor, nn
from torch_networks import NETWORKS

import forerun

# Of the largest error to the largest output, against PyTorch in f32.
TOLERANCES = {"f32": 1e-3, "half": 5e-2}


def variants(module: nn.Module, x: Tensor, precision: str) -> Iterator[tuple[nn.Module, Tensor]]:
    """The network and its input at a precision, in each memory format."""
    module = copy.deepcopy(module).to(torch.half if precision == "half" else torch.float)
    if precision == "half" and x.is_floating_point():
        x = x.half()
    yield module, x
    if x.dim() == 4:
        layout = torch.channels_last
        yield copy.deepcopy(module).to(memory_format=layout), x.contiguous(memory_format=layout)


def time_eager(module: nn.Module, x: Tensor, seconds: float, on_host: bool) -> float:
    if on_host:
        host = x.cpu()
        return median_ms(lambda: module(host.cuda()).cpu(), seconds)
    return median_ms(lambda: (module(x), torch.cuda.synchronize()), seconds)


def time_replay(module: nn.Module, x: Tensor, seconds: float) -> float:
    """As in Forerun, each call takes a new input and gives an output that the next leaves be."""
    graph, slot = torch.cuda.CUDAGraph(), x.clone()
    with torch.cuda.graph(graph):
        y = module(slot)
    return median_ms(
        lambda: (slot.copy_(x), graph.replay(), y.clone(), torch.cuda.synchronize()), seconds
    )


def time_compiled(module: nn.Module, x: Tensor, seconds: float) -> float:
    torch.compiler.reset()
    compiled = torch.compile(module, mode="max-autotune", dynamic=False)
    return median_ms(lambda: (compiled(x).clone(), torch.cuda.synchronize()), seconds)


def measure(
    module: nn.Module, model: forerun.Model, x: Tensor, precision: str, given: argparse.Namespace
) -> str:
    """A row's cells: Forerun's time, PyTorch's three, the ratio to the best, and the error."""
    on_host = model.device.startswith("gl")
    fed = x.cpu().numpy() if on_host else x
    expected = module(x)
    error = float(
        (torch.from_dlpack(model(fed)).cuda() - expected).abs().max() / expected.abs().max()
    )
    on_cpu = sum(step.device == "cpu" for step in model.profile({"x": x.cpu().numpy()}))
    own = median_ms(lambda: model(fed), given.seconds)
    forms = list(variants(module, x, precision))
    peers = [
        [time_eager(*form, given.seconds, on_host) for form in forms],
        [time_replay(*form, given.seconds) for form in forms if not on_host],
        [time_compiled(*form, given.seconds) for form in forms[-1:] if given.compile],
    ]
    cells = " | ".join(f"{min(times):.3f}" if times else "" for times in peers)
    ratio = min(min(times) for times in peers if times) / own
    verdict = "" if error <= TOLERANCES[precision] else " WRONG"
    return f"{own:.3f} | {cells} | {ratio:.2f}x | {error:.0e}{verdict} | {on_cpu}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(NETWORKS), help=", ".join(NETWORKS))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision", nargs="+", choices=TOLERANCES, default=["f32"])
    parser.add_argument("--batch", nargs="+", type=int, default=[1])
    parser.add_argument("--compile", action="store_true", help="also torch.compile: minutes a row")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each figure")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "forerun-gpu")
    arguments = parser.parse_args()

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    print(f"{torch.cuda.get_device_name()}, {arguments.device}, PyTorch {torch.__version__}\n")
    columns = "Batch | Forerun | Eager | CUDA graph | Compiled | Ratio | Error | CPU steps"
    print(f"| Network | Precision | {columns} |\n|---|---|" + "--:|" * 8)
    rows = []
    for name in arguments.networks:
        network = NETWORKS[name]
        module, path = network.build().cuda(), network.exported(arguments.cache / f"{name}.onnx")
        for precision in arguments.precision:
            model = forerun.load(path, device=arguments.device, precision=precision)
            for batch in arguments.batch:
                x = network.sample(batch).cuda()
                rows.append(measure(module, model, x, precision, arguments))
                print(f"| {name} | {precision} | {batch} | {rows[-1]} |", flush=True)
    return int(any("WRONG" in row for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
