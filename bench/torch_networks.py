"""The networks of gpu.py and cores.py, in PyTorch with seeded weights, and their export to ONNX."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

VOCABULARY = 30522
TOKENS = 128


def double_convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
    )


class UNet(nn.Module):
    """3x3 convolutions of 32 to 256 channels."""

    def __init__(self) -> None:
        super().__init__()
        widths = (32, 64, 128, 256)
        narrowing = list(pairwise(reversed(widths)))
        self.down = nn.ModuleList(double_convolution(a, b) for a, b in pairwise((3, *widths)))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, stride=2) for a, b in narrowing)
        self.up = nn.ModuleList(double_convolution(a, b) for a, b in narrowing)
        self.head = nn.Conv2d(widths[0], 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for widen, block in zip(self.widen, self.up, strict=True):
            x = block(torch.cat([skips.pop(), widen(x)], dim=1))
        return self.head(x)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.head_shape = (heads, width // heads)
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        shape = (-1, TOKENS, *self.head_shape)
        query, key, value = (p(x).view(shape).transpose(1, 2) for p in self.projections)
        attended = functional.scaled_dot_product_attention(query, key, value)
        x = self.norms[0](x + self.merge(attended.transpose(1, 2).flatten(2)))
        return self.norms[1](x + self.feed(x))


class MiniLM(nn.Module):
    """The encoder of MiniLM-L6: six layers of width 384 with twelve heads."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, 384)
        self.positions = nn.Parameter(torch.randn(TOKENS, 384))
        self.layers = nn.Sequential(nn.LayerNorm(384), *(EncoderLayer(384, 12) for _ in range(6)))

    def forward(self, ids: Tensor) -> Tensor:
        return self.layers(self.words(ids) + self.positions)


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(10, 128, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.lstm(x)[0]


@dataclass(frozen=True)
class Network:
    make: Callable[[], nn.Module]
    sample: Callable[[int], Tensor]  # An input of the given batch size.

    def build(self) -> nn.Module:
        """The network on the CPU, with seeded weights and batch norms that have seen data."""
        torch.manual_seed(0)
        module = self.make()
        for layer in module.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 1.0
        with torch.no_grad():
            module(self.sample(8))
        return module.eval()

    def exported(self, path: Path) -> Path:
        """Writes the ONNX file, unless it is there."""
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
            torch.onnx.export(self.build(), (self.sample(1),), path, dynamo=False, **names)
        return path


def pictures(side: int) -> Callable[[int], Tensor]:
    return lambda batch: torch.randn(batch, 3, side, side)


NETWORKS = {
    "resnet50": Network(torchvision.models.resnet50, pictures(224)),
    "mobilenet_v2": Network(torchvision.models.mobilenet_v2, pictures(224)),
    "efficientnet_b0": Network(torchvision.models.efficientnet_b0, pictures(224)),
    "unet": Network(UNet, pictures(128)),
    "minilm": Network(MiniLM, lambda batch: torch.randint(VOCABULARY, (batch, TOKENS))),
    "lstm": Network(Lstm, lambda batch: torch.randn(batch, 128, 10)),
}
