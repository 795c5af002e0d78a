"""Times Forerun on a GPU beside eager PyTorch in float32, and checks that they agree.

Each figure is the median time in ms from an input in host memory to its result there. PyTorch runs
without TF32, and with cuDNN's own benchmarking.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_networks import NETWORKS

import forerun

# Of the largest error to the largest output, against PyTorch in f32.
TOLERANCES = {"f32": 1e-3, "half": 5e-2}


def median_ms(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while len(times) < 10 or sum(times[3:]) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[3:])


def measure(
    module: nn.Module, model: forerun.Model, x: Tensor, seconds: float
) -> tuple[float, str]:
    """The error, and the cells of a row that follow it: both times and the steps on the CPU."""
    peer, array = next(module.parameters()).device, x.numpy()
    expected = module(x.to(peer)).cpu().numpy()
    error = abs(model(array) - expected).max() / abs(expected).max()
    own = median_ms(lambda: model(array), seconds)
    eager = median_ms(lambda: module(x.to(peer)).cpu(), seconds)
    on_cpu = sum(step.device == "cpu" for step in model.profile({"x": array}))
    return error, f"{own:.3f} | {eager:.3f} | {on_cpu}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(NETWORKS), help=", ".join(NETWORKS))
    parser.add_argument("--device", default="gl", help="Forerun's device")
    parser.add_argument("--peer", default="cuda", help="PyTorch's device")
    parser.add_argument("--precision", choices=TOLERANCES, default="f32", help="Forerun's")
    parser.add_argument("--batch", nargs="+", type=int, default=[1])
    parser.add_argument("--seconds", type=float, default=0.3, help="for each figure")
    arguments = parser.parse_args()

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    print(f"| Network | Batch | Error | Forerun on {arguments.device} | PyTorch | CPU steps |")
    print("|---|--:|--:|--:|--:|--:|")
    agree = True
    for name in arguments.networks:
        network = NETWORKS[name]
        module = network.build()
        content = network.export(module)
        model = forerun.load(content, device=arguments.device, precision=arguments.precision)
        module.to(arguments.peer)
        for batch in arguments.batch:
            error, cells = measure(module, model, network.sample(batch), arguments.seconds)
            agree &= bool(error <= TOLERANCES[arguments.precision])
            print(f"| {name} | {batch} | {error:.0e} | {cells} |", flush=True)
    return 0 if agree else 1


if __name__ == "__main__":
    raise SystemExit(main())
