"""Saves a network of `zoo.py` as ONNX and for ncnn, with seeded weights and PyTorch's answer.

It runs in the environment that has PyTorch:  zoo_export.py NAME FOLDER
"""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from zoo import TUNED, UNTUNED, Network


class FirstOutput(nn.Module):
    """A model that may give a dict, as one that gives a tensor."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        y = self.model(x)
        return next(iter(y.values())) if isinstance(y, Mapping) else y


def create(network: Network) -> nn.Module:
    # Each library takes seconds to import.
    if network.library == "timm":
        import timm

        return timm.create_model(network.architecture, exportable=True)
    if network.library == "torchvision":
        import torchvision

        return torchvision.models.get_model(network.architecture, **network.options)
    import transformers

    config = transformers.AutoConfig.for_model(network.architecture, **network.options)
    return transformers.AutoModel.from_config(config, attn_implementation="eager")


def give_statistics(model: nn.Module, x: Tensor) -> None:
    """Fresh batch norms let values vanish or explode, and some start with a scale of zero."""
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d) and norm.running_var is not None:
            nn.init.uniform_(norm.weight, 0.2, 0.6)
            # A ReLU then leaves nearly as many zeros as it does in trained networks.
            nn.init.uniform_(norm.bias, -0.2, 0.2)
            norm.register_forward_pre_hook(fit_statistics)
    model(x)
    for norm in model.modules():
        norm._forward_pre_hooks.clear()


def fit_statistics(norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
    norm.running_var.fill_(float(inputs[0].square().mean()))


def export(network: Network, folder: Path) -> None:
    """Makes `folder`, whole or not at all."""
    torch.manual_seed(0)
    whole = create(network)
    model = FirstOutput(getattr(whole, network.part) if network.part else whole).eval()
    x = torch.randint(30000, network.shape) if network.takes_tokens else torch.randn(network.shape)
    draft = folder.with_name(f".{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    with torch.no_grad():
        give_statistics(model, x)
        np.savez(draft / "data.npz", x=x.numpy(), y=model(x).numpy())
        torch.onnx.export(model, (x,), draft / "model.onnx", opset_version=17, dynamo=False)
    # ncnn has no batches, and sits out any other row that its converter cannot do.
    if network.shape[0] == 1:
        converter = Path(sys.executable).with_name("pnnx")
        subprocess.run([converter, "model.onnx", "fp16=0"], cwd=draft, capture_output=True)
        for path in {*draft.glob("*pnnx*"), *draft.glob("*.py")}:
            path.unlink()
    draft.rename(folder)


if __name__ == "__main__":
    export(next(n for n in TUNED + UNTUNED if n.name == sys.argv[1]), Path(sys.argv[2]))
