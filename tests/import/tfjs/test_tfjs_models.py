"""Layers and graph models, against NumPy."""

import contextlib
import json
import random

import numpy as np
import pytest
from tfjs_writer import constant, function, node, placeholder, text, write

import forerun

RNG = np.random.default_rng(0)
X, KERNEL, BIAS, SLOPES = (RNG.standard_normal(s, np.float32) for s in [(2, 4), (4, 3), 3, 3])
STORAGE = [None, "uint8", "uint16", "float16"]
DENSE = {"name": "dense", "units": 3, "activation": "tanh", "batch_input_shape": [None, 4]}
LAYERS = {
    "class_name": "Sequential",
    "config": {"name": "model", "layers": [{"class_name": "Dense", "config": DENSE}]},
    "keras_version": "tfjs-layers 1.3.1",
}
NAMED = {"dense/bias": BIAS, "dense/kernel": KERNEL}
WEIGHTS = {"kernel": KERNEL, "bias": BIAS, "slopes": SLOPES, "order": np.int32([2, 0, 1])}
GRAPH = [
    placeholder("x", -1, 4),
    *(constant(name, WEIGHTS[name]) for name in ("kernel", "bias", "slopes")),
    constant("order", WEIGHTS["order"], "DT_INT64"),
    node(
        "dense",
        "_FusedMatMul",
        *("x", "kernel", "bias", "slopes"),
        fused_ops={"list": {"s": [text("BiasAdd"), text("Prelu")]}},
        num_args={"i": "2"},
        epsilon={"f": 0},
    ),
    node("leaky", "LeakyRelu", "dense", alpha={"f": 0.5}),
    node("turned", "Transpose", "leaky", "axes"),
    node("axes", "Const", value={"tensor": {"dtype": 3, "tensorShape": {"dim": [{"size": 2}]}}}),
    node("Identity", "Gather", "turned", "order"),
]
GRAPH[-2]["attr"]["value"]["tensor"]["intVal"] = [1, 0]


def graph_answer(weights):
    y = X @ weights["kernel"] + weights["bias"]
    y = np.where(y < 0, y * weights["slopes"], y)
    return np.where(y < 0, y / 2, y).T[[2, 0, 1]]


def refusal(path):
    with pytest.raises(forerun.Error) as caught:
        forerun.load(path)
    return str(caught.value)


@pytest.mark.parametrize("stored", STORAGE)
@pytest.mark.parametrize("shard_size", [5, 1000])
def test_layers_model(tmp_path, stored, shard_size):
    path, exact = write(tmp_path, LAYERS, NAMED, stored, shard_size)
    expected = np.tanh(X @ exact["dense/kernel"] + exact["dense/bias"])
    np.testing.assert_allclose(forerun.load(path)(X), expected, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize("stored", STORAGE)
def test_graph_model(tmp_path, stored):
    _, exact = write(tmp_path, {"node": GRAPH}, WEIGHTS, stored, 7)
    got = forerun.load(tmp_path)(X)
    np.testing.assert_allclose(got, graph_answer(exact), 1e-5, 1e-6, strict=True)


def test_a_signature_names_the_tensors(tmp_path):
    outputs = {"scores": {"name": "Identity:0"}, "leaky:0": {"name": "leaky:0"}}
    signature = {"inputs": {"features": {"name": "x:0"}}, "outputs": outputs}
    path, _ = write(tmp_path, {"node": GRAPH}, WEIGHTS, signature=signature)
    got = forerun.load(path).run({"features": X})
    assert list(got) == ["leaky", "scores"]
    np.testing.assert_allclose(got["scores"], graph_answer(WEIGHTS), 1e-5, 1e-6)
    got = forerun.load(path, inputs=["x"], outputs=["Identity"]).run({"x": X})
    np.testing.assert_allclose(got["Identity"], graph_answer(WEIGHTS), 1e-5, 1e-6)


def test_functions_and_their_constants(tmp_path):
    weights = {"test/limit": np.float32(100), "body/factor": np.float32(3)}
    limit, factor = (constant(name, np.asarray(array)) for name, array in weights.items())
    functions = [
        function("test", "x", ["y:z:0"], limit, node("y", "Less", "x", "test/limit:output:0")),
        function("body", "x", ["y:z:0"], factor, node("y", "Mul", "x", "body/factor:output:0")),
    ]
    bodies = {"cond": {"func": {"name": "test"}}, "body": {"func": {"name": "body"}}}
    nodes = [placeholder("x"), node("y", "StatelessWhile", "x", **bodies)]
    topology = {"node": nodes, "library": {"function": functions}, "versions": {"producer": 440}}
    assert forerun.load(write(tmp_path, topology, weights)[0])(np.float32(2)) == 162


def test_teachable_machines_labels(tmp_path):
    labels = ["cat", "Füchse", "none"]
    metadata = {"tfjsVersion": "1.3.1", "modelName": "pets", "labels": labels}
    (tmp_path / "metadata.json").write_text(json.dumps(metadata))
    model = forerun.load(write(tmp_path, LAYERS, NAMED)[0])
    assert list(model.outputs[0].labels) == labels
    assert model.metadata["modelName"] == "pets"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data[:-1], 'weight "dense/kernel": it takes 48 bytes'),
        (lambda data: data + b"more", "4 bytes longer"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_a_shard_of_the_wrong_size_is_refused(tmp_path, change, words):
    path, _ = write(tmp_path, LAYERS, NAMED)
    shard = tmp_path / "group1-shard1.bin"
    shard.write_bytes(change(shard.read_bytes()))
    assert words in refusal(path)
    shard.unlink()
    assert "group1-shard1.bin" in refusal(path)


def test_a_constant_without_its_weight_is_refused(tmp_path):
    weights = {name: array for name, array in WEIGHTS.items() if name != "bias"}
    assert 'no weight "bias"' in refusal(write(tmp_path, {"node": GRAPH}, weights)[0])


def test_a_shard_lies_in_the_models_folder(tmp_path):
    path, _ = write(tmp_path, LAYERS, NAMED)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/model.json").write_text(path.read_text().replace("group1", "../group1"))
    assert "outside the model's folder" in refusal(tmp_path / "inner/model.json")


def test_a_damaged_model_loads_or_is_refused(tmp_path):
    path, _ = write(tmp_path, {"node": GRAPH}, WEIGHTS, "uint8", 7)
    rng, whole = random.Random(0), path.read_text()
    for _ in range(400):
        place = rng.randrange(len(whole))
        path.write_text(whole[:place] + rng.choice("019-ex") + whole[place + 1 :])
        with contextlib.suppress(forerun.Error):
            forerun.load(path)
