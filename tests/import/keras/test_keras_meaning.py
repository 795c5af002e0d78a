"""What a file says beyond its layers' arithmetic: training, masks, names, and unknown keys."""

import json

import h5py
import numpy as np
import pytest
from keras_files import (
    archive_members,
    assert_near,
    functional,
    layer,
    lstm,
    noise,
    sequential,
    write_h5,
    write_zip,
)

import forerun

CELL = [noise(4, 12), noise(3, 12), noise(12)]
IDS = np.array([[3, 1, 0, 0], [0, 2, 4, 0]], np.float32)
TABLE = noise(5, 4)


@pytest.fixture
def load(tmp_path):
    def load(model, weights=None, version="2.4.0", **options):
        return forerun.load(write_h5(tmp_path / "model.h5", model, weights, version), **options)

    return load


def with_keywords(model, **keywords):
    model["config"]["layers"][-1]["inbound_nodes"][0][0][3] = keywords
    return model


def in_training(kind, shape=(None, 8, 50), **config):
    return with_keywords(
        functional(list(shape), (layer(kind, "noisy", **config), "x")), training=True
    )


@pytest.mark.parametrize(
    ("kind", "config", "mean", "variance"),
    [
        ("Dropout", {"rate": 0.2}, 1, 0.25),
        ("SpatialDropout1D", {"rate": 0.5}, 1, 1),
        ("GaussianNoise", {"stddev": 2.0}, 1, 4),
        ("GaussianDropout", {"rate": 0.2}, 1, 0.25),
        ("AlphaDropout", {"rate": 0.1}, 0.829, 0.581),
    ],
)
def test_noise_stays_on_in_a_call_that_trains(load, kind, config, mean, variance):
    model, x = load(in_training(kind, **config), seed=1), np.ones((400, 8, 50), np.float32)
    y = model(x)
    assert (y.mean(), y.var()) == pytest.approx((mean, variance), rel=0.03)
    assert not np.array_equal(y, model(x))
    assert (y == y[:, :1]).all() == kind.startswith("Spatial")


@pytest.mark.parametrize(("version", "drops"), [("3.15.0", False), ("3.16.0", True)])
def test_some_versions_of_predict_override_training(load, version, drops):
    model = load(in_training("Dropout", rate=0.5, trainable=True), version=version)
    assert (model(np.ones((2, 8, 50), np.float32)) == 0).any() == drops


def test_a_call_within_may_switch_training_off(load):
    inner = with_keywords(
        functional([None, 9], (layer("Dropout", "d", rate=0.5), "x")), training=False
    )
    inner["config"]["name"] = "inner"
    model = load(with_keywords(functional([None, 9], (inner, "x")), training=True))
    assert_near(model(noise(4, 9)), noise(4, 9))


@pytest.mark.parametrize(
    ("kind", "config"),
    [("RandomFlip", {}), ("LSTM", {"units": 3, "return_sequences": False, "dropout": 0.1})],
)
def test_other_randomness_is_refused(load, kind, config):
    with pytest.raises(forerun.Error, match="noisy.*training=True"):
        load(in_training(kind, (None, 5, 4), **config), {"noisy": CELL} if config else {})


@pytest.mark.parametrize(("config", "threshold"), [({}, 0.8), ({"robust_masking": True}, 0.5)])
def test_a_softmax_with_a_mask_of_fractions(load, config, threshold):
    calls = (
        (layer("Activation", "shares", activation="linear"), "x"),
        (layer("Softmax", "y", **config), "x"),
    )
    x = np.array([[0.1, 0.6, 0.9, 0.4]], np.float32)
    powers = np.exp(x) * (x > threshold)
    model = load(with_keywords(functional([None, 4], *calls), mask=["shares", 0, 0]))
    assert_near(model(x), powers / powers.sum())


def masked_model(*middle):
    words = layer(
        "Embedding", "words", input_dim=5, output_dim=4, mask_zero=True, batch_input_shape=[None, 4]
    )
    last = layer("LSTM", "last", units=3, activation="tanh", return_sequences=False)
    return sequential(words, *middle, last), {"words": [TABLE], "last": CELL}


def last_step(x, mask):
    return lstm(x, *CELL, mask=mask)[:, -1]


def test_a_mask_at_a_custom_layer_must_be_decided(load):
    parts, x = masked_model(layer("Twice", "twice")), 2 * TABLE[IDS.astype(int)]
    twice = {"Twice": lambda x: 2 * x}
    with pytest.raises(forerun.Error, match=r"twice.*Twice\.compute_mask"):
        load(*parts, extensions=twice)
    assert_near(load(*parts, extensions=twice, outputs=["twice"])(IDS), x)
    kept = load(*parts, extensions=twice | {"Twice.compute_mask": lambda x, mask: mask})
    assert_near(kept(IDS), last_step(x, IDS != 0))
    ended = load(*parts, extensions=twice | {"Twice.compute_mask": lambda x, mask: mask | True})
    assert_near(ended(IDS), last_step(x, None))


