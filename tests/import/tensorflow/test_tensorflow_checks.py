"""Assertions, random numbers and dropout."""

import numpy as np
import pytest
from tensorflow_files import FILES, constant, field, graph, node, placeholder

import forerun

X = np.float32([[1, 2], [3, 4]])
ASSERTING = [name for name in FILES if name.startswith("operators/assert") and ".pb" in name]


@pytest.mark.parametrize("name", ASSERTING)
@pytest.mark.parametrize(
    ("x", "limit", "words"),
    [(-X, 100, "x > 0"), (X, 15, "too much"), (X * 1e37, 3.4e38, None)],
)
def test_an_assertion_fails_as_in_tensorflow(name, x, limit, words):
    model = forerun.load(FILES[name], inputs=["x0", "x1"], outputs=["y0"])
    if words:
        with pytest.raises(forerun.Error, match=words):
            model(x, np.float32(limit))
    else:
        np.testing.assert_allclose(model(x, np.float32(limit)), 3 / 3.4, 1e-6)
    np.testing.assert_allclose(model(X, np.float32(60)), 0.5)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_check_numerics(bad):
    checking = node("y", "CheckNumerics", "x", message=field(2, "logits"))
    model = forerun.load(graph(placeholder("x", 2, 2), checking))
    np.testing.assert_array_equal(model(X), X)
    with pytest.raises(forerun.Error, match="logits: the tensor holds a NaN or an infinity"):
        model(np.where(X == 3, np.float32(bad), X))


def test_an_assertion_before_a_cut_goes_with_what_it_is_about():
    file = graph(
        placeholder("x", 2, 2),
        placeholder("fine", code=10),
        node("assert", "Assert", "fine"),
        node("inner", "Neg", "x", "^assert"),
        node("y", "Abs", "inner"),
    )
    with pytest.raises(forerun.Error, match=r'"assert".*assertion failed'):
        forerun.load(file).run({"x": X, "fine": np.False_})
    np.testing.assert_array_equal(forerun.load(file, inputs=["inner"])(-X), X)


def test_a_singular_matrix_has_no_inverse():
    model = forerun.load(graph(placeholder("x", 2, 2), node("y", "MatrixInverse", "x")))
    with pytest.raises(forerun.Error, match="not invertible"):
        model(np.float32([[1, 2], [2, 4]]))


@pytest.mark.parametrize(("case", "setting"), [("dropout", 0.25), ("dropout-by-floor", 0.75)])
def test_dropout_that_is_fed_on_drops(case, setting):
    model = forerun.load(FILES[f"operators/{case}/static.pb"], inputs=["x0", "x1"], outputs=["y0"])
    ones = np.ones(model.inputs[0].shape, np.float32)
    draws = np.array([model(ones, np.float32(setting)) for _ in range(400)])
    np.testing.assert_allclose(np.unique(draws), [0, 4 / 3], 1e-6)
    assert (draws == 0).mean() == pytest.approx(0.25, abs=0.04)


def noise(draw, use, **attributes):
    return graph(
        placeholder("x", -1, -1),
        node("shape", "Shape", "x"),
        node("noise", draw, "shape", **attributes),
        constant("keep", [], np.float32(0.25).tobytes()),
        node("sum", "Add", "keep", "noise"),
        node("y", use, "sum"),
    )


@pytest.mark.parametrize(
    ("draw", "use", "mean", "deviation"),
    [
        ("RandomStandardNormal", "Neg", -0.25, 1),
        ("TruncatedNormal", "Neg", -0.25, 0.8796),
        ("RandomUniform", "Neg", -0.75, 12**-0.5),
        ("RandomUniform", "Floor", 0.25, 3**0.5 / 4),
    ],
)
def test_random_numbers(draw, use, mean, deviation):
    x = np.zeros((300, 300), np.float32)
    y, other = (forerun.load(noise(draw, use))(x) for _ in range(2))
    np.testing.assert_allclose([y.mean(), y.std()], [mean, deviation], atol=0.02)
    assert not np.array_equal(y, other)


def test_a_seeded_operator_moves_on_with_each_run_and_starts_anew_with_each_load():
    file = noise("RandomUniform", "Abs", seed=field(3, 5), seed2=field(3, 9))
    first, second = ([model(X), model(X)] for model in map(forerun.load, [file, file]))
    np.testing.assert_array_equal(first, second)
    assert not np.isin(first[0], first[1]).any()
