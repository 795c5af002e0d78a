"""What a caller may choose of a model's inputs and outputs, and what the file says of them."""

import numpy as np
import pytest
from onnx_writer import graph, message, model, node, port

import forerun

A, B = np.float32([[1, 2, 3]]), np.float32([[5, 7, 9]])
PORTS = [port("a", np.float32, [1, 3]), port("b", np.float32, [1, 3])]
NODES = [node("Sub", "a b", "difference"), node("Neg", "a", "negative")]
PAIR = model(graph(NODES, PORTS, "difference negative"))
SINGLE = model(graph([node("Neg", "a", "y")], PORTS[:1], "y"))


def test_listed_inputs_keep_their_order():
    loaded = forerun.load(PAIR, inputs=["b", "a"], outputs=["difference"])
    np.testing.assert_array_equal(loaded(B, A), A - B)


def test_an_input_that_is_not_needed_may_be_fed():
    loaded = forerun.load(PAIR, outputs=["negative"])
    assert [info.name for info in loaded.inputs] == ["a"]
    np.testing.assert_array_equal(loaded.run({"a": A, "b": B})["negative"], -A)


def test_an_input_of_a_type_that_is_lacking_blocks_only_its_readers():
    complex_port = message({1: "b", 2: message({1: message({1: 14})})})
    source = model(graph(NODES, [PORTS[0], complex_port], "difference negative"))
    np.testing.assert_array_equal(forerun.load(source, outputs=["negative"])(A), -A)
    with pytest.raises(forerun.Error, match="complex"):
        forerun.load(source)


def test_runs_at_another_shape_when_asked():
    x = np.ones((4, 2), np.float32)
    np.testing.assert_array_equal(forerun.load(SINGLE, shapes={"a": (None, 2)})(x), -x)


@pytest.mark.parametrize(
    ("source", "shapes", "words"),
    [
        (SINGLE, {"a": (3,)}, "has 2 axes"),
        (SINGLE, {"c": (1, 3)}, "no input"),
        (PAIR, {"": (2, 3)}, "needs the name"),
    ],
    ids=["rank", "name", "unnamed"],
)
def test_refuses_a_shape_that_fits_no_input(source, shapes, words):
    with pytest.raises(forerun.Error, match=words) as caught:
        forerun.load(source, shapes=shapes)
    assert caught.value.kind == "usage"


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("{0: 'cat', 2: 'caf\\xe9', 1: \"potter's wheel\"}", ["cat", "potter's wheel", "café"]),
        ('["a", "\\u732b", "\\ud83d\\ude00"]', ["a", "猫", "😀"]),
        ('{"0": "a", "1": "b", "2": "c"}', ["a", "b", "c"]),
        ("{0: 'a', 1: 'b', 3: 'c'}", []),
        ("['too', 'few']", []),
        ("['a', 'b', 'c", []),
    ],
)
def test_class_names_in_the_metadata_label_the_output(text, labels):
    loaded = forerun.load(SINGLE + message({14: message({1: "names", 2: text})}))
    assert loaded.metadata["names"] == text
    assert list(loaded.outputs[0].labels) == labels


def test_a_refusal_names_the_output_before_an_unsupported_tail():
    nodes = [node("Neg", "a", "n"), node("Exp", "n", "scores"), node("local.Rank", "scores", "y")]
    with pytest.raises(forerun.Error, match='--output "scores"'):
        forerun.load(model(graph(nodes, PORTS[:1], "y")))


def test_an_attribute_is_refused_even_if_its_operator_waits_for_a_rank():
    nodes = [node("Transpose", "a", "y", order=[1, 0])]
    with pytest.raises(forerun.Error, match="attribute order"):
        forerun.load(model(graph(nodes, [port("a", np.float32)], "y")))(A)