def test_a_layer_of_keras_keeps_its_mask_under_an_extension(load):
    model = load(*masked_model(layer("ReLU", "relu")), extensions={"ReLU": lambda x: abs(x)})
    assert_near(model(IDS), last_step(abs(TABLE[IDS.astype(int)]), IDS != 0))


def test_a_tensor_that_is_fed_keeps_its_mask(load):
    x, expected = noise(2, 4, 4), last_step(noise(2, 4, 4), IDS != 0)
    assert_near(load(*masked_model(), inputs=["words", "words:mask"])(x, IDS != 0), expected)
    model = load(*masked_model(), inputs=["words"])
    assert_near(model.run({"words": x, "words_input": IDS})["last"], expected)
    with pytest.raises(forerun.Error, match="words_input"):
        model.run({"words": x})


def test_inner_layers_that_could_be_mistaken_are_refused(tmp_path):
    model = sequential(layer("Block", "block", batch_shape=[None, 4]) | {"module": "mine"})
    kernels = {f"layers/block/{name}/vars/0": noise(4, 4) for name in ("up", "down")}
    path = write_zip(tmp_path / "model.keras", archive_members(model, kernels))
    with pytest.raises(forerun.Error, match='"down" or "up".*.h5'):
        forerun.load(path, extensions={"Block": lambda x, weights: x @ weights["0"]})


def difference(first, second):
    inputs = [layer("InputLayer", name, batch_input_shape=[None, 3]) for name in "ab"]
    minus = layer("Subtract", "minus") | {"inbound_nodes": [[["a", 0, 0], ["b", 0, 0]]]}
    ports = {
        "input_layers": {first: ["a", 0, 0], second: ["b", 0, 0]},
        "output_layers": {"gap": ["minus", 0, 0]},
    }
    return {"class_name": "Model", "config": {"layers": [*inputs, minus], **ports}}


@pytest.mark.parametrize("keys", [("user", "item"), ("b", "a")])
def test_the_keys_of_dictionaries_name_tensors(load, keys):
    x, y = noise(2, 3), noise(2, 3, seed=1)
    model = load(difference(*keys), outputs=["gap"])
    assert_near(model.run(dict(zip(keys, [x, y], strict=True)))["gap"], x - y)


def dense(**config):
    return layer("Dense", "out", units=3, use_bias=False, batch_input_shape=[None, 4], **config)


@pytest.mark.parametrize("key", ["invented", "padding", "epsilon"])
def test_a_key_that_nothing_reads_is_refused(load, key):
    with pytest.raises(forerun.Error, match=f"out.*{key}"):
        load(sequential(dense(**{key: 2})), {"out": [noise(4, 3)]})
    for off in (None, False):
        load(sequential(dense(**{key: off})), {"out": [noise(4, 3)]})


def test_a_key_of_a_layer_within_is_checked_too(load):
    cell = layer("LSTM", "cell", units=3, return_sequences=False, use_peepholes=True)
    model = sequential(layer("Bidirectional", "both", layer=cell, batch_input_shape=[None, 5, 4]))
    with pytest.raises(forerun.Error, match="both.*use_peepholes"):
        load(model, {"both": CELL * 2})


def test_what_the_outputs_do_not_need_blocks_nothing(load):
    broken = [layer("TimeDistributed", "steps"), layer("Dense", "bad", use_bias="maybe")]
    model = functional([None, 4], (dense(), "x"), *((entry, "out", "lists") for entry in broken))
    model["config"]["layers"].append(layer("InputLayer", "lists", ragged=True))
    model["config"]["input_layers"].append(["lists", 0, 0])
    weights = {"out": [noise(4, 3)]}
    assert_near(load(model, weights, outputs=["out"])(noise(2, 4)), noise(2, 4) @ noise(4, 3))
    with pytest.raises(forerun.Error, match="lists.*ragged"):
        load(model, weights)


def test_another_shape_than_the_file_states(load):
    model = sequential(layer("MaxPooling1D", "pool", pool_size=2, batch_input_shape=[None, 4, 1]))
    x = noise(2, 10, 1)
    assert_near(load(model, shapes={"pool_input": (2, 10, 1)})(x), x.reshape(2, 5, 2, 1).max(2))


def test_attributes_are_metadata_and_may_name_the_classes(tmp_path):
    path = write_h5(tmp_path / "model.h5", sequential(dense()), {"out": [noise(4, 3)]})
    names = ["cat", 'a "dog"', "naïve"]
    with h5py.File(path, "r+") as file:
        file.attrs.update(class_names=names, author="me", count=3)
    model = forerun.load(path)
    assert list(model.outputs[0].labels) == names == json.loads(model.metadata["class_names"])
    assert (model.metadata["author"], model.metadata["keras_version"]) == ("me", "2.4.0")
