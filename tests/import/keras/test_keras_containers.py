"""The ways in which a model's parts come packed, and the names and state of a loaded model."""

import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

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
    write_weights,
    write_zip,
)

import forerun

X = noise(2, 4)
WEIGHTS = {"hidden": [noise(4, 5), noise(5)], "out": [noise(5, 3), noise(3)]}
HIDDEN = np.tanh(X @ noise(4, 5) + noise(5))
EXPECTED = HIDDEN @ noise(5, 3) + noise(3)
MODEL = sequential(
    layer(
        "Dense", "hidden", units=5, activation="tanh", trainable=True, batch_input_shape=[None, 4]
    ),
    layer("Dense", "out", units=3, trainable=True),
)


def members(prefix="layers/", convert=lambda array: array):
    datasets = {
        f"{prefix}{folder}/vars/{index}": convert(array)
        for folder, arrays in zip(["dense", "dense_1"], WEIGHTS.values(), strict=True)
        for index, array in enumerate(arrays)
    }
    return archive_members(MODEL, datasets)


@pytest.mark.parametrize("prefix", ["layers/", "layers\\", "_layer_checkpoint_dependencies/"])
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_archives(tmp_path, prefix, compression):
    model = forerun.load(write_zip(tmp_path / "model", members(prefix), compression))
    assert_near(model(X), EXPECTED)


@pytest.mark.parametrize(("version", "step"), [("2.12.0", 2), ("2.13.1", 2), ("2.14.0", 1)])
def test_some_versions_count_a_layer_with_weights_twice(tmp_path, version, step):
    def dense(name):
        return layer("Dense", name, units=4, use_bias=False)

    def nested(name, inner):
        return layer("Sequential", name, layers=[inner])

    idle = nested("idle", layer("Dropout", "dropout"))
    model = sequential(
        dense("a"), idle, nested("one", dense("b")), dense("c"), nested("two", dense("d"))
    )
    layers = "_layer_checkpoint_dependencies"
    folders = ["dense", f"sequential_1/{layers}/dense", f"dense_{step}"]
    folders.append(f"sequential_{1 + step}/{layers}/dense")
    kernels = {f"{layers}/{at}/vars/0": noise(4, 4, seed=seed) for seed, at in enumerate(folders)}
    path = write_zip(tmp_path / "model", archive_members(model, kernels, version))
    assert_near(forerun.load(path)(X), np.linalg.multi_dot([X, *kernels.values()]))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_member_that_was_appended_replaces_its_namesake(tmp_path):
    path = write_zip(tmp_path / "model", members() | {"config.json": b"{}"})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("config.json", members()["config.json"])
    assert_near(forerun.load(path)(X), EXPECTED)


def test_an_unzipped_archive(tmp_path):
    for name, content in members().items():
        (tmp_path / name).write_bytes(content)
    assert_near(forerun.load(tmp_path)(X), EXPECTED)
    by_parts = forerun.load(tmp_path / "config.json", weights=tmp_path / "model.weights.h5")
    assert_near(by_parts(X), EXPECTED)


@pytest.mark.parametrize(
    "options", [{"dtype": "f8"}, {"dtype": ">f4"}, {"compression": "gzip", "shuffle": True}]
)
def test_other_ways_to_store_an_array(tmp_path, options):
    assert_near(forerun.load(write_h5(tmp_path / "m.h5", MODEL, WEIGHTS, **options))(X), EXPECTED)


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_old_and_new_structures_of_hdf5(tmp_path, version):
    with h5py.File(tmp_path / "model.h5", "w", libver=version) as file:
        file.attrs.update(model_config=json.dumps(MODEL), keras_version="2.4.0")
        # So many groups take a tree of several levels.
        idle = {f"{letter}{index}": [] for letter in "amz" for index in range(200)}
        write_weights(file.create_group("model_weights"), idle | WEIGHTS)
        file.move("model_weights/out", "elsewhere")
        file["model_weights/out"] = h5py.SoftLink("/elsewhere")
    assert_near(forerun.load(tmp_path / "model.h5")(X), EXPECTED)


@pytest.mark.parametrize("escaped", [False, True])
def test_a_name_may_hold_any_character(tmp_path, escaped):
    name = 'a"\\\t\u00e9\u4e2d\U0001f600'
    model = sequential(layer("ReLU", name, max_value=float("inf"), batch_input_shape=[None, 4]))
    path = write_h5(tmp_path / "model.h5", model)
    with h5py.File(path, "r+") as file:
        file.attrs["model_config"] = json.dumps(model, ensure_ascii=escaped, indent=1)
    assert_near(forerun.load(path, outputs=name)(X), np.maximum(X, 0))


