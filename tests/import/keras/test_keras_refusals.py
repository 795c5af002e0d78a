"""Files that cannot be run are refused, in a message that names the cause."""

import contextlib
import copy
import json
import random
import struct
import zipfile
from io import BytesIO
from pathlib import Path

import h5py
import numpy as np
import pytest
from keras_files import (
    archive_members,
    functional,
    layer,
    noise,
    sequential,
    write_h5,
    write_weights,
    write_zip,
)

import forerun

DENSE = layer("Dense", "out", units=3, use_bias=False, batch_input_shape=[None, 4])
WEIGHTS = {"out": [noise(4, 3)]}
KERNEL = "model_weights/out/out/w0:0"


def refusal(path, **options):
    with pytest.raises(forerun.Error) as caught:
        forerun.load(path, **options)
    return str(caught.value)


def changed(entry, **config):
    return entry | {"config": entry["config"] | config}


@pytest.mark.parametrize(
    ("model", "weights", "words"),
    [
        (
            sequential(DENSE),
            {"out": [noise(4, 2)]},
            ['layer "out" (Dense): kernel has shape [4, 2], expected [4, 3]'],
        ),
        (sequential(DENSE), {"out": [noise(4, 3), noise(3)]}, ['"out"', "2 weights", "expected 1"]),
        (sequential(DENSE), {}, ["for 0 layers", "has 1 layers"]),
        (sequential(changed(DENSE, units="many")), WEIGHTS, ['"units" is "many"']),
        (sequential(changed(DENSE, activation="snake")), WEIGHTS, ['"out"', '"snake"']),
        (
            sequential(DENSE, layer("Lambda", "code"), layer("Mine", "own")),
            WEIGHTS,
            ["Lambda", '"code"', "Mine", '"own"', "extension"],
        ),
        (
            sequential(DENSE, layer("Attention", "mine", step_dim=4)),
            WEIGHTS,
            ['"mine"', "extension"],
        ),
        (sequential(DENSE | {"module": "mine"}), WEIGHTS, ["Dense", "extension"]),
        (
            sequential(layer("RNN", "loop", cell=layer("MyCell", "cell"), return_sequences=False)),
            {},
            ['"loop"', "MyCell", "extension"],
        ),
        (sequential(DENSE, layer("MaxPooling2D", "pool")), WEIGHTS, ['"pool"', "expected rank 4"]),
        (sequential(DENSE, layer("Reshape", "fold", target_shape=[2, -1])), WEIGHTS, ["[2, -1]"]),
        (sequential(changed(DENSE, dtype="qint8")), WEIGHTS, ['"out_input"', '"qint8"']),
        (sequential(layer("TFOpLambda", "op", function="linalg.svd")), {}, ["tf.linalg.svd"]),
        (functional([None, 4], (DENSE, "nowhere")), WEIGHTS, ['no layer is named "nowhere"']),
        (functional([None, 4], (DENSE, "out")), WEIGHTS, ["depends on its own output"]),
        (layer("MyModel", "mine"), {}, ["MyModel", "Python code"]),
    ],
)
def test_models(tmp_path, model, weights, words):
    message = refusal(write_h5(tmp_path / "model.h5", model, weights))
    assert [word for word in ["model.h5", *words] if word not in message] == [], message


def test_each_half_of_a_model_asks_for_the_other(tmp_path):
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        write_weights(file, WEIGHTS)
    (tmp_path / "model.json").write_text(json.dumps(sequential(DENSE)))
    assert "needs its architecture" in refusal(tmp_path / "weights.h5")
    assert "--weights" in refusal(tmp_path / "weights.h5")
    assert "--weights" in refusal(tmp_path / "model.json")
    assert "expected Keras weights" in refusal(tmp_path / "model.json", weights=__file__)


