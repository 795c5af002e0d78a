"""The networks of the benchmark, in Keras. Each function takes its inputs and gives its outputs."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers
from workloads import VOCABULARY, Workload

Tensor = Any


def application(x: Tensor, name: str) -> Tensor:
    options: dict[str, Any] = (
        {"include_preprocessing": False} if name.startswith("MobileNetV3") else {}
    )
    make = getattr(keras.applications, name)
    options |= {"input_tensor": x, "input_shape": tuple(x.shape[1:])}
    return make(weights=None, classifier_activation=None, **options).output


def unet(x: Tensor) -> Tensor:
    def two_convolutions(x: Tensor, channels: int) -> Tensor:
        x = layers.Conv2D(channels, 3, padding="same", activation="relu")(x)
        return layers.Conv2D(channels, 3, padding="same", activation="relu")(x)

    skips = []
    for channels in (32, 64, 128):
        skips.append(two_convolutions(x, channels))
        x = layers.MaxPooling2D()(skips[-1])
    x = two_convolutions(x, 256)
    for skip in reversed(skips):
        x = layers.Concatenate()([layers.UpSampling2D()(x), skip])
        x = two_convolutions(x, skip.shape[-1])
    return layers.Conv2D(2, 1)(x)


def normalized_convolution(x: Tensor, channels: int, size: Any, stride: int = 1) -> Tensor:
    x = layers.Conv2D(channels, size, stride, padding="same", use_bias=False)(x)
    return layers.BatchNormalization()(x)


def classifier(x: Tensor, classes: int) -> Tensor:
    return layers.Dense(classes)(layers.GlobalAveragePooling2D()(x))


def resnet18(x: Tensor) -> Tensor:
    x = layers.ReLU()(normalized_convolution(x, 64, 7, 2))
    x = layers.MaxPooling2D(3, 2, padding="same")(x)
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = channels // x.shape[-1]
        y = layers.ReLU()(normalized_convolution(x, channels, 3, stride))
        y = normalized_convolution(y, channels, 3)
        shortcut = x if stride == 1 else normalized_convolution(x, channels, 1, stride)
        x = layers.ReLU()(layers.Add()([y, shortcut]))
    return classifier(x, 1000)


def separable_block(x: Tensor, channels: int) -> Tensor:
    x = layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same")(x))
    return layers.ReLU()(normalized_convolution(layers.ReLU()(x), channels, 1))


def ds_cnn(x: Tensor) -> Tensor:
    """The keyword spotter of MLPerf Tiny."""
    x = layers.ReLU()(normalized_convolution(x, 64, (10, 4), 2))
    for _ in range(4):
        x = separable_block(x, 64)
    return classifier(x, 12)


def odd_channels(x: Tensor) -> Tensor:
    for channels in (17, 100, 17):
        x = separable_block(layers.ReLU()(normalized_convolution(x, channels, 3)), channels)
    return classifier(x, 10)


def attend(x: Tensor) -> Tensor:
    return layers.MultiHeadAttention(12, x.shape[-1] // 12)(x, x)


def feed_forward(x: Tensor) -> Tensor:
    return layers.Dense(x.shape[-1])(layers.Dense(4 * x.shape[-1], activation="gelu")(x))


def normalize(x: Tensor) -> Tensor:
    return layers.LayerNormalization(epsilon=1e-6)(x)


def add_positions(x: Tensor) -> Tensor:
    return x + np.random.default_rng(0).standard_normal(x.shape[1:], np.float32)


def minilm(tokens: Tensor) -> Tensor:
    x = normalize(add_positions(layers.Embedding(VOCABULARY, 384)(tokens)))
    for _ in range(6):
        x = normalize(layers.Add()([x, attend(x)]))
        x = normalize(layers.Add()([x, feed_forward(x)]))
    return x


def vit_base(x: Tensor) -> Tensor:
    """With the mean of the patches in place of a class token."""
    x = add_positions(layers.Reshape((196, 768))(layers.Conv2D(768, 16, 16)(x)))
    for _ in range(12):
        x = layers.Add()([x, attend(normalize(x))])
        x = layers.Add()([x, feed_forward(normalize(x))])
    return layers.Dense(1000)(layers.GlobalAveragePooling1D()(normalize(x)))


def recurrent(x: Tensor, cell: str) -> Tensor:
    return getattr(layers, cell)(128, return_sequences=True)(x)


def bilstm(x: Tensor, masked: bool = False) -> Tensor:
    x = layers.Masking()(x) if masked else x
    return layers.Bidirectional(layers.LSTM(256, return_sequences=True))(x)


def lstm_step(x: Tensor, hidden: Tensor, cell: Tensor) -> Tensor:
    return layers.LSTM(128, return_state=True, unroll=True)(x, initial_state=[hidden, cell])[1:]


def mlp(x: Tensor) -> Tensor:
    return layers.Dense(10)(layers.Dense(128, activation="relu")(x))


def multiply_add_relu6(x: Tensor, y: Tensor) -> Tensor:
    return layers.ReLU(6.0)(layers.Multiply()([x, y]) + np.linspace(-1, 1, 64, dtype=np.float32))


def random_weight(weight: Any, random: np.random.Generator) -> Any:
    shape, role = tuple(weight.shape), weight.name.split("/")[-1].split(":")[0]
    if role in ("gamma", "variance", "moving_variance"):
        return random.uniform(0.5, 1.0, shape)
    if role == "beta":
        # With few values cut off by ReLU, a deep network does not magnify rounding errors.
        return random.uniform(0.3, 1.2, shape)
    if "kernel" not in role:
        return random.normal(0, 0.2, shape)
    is_projection = any(f"/{part}/" in weight.name for part in ("query", "key", "value"))
    fan_in = shape[0] if is_projection else np.prod(shape[:-1])
    return random.standard_normal(shape, np.float32) * np.sqrt((len(shape) // 2) / fan_in)


def build(workload: Workload) -> Any:
    """The network with seeded weights, and batch-norm statistics that fit them."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    inputs = [
        keras.Input(array.shape[1:], dtype=array.dtype.name, name=f"input_{index}")
        for index, array in enumerate(workload.inputs())
    ]
    model = keras.Model(inputs, globals()[workload.network](*inputs, **workload.options))
    random = np.random.default_rng(1)
    for weight in model.weights:
        weight.assign(tf.cast(random_weight(weight, random), weight.dtype))
    for layer in model.layers:
        if isinstance(layer, layers.Normalization):
            layer.finalize_state()  # It computes with a copy of its weights.

    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(workload.with_batch(2).inputs(seed=1), training=True)
    return model
