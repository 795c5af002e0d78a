"""Converted files give the answers that ONNX Runtime and OpenVINO gave for their sources.

tests/conformance/test_converted_corpus.py runs such files in ONNX Runtime too.
"""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from onnx_cases import ANSWERS, CASES
from onnx_writer import graph, model, node, port, tensor

import forerun

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"
with tarfile.open(ROOT / "tests/import/openvino/fixtures/operators.tar.xz") as archive:
    IR = {entry.name: archive.extractfile(entry).read() for entry in archive}


def converted(source, folder, **options):
    try:
        forerun.convert(source, folder / "out.onnx", **options)
    except forerun.Error as error:
        if error.kind != "unsupported":
            raise
        assert "cannot be written" in str(error) or "--shape" in str(error)
        pytest.skip(str(error).rpartition("): ")[2])
    return forerun.load(folder / "out.onnx")


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind == "f":
        slack = max(2e-5, 2 * np.finfo(got.dtype).eps) * np.abs(expected).max(initial=0)
    else:
        slack = 1 if got.dtype.itemsize == 1 and got.dtype != bool else 0
    np.testing.assert_allclose(got.astype(np.float64), expected, rtol=0, atol=slack)


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_onnx_operators(name, free, tmp_path):
    case = CASES[name]
    (tmp_path / "in.onnx").write_bytes(case.model(lambda s: [None] * len(s) if free else s))
    results = converted(tmp_path / "in.onnx", tmp_path).run(case.inputs)
    assert list(results) == case.outputs.split()
    written = f"standard-{name}" if f"standard-{name}" in CASES else name
    with np.load(ANSWERS) as answers:
        for index, got in enumerate(results.values()):
            assert_same(got, answers[f"{written}:{index}"])


@pytest.mark.parametrize("name", [name[:-4] for name in IR if name.endswith(".xml")])
def test_openvino_operators(name, tmp_path):
    for suffix in ("xml", "bin"):
        (tmp_path / f"in.{suffix}").write_bytes(IR[f"{name}.{suffix}"])
    data = np.load(io.BytesIO(IR[name.removesuffix(".free") + ".npz"]))
    inputs = [data[key] for key in data if key.startswith("x")]
    expected = [data[key] for key in data if key.startswith("y")]
    state = forerun.load(tmp_path / "in.xml").get_state()
    converted(tmp_path / "in.xml", tmp_path)
    names = [info.name for info in forerun.load(tmp_path / "in.xml").inputs]
    next_names = [info.name for info in forerun.load(tmp_path / "out.onnx").outputs]
    state_names = [each.removeprefix("next_") for each in next_names[len(expected) :]]
    loaded = forerun.load(tmp_path / "out.onnx", inputs=names + state_names)
    carried = list(state.values())
    for _ in range(data["runs"]):
        results = list(
            loaded.run(dict(zip(names + state_names, inputs + carried, strict=True))).values()
        )
        carried = results[len(expected) :]
    for got, want in zip(results, expected, strict=False):
        assert_same(got, want)


def test_keeps_names_layout_and_free_extents(tmp_path):
    source, result = forerun.load(DIGITS / "digits.h5"), converted(DIGITS / "digits.h5", tmp_path)
    for ours, theirs in zip(
        result.inputs + result.outputs, source.inputs + source.outputs, strict=True
    ):
        assert (ours.name, ours.dtype, ours.shape) == (theirs.name, theirs.dtype, theirs.shape)
    assert_same(result(np.load(DIGITS / "images.npy")), np.load(DIGITS / "keras_scores.npy"))


def test_large_weights_go_to_a_side_file(tmp_path):
    written = forerun.convert(DIGITS / "digits.h5", tmp_path / "out.onnx", largest_file=4096)
    sizes = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert sizes["out.onnx"] < sizes["out.onnx.data"]
    assert written.bytes == sum(sizes.values())
    scores = forerun.load(tmp_path / "out.onnx")(np.load(DIGITS / "images.npy"))
    assert_same(scores, np.load(DIGITS / "keras_scores.npy"))


def test_a_refusal_names_the_layer_and_leaves_the_target_whole(tmp_path):
    nodes = [node("MaxRoiPool", "x regions", "y", pooled_shape=[2, 2])]
    regions = tensor("regions", np.float32([[0, 0, 0, 3, 3]]))
    source = model(graph(nodes, [port("x", np.float32, [1, 2, 4, 4])], "y", [regions]))
    (tmp_path / "in.onnx").write_bytes(source)
    (tmp_path / "out.onnx").write_bytes(b"mine")
    with pytest.raises(forerun.Error, match="MaxRoiPool.*cannot be written as ONNX"):
        forerun.convert(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").read_bytes() == b"mine"
    assert len(list(tmp_path.iterdir())) == 2


def test_never_writes_over_its_source(tmp_path):
    shutil.copy(DIGITS / "digits.h5", tmp_path / "model.onnx")
    (tmp_path / "link.onnx").symlink_to("model.onnx")
    with pytest.raises(forerun.Error, match="read from this file"):
        forerun.convert(tmp_path / "model.onnx", tmp_path / "link.onnx")
    assert (tmp_path / "model.onnx").read_bytes() == (DIGITS / "digits.h5").read_bytes()


def test_the_command(tmp_path):
    words = [ROOT / "build/release/bin/forerun", "convert", DIGITS / "digits.h5", "--save"]
    assert subprocess.run([*words, tmp_path / "out.npz"], check=False).returncode == 2
    subprocess.run([*words, tmp_path / "out.onnx"], check=True)
    scores = forerun.load(tmp_path / "out.onnx")(np.load(DIGITS / "images.npy"))
    assert_same(scores, np.load(DIGITS / "keras_scores.npy"))
