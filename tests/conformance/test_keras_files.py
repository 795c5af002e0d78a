"""Saves Keras models in each of their file formats, and compares Forerun with the framework."""

import numpy as np
import pytest
from keras_cases import CASES, build
from random_keras import Case, assert_close, framework, random_model, randomize_weights

import forerun

pytestmark = pytest.mark.filterwarnings("ignore")

GENERATIONS = pytest.mark.parametrize("generation", [2, 3])


def open_as(model, form, folder, device="cpu"):
    """Saves the model and loads it."""
    if form != "json":
        model.save(folder / f"model.{form}")
        return forerun.load(folder / f"model.{form}", device=device)
    (folder / "model.json").write_text(model.to_json())
    model.save_weights(str(folder / "weights.h5"))
    return forerun.load(folder / "model.json", weights=folder / "weights.h5", device=device)


def check(case, forms, folder, note="", device="cpu"):
    expected = case.predict()
    for form in forms:
        outputs = open_as(case.model, form, folder, device).run(case.inputs)
        assert_close(list(outputs.values()), expected, note=f"as {form}, {note}{case}")


@GENERATIONS
def test_random_models(generation, full, tmp_path):
    keras = framework(generation)
    forms = ["h5", "keras", "json"] if generation == 2 else ["h5", "keras"]
    for seed in range(200 if full else 12):
        check(random_model(keras, seed), forms, tmp_path, note=f"seed {seed}: ")


def test_random_models_on_opengl(full, tmp_path):
    for seed in range(60 if full else 4):
        case = random_model(framework(2), seed)
        check(case, ["h5"], tmp_path, note=f"seed {seed}: ", device="gl")


@pytest.mark.parametrize(
    ("generation", "name"),
    [(generation, name) for generation in CASES for name in CASES[generation]],
)
def test_layers(generation, name, tmp_path):
    check(build(framework(generation), *CASES[generation][name]), ["h5", "keras"], tmp_path)


@GENERATIONS
def test_sequential_that_was_built_by_its_first_call(generation, tmp_path):
    keras = framework(generation)
    layers = keras.layers
    model = keras.Sequential([layers.Conv1D(3, 2), layers.Flatten(), layers.Dense(2)])
    x = np.random.default_rng(0).standard_normal((2, 5, 4), np.float32)
    model(x)
    randomize_weights(model, seed=0)
    for form in ("h5", "keras"):
        assert_close([open_as(model, form, tmp_path)(x)], Case(model, {"x": x}).predict())


@GENERATIONS
def test_adapted_normalization(generation, tmp_path):
    keras = framework(generation)
    x = np.random.default_rng(0).normal(3, 2, (8, 5, 4)).astype(np.float32)
    layer = keras.layers.Normalization()
    layer.adapt(x)
    entry = keras.Input((5, 4), name="x")
    check(Case(keras.Model(entry, layer(entry)), {"x": x}), ["h5", "keras"], tmp_path)


@GENERATIONS
def test_mixed_precision_is_computed_in_float32(generation, tmp_path):
    keras = framework(generation)
    x = np.random.default_rng(0).standard_normal((2, 5), np.float32)
    policy = "mixed_float16" if generation == 3 else keras.mixed_precision.Policy("mixed_float16")
    model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(4, dtype=policy)])
    randomize_weights(model, seed=0)
    kernel, bias = model.get_weights()
    for form in ("h5", "keras"):
        assert_close([open_as(model, form, tmp_path)(x)], [x @ kernel + bias], tolerance=1e-6)


@GENERATIONS
def test_stateful_layers_carry_their_state_as_keras_does(generation, tmp_path):
    keras = framework(generation)
    layers, options = keras.layers, {"stateful": True, "return_sequences": True}
    model = keras.Sequential(
        [
            keras.Input((None, 3), batch_size=2),
            layers.LSTM(4, **options),
            layers.Bidirectional(layers.GRU(3, **options)),
            layers.RNN(layers.SimpleRNNCell(2), stateful=True),
        ]
    )
    randomize_weights(model, seed=0)
    loaded = [open_as(model, form, tmp_path) for form in ("h5", "keras")]
    for steps in (3, 1, 4):
        x = np.random.default_rng(steps).standard_normal((2, steps, 3), np.float32)
        expected = Case(model, {"x": x}).predict()
        for ours in loaded:
            assert_close([ours(x)], expected)
