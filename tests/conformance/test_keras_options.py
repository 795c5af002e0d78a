"""Options of Keras that change how a model is stored or computed."""

import numpy as np
import pytest
from random_keras import Case, assert_close, framework, randomize_weights

import forerun

pytestmark = pytest.mark.filterwarnings("ignore")

GENERATIONS = pytest.mark.parametrize("generation", [2, 3])
RNG = np.random.default_rng(0)
STEPS = RNG.standard_normal((3, 6, 4))


def check(model, x, folder, forms=("h5", "keras"), tolerance=1e-4):
    expected = Case(model, {"x": x}).predict()
    for form in forms:
        model.save(folder / f"model.{form}")
        got = forerun.load(folder / f"model.{form}").run({"x": x})
        assert_close(list(got.values()), expected, tolerance, f"as {form}")


@GENERATIONS
def test_float64(generation, tmp_path):
    keras = framework(generation)
    layers, wide = keras.layers, {"dtype": "float64"}
    x = keras.Input((6, 4), name="x", **wide)
    image = layers.Reshape((3, 4, 2), **wide)(x)
    on_steps = [
        layers.Dense(3, "softmax", **wide),
        layers.Conv1D(2, 3, activation="tanh", **wide),
        layers.BatchNormalization(**wide),
        layers.LayerNormalization(**wide),
        layers.LSTM(3, **wide),
        layers.Bidirectional(layers.GRU(2, return_sequences=True, **wide), **wide),
        layers.MaxPooling1D(**wide),
        layers.UpSampling1D(**wide),
        layers.Lambda(lambda x: x * 0.1 + 1, **wide),
    ]
    on_images = [layers.AveragePooling2D(2, **wide), layers.Conv2DTranspose(2, 2, 2, **wide)]
    outputs = [layer(x) for layer in on_steps] + [layer(image) for layer in on_images]
    model = keras.Model(x, outputs)
    randomize_weights(model, seed=0)
    check(model, STEPS, tmp_path, tolerance=1e-9)


def test_lora(tmp_path):
    keras = framework(3)
    layers = keras.layers
    inner = keras.Sequential(
        [layers.Conv1D(4, 2, lora_rank=2), layers.Dense(3, lora_rank=2, lora_alpha=5)]
    )
    x = keras.Input((5,), dtype="int32", name="x")
    model = keras.Model(x, inner(layers.Embedding(7, 4, lora_rank=3)(x)))
    randomize_weights(model, seed=0)
    check(model, RNG.integers(0, 7, (3, 5), np.int32), tmp_path)


def test_int8(tmp_path):
    keras = framework(3)
    layers = keras.layers
    x = keras.Input((5,), dtype="int32", name="x")
    y = layers.Dense(6, "tanh")(layers.Embedding(7, 4)(x))
    model = keras.Model(x, layers.EinsumDense("abc,cde->abde", (5, 2, 3), bias_axes="de")(y))
    randomize_weights(model, seed=0)
    model.quantize("int8")
    check(model, RNG.integers(0, 7, (3, 5), np.int32), tmp_path, ["keras"])


def test_a_checkpoint_as_weights(tmp_path):
    keras = framework(2)
    layers = keras.layers
    x = keras.Input((6, 4), name="x")
    y = keras.Sequential([layers.SeparableConv1D(4, 2), layers.BatchNormalization()])(x)
    y = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(
        layers.MultiHeadAttention(2, 3)(y, y)
    )
    y = layers.RNN([layers.GRUCell(2), layers.LSTMCell(3)])(
        layers.TimeDistributed(layers.Dense(2))(y)
    )
    model = keras.Model(x, y)
    randomize_weights(model, seed=0)
    (tmp_path / "model.json").write_text(model.to_json())
    model.save_weights(str(tmp_path / "cp.ckpt"))
    steps = STEPS.astype(np.float32)
    for name in ("cp.ckpt", "cp.ckpt.index"):
        ours = forerun.load(tmp_path / "model.json", weights=tmp_path / name)
        assert_close([ours(steps)], Case(model, {"x": steps}).predict())


def weights_seen(path):
    seen = []

    def block(x, weights):
        seen.append(list(weights.values()))
        return x

    forerun.load(path, extensions={"Block": block})
    return seen[0]


def test_an_extension_gets_its_weights_in_one_order(tmp_path):
    keras = framework(3)

    class Block(keras.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.up, self.down = keras.layers.Dense(4), keras.layers.Dense(4)
            self.with_statistics = keras.layers.BatchNormalization()

        def call(self, x):
            return self.down(self.with_statistics(self.up(x)))

    model = keras.Sequential([keras.Input((4,), name="x"), Block()])
    randomize_weights(model, seed=0)
    for form in ("h5", "keras"):
        model.save(tmp_path / f"model.{form}")
        expected = model.trainable_weights + model.non_trainable_weights
        for ours, theirs in zip(weights_seen(tmp_path / f"model.{form}"), expected, strict=True):
            np.testing.assert_array_equal(ours, theirs.numpy())
