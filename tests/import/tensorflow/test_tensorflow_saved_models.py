"""SavedModels and checkpoints."""

import contextlib

import numpy as np
import pytest
from tensorflow_files import arrays, unpack

import forerun

OLD, NEW = arrays("saved_1"), arrays("saved_2")


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, 1e-5, 1e-6, strict=True)


@pytest.fixture
def old(tmp_path):
    return unpack("saved_1", tmp_path)


@pytest.fixture
def new(tmp_path):
    return unpack("saved_2", tmp_path)


def test_the_default_signature_has_its_keys_sorted(new):
    for path in (new, new / "saved_model.pb"):
        outputs = forerun.load(path).run({"x": NEW["x"]})
        assert list(outputs) == ["product", "sum"]
        assert_close(outputs["product"], NEW["product"])


@pytest.mark.parametrize("name", ["keras_2", "export", "keras_3"])
def test_tensors_are_in_the_order_that_the_model_was_built_with(name, tmp_path):
    data = arrays("orders")
    model = forerun.load(unpack("orders", tmp_path) / name)
    assert_close(np.array(model(data["x"], data["x"][::-1])), data["y"])


def test_inputs_of_a_dictionary_go_by_name(tmp_path):
    path, data = unpack("orders", tmp_path) / "dict", arrays("orders")
    user, item = data["x"], data["x"][::-1]
    with pytest.raises(forerun.Error, match="order"):
        forerun.load(path)(user, item)
    by_name = forerun.load(path).run({"user": user, "item": item})
    assert_close(np.array(list(by_name.values())), data["y"])
    assert_close(np.array(forerun.load(path, inputs=["user", "item"])(user, item)), data["y"])


def test_a_folder_of_links_into_a_store(new, tmp_path):
    for index, file in enumerate([path for path in new.rglob("*") if path.is_file()]):
        file.symlink_to(file.rename(tmp_path / f"blob{index}"))
    assert_close(forerun.load(new).run({"x": NEW["x"]})["product"], NEW["product"])


def test_signatures_of_one_load_share_their_variables(new):
    offset = forerun.load(new, signature="offset", signatures=["restart"])
    x = np.float32([1, -2, 3])
    assert_close(offset(x), x + 1)
    offset.signature("restart")(x * 10)
    assert_close(offset(x), x * 11)


def test_an_unknown_signature_lists_the_others(new):
    with pytest.raises(forerun.Error, match='"accumulate", "embed", "offset"'):
        forerun.load(new, signature="acumulate")


def test_a_variable_assigned_in_loops_and_branches_is_state(new):
    model = forerun.load(new, signature="accumulate", outputs=["before", "after"])
    before, after = model(NEW["x"])
    assert_close(before, NEW["before"])
    assert_close(after, NEW["after"])
    twin = model.clone()
    assert_close(model(NEW["x"][::-1])[1], NEW["later"])
    assert_close(twin(NEW["x"])[0], NEW["after"])
    model.reset_state()
    assert_close(model(NEW["x"])[1], NEW["after"])


def test_an_unsupported_assignment_is_not_skipped(new):
    with pytest.raises(forerun.Error, match="Digamma"):
        forerun.load(new, signature="spoil")


def test_a_table_is_filled_at_load(new):
    assert_close(forerun.load(new, signature="embed")(np.int64([5, 6, 70])), NEW["rows"])


def test_partitioned_and_reference_variables(old):
    assert_close(forerun.load(old).run({"features": OLD["x"]})["scores"], OLD["scores"])


def test_tensors_can_be_named_beside_the_signature(old):
    model = forerun.load(old, inputs=["x:0"], outputs=["plain"])
    assert_close(model.run({"x:0": OLD["x"]})["plain"], OLD["plain"])


def test_a_graph_takes_its_variables_from_a_checkpoint(old):
    for name in ("model.ckpt", "model.ckpt.index"):
        assert_close(forerun.load(old / "graph.pb", weights=old / name)(OLD["x"]), OLD["plain"])


def test_a_meta_graph_finds_the_checkpoint_beside_it(old):
    saved = (old / "saved_model.pb").read_bytes()
    last_of_length = next(at for at in range(3, 9) if saved[at] < 128)
    path = old / "variables" / "variables.meta"
    path.write_bytes(saved[last_of_length + 1 :])
    assert_close(forerun.load(path, outputs=["plain"])(OLD["x"]), OLD["plain"])


@pytest.mark.parametrize("name", ["variables.index", "variables.data-00000-of-00001"])
def test_a_short_or_missing_checkpoint_is_named(old, name):
    path = old / "variables" / name
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(forerun.Error, match=f"{name}: it is cut short"):
        forerun.load(old)
    path.unlink()
    with pytest.raises(forerun.Error, match="variables"):
        forerun.load(old)


def test_a_damaged_index_loads_or_is_refused(old):
    path = old / "variables" / "variables.index"
    index = path.read_bytes()
    for place in range(0, len(index), 7):
        path.write_bytes(index[:place] + bytes([index[place] ^ 0x55]) + index[place + 1 :])
        with contextlib.suppress(forerun.Error):
            forerun.load(old)
