"""Custom operators from libraries and from Python. See fixtures/make_custom_models.py."""

import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import forerun

ROOT = Path(__file__).parents[2]
FIXTURES = Path(__file__).parent / "fixtures"
MODELS = [f"custom.{suffix}" for suffix in ("h5", "keras", "pb", "tflite", "onnx", "xml")]
SHIFT = np.float32([0.25, -1, 2])
X = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)


def library(name):
    return ROOT / f"build/release/lib/libextension_{name}.so"


LIBRARIES = [library("example"), library("probes")]


def expected(x):
    return -(x + SHIFT)[x + SHIFT > 0.5]


def Offset(x, *shift, weights):
    return x + [*shift, *weights.values()][0]


def KeepAbove(x, attributes):
    return x[x > attributes["threshold"]]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("extensions", [LIBRARIES, [Offset, KeepAbove]], ids=["library", "python"])
def test_every_format(name, extensions, tmp_path):
    folder = shutil.copytree(FIXTURES, tmp_path / "copy")
    model = forerun.load(folder / name, extensions=extensions)
    for path in folder.glob("custom.*"):
        path.write_bytes(b"")  # The operators' weights must not lie in the file.
    for x in (X, X[:2], X - 9):
        np.testing.assert_array_equal(model(x), expected(x), strict=True)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_loads_no_library_by_itself(name):
    with pytest.raises(forerun.Error, match="unsupported operators.*KeepAbove"):
        forerun.load(FIXTURES / name)


def test_the_example_model():
    model = forerun.load(ROOT / "examples/extension/model.xml", extensions=library("example"))
    np.testing.assert_array_equal(model(X), X[X > 0.9])


@pytest.mark.parametrize(
    ("name", "kind"),
    list(zip(MODELS, ["Rescaling", "Rescaling", "Neg", "NEG", "ai.onnx.Neg", "Neg"], strict=True)),
)
def test_a_built_in_is_overridden(name, kind):
    model = forerun.load(FIXTURES / name, extensions=[*LIBRARIES, {kind: np.square}])
    np.testing.assert_array_equal(model(X), expected(X) ** 2)


def test_onnx_names_may_have_the_domain():
    functions = {"com.example.Offset": Offset, "com.other.KeepAbove": KeepAbove}
    with pytest.raises(forerun.Error, match=r"operators: com.example.KeepAbove \(1[^()]*\)(;|$)"):
        forerun.load(FIXTURES / "custom.onnx", extensions=functions)


LAMBDAS = {
    "halves": lambda x: np.split(x, 2, -1),
    "times": lambda x, attributes: x * np.float64(attributes["arguments.by"]),
}


def test_lambdas_are_matched_by_name():
    total, doubled = forerun.load(FIXTURES / "lambda.h5", extensions=LAMBDAS)([[1, 2, -3, 4]])
    assert (total.tolist(), doubled.tolist(), doubled.dtype) == ([[3]], [[0, 8]], np.float32)


def test_stated_outputs_need_no_trial_and_are_checked():
    calls = []

    def first_two(x):
        calls.append(x)
        return x[:, :2], x[:, 2:3]

    halves = forerun.Operator(first_two, [("float32", [None, 2])] * 2)
    model = forerun.load(FIXTURES / "lambda.h5", extensions=LAMBDAS | {"halves": halves})
    assert not calls
    with pytest.raises(forerun.Error, match=r'"halves".*\[1, 1\], expected float32 \[\?, 2\]'):
        model([[1, 2, 3, 4]])


def test_an_exception_becomes_the_error_of_the_run():
    def refuse(x):
        raise ValueError("not today")

    model = forerun.load(FIXTURES / "custom.onnx", extensions=[Offset, {"KeepAbove": refuse}])
    with pytest.raises(forerun.Error, match='"kept".*ValueError: not today'):
        model(X)


def test_a_function_may_change_its_inputs_and_run_on_several_threads():
    def in_place(x):
        x += SHIFT
        return x

    model = forerun.load(FIXTURES / "custom.onnx", extensions=[KeepAbove, {"Offset": in_place}])
    x, results = np.tile(X, (1000, 1)), []
    threads = [threading.Thread(target=lambda: results.append(model(x))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(results, [expected(np.tile(X, (1000, 1)))] * 4)


FAULTS = {
    "error": "the moon is down",
    "longer": r"is float32 \[5, 4\], expected float32 \[\?, 3\]",
    "negative": r"the shape \[-5, 3\]",
    "rank": "rank 99",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_faults_of_a_library_are_ordinary_errors(fault, monkeypatch):
    model = forerun.load(FIXTURES / "custom.xml", extensions=LIBRARIES)
    monkeypatch.setenv("FAULT", fault)
    with pytest.raises(forerun.Error, match=f'"moved".*{FAULTS[fault]}'):
        model(X)
    monkeypatch.delenv("FAULT")
    np.testing.assert_array_equal(model(X), expected(X))


def test_an_operator_may_refuse_a_layer():
    text = (ROOT / "examples/extension/model.xml").read_bytes().replace(b"threshold", b"other")
    with pytest.raises(forerun.Error, match='"kept".*"threshold" is missing'):
        forerun.load(text, extensions=library("example"))


UNUSABLE = {
    "absent": "cannot be loaded",
    "no_entry": "lacks the entry point",
    "newer": "interface version 2, expected version 1",
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_unusable_libraries_are_refused(name):
    with pytest.raises(forerun.Error, match=f"libextension_{name}.*{UNUSABLE[name]}"):
        forerun.load(FIXTURES / "custom.xml", extensions=library(name))
