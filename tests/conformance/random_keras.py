"""Seeded random Keras models: random wiring, random options and non-trivial weights.

    case = random_model(framework(2), seed=7, without={"masks"})
    case.model.save("model.h5")
    assert_close(outputs, case.predict())

Every model is small and functional, with a free batch axis.
"""

import importlib
import os
import random
from dataclasses import dataclass

import numpy as np

# What `random_model` can be told to leave out.
FEATURES = frozenset(
    {
        "attention",
        "channels_first",
        "conv_lstm",
        "masks",
        "nested",
        "operators",
        "recurrent",
        "volumes",
    }
)

ACTIVATIONS = (
    *("linear", "linear", "relu", "relu", "tanh", "sigmoid", "elu", "selu"),
    *("gelu", "swish", "softplus", "softsign", "hard_sigmoid", "mish"),
)
VOCABULARY = 11


def framework(generation):
    """The `tf_keras` module for generation 2, and `keras` for 3."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    return importlib.import_module({2: "tf_keras", 3: "keras"}[generation])


@dataclass
class Case:
    model: object
    inputs: dict  # Arrays by input name, in the model's order.

    def predict(self):
        """What the framework computes, as a list of arrays in the model's order."""
        return predict(self.model, list(self.inputs.values()))

    def __str__(self):
        return " ".join(layer.name for layer in self.model.layers)


def predict(model, arrays):
    import tensorflow as tf

    tensors = [tf.constant(array) for array in arrays]
    outputs = model(tensors if len(tensors) > 1 else tensors[0], training=False)
    return [np.asarray(output) for output in tf.nest.flatten(outputs)]


def assert_close(got, expected, tolerance=1e-4, note=""):
    """Each array must be within `tolerance` of the largest magnitude that is expected of it."""
    for index, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        where = f"output {index} {note}"
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), where
        error = np.abs(ours.astype(np.float64) - theirs).max()
        assert error <= tolerance * np.abs(theirs).max(), f"{where}: off by {error}"


def randomize_weights(model, seed, gain=1.0):
    """Gives every weight and statistic a seeded value that keeps activations near unit size."""
    rng = np.random.default_rng(seed)
    of_depthwise_layers = {
        id(layer.weights[0]) for layer in model.layers if "Depthwise" in type(layer).__name__
    }
    for weight in model.weights:
        shape, role = tuple(weight.shape), weight.name.split("/")[-1].split(":")[0]
        if role == "count":
            continue
        if role in ("gamma", "scale") or "variance" in role:
            values = rng.uniform(0.6, 1.4, shape)
        elif "kernel" in role:
            depthwise = "depthwise" in role or id(weight) in of_depthwise_layers
            fan_in = np.prod(shape[:-2] if depthwise else shape[:-1])
            values = rng.standard_normal(shape, np.float32) * (gain / np.sqrt(fan_in))
        else:
            values = rng.normal(0, 1 if role == "embeddings" else 0.2, shape)
        weight.assign(np.asarray(values, np.float32))
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()  # It computes with a copy of its weights.


def random_model(keras, seed, without=()):
    """A `Case` that depends only on the arguments. `without` names some of `FEATURES`."""
    assert set(without) <= FEATURES
    keras.backend.clear_session()
    case = Wiring(keras, seed, FEATURES - set(without)).build()
    randomize_weights(case.model, seed)
    return case


