"""Strings through ONNX's operators against NumPy and Python, and what bad input gives."""

import re

import numpy as np
import pytest
from onnx_writer import graph, message, model, node, port, tensor

import forerun

WORDS = np.array([["a", "größer", ""], ["=1+1", "a", "東京 and a text of many bytes"]])
STRING = 8


def load(nodes, numbers=None):
    """A model from the strings x, of any shape, to y."""
    strings = message({1: "x", 2: message({1: message({1: STRING})})})
    constants = [tensor(name, array) for name, array in (numbers or {}).items()]
    return forerun.load(model(graph(nodes, [strings], "y", constants), 20))


def tokenizer(**attributes):
    attributes = {"mark": 0, "mincharnum": 1, "pad_value": "#"} | attributes
    return load([node("com.microsoft.Tokenizer", "x", "y", **attributes)])


@pytest.mark.parametrize(
    ("operator", "inputs", "numbers", "attributes", "expected"),
    [
        ("Identity", "x", {}, {}, WORDS),
        ("Reshape", "x a", {"a": [3, -1]}, {}, WORDS.reshape(3, 2)),
        ("Transpose", "x", {}, {}, WORDS.T),
        ("Concat", "x x", {}, {"axis": 1}, np.hstack([WORDS, WORDS])),
        ("Gather", "x a", {"a": [-1, 0]}, {"axis": 1}, WORDS[:, [-1, 0]]),
        ("Slice", "x a b", {"a": [1, 1], "b": [2, 9]}, {}, WORDS[1:, 1:]),
        ("Tile", "x a", {"a": [2, 1]}, {}, np.tile(WORDS, (2, 1))),
        ("Pad", "x a", {"a": [0, 1, 0, 0]}, {}, np.hstack([[[""], [""]], WORDS])),
        ("Shape", "x", {}, {}, [2, 3]),
        ("StringConcat", "x x", {}, {}, np.char.add(WORDS, WORDS)),
    ],
)
def test_strings_move_as_in_numpy(operator, inputs, numbers, attributes, expected):
    y = load([node(operator, inputs, "y", **attributes)], numbers)(WORDS)
    assert y.tolist() == np.asarray(expected).tolist()


def test_strings_are_compared_and_selected():
    nodes = [
        node("Gather", "x first", "row"),
        node("Equal", "x row", "same"),
        node("Constant", "", "mark", value_string="="),
        node("Where", "same mark x", "y"),
    ]
    y = load(nodes, {"first": 0})(WORDS)
    assert y.tolist() == np.where(WORDS[0] == WORDS, "=", WORDS).tolist()


def test_arithmetic_on_strings_is_refused():
    with pytest.raises(forerun.Error, match="multiply takes numbers, and is given strings"):
        load([node("Mul", "x x", "y")])


def test_text_that_is_no_number_is_named_with_its_place():
    cast = load([node("Cast", "x", "y", to=1)])
    assert cast([["1.5", " -2e3 ", "+INF"]]).tolist() == [[1.5, -2000, np.inf]]
    with pytest.raises(forerun.Error, match='row 1, column 0 is "1,5", which is not a number'):
        cast([["1", "2"], ["1,5", "3"]])


def test_unknown_category_is_named_where_the_model_has_no_place_for_it():
    attributes = {"cats_strings": ["a", "b"], "zeros": 0}
    encoder = load([node("ai.onnx.ml.OneHotEncoder", "x", "y", **attributes)])
    assert encoder(["b", "a"]).tolist() == [[0, 1], [1, 0]]
    with pytest.raises(forerun.Error, match='row 1 is "c", which the model does not know'):
        encoder(["a", "c"])


def test_zip_map_gives_a_matrix_with_labels():
    zip_map = node("ai.onnx.ml.ZipMap", "x", "y", classlabels_strings=["low", "höch"])
    loaded = forerun.load(model(graph([zip_map], [port("x", "float32", [None, 2])], "y")))
    assert list(loaded.outputs[0].labels) == ["low", "höch"]
    assert loaded(np.float32([[0.25, 0.75]])).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("pattern", ["[a-c]+", r"[a\-\]]", "[^ ]+", "[aé]+", r"\d+", "[ab]c[ab]+"])
def test_tokens_are_those_of_pythons_regular_expressions(pattern):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abc -]é12"), length)) for length in range(40)]
    rows = tokenizer(tokenexp=pattern)(texts).tolist()
    assert [[token for token in row if token != "#"] for row in rows] == [
        re.findall(pattern, text) for text in texts
    ]


def test_expression_that_would_backtrack_for_ever_gives_its_answer():
    match = load([node("RegexFullMatch", "x", "y", pattern="(a+)+$")])
    assert match(["a" * 100_000, "a" * 100_000 + "b"]).tolist() == [True, False]


def test_expression_that_rereads_the_text_for_each_match_is_stopped():
    rereading = tokenizer(tokenexp="a*b|a")
    assert rereading(["a" * 1000]).shape == (1, 1000)
    with pytest.raises(forerun.Error, match="again for each match") as caught:
        rereading(["a" * 200_000])
    assert caught.value.kind == "limit"


def test_back_references_are_refused():
    with pytest.raises(forerun.Error, match="not one that RE2 takes"):
        tokenizer(tokenexp=r"(a)\1")
