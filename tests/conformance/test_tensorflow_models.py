"""Keras models as frozen graphs and SavedModels, against the framework that saved them."""

import numpy as np
import pytest
import tensorflow as tf
from random_keras import Case, assert_close, framework, random_model, randomize_weights
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import forerun

QUICK_SEEDS = 3
FULL_SEEDS = 100  # For each generation of Keras.


def traced(case):
    specs = [
        tf.TensorSpec(x.shape, x.dtype, name)
        for x, name in zip(case.model.inputs, case.inputs, strict=True)
    ]

    @tf.function(input_signature=specs, autograph=False)
    def serve(*inputs):
        outputs = case.model(list(inputs) if len(inputs) > 1 else inputs[0], training=False)
        return {f"y{index:02}": y for index, y in enumerate(tf.nest.flatten(outputs))}

    return serve.get_concrete_function()


def check_frozen(case, function, expected, frames):
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=frames)
    model = forerun.load(
        frozen.graph.as_graph_def().SerializeToString(),
        inputs=[x.name for x in frozen.inputs],
        outputs=[y.name for y in frozen.outputs],
    )
    feed = {x.name: array for x, array in zip(frozen.inputs, case.inputs.values(), strict=True)}
    assert_close(list(model.run(feed).values()), expected, note=f"frozen: {case}")


def saved(function, folder):
    module = tf.Module()
    module.held = list(function.variables)
    tf.saved_model.save(module, folder, signatures=function)
    return forerun.load(folder)


@pytest.mark.parametrize("seed", range(FULL_SEEDS))
@pytest.mark.parametrize("generation", [2, 3])
def test_random_model(generation, seed, full, tmp_path):
    if seed >= QUICK_SEEDS and not full:
        pytest.skip("in the full tier")
    # Keras 2 leaves channels_first to TensorFlow, whose CPU kernels lack it.
    case = random_model(framework(generation), seed, {"channels_first"} if generation == 2 else ())
    function, expected = traced(case), case.predict()
    check_frozen(case, function, expected, frames=seed % 2 == 1)
    got = saved(function, tmp_path).run(case.inputs)
    assert_close(list(got.values()), expected, note=f"saved: {case}")


def sequence_case(keras, layer):
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    model = keras.Model(tokens, layer(keras.layers.Embedding(9, 4, mask_zero=True)(tokens)))
    randomize_weights(model, 0)
    return Case(model, {"tokens": np.int32([[0, 0, 3, 1, 0, 8], [5, 2, 2, 7, 0, 0], [0] * 6])})


@pytest.mark.parametrize("generation", [2, 3])
def test_the_frameworks_own_export(generation, tmp_path):
    keras = framework(generation)
    case = sequence_case(keras, keras.layers.Bidirectional(keras.layers.GRU(5)))
    case.model.export(str(tmp_path))
    assert_close([forerun.load(tmp_path)(*case.inputs.values())], case.predict())


def test_keras_2_saved_model(tmp_path):
    keras = framework(2)
    case = sequence_case(keras, keras.layers.LSTM(5, return_sequences=True))
    case.model.save(str(tmp_path))
    assert_close([forerun.load(tmp_path)(*case.inputs.values())], case.predict())


@pytest.mark.parametrize("generation", [2, 3])
def test_stateful_lstm_keeps_its_state(generation, tmp_path):
    keras = framework(generation)
    x = keras.Input((None, 3), batch_size=2, name="x")
    model = keras.Model(x, keras.layers.LSTM(4, stateful=True, return_sequences=True)(x))
    randomize_weights(model, 0)
    whole = np.random.default_rng(0).standard_normal((2, 7, 3), np.float32)
    case = Case(model, {"x": whole})
    loaded = saved(traced(case), tmp_path)
    parts = np.concatenate([loaded(whole[:, :3]), loaded(whole[:, 3:])], 1)
    loaded.reset_state()
    assert_close([parts, loaded(whole)], case.predict() * 2)


def test_random_numbers_follow_tensorflows_from_run_to_run(tmp_path):
    module = tf.Module()
    module.generator = tf.random.Generator.from_seed(7)

    @tf.function(input_signature=[tf.TensorSpec([None], name="x")])
    def draw(x):
        seeded = tf.raw_ops.RandomUniform(shape=tf.shape(x), dtype=x.dtype, seed=5, seed2=9)
        return seeded, module.generator.normal(tf.shape(x))

    tf.saved_model.save(module, tmp_path, signatures=draw)
    model, x = forerun.load(tmp_path), np.zeros(5, np.float32)
    for _ in range(3):
        assert_close(list(model(x)), [y.numpy() for y in draw(x)])