class Wiring:
    """Grows a model block by block. A block takes a tensor and gives one or several."""

    def __init__(self, keras, seed, features):
        self.keras, self.layers, self.features = keras, keras.layers, features
        self.is_keras_3 = keras.__name__ == "keras"
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.batch = self.pick(1, 2, 3)
        self.inputs, self.arrays, self.tensors = [], {}, []

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def sizes(self, count, low, high):
        return tuple(self.random.randint(low, high) for _ in range(count))

    def width(self):
        return self.pick(2, 3, 4, 5, 8, 12, 17)

    def data_format(self):
        first = "channels_first" in self.features and self.chance(0.15)
        return "channels_first" if first else "channels_last"

    def build(self):
        self.tensors = [self.start()]
        unread = list(self.tensors)
        for _ in range(self.random.randint(3, 7)):
            x = self.tensors[-1] if self.chance(0.75) else self.pick(*self.tensors)
            results = self.pick(*self.blocks(x))(x)
            results = list(results) if isinstance(results, list | tuple) else [results]
            unread = [tensor for tensor in unread if tensor is not x] + results
            self.tensors += reversed(results)
        inputs = self.inputs if len(self.inputs) > 1 else self.inputs[0]
        model = self.keras.Model(inputs, unread if len(unread) > 1 else unread[0])
        return Case(model, self.arrays)

    def feed(self, array):
        name = f"input_{'abcdefghij'[len(self.inputs)]}"
        self.arrays[name] = array
        self.inputs.append(self.keras.Input(array.shape[1:], dtype=array.dtype.name, name=name))
        return self.inputs[-1]

    def noise(self, *shape):
        return self.numbers.standard_normal((self.batch, *shape), np.float32)

    def start(self):
        rank = self.pick(2, 3, 3, 3, 4, 4, 4, 5 if "volumes" in self.features else 4)
        shape = (*self.sizes(rank - 2, 4, 6 if rank == 5 else 11), self.width())
        array = self.noise(*shape)
        if rank != 3 or self.chance(0.4):
            return self.feed(array)
        masked = "masks" in self.features
        kept = self.numbers.random(array.shape[:2]) < 0.7
        kept[:, 2] = True
        if masked and self.chance():
            return self.layers.Masking()(self.feed(array * kept[..., None]))
        tokens = self.numbers.integers(1, VOCABULARY, kept.shape, np.int32) * kept
        return self.layers.Embedding(VOCABULARY, shape[-1], mask_zero=masked)(self.feed(tokens))

    def blocks(self, x):
        rank = len(x.shape)
        if np.prod(x.shape[1:]) > 4000:
            return [self.global_pooling if rank > 2 else self.dense]
        offered = [
            (True, [self.dense, self.activation, self.normalization, self.merge, self.reshape]),
            (rank > 2, [self.convolution] * 3 + [self.pooling, self.border, self.global_pooling]),
            (rank > 2, [self.transposed_convolution, self.upsampling]),
            (rank in (3, 4), [self.depthwise] * 2),
            (rank == 3 and "recurrent" in self.features, [self.recurrent] * 8),
            (rank == 3 and "attention" in self.features, [self.attention] * 3),
            (rank == 5 and "conv_lstm" in self.features, [self.conv_lstm] * 2),
            (rank > 2 and "nested" in self.features, [self.time_distributed]),
            ("nested" in self.features, [self.nested]),
            ("operators" in self.features, [self.operator]),
        ]
        return [block for applies, blocks in offered if applies for block in blocks]

    def spatial(self, name, x):
        """The class of a family such as "Conv{}D" that suits x."""
        return getattr(self.layers, name.format(len(x.shape) - 2))

    def finish(self):
        return {"activation": self.pick(*ACTIVATIONS), "use_bias": self.chance(0.8)}

    def window(self, x, data_format="channels_last", dilated=True):
        """Options for a convolution whose window fits into x."""
        extents = x.shape[2:] if data_format == "channels_first" else x.shape[1:-1]
        taps = self.pick((1,) * len(extents), (3,) * len(extents), self.sizes(len(extents), 1, 4))
        stride, dilation = self.pick((1, 1), (1, 1), (2, 1), (3, 1), (1, 2 if dilated else 1))
        fits = all((n - 1) * dilation < extent for n, extent in zip(taps, extents, strict=True))
        padding = self.pick("same", "valid") if fits else "same"
        return {
            "kernel_size": taps,
            "strides": stride,
            "dilation_rate": dilation,
            "padding": padding,
        }

    def dense(self, x):
        return self.layers.Dense(self.width(), **self.finish())(x)

    def activation(self, x):
        layers, shared = self.layers, list(range(1, len(x.shape) - 1)) or None
        return self.pick(
            lambda: layers.Activation(self.pick(*ACTIVATIONS)),
            lambda: layers.Activation("softmax"),
            lambda: layers.ReLU(self.pick(None, 6.0, 0.8), self.pick(0.0, 0.1)),
            lambda: layers.LeakyReLU(0.15),
            lambda: layers.ELU(0.7),
            lambda: layers.PReLU(shared_axes=self.pick(None, shared)),
            lambda: layers.Dropout(0.3),
            lambda: layers.Rescaling(0.5, -0.25),
        )()(x)

    def normalization(self, x):
        layers = self.layers
        affine = {"center": self.chance(0.8), "scale": self.chance(0.8)}
        axis = self.pick(-1, -1, -1, 1)
        if self.chance(0.6) or x.shape[axis] < 3:
            return layers.BatchNormalization(axis=axis, **affine)(x)
        if len(x.shape) == 4 and x.shape[-1] % 4 == 0:
            return layers.GroupNormalization(2, **affine)(x)
        return layers.LayerNormalization(axis=axis, **affine)(x)

    def merge(self, x):
        twins = [t for t in self.tensors if t is not x and tuple(t.shape) == tuple(x.shape)]
        if twins and self.chance(0.7):
            other = self.pick(*twins)
        elif self.chance(0.3):
            other = self.feed(self.noise(*x.shape[1:]))
        else:
            other = self.layers.Dense(x.shape[-1], activation="tanh")(x)
        name = self.pick(
            *("Add", "Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum"),
            *("Concatenate", "Concatenate", "Dot" if len(x.shape) < 4 else "Add"),
        )
        options = {"axes": -1} if name == "Dot" else {}
        return getattr(self.layers, name)(**options)([x, other])

    def reshape(self, x):
        layers, shape = self.layers, tuple(x.shape[1:])
        if len(shape) == 1:
            return layers.RepeatVector(self.pick(3, 5))(x)
        order = self.random.sample(range(1, len(shape) + 1), len(shape))
        return self.pick(
            lambda: layers.Flatten(data_format=self.data_format()),
            lambda: layers.Permute(order),
            lambda: layers.Reshape((-1, shape[0])),
        )()(x)

    def convolution(self, x):
        # TensorFlow convolves only channels last on a CPU, and only Keras 3 transposes for it.
        data_format = self.data_format() if self.is_keras_3 else "channels_last"
        options = self.window(x, data_format, dilated=len(x.shape) < 5) | self.finish()
        if len(x.shape) == 3 and data_format == "channels_last" and self.chance(0.3):
            options["padding"] = "causal"
        return self.spatial("Conv{}D", x)(self.width(), data_format=data_format, **options)(x)

    def depthwise(self, x):
        options = self.window(x) | self.finish() | {"depth_multiplier": self.pick(1, 1, 2)}
        if self.chance():
            return self.spatial("DepthwiseConv{}D", x)(**options)(x)
        return self.spatial("SeparableConv{}D", x)(self.width(), **options)(x)

    def transposed_convolution(self, x):
        options = self.window(x, dilated=False) | self.finish()
        options["strides"] = min(options["strides"], 2)
        return self.spatial("Conv{}DTranspose", x)(self.pick(2, 3, 8), **options)(x)

    def pooling(self, x):
        size = self.pick(2, 3)
        padding = self.pick("same", "valid") if min(x.shape[1:-1]) >= size else "same"
        kind = self.spatial(self.pick("MaxPooling{}D", "AveragePooling{}D"), x)
        return kind(size, self.pick(None, 1, 2), padding)(x)

    def global_pooling(self, x):
        kind = self.spatial(self.pick("GlobalMaxPooling{}D", "GlobalAveragePooling{}D"), x)
        return kind(keepdims=self.chance(0.2))(x)

    def border(self, x):
        crops = min(x.shape[1:-1]) > 2 and self.chance()
        amounts = tuple(self.sizes(2, 0, 1 if crops else 2) for _ in x.shape[1:-1])
        kind = self.spatial("Cropping{}D" if crops else "ZeroPadding{}D", x)
        return kind(amounts[0] if len(amounts) == 1 else amounts)(x)

    def upsampling(self, x):
        if len(x.shape) != 4:
            return self.spatial("UpSampling{}D", x)(2)(x)
        method = self.pick("nearest", "bilinear")
        if self.chance():
            return self.layers.Resizing(*self.sizes(2, 3, 12), interpolation=method)(x)
        return self.layers.UpSampling2D(self.sizes(2, 1, 3), interpolation=method)(x)

    def recurrent(self, x):
        layers, name, units = self.layers, self.pick("LSTM", "GRU", "SimpleRNN"), self.width()
        cell = {"activation": self.pick("tanh", "tanh", "relu"), "use_bias": self.chance(0.8)}
        if name != "SimpleRNN":
            cell["recurrent_activation"] = self.pick("sigmoid", "sigmoid", "hard_sigmoid")
        if name == "GRU":
            cell["reset_after"] = self.chance()
        options = {"return_sequences": self.chance(0.7)}
        if self.chance(0.35):
            merge_mode = self.pick("concat", "concat", "sum", "mul", "ave", None)
            layer = getattr(layers, name)(units, **cell, **options)
            return layers.Bidirectional(layer, merge_mode)(x)
        options["go_backwards"] = self.chance(0.3)
        if self.chance(0.15):
            cells = [getattr(layers, name + "Cell")(n, **cell) for n in (self.width(), units)]
            return layers.RNN(cells, **options)(x)
        layer = getattr(layers, name)(units, return_state=self.chance(0.25), **cell, **options)
        if self.chance(0.8):
            return layer(x)
        state = layers.Dense(units)(self.feed(self.noise(3)))
        return layer(x, initial_state=[state, state] if name == "LSTM" else [state])

    def conv_lstm(self, x):
        options = {"return_sequences": self.chance(), "go_backwards": self.chance(0.3)}
        return self.layers.ConvLSTM2D(3, self.sizes(2, 1, 3), padding="same", **options)(x)

    def attention(self, x):
        layers, causal = self.layers, self.chance(0.3)
        value = x if causal or self.chance() else self.feed(self.noise(5, x.shape[-1]))
        if self.chance(0.6):
            layer = layers.MultiHeadAttention(self.pick(1, 2, 3), self.width(), self.pick(None, 5))
            return layer(x, value, use_causal_mask=causal)
        kind = self.pick(layers.Attention, layers.AdditiveAttention)
        return kind(use_scale=self.chance())([x, value], use_causal_mask=causal)

    def time_distributed(self, x):
        if len(x.shape) == 3:
            return self.layers.TimeDistributed(self.layers.Dense(self.width()))(x)
        kind = getattr(self.layers, f"Conv{len(x.shape) - 3}D")
        return self.layers.TimeDistributed(kind(self.width(), 2, padding="same"))(x)

    def nested(self, x):
        """A model within the model, partly frozen, which may be called twice."""
        layers, entry = self.layers, self.keras.Input(tuple(x.shape[1:]))
        parts = [
            layers.Dense(self.width(), activation="tanh", trainable=self.chance(0.7)),
            layers.BatchNormalization(trainable=self.chance(0.7)),
            layers.Dense(x.shape[-1]),
        ]
        if self.chance():
            inner = self.keras.Sequential([entry, *parts])
        else:
            inner = self.keras.Model(entry, parts[2](parts[1](parts[0](entry))))
        return inner(inner(x)) if self.chance() else inner(x)

    def operator(self, x):
        if self.is_keras_3:
            ops = self.keras.ops
            mean, concatenate = ops.mean, ops.concatenate
        else:
            import tensorflow as ops

            mean, concatenate = ops.reduce_mean, ops.concat
        return self.pick(
            lambda: 1.5 - x * 0.5,
            lambda: x / (ops.abs(x) + 1.0),
            lambda: x[:, ::-2],
            lambda: x - 0.5 * mean(x, axis=-1, keepdims=True),
            lambda: concatenate([x, ops.square(x)], axis=1),
            lambda: ops.where(x > 0.25, x - 0.25, ops.zeros_like(x) + 0.1 * (x - 0.25)),
        )()
