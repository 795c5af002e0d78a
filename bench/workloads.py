"""The rows of the benchmark, and their inputs. A row's network is a function of `networks.py`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

VOCABULARY = 30522


@dataclass(frozen=True)
class Workload:
    name: str
    network: str
    # Of each input, channels last and without the batch axis.
    shapes: list[Shape]
    options: dict[str, Any] = field(default_factory=dict)
    # "tokens" are indices of words, and "padded" sequences end in steps of zeros.
    content: Literal["floats", "tokens", "padded"] = "floats"
    # Forerun's file, unless another is asked for: h5, tflite, onnx, xml or savedmodel.
    format: str = "h5"
    int8: bool = False
    # The peers take and give arrays in each call, as Forerun always does, and bind no buffers.
    plain_calls: bool = False
    # Whether the row is timed when none is named.
    by_default: bool = True
    batch: int = 1

    def with_batch(self, batch: int) -> Workload:
        return replace(self, batch=batch)

    def folder(self, cache: Path) -> Path:
        return cache / (self.name if self.batch == 1 else f"{self.name}-batch{self.batch}")

    def inputs(self, seed: int = 0) -> list[Array]:
        random = np.random.default_rng(seed)
        shapes = [(self.batch, *shape) for shape in self.shapes]
        if self.content == "tokens":
            return [random.integers(0, VOCABULARY, shape, np.int32) for shape in shapes]
        arrays = [random.standard_normal(shape, np.float32) for shape in shapes]
        if self.content == "padded":
            arrays[0][:, -10:] = 0
        return arrays


def application(name: str, keras_name: str, shape: Shape = (224, 224, 3), **more: Any) -> Workload:
    return Workload(name, "application", [shape], {"name": keras_name}, **more)


def broadcast(name: str, first: Shape, second: Shape) -> Workload:
    row = Workload(f"broadcast-{name}", "multiply_add_relu6", [first, second], format="tflite")
    # A small row takes less than a call from Python, so all must pay for the same call.
    return replace(row, plain_calls=name.endswith("small"))


WORKLOADS = [
    Workload("unet", "unet", [(128, 128, 3)]),
    application("vgg16", "VGG16"),
    application("resnet50", "ResNet50"),
    Workload("resnet18", "resnet18", [(224, 224, 3)]),
    application("mobilenet-v2", "MobileNetV2"),
    application("mobilenet-v3-small", "MobileNetV3Small"),
    application("efficientnet-b0", "EfficientNetB0"),
    Workload("minilm-16", "minilm", [(16,)], content="tokens"),
    Workload("minilm-128", "minilm", [(128,)], content="tokens"),
    Workload("vit-base", "vit_base", [(224, 224, 3)]),
    Workload("lstm", "recurrent", [(128, 10)], {"cell": "LSTM"}),
    Workload("gru", "recurrent", [(128, 10)], {"cell": "GRU"}),
    Workload("bilstm", "bilstm", [(100, 128)], content="padded"),
    Workload("bilstm-masked", "bilstm", [(100, 128)], {"masked": True}, content="padded"),
    Workload("lstm-while", "recurrent", [(128, 10)], {"cell": "LSTM"}, format="savedmodel"),
    Workload("mlp", "mlp", [(784,)], plain_calls=True),
    Workload("lstm-step", "lstm_step", [(1, 40), (128,), (128,)], plain_calls=True),
    Workload("ds-cnn", "ds_cnn", [(49, 10, 1)]),
    application("mobilenet-v2-int8", "MobileNetV2", format="tflite", int8=True),
    application("resnet50-int8", "ResNet50", format="tflite", int8=True),
    broadcast("channels-small", (7, 7, 64), (1, 1, 64)),
    broadcast("channels-large", (112, 112, 64), (1, 1, 64)),
    broadcast("pixels-small", (7, 7, 64), (7, 7, 1)),
    broadcast("pixels-large", (112, 112, 64), (112, 112, 1)),
    application("mobilenet-v2-299x173", "MobileNetV2", (299, 173, 3), by_default=False),
    application("resnet50-299x173", "ResNet50", (299, 173, 3), by_default=False),
    Workload("odd-channels", "odd_channels", [(75, 43, 3)], by_default=False),
    Workload("lstm-1280", "recurrent", [(1280, 10)], {"cell": "LSTM"}, by_default=False),
]

FILE_NAMES = {
    "h5": "model.h5",
    "tflite": "model.tflite",
    "onnx": "model.onnx",
    "xml": "model.xml",
    "savedmodel": "saved_model",
}


def arranged_for(file_format: str, arrays: list[Array]) -> list[Array]:
    """Channels-last arrays as a file takes or gives them: ONNX and IR have channels first."""
    if file_format not in ("onnx", "xml"):
        return arrays
    return [np.ascontiguousarray(a.transpose(0, 3, 1, 2)) if a.ndim == 4 else a for a in arrays]