def test_foreign_and_incomplete_files(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["pictures"] = noise(3)
    assert "neither a Keras model nor Keras weights" in refusal(tmp_path / "data.h5")
    members = archive_members(sequential(DENSE), {})
    del members["model.weights.h5"]
    assert "no model.weights.h5" in refusal(write_zip(tmp_path / "model.keras", members))
    assert "not valid JSON" in refusal(json.dumps(sequential(DENSE))[:-9].encode())
    assert "levels deep" in refusal(b'{"class_name": ' + b"[" * 100_000)


def test_a_truncated_file_is_refused_in_silence(tmp_path, capfd):
    content = write_h5(tmp_path / "model.h5", sequential(DENSE), WEIGHTS).read_bytes()
    for size in (8, 100, len(content) // 2, len(content) - 1):
        assert "truncated" in refusal(content[:size])
    assert capfd.readouterr() == ("", "")


def test_damage_to_the_tree_of_groups_is_an_error(tmp_path):
    content = write_h5(tmp_path / "model.h5", sequential(DENSE), WEIGHTS).read_bytes()
    tree, entries = content.index(b"TREE"), content.index(b"SNOD")
    own_child = {tree + 5: b"\1", tree + 32: struct.pack("<Q", tree)}
    far = b"\xf0" * 8
    for changes in (own_child, {tree + 32: far}, {entries + 6: far[:2]}, {entries + 16: far}):
        damaged = bytearray(content)
        for place, new in changes.items():
            damaged[place : place + len(new)] = new
        assert "damaged" in refusal(bytes(damaged))


def test_an_attribute_cannot_list_more_than_it_holds(tmp_path):
    path = write_h5(tmp_path / "model.h5", sequential(DENSE), WEIGHTS)
    with h5py.File(path, "r+") as file:
        file.attrs["backend"] = np.zeros(77, "S8")
    extent, larger = struct.pack("<QQ", 77, 77), struct.pack("<QQ", 7700, 7700)
    assert path.read_bytes().count(extent) == 1
    assert "damaged" in refusal(path.read_bytes().replace(extent, larger))


def test_a_reference_to_a_string_cannot_be_too_short(tmp_path):
    content = write_h5(tmp_path / "model.h5", sequential(DENSE), WEIGHTS).read_bytes()
    string_type = b"\x19\1\1\0"  # Of variable length, in UTF-8. Its size follows.
    assert "damaged" in refusal(content.replace(string_type + b"\x10", string_type + b"\x0f"))


def test_damage_to_the_heap_of_strings_is_an_error(tmp_path):
    content = write_h5(tmp_path / "model.h5", sequential(DENSE), WEIGHTS).read_bytes()
    heap = content.index(b"GCOL")
    # The collection's signature, and each byte of the first string's index and size.
    for place in (0, 16, 17, *range(24, 32)):
        damaged = bytearray(content)
        damaged[heap + place] ^= 0x55
        assert "damaged" in refusal(bytes(damaged))


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_other_files_are_never_read(tmp_path, way):
    other, raw = str(tmp_path / "other.h5"), str(tmp_path / "other.bin")
    with h5py.File(other, "w") as file:
        file["kernel"] = noise(4, 3)
    noise(4, 3).tofile(raw)
    path = write_h5(tmp_path / "model.h5", sequential(DENSE), WEIGHTS)
    with h5py.File(path, "r+") as file:
        del file[KERNEL]
        if way == "link":
            file[KERNEL] = h5py.ExternalLink(other, "kernel")
        elif way == "storage":
            file.create_dataset(KERNEL, (4, 3), "f4", external=raw)
        else:
            layout = h5py.VirtualLayout((4, 3), "f4")
            layout[:] = h5py.VirtualSource(other, "kernel", (4, 3))
            file.create_virtual_dataset(KERNEL, layout)
    assert "external" in refusal(path)


def test_external_storage_cannot_hide_behind_an_offset(tmp_path):
    noise(4, 3).astype("f8").tofile(tmp_path / "other.bin")
    path = write_h5(tmp_path / "model.h5", sequential(DENSE), WEIGHTS)
    with h5py.File(path, "r+") as file:
        del file[KERNEL]
        file.create_dataset(KERNEL, (4, 3), "f8", external=str(tmp_path / "other.bin"))
    # The layout message: version 3, contiguous, no address, 96 bytes.
    layout = b"\3\1" + b"\xff" * 8 + b"\x60"
    assert path.read_bytes().count(layout) == 1
    path.write_bytes(path.read_bytes().replace(layout, b"\3\1" + bytes(8) + b"\x60"))
    assert "external" in refusal(path)


def test_a_cycle_of_groups_is_refused(tmp_path):
    for name, content in archive_members(sequential(DENSE), {"layers/a/b": noise(1)}).items():
        (tmp_path / name).write_bytes(content)
    with h5py.File(tmp_path / "model.weights.h5", "r+") as file:
        file["layers/a/again"] = file["layers"]
    assert "too deep" in refusal(tmp_path)


def test_an_embedding_index_out_of_range_is_an_error(tmp_path):
    table = layer("Embedding", "words", input_dim=5, output_dim=2, batch_input_shape=[None, 1])
    model = forerun.load(write_h5(tmp_path / "m.h5", sequential(table), {"words": [noise(5, 2)]}))
    for index in (5, -1):
        with pytest.raises(forerun.Error, match=f"words.*{index}"):
            model(np.array([[index]], np.float32))


def places(value):
    """Every (container, key) in nested lists and dictionaries."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        if "izer" not in str(key):
            yield value, key
            yield from places(value[key])


def with_architecture(content, change):
    """The model file with `change` applied to the text of its architecture."""
    result = BytesIO(content)
    if zipfile.is_zipfile(result):
        archive = zipfile.ZipFile(result)
        members = {name: archive.read(name) for name in archive.namelist()}
        members["config.json"] = change(members["config.json"])
        return write_zip(BytesIO(), members).getvalue()
    with h5py.File(result, "r+") as file:
        file.attrs["model_config"] = change(file.attrs["model_config"])
    return result.getvalue()


def test_a_wrong_value_anywhere_in_a_config_never_crashes():
    rng = random.Random(0)
    wrong = [None, True, -1, 0, 1, 2, 9, 2**31, 2**62, 0.5, "", "same", [], [0], [[1], 2], {}]

    def spoil(text):
        model = json.loads(text)
        container, key = rng.choice(list(places(model)))
        container[key] = copy.deepcopy(rng.choice(wrong))
        return json.dumps(model)

    loaded = tried = 0
    for path in sorted((Path(__file__).parent / "fixtures").glob("*.npz")):
        content = np.load(path)["model"].tobytes()
        for _ in range(10):
            tried += 1
            with contextlib.suppress(forerun.Error):
                forerun.load(with_architecture(content, spoil), memory_limit=1 << 26)
                loaded += 1
    assert 0 < loaded < tried


def test_a_member_that_claims_to_expand_beyond_reason_is_refused(tmp_path):
    members = archive_members(sequential(), {})
    content = write_zip(tmp_path / "m.keras", members, zipfile.ZIP_DEFLATED).read_bytes()
    # In the member's header and in the directory, its size comes before the length of its name.
    stated, claimed = (
        struct.pack("<IH", size, 11) for size in (len(members["config.json"]), 2**31)
    )
    content = content.replace(stated, claimed)
    with pytest.raises(forerun.Error, match="expands to more than"):
        forerun.load(content)