def test_bfloat16_weights(tmp_path):
    for name, content in members(convert=lambda array: array.view("V2")[..., 1::2]).items():
        (tmp_path / name).write_bytes(content)
    with h5py.File(tmp_path / "model.weights.h5", "r+") as file:
        for group in file["layers"].values():
            for dataset in group["vars"].values():
                dataset.attrs["dtype"] = "bfloat16"
    cut = [(array.view("u4") & 0xFFFF0000).view("f4") for array in sum(WEIGHTS.values(), [])]
    assert_near(forerun.load(tmp_path)(X), np.tanh(X @ cut[0] + cut[1]) @ cut[2] + cut[3])


def test_names_split_over_several_attributes(tmp_path):
    path = write_h5(tmp_path / "model.h5", MODEL, WEIGHTS)
    with h5py.File(path, "r+") as file:
        for group, key in (("model_weights", "layer_names"), ("model_weights/out", "weight_names")):
            for index, name in enumerate(file[group].attrs.pop(key)):
                file[group].attrs[f"{key}{index}"] = [name]
    assert_near(forerun.load(path)(X), EXPECTED)


@pytest.mark.parametrize("dump", [json.dumps, lambda model: json.dumps(json.dumps(model))])
def test_json_takes_weights_by_order_and_not_by_name(tmp_path, dump):
    (tmp_path / "model.json").write_text(dump(MODEL), encoding="utf-8-sig")
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        write_weights(file, {"out": WEIGHTS["hidden"], "dropout": [], "hidden": WEIGHTS["out"]})
    assert_near(forerun.load(tmp_path / "model.json", weights=tmp_path / "weights.h5")(X), EXPECTED)


def test_weights_files_of_the_first_versions(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(MODEL))
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        for place, arrays in enumerate(WEIGHTS.values()):
            for index, array in enumerate(arrays):
                file[f"layer_{place}/param_{index}"] = array
    assert_near(forerun.load(tmp_path / "model.json", weights=tmp_path / "weights.h5")(X), EXPECTED)


def test_a_weights_file_replaces_those_of_a_whole_model(tmp_path):
    zeros = {name: [0 * array for array in arrays] for name, arrays in WEIGHTS.items()}
    path = write_h5(tmp_path / "model.h5", MODEL, zeros)
    for other in (
        write_h5(tmp_path / "a.h5", MODEL, WEIGHTS),
        write_zip(tmp_path / "b", members()),
    ):
        assert_near(forerun.load(path, weights=other)(X), EXPECTED)


def test_the_batch_that_a_model_was_built_on_binds_nothing(tmp_path):
    built = sequential(layer("InputLayer", "x", batch_shape=[32, 4]), *MODEL["config"]["layers"])
    assert_near(forerun.load(write_h5(tmp_path / "model.h5", built, WEIGHTS))(X), EXPECTED)


def test_threads_load_at_once(tmp_path):
    path = write_h5(tmp_path / "model.h5", MODEL, WEIGHTS)
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(lambda _: forerun.load(path)(X), range(16)):
            assert_near(got, EXPECTED)


def test_inner_tensors_are_read_and_fed_by_name(tmp_path):
    model = functional([None, 4], (MODEL, "x"), (layer("Lambda", "code"), "model"))
    path = write_h5(tmp_path / "model.h5", model, {"model": sum(WEIGHTS.values(), [])})
    assert_near(forerun.load(path, outputs=["model/hidden"])(X), HIDDEN)
    tail = forerun.load(path, inputs=["model/hidden"], outputs=["model"])
    assert_near(tail(HIDDEN), EXPECTED)


def test_each_output_of_a_layer_has_a_name(tmp_path):
    x, weights = noise(2, 5, 4), [noise(4, 12), noise(3, 12), noise(12)]
    options = {"activation": "tanh", "return_sequences": True, "return_state": True}
    model = functional([None, 5, 4], (layer("LSTM", "cell", units=3, **options), "x"))
    model["config"]["output_layers"] = [["cell", 0, 1], ["cell", 0, 2]]
    path = write_h5(tmp_path / "model.h5", model, {"cell": weights})
    assert list(forerun.load(path).run({"x": x})) == ["cell", "cell_1"]
    sequence, hidden = forerun.load(path, outputs=["cell:0", "cell:1"])(x)
    assert_near(sequence, lstm(x, *weights))
    assert_near(hidden, lstm(x, *weights)[:, -1])


def test_a_stateful_lstm_carries_on_until_it_is_reset(tmp_path):
    x, weights = noise(2, 7, 4), [noise(4, 12), noise(3, 12), noise(12)]
    options = {"activation": "tanh", "return_sequences": True, "stateful": True}
    cell = layer("LSTM", "cell", units=3, batch_input_shape=[2, None, 4], **options)
    model = forerun.load(write_h5(tmp_path / "model.h5", sequential(cell), {"cell": weights}))
    whole = lstm(x, *weights)

    assert_near(model(x[:, :3]), whole[:, :3])
    twin = model.clone()
    assert_near(model(x[:, 3:]), whole[:, 3:])
    model.reset_state()
    assert_near(model(x), whole)
    assert_near(twin(x[:, 3:]), whole[:, 3:])
