"""Every current operator, against OpenVINO's answers. See fixtures/make_ir_fixtures.py."""

import io
import tarfile
from pathlib import Path

import numpy as np
import pytest

import forerun

with tarfile.open(Path(__file__).parent / "fixtures/operators.tar.xz") as archive:
    FILES = {entry.name: archive.extractfile(entry).read() for entry in archive}


def load(name, folder):
    (folder / "weights").write_bytes(FILES[f"{name}.bin"])
    model = forerun.load(FILES[f"{name}.xml"], weights=folder / "weights")
    data = np.load(io.BytesIO(FILES[name.removesuffix(".free") + ".npz"]))
    return model, {key: data[key] for key in data if key.startswith("x")}, data


@pytest.mark.parametrize("name", [name[:-4] for name in FILES if name.endswith(".xml")])
def test_operator(name, tmp_path):
    model, inputs, data = load(name, tmp_path)
    for _ in range(data["runs"]):
        outputs = model(*inputs.values())
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    expected = [data[key] for key in data if key.startswith("y")]
    for index, (ours, theirs) in enumerate(zip(outputs, expected, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"output {index}"
        slack = 1e-5 * np.abs(theirs).max() if theirs.dtype == np.float32 else 0
        np.testing.assert_allclose(ours, theirs, 0, slack, err_msg=f"output {index}")


def test_a_loop_around_one_cell_becomes_one_step(tmp_path):
    model, inputs, _ = load("iterator-cell", tmp_path)
    ops = [step.op for step in model.profile(inputs)]
    assert ops.count("Recurrent") == 2
    assert "ListSet" not in ops


@pytest.mark.parametrize(("name", "count"), [("int8-conv", 3), ("int8-through-bytes", 2)])
def test_quantised_convolutions_run_on_integers(name, count, tmp_path):
    model, inputs, _ = load(name, tmp_path)
    assert sum(step.op.startswith("IntegerConv") for step in model.profile(inputs)) == count


def test_state_starts_over(tmp_path):
    model, inputs, _ = load("variable-computed", tmp_path)
    first = model(inputs["x0"])
    model(inputs["x0"])
    model.reset_state()
    np.testing.assert_array_equal(model(inputs["x0"]), first)
