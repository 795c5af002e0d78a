"""Layers, options and operators that the random models do not reach, each as one small model.

A case is a name, the inputs, and a function from the framework's namespace and those inputs to
the outputs. An input is a shape without its batch axis, or one of the markers below.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import keras_lambdas
import numpy as np
from random_keras import Case, randomize_weights

BATCH = 3


@dataclass(frozen=True)
class Tokens:
    """Integers below 7, with zeros among them and a row of zeros alone."""

    length: int


@dataclass(frozen=True)
class Free:
    """A shape of which the model fixes only the last extent."""

    shape: tuple


def build(keras, inputs, function):
    import tensorflow as tf

    keras.backend.clear_session()
    rng = np.random.default_rng(0)
    arrays, tensors = {}, []
    for index, spec in enumerate(inputs):
        if isinstance(spec, Tokens):
            array = rng.integers(0, 7, (BATCH, spec.length), np.int32)
            array[0, 0] = array[1, -1] = array[2, :] = 0
        else:
            array = rng.standard_normal((BATCH, *getattr(spec, "shape", spec)), np.float32)
        shape = array.shape[1:]
        if isinstance(spec, Free):
            shape = (*[None] * (len(shape) - 1), shape[-1])
        arrays[f"x{index}"] = array
        tensors.append(keras.Input(shape, dtype=array.dtype.name, name=f"x{index}"))
    names = vars(keras.layers) | {"keras": keras, "tf": tf, "ops": getattr(keras, "ops", None)}
    outputs = tf.nest.flatten(function(SimpleNamespace(**names), *tensors))
    model = keras.Model(tensors if len(tensors) > 1 else tensors[0], outputs)
    case = Case(model, arrays)
    if any(
        isinstance(getattr(layer, "activation", None), keras.layers.Layer) for layer in model.layers
    ):
        case.predict()  # Keras 3 builds a layer that serves as an activation only now.
    randomize_weights(model, seed=1)
    return case


def embed(k, tokens, width=4):
    return k.Embedding(7, width, mask_zero=True)(tokens)


def shared_between_models(k, x):
    dense, norm = k.Dense(5, activation="tanh"), k.BatchNormalization()
    left = k.keras.Sequential([k.keras.Input((5,)), dense, norm, k.Dense(5)])
    right = k.keras.Sequential([k.keras.Input((5,)), k.Dense(5), dense, norm, k.Dense(5)])
    entry = k.keras.Input((5,))
    outer = k.keras.Model(entry, right(left(entry)))
    return k.Dense(2)(dense(outer(x)))


def frozen_within_frozen(k, x):
    def block():
        return [k.Dense(5), k.BatchNormalization(), k.Dense(5), k.BatchNormalization()]

    base = k.keras.Sequential([k.keras.Input((5,)), *block()])
    outer = k.keras.Sequential([k.keras.Input((5,)), base, *block()])
    other = k.keras.Sequential([k.keras.Input((5,)), *block()])
    base.trainable = other.trainable = False
    base.layers[2].trainable = other.layers[2].trainable = True
    return other(outer(x))


def model_on_dictionary(k, a, b):
    entries = {"z": k.keras.Input((4,), name="z"), "a": k.keras.Input((4,), name="a")}
    difference = k.Subtract()([entries["z"], k.Dense(4)(entries["a"])])
    inner = k.keras.Model(entries, {"y": difference, "b": k.Dense(2)(difference)})
    results = inner({"z": a, "a": b})
    return [k.Activation("tanh")(results["y"]), k.Activation("relu")(results["b"])]


def sentence_encoder(k):
    return k.keras.Sequential([k.keras.Input((4, 3)), k.Conv1D(3, 2), k.GRU(2)])


def transformer(k, tokens):
    x = embed(k, tokens)
    for _ in range(2):
        x = k.LayerNormalization()(k.Add()([x, k.MultiHeadAttention(2, 3)(x, x)]))
    return x


FIRST = {"data_format": "channels_first"}
SEQUENCES = {"return_sequences": True}
STATES = {"return_sequences": True, "return_state": True}
VECTOR, STEPS, PICTURE, VOLUME = (5,), (6, 4), (7, 6, 3), (4, 5, 6, 2)

LAYERS = {
    "activations": (
        [STEPS],
        lambda k, x: [
            k.Activation("exponential")(x),
            k.ReLU(1.2, 0.2, 0.3)(x),
            k.ReLU(threshold=0.4)(x),
            k.Softmax(axis=[1, 2])(x),
            k.Softmax(axis=1)(x),
            k.Dense(3, activation=k.LeakyReLU(0.1))(x),
            k.Dense(3, activation=k.PReLU())(x),
        ],
    ),
    "einsum_dense": (
        [STEPS],
        lambda k, x: [
            k.EinsumDense("abc,cde->abde", (None, 2, 3), "relu", bias_axes="de")(x),
            k.EinsumDense("...c,cd->...d", 3)(x),
        ],
    ),
    "transposed_convolutions": (
        [PICTURE],
        lambda k, x: [
            k.Conv2DTranspose(2, size, 3, padding, output_padding=extra)(x)
            for size in (2, 3, 4)
            for padding, extra in (("valid", 1), ("same", 1), ("valid", None), ("same", None))
        ],
    ),
    "channels_first": (
        [PICTURE],
        lambda k, x: [
            k.ZeroPadding2D(((1, 2), (0, 1)), **FIRST)(x),
            k.Cropping2D((2, 1), **FIRST)(x),
            k.UpSampling2D((2, 3), **FIRST)(x),
            k.GlobalMaxPooling2D(keepdims=True, **FIRST)(x),
            k.GlobalAveragePooling2D(**FIRST)(x),
        ],
    ),
    "free_pictures": (
        [Free(PICTURE)],
        lambda k, x: [
            k.Conv2DTranspose(2, 3, 2, "same")(k.MaxPooling2D()(k.Conv2D(4, 3, padding="same")(x))),
            k.UpSampling2D(interpolation="bilinear")(k.Cropping2D(1)(x)),
            k.Resizing(4, 9, crop_to_aspect_ratio=True)(x),
            k.GroupNormalization(3)(x),
            k.CenterCrop(4, 3)(x),
            k.Reshape((-1, 3))(x),
        ],
    ),
    "pictures": (
        [PICTURE],
        lambda k, x: [
            k.CenterCrop(8, 4)(x),
            *(k.Resizing(10, 4, method)(x) for method in ("bicubic", "lanczos3", "area")),
            k.UpSampling2D(3, interpolation="bicubic")(x),
            k.Resizing(9, 4, "nearest", crop_to_aspect_ratio=True)(x),
            k.Rescaling([0.5, 2.0, -1.0], [0.1, 0.2, 0.3])(x),
            k.GaussianNoise(0.5)(k.SpatialDropout2D(0.5)(x)),
        ],
    ),
    "normalization": (
        [PICTURE],
        lambda k, x: [
            k.LayerNormalization(axis=[1, 3])(x),
            k.GroupNormalization(2, axis=2)(x),
            k.GroupNormalization(-1)(x),
            k.UnitNormalization(axis=[1, 2])(x),
            k.Normalization(mean=[0.1, 0.2, 0.3], variance=[2.0, 0.5, 1.5])(x),
            k.Normalization(axis=None, mean=0.5, variance=2.0, invert=True)(x),
        ],
    ),
    "dot": (
        [STEPS, (4, 6), (4,)],
        lambda k, a, b, c: [
            k.Dot((1, 2))([a, b]),
            k.Dot((2, 1), normalize=True)([a, b]),
            k.Dot((2, 1))([a, c]),
            k.Dot(1)([c, b]),
            k.Multiply()([a, c]),
        ],
    ),
    "encodings": (
        [Tokens(5), VECTOR],
        lambda k, tokens, x: [
            k.CategoryEncoding(7, "multi_hot")(tokens),
            k.CategoryEncoding(7, "count")(tokens),
            k.Discretization([-0.5, 0.0, 0.7])(x),
        ],
    ),
    "masked_merges": (
        [Tokens(6), Tokens(6), STEPS],
        lambda k, a, b, x: [
            k.GRU(3, **SEQUENCES)(merge()([embed(k, a), embed(k, b) if masked else x]))
            for merge in (k.Add, k.Multiply, k.Maximum, k.Concatenate)
            for masked in (True, False)
        ],
    ),
    "masked_recurrence": (
        [Tokens(6), (3,)],
        lambda k, tokens, h: [
            k.LSTM(3, go_backwards=True, **STATES)(embed(k, tokens), initial_state=[h, h]),
            k.GRU(3, zero_output_for_mask=True)(embed(k, tokens)),
            k.SimpleRNN(3)(embed(k, tokens), initial_state=h),
            k.LSTM(2)(k.LSTM(3, **SEQUENCES)(embed(k, tokens))),
            k.LSTM(2)(k.TimeDistributed(k.Dense(3))(embed(k, tokens))),
            k.LSTM(2)(k.Rescaling(2.0)(embed(k, tokens))),
        ],
    ),
    "looped_cells": (
        [Tokens(6), Free(STEPS)],
        lambda k, tokens, x: [
            k.LSTM(3, activation="selu", **STATES)(embed(k, tokens)),
            k.GRU(3, activation="softmax", go_backwards=True, **STATES)(x),
            k.GRU(3, activation="mish", reset_after=False)(x),
            k.Bidirectional(k.SimpleRNN(3, activation="selu", **SEQUENCES))(embed(k, tokens)),
        ],
    ),
    "cells": (
        [Free(STEPS)],
        lambda k, x: [
            k.RNN(k.GRUCell(3), **STATES)(x),
            k.RNN([k.LSTMCell(2), k.GRUCell(5), k.LSTMCell(3)], **SEQUENCES)(x),
            k.Bidirectional(k.RNN(k.LSTMCell(3), **STATES))(x),
            k.Bidirectional(
                k.LSTM(3, **SEQUENCES), backward_layer=k.GRU(2, go_backwards=True, **SEQUENCES)
            )(x),
        ],
    ),
    "conv_lstm": (
        [VOLUME, PICTURE],
        lambda k, x, rows: [
            k.ConvLSTM2D(3, (2, 3), strides=2, **STATES)(x),
            k.Bidirectional(k.ConvLSTM2D(2, 3, padding="same", **SEQUENCES))(x),
            k.ConvLSTM1D(2, 2, dilation_rate=2)(rows),
        ],
    ),
    "attention": (
        [Tokens(6), Tokens(5), (5, 4)],
        lambda k, a, b, key: [
            k.Attention(use_scale=True, score_mode="concat")([embed(k, a), key]),
            k.Attention()([embed(k, a), embed(k, b), key], return_attention_scores=True),
            k.MultiHeadAttention(2, 3, output_shape=(2, 3))(embed(k, a), embed(k, b), key),
            k.MultiHeadAttention(2, 3, dropout=0.1, use_bias=False)(embed(k, a), embed(k, b)),
            k.MultiHeadAttention(2, 3)(embed(k, a), embed(k, b), return_attention_scores=True),
        ],
    ),
    "attention_over_pictures": (
        [PICTURE],
        lambda k, x: [
            k.MultiHeadAttention(2, 3)(x, x),
            k.MultiHeadAttention(2, 3, attention_axes=2)(x, x, return_attention_scores=True),
        ],
    ),
    "transformer": ([Tokens(6)], transformer),
    "time_distributed_model": (
        [(2, 4, 3)],
        lambda k, x: k.TimeDistributed(sentence_encoder(k))(x),
    ),
    "shared_between_models": ([VECTOR], shared_between_models),
    "frozen_within_frozen": ([VECTOR], frozen_within_frozen),
    "model_on_dictionary": ([(4,), (4,)], model_on_dictionary),
}

TAPS = np.linspace(-1, 1, 24, dtype=np.float32).reshape(3, 2, 2, 2).tolist()
KERAS_2 = {
    "augmentation": (
        [PICTURE],
        lambda k, x: [k.RandomRotation(0.2)(k.RandomFlip()(x)), k.RandomCrop(4, 5)(x)],
    ),
    "locally_connected": (
        [STEPS, PICTURE],
        lambda k, steps, x: [
            k.LocallyConnected1D(3, 2, strides=2)(steps),
            k.LocallyConnected2D(2, (3, 2), strides=(2, 1), activation="tanh")(x),
            k.LocallyConnected2D(2, 2, **FIRST)(x),
        ],
    ),
    "options": (
        [PICTURE, STEPS],
        lambda k, x, steps: [
            k.BatchNormalization(axis=[1, 3])(x),
            k.BatchNormalization(renorm=True)(x),
            k.BatchNormalization()(x, training=True),
            k.ThresholdedReLU(0.4)(x),
            k.Resizing(4, 9, "gaussian")(x),
            k.GRU(3, time_major=True, **STATES)(steps),
        ],
    ),
    "windows": (
        [(6, 5, 2)],
        lambda k, x: [
            k.tf.nn.max_pool(x, 2, 2, "SAME"),
            k.tf.nn.max_pool2d(x, (3, 2), [1, 2, 1, 1], "VALID"),
            k.tf.nn.avg_pool(x, [1, 2, 3, 1], 1, "SAME"),
            k.tf.nn.avg_pool2d(x, 3, 2, "VALID"),
            k.tf.nn.conv2d(x, TAPS, 2, "SAME"),
            k.tf.nn.convolution(x, TAPS, dilations=(2, 1)),
            k.tf.nn.depthwise_conv2d(x, TAPS, [1, 1, 1, 1], "VALID"),
            k.tf.compat.v1.image.resize_bilinear(x, (7, 3), align_corners=True),
            k.tf.compat.v1.image.resize_nearest_neighbor(x, (4, 9)),
        ],
    ),
    "arithmetic": (
        [STEPS, STEPS],
        lambda k, x, y: [
            *(2 - x, x**2, 3 / (x * x + 1), -x, x // 0.4, x % 0.7, x > y, (x < 0) & (y >= 0)),
            k.tf.equal(k.tf.cast(x * 3, "int32"), 1),
            k.tf.clip_by_value(x, -0.5, 0.25),
            k.tf.where(x > 0, x, y),
            k.tf.add_n([x, y, x]),
            k.tf.math.divide_no_nan(x, k.tf.round(y)),
            k.tf.math.squared_difference(x, y),
            k.tf.nn.leaky_relu(x, 0.3),
            k.tf.nn.gelu(x, approximate=True),
            k.tf.nn.silu(x),
            k.tf.nn.softmax(x, axis=1),
            k.tf.nn.l2_normalize(x, axis=-1),
            k.tf.ones_like(x) + k.tf.stop_gradient(y),
        ],
    ),
    "reductions": (
        [STEPS],
        lambda k, x: [
            k.tf.reduce_max(x),
            k.tf.reduce_sum(x, [1, 2], True),
            k.tf.math.reduce_std(x, axis=1),
            k.tf.reduce_logsumexp(x, -1),
            k.tf.norm(x, axis=-1),
            k.tf.nn.moments(x, [1], keepdims=True),
            k.tf.argmax(x, -1),
            k.tf.cumsum(x, 1, exclusive=True),
            k.tf.math.top_k(x, 2),
            k.keras.backend.mean(x, axis=1),
        ],
    ),
    "arrays": (
        [Free(STEPS), Tokens(3), (4, 6, 4)],
        lambda k, x, indices, image: [
            k.tf.split(x, [1, 3], axis=-1),
            k.tf.unstack(x, axis=2),
            k.tf.stack([x, 2 * x], 1),
            k.tf.squeeze(k.tf.expand_dims(x, 1), 1),
            k.tf.transpose(x),
            k.tf.tile(x, [1, 2, 1]),
            k.tf.repeat(x, 2, axis=1),
            k.tf.pad(x, [[0, 0], [1, 2], [0, 1]], "reflect"),
            k.tf.pad(x, [[0, 0], [1, 2], [0, 1]], constant_values=2.0),
            k.tf.reverse(x, [1]),
            k.tf.gather(x, [3, 0], axis=2),
            k.tf.gather(x, indices // 2, batch_dims=1),
            k.tf.one_hot(indices, 7),
            k.tf.matmul(x, x, transpose_b=True),
            k.tf.reshape(x, [k.tf.shape(x)[0], -1]),
            k.tf.zeros([k.tf.shape(x)[0], 2]) + 1,
            k.tf.range(k.tf.shape(x)[1]),
            x[:, -1],
            x[:, None, : k.tf.shape(x)[1] // 2],
            k.tf.nn.depth_to_space(image, 2),
            k.tf.image.resize(image, (5, 9)),
            k.tf.image.extract_patches(image, [1, 2, 2, 1], [1, 2, 2, 1], [1] * 4, "VALID"),
        ],
    ),
    "corners": (
        [(4, 6, 4), (4, 6, 4), STEPS],
        lambda k, image, weights, x: [
            k.tf.image.transpose(image),
            k.tf.image.transpose(x),
            k.GroupNormalization(2)(image, mask=weights > 0),
            k.GroupNormalization(2, axis=1)(image, mask=weights[:, :, :, :1] > 0),
            k.GroupNormalization(2)(image, mask=weights > 100),
            k.UnitNormalization()(x * 1e-8),
            k.Dot(2, normalize=True)([x * 1e-7, x]),
        ],
    ),
}


def bytes_of(k, x, dtype="uint8"):
    return k.ops.cast(k.ops.sigmoid(3 * x) * (256 if dtype == "uint8" else 127), dtype)


KERAS_3_ACTIVATIONS = (
    *("celu", "glu", "hard_shrink", "hard_silu", "hard_tanh", "leaky_relu", "log_sigmoid"),
    *("log_softmax", "relu6", "soft_shrink", "sparse_plus", "sparse_sigmoid", "sparsemax"),
    *("squareplus", "tanh_shrink"),
)
STFT_MODES = ("log", "magnitude", "psd", "real", "imag", "stft")

KERAS_3 = {
    "spectrograms": (
        [(50, 2), (90,)],
        lambda k, stereo, mono: [
            *(k.STFTSpectrogram(mode, 8, 3, 16)(stereo) for mode in STFT_MODES),
            k.STFTSpectrogram("log", 8, padding="same", expand_dims=True)(stereo),
            k.MelSpectrogram(32, 7, 21, num_mel_bins=6, sampling_rate=8000, top_db=15.0)(mono),
            k.MelSpectrogram(16, 8, None, "hamming", 4000, 4, power_to_db=False, mag_exp=1.0)(mono),
        ],
    ),
    "activations": ([STEPS], lambda k, x: [k.Activation(a)(x * 2) for a in KERAS_3_ACTIVATIONS]),
    "softmax_of_all": ([STEPS], lambda k, x: [k.ops.softmax(x, None), k.ops.log_softmax(x, None)]),
    "activation_nodes": (
        [STEPS],
        lambda k, x: [
            *(getattr(k.ops, name)(x) for name in [*KERAS_3_ACTIVATIONS, "gelu", "elu", "selu"]),
            k.keras.activations.relu(x, 0.1, 0.8),
            k.ops.threshold(x, 0.2, -3.0),
        ],
    ),
    "layers": (
        [PICTURE, STEPS],
        lambda k, x, steps: [
            k.SpectralNormalization(k.Conv2D(2, 2))(x),
            k.RMSNormalization()(x),
            k.RMSNormalization(axis=[-2, -1])(x),
            k.LayerNormalization(rms_scaling=True)(x),
            k.Resizing(5, 9, pad_to_aspect_ratio=True, fill_value=0.5)(x),
            k.Resizing(3, 4, antialias=True)(x),
            k.AutoContrast((-1, 1))(x),
            k.AdaptiveAveragePooling2D((3, 2))(x),
            k.AdaptiveMaxPooling1D(4)(steps),
            k.Conv1D(3, 2, activation="softmax", **FIRST)(steps),
            k.Pipeline([k.Rescaling(2.0), k.CenterCrop(3, 3)])(x),
        ],
    ),
    "attention": (
        [Tokens(6), STEPS],
        lambda k, tokens, x: [
            k.GroupQueryAttention(3, 4, 2)(x, embed(k, tokens), use_causal_mask=True),
            k.GroupQueryAttention(3, 4, 2)(x, x, return_attention_scores=True),
            k.MultiHeadAttention(2, 3, use_gate=True, sliding_window=2)(x, x),
        ],
    ),
    "arithmetic": (
        [STEPS, Tokens(4)],
        lambda k, x, n: [
            *(2 - x, x**2, 3 / (x * x + 1), -x, x // 0.4, x % 0.7, (x < 0) | (x >= 1)),
            *(n + 1, n * 0.5, n / 2, n > 3, x[:, 0] * n, x + np.arange(4, dtype="float32")),
            k.ops.clip(x, -0.5, 0.25),
            k.ops.where(x > 0, x, 0.5),
            k.ops.cast(x * 3, "int32"),
            k.ops.round(x, 1),
            k.ops.log2(k.ops.exp2(x)),
            k.ops.divide_no_nan(x, k.ops.round(x)),
            k.ops.full_like(x, 2.0),
        ],
    ),
    "reductions": (
        [STEPS],
        lambda k, x: [
            k.ops.max(x),
            k.ops.sum(x, (1, 2), True),
            k.ops.sum(x > 0, 1),
            k.ops.std(x, axis=1),
            k.ops.logsumexp(x, -1),
            k.ops.norm(x, axis=-1),
            k.ops.normalize(x),
            k.ops.moments(x, [1], keepdims=True),
            k.ops.argmax(x, -1),
            k.ops.cumsum(x, 1),
            k.ops.top_k(x, 2),
            k.ops.sort(x, 1),
            k.ops.argsort(x),
        ],
    ),
    "arrays": (
        [Free(STEPS), Tokens(3), (4, 6, 4)],
        lambda k, x, indices, image: [
            k.ops.split(x, [1, 3], axis=-1),
            k.ops.unstack(x, axis=2),
            k.ops.stack([x, 2 * x], 1),
            k.ops.squeeze(k.ops.expand_dims(x, 1), 1),
            k.ops.swapaxes(x, 1, 2),
            k.ops.moveaxis(image, 1, -1),
            k.ops.tile(x, [2, 1]),
            k.ops.repeat(x, 2, axis=1),
            k.ops.pad(x, [[0, 0], [1, 2], [0, 1]], "reflect"),
            k.ops.flip(x, 1),
            k.ops.roll(x, 2, 1),
            k.ops.take(x, [3, 0], axis=2),
            k.ops.take_along_axis(x, k.ops.expand_dims(indices // 2, -1), 1),
            k.ops.one_hot(indices, 7),
            k.ops.matmul(x, k.ops.transpose(x, (0, 2, 1))),
            k.ops.einsum("btd,bsd->bts", x, x),
            x[..., None, ::-1],
            k.ops.depth_to_space(image, 2),
            k.ops.image.resize(image, (5, 9)),
            k.ops.image.rgb_to_grayscale(image[..., :3]),
        ],
    ),
    "more_nodes": (
        [STEPS, (7, 6, 3)],
        lambda k, x, image: [
            k.ops.average_pool(image, 3, 2, "same"),
            k.ops.max_pool(x, 2),
            k.ops.image.extract_patches(image, (2, 3), padding="same"),
            k.ops.extract_sequences(x, 2, 1),
            k.ops.rfft(x),
            k.ops.diff(x, 2, axis=1),
            k.ops.tril(x, 1),
            k.ops.triu(x, -1),
            k.ops.hstack([x, -x]),
            k.ops.vstack([x, -x]),
            k.ops.tensordot(x, k.ops.transpose(x, (2, 1, 0)), 1),
            k.ops.hypot(x, x + 1),
            k.ops.logaddexp(x, 2 * x),
            k.ops.trunc(3 * x),
            k.ops.nan_to_num(k.ops.log(x), 7.0),
        ],
    ),
    "training": (
        [STEPS, Tokens(5)],
        lambda k, x, tokens: [
            k.BatchNormalization()(x, training=True),
            k.BatchNormalization(trainable=False)(x, training=True),
            k.BatchNormalization()(k.Embedding(7, 3, mask_zero=True)(tokens), training=True),
            k.Softmax()(x, mask=k.ops.sigmoid(x)),
        ],
    ),
    "narrow_integers": (
        [(4, 6, 3)],
        lambda k, x: [
            k.ops.sum(bytes_of(k, x), 1),
            k.ops.sum(bytes_of(k, x, "int8"), (1, 2)),
            k.ops.prod(bytes_of(k, x), -1),
            k.ops.floor(bytes_of(k, x)),
            k.ops.ceil(bytes_of(k, x)),
            k.ops.round(bytes_of(k, x), 1),
            k.ops.round(bytes_of(k, x, "int32"), -1),
            k.ops.image.resize(bytes_of(k, x), (8, 12)),
            k.ops.image.resize(bytes_of(k, x), (7, 11), "bicubic"),
            k.ops.image.rgb_to_grayscale(bytes_of(k, x)),
        ],
    ),
    "corners": (
        [STEPS, Tokens(6)],
        lambda k, x, tokens: [
            k.UnitNormalization()(x * 1e-8),
            k.Dot(2, normalize=True)([x * 1e-7, x]),
            k.CategoryEncoding(7, "count")(k.Reshape((2, 3))(tokens)),
            k.CategoryEncoding(7, "multi_hot")(k.Reshape((2, 3))(tokens)),
        ],
    ),
}

KERAS_2 |= keras_lambdas.keras_2(Tokens(5))
KERAS_3 |= keras_lambdas.keras_3(Tokens(5))

CASES = {
    2: LAYERS | {f"{name}_2": case for name, case in KERAS_2.items()},
    3: LAYERS | {f"{name}_3": case for name, case in KERAS_3.items()},
}
