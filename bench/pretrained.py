"""Pretrained ResNets and MobileNetV2 from timm's weights as ONNX files, and pictures for them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_sample_images

Array = NDArray[Any]
SIZE = 224
REPOSITORIES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "mobilenetv2": "timm/mobilenetv2_100.ra_in1k",
}


def read_weights(repository: str) -> dict[str, Array]:
    data = Path(hf_hub_download(repository, "model.safetensors")).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    weights = {}
    for name, entry in json.loads(data[8:start]).items():
        if entry.get("dtype") == "F32":
            first, end = entry["data_offsets"]
            flat = np.frombuffer(data[start + first : start + end], np.float32)
            weights[name] = flat.reshape(entry["shape"])
    return weights


class Network:
    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, kind: str, *operands: str | Array, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind}{len(self.nodes)}"
        names = [x if isinstance(x, str) else f"{name}.{at}" for at, x in enumerate(operands)]
        for each, x in zip(names, operands, strict=True):
            if not isinstance(x, str):
                self.constants.append(numpy_helper.from_array(x, each))
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def has(self, layer: str) -> bool:
        return f"{layer}.weight" in self.weights

    def conv(self, x: str, conv: str, norm: str, stride: int = 1) -> str:
        """With its batch norm folded in, as PyTorch's exporter does."""
        kernel = self.weights[f"{conv}.weight"]
        scale, shift, mean, variance = (
            self.weights[f"{norm}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        factor = scale / np.sqrt(variance + np.float32(1e-5))
        window = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        folded = kernel * factor[:, None, None, None], shift - mean * factor
        return self.add("Conv", x, *folded, name=conv, group=groups, **window)

    def relu6(self, x: str) -> str:
        return self.add("Clip", x, np.array(0, np.float32), np.array(6, np.float32))

    def finish(self, x: str, dense: str) -> Any:
        x = self.add("Flatten", self.add("GlobalAveragePool", x))
        self.add(
            "Gemm",
            x,
            self.weights[f"{dense}.weight"],
            self.weights[f"{dense}.bias"],
            name="scores",
            transB=1,
        )
        ports = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
            for name, shape in (("image", [1, 3, SIZE, SIZE]), ("scores", [1, 1000]))
        ]
        graph = helper.make_graph(self.nodes, "network", ports[0], ports[1], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def resnet(net: Network) -> Any:
    x = net.add("Relu", net.conv("image", "conv1", "bn1", 2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, index in ((stage, index) for stage in range(1, 5) for index in range(6)):
        block = f"layer{stage}.{index}"
        if not net.has(f"{block}.conv1"):
            continue
        depth = 3 if net.has(f"{block}.conv3") else 2
        stride, y = 2 if stage > 1 and index == 0 else 1, x
        for at in range(1, depth + 1):
            y = net.conv(
                y, f"{block}.conv{at}", f"{block}.bn{at}", stride if at == depth - 1 else 1
            )
            y = net.add("Relu", y) if at < depth else y
        if net.has(f"{block}.downsample.0"):
            x = net.conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = net.add("Relu", net.add("Add", y, x))
    return net.finish(x, "fc")


def mobilenet(net: Network) -> Any:
    x = net.relu6(net.conv("image", "conv_stem", "bn1", 2))
    x = net.relu6(net.conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    x = net.conv(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for stage, index in ((stage, index) for stage in range(1, 7) for index in range(4)):
        block = f"blocks.{stage}.{index}"
        if not net.has(f"{block}.conv_pw"):
            continue
        stride = 2 if index == 0 and stage in (1, 2, 3, 5) else 1
        y = net.relu6(net.conv(x, f"{block}.conv_pw", f"{block}.bn1"))
        y = net.relu6(net.conv(y, f"{block}.conv_dw", f"{block}.bn2", stride))
        y = net.conv(y, f"{block}.conv_pwl", f"{block}.bn3")
        x = net.add("Add", x, y) if index > 0 else y
    return net.finish(net.relu6(net.conv(x, "conv_head", "bn2")), "classifier")


def save_network(name: str, path: Path) -> None:
    build = resnet if name.startswith("resnet") else mobilenet
    onnx.save(build(Network(read_weights(REPOSITORIES[name]))), path)


def pictures(count: int, folder: Path | None) -> Array:
    """Seeded crops of the photographs in a folder, or else of scikit-learn's two."""
    photographs = (
        [Image.open(path).convert("RGB") for path in sorted(folder.iterdir())]
        if folder
        else [Image.fromarray(pixels) for pixels in load_sample_images().images]
    )
    random = np.random.default_rng(0)
    crops = []
    for index in range(count):
        photograph = photographs[index % len(photographs)]
        side = int(min(photograph.size) * random.uniform(0.3, 1))
        left, top = (int(random.integers(extent - side + 1)) for extent in photograph.size)
        crop = photograph.resize((SIZE, SIZE), box=(left, top, left + side, top + side))
        crops.append(np.asarray(crop))
    scaled = (np.stack(crops) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(scaled.transpose(0, 3, 1, 2), np.float32)
