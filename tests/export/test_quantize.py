"""Quantised files stay near the float answers, run on integers, and say what they cost."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_writer import graph, model, node, port, tensor

import forerun

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"
IMAGES, SCORES = np.load(DIGITS / "images.npy"), np.load(DIGITS / "keras_scores.npy")
random = np.random.default_rng(0)


def reals(*shape, scale=1.0):
    return (random.standard_normal(shape) * scale).astype(np.float32)


def error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def saved(folder, nodes, inputs, **weights):
    constants = [tensor(*item) for item in weights.items()]
    (folder / "in.onnx").write_bytes(model(graph(nodes, inputs, "y", constants)))
    return folder / "in.onnx"


def steps(path, *inputs):
    loaded = forerun.load(path)
    named = {info.name: x for info, x in zip(loaded.inputs, inputs, strict=True)}
    return [step.op for step in loaded.profile(named)]


def test_a_trained_keras_model(tmp_path):
    report = forerun.quantize(DIGITS / "digits.h5", tmp_path / "out.onnx", IMAGES)
    assert report.calibration_samples + report.held_back_samples == len(IMAGES)
    assert report.error < 0.03
    assert report.bytes == (tmp_path / "out.onnx").stat().st_size
    assert error(forerun.load(tmp_path / "out.onnx")(IMAGES), SCORES) < 0.03
    assert any(step.startswith("Integer") for step in steps(tmp_path / "out.onnx", IMAGES))


@pytest.mark.parametrize("batch", [1, None])
def test_an_inverted_residual_block_runs_on_bytes(batch, tmp_path):
    nodes = [
        node("Conv", "x stem", "a", pads=[1, 1, 1, 1]),
        node("Conv", "a wide dead", "b"),
        node("Clip", "b zero six", "c"),
        node("Conv", "c each", "d", group=32, pads=[1, 1, 1, 1]),
        node("HardSwish", "d", "e"),
        node("Conv", "e narrow", "f"),
        node("Add", "a f", "g"),
        node("Conv", "g head", "y"),
    ]
    wide = reals(32, 16, 1, 1, scale=0.25)
    wide[0] *= 1e-12  # As batch norm leaves a channel that has died: its bias alone counts.
    source = saved(
        tmp_path, nodes, [port("x", np.float32, [batch, 3, 12, 12])],
        stem=reals(16, 3, 3, 3, scale=0.2), wide=wide, dead=abs(reals(32)) + 1,
        each=reals(32, 1, 3, 3, scale=0.3), narrow=reals(16, 32, 1, 1, scale=0.2),
        head=reals(8, 16, 1, 1), zero=np.float32(0), six=np.float32(6),
    )  # fmt: skip
    report = forerun.quantize(source, tmp_path / "out.onnx", reals(20, 3, 12, 12))
    assert (report.quantized_layers, report.float_layers) == (5, [])
    x = reals(1, 3, 12, 12)
    assert error(forerun.load(tmp_path / "out.onnx")(x), forerun.load(source)(x)) < 0.04
    assert not {"Conv", "Depthwise"} & set(steps(tmp_path / "out.onnx", x))


@pytest.fixture
def with_outlier(tmp_path):
    """Only the input of "second" has a channel that dwarfs the others."""
    weights = {name: reals(16, 16, scale=0.25) for name in ("a", "b", "c", "d")}
    weights["a"][:, 0] *= 300
    weights["b"][0] /= 300
    nodes = [
        node("MatMul", "x a", "first"),
        node("Abs", "first", "size"),
        node("MatMul", "size b", "second"),
        node("MatMul", "second c", "third"),
        node("MatMul", "third d", "y"),
    ]
    return saved(tmp_path, nodes, [port("x", np.float32, [None, 16])], **weights)


def test_keeps_in_float_the_layer_that_costs_most(with_outlier, tmp_path):
    report = forerun.quantize(with_outlier, tmp_path / "out.onnx", reals(200, 16))
    assert [name for name, _ in report.float_layers] == ["second"]
    assert report.error < 0.1 < report.error_of_all
    x = reals(50, 16)
    assert error(forerun.load(tmp_path / "out.onnx")(x), forerun.load(with_outlier)(x)) < 0.1


def test_writes_nothing_past_the_tolerance_and_names_the_cause(with_outlier, tmp_path):
    (tmp_path / "out.onnx").write_bytes(b"mine")
    with pytest.raises(forerun.Error, match='cost most are "second"'):
        forerun.quantize(with_outlier, tmp_path / "out.onnx", reals(50, 16), tolerance=1e-5)
    assert (tmp_path / "out.onnx").read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("mode", "most_error", "share"), [("weights8", 0.015, 0.3), ("weights4", 0.09, 0.22)]
)
def test_weights_alone_need_no_samples(mode, most_error, share, tmp_path):
    table, dense = reals(256, 128), reals(512, 128, scale=0.1)
    nodes = [node("Gather", "table x", "rows"), node("Gemm", "rows dense", "y", transB=1)]
    source = saved(tmp_path, nodes, [port("x", np.int64, [None])], table=table, dense=dense)
    report = forerun.quantize(source, tmp_path / "out.onnx", mode=mode)
    assert report.error is None
    assert report.bytes < share * report.source_bytes
    tokens = np.arange(0, 256, 5)
    assert error(forerun.load(tmp_path / "out.onnx")(tokens), table[tokens] @ dense.T) < most_error


def test_reads_batches_of_any_kind_once(tmp_path):
    name = forerun.load(DIGITS / "digits.h5").inputs[0].name
    batches = iter([IMAGES[:3], {name: IMAGES[3:7]}, (IMAGES[7:9],), IMAGES[9:10, None]])
    report = forerun.quantize(DIGITS / "digits.h5", tmp_path / "out.onnx", batches)
    assert report.calibration_samples + report.held_back_samples == 10


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (None, "needs samples"),
        (IMAGES[:0], "needs samples"),
        (IMAGES[:, :5], "sample 1.*shape"),
        (
            np.where(np.arange(len(IMAGES))[:, None, None, None] == 2, np.nan, IMAGES),
            "sample 3.*NaN",
        ),
        ({"other": IMAGES}, '"other"'),
    ],
    ids=["none", "empty", "shape", "nan", "name"],
)
def test_refuses_bad_samples(samples, words, tmp_path):
    with pytest.raises(forerun.Error, match=words):
        forerun.quantize(DIGITS / "digits.h5", tmp_path / "out.onnx", samples)
    assert not list(tmp_path.iterdir())


def test_refuses_a_model_that_is_quantised_already(tmp_path):
    forerun.quantize(DIGITS / "digits.h5", tmp_path / "once.onnx", IMAGES)
    with pytest.raises(forerun.Error, match="no float32"):
        forerun.quantize(tmp_path / "once.onnx", tmp_path / "twice.onnx", IMAGES)


def test_the_command_takes_arrays_and_pictures(tmp_path):
    words = [ROOT / "build/release/bin/forerun", "quantize", DIGITS / "digits.h5"]
    words += ["--save", tmp_path / "out.onnx"]
    assert subprocess.run(words, check=False).returncode == 2
    words += ["--input", DIGITS / "images.npy", DIGITS / "seven.png", "--pixels", "0:1"]
    assert subprocess.run([*words, "--tolerance", "0"], check=False).returncode == 1
    assert not list(tmp_path.iterdir())
    said = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    assert all(word in said for word in ("size", "time", "error"))
    assert error(forerun.load(tmp_path / "out.onnx")(IMAGES), SCORES) < 0.03
