"""Small files that ask for much. The limits hold for all formats, and ONNX is easiest to write."""

import os

import numpy as np
import pytest
from onnx_writer import function, graph, model, node, port, tensor

import forerun

X = [port("x", np.float32, [None, 4])]


def refusal(action):
    with pytest.raises(forerun.Error) as caught:
        action()
    assert caught.value.kind == "limit", caught.value
    return str(caught.value)


def filled(name, *shape):
    return [node("Constant", "", "shape", value=np.int64(shape)), node("Expand", "one shape", name)]


def with_one(nodes, inputs=X):
    return model(graph(nodes, inputs, "y", [tensor("one", np.float32(1))]))


def loop(count, source, result, *body):
    """The body computes "w" from "v"; both names end in the result's."""
    ports = [port(name + result) for name in "icv"]
    inner = graph(list(body), ports, f"c{result} w{result}")
    return node("Loop", f"{count} - {source}", result, body=inner)


@pytest.mark.parametrize(
    "operators", ["Neg", "Transpose", "Add", "Mul Add", "MatMul Relu", "Identity", "Softmax"]
)
def test_a_long_chain_loads(operators):
    length, cycle = int(os.environ.get("FORERUN_CHAIN_LENGTH", "6000")), operators.split()
    others = {"Add": " one", "Mul": " one", "MatMul": " eye"}
    kinds = [cycle[index % len(cycle)] for index in range(length)]
    nodes = [node(k, f"t{i}{others.get(k, '')}", f"t{i + 1}") for i, k in enumerate(kinds)]
    constants = [tensor("one", np.float32(1)), tensor("eye", np.eye(4, dtype=np.float32))]
    chain = model(graph(nodes, [port("t0", np.float32, [None, 4])], f"t{length}", constants))
    x = np.full((3, 4), 0.25, np.float32)
    np.testing.assert_array_equal(forerun.load(chain)(x), x + kinds.count("Add"))


def test_the_memory_limit_holds_at_load():
    nodes = [*filled("big", 4, 1 << 20), node("MatMul", "x big", "y")]
    assert "memory limit" in refusal(lambda: forerun.load(with_one(nodes), memory_limit=1 << 22))


def test_a_costly_constant_is_left_to_the_run():
    """The product would need 64 MB of its own."""
    square = [*filled("big", 4000, 4000), node("MatMul", "big big", "square")]
    nodes = [*square, node("ReduceSum", "square", "sum"), node("Add", "x sum", "y")]
    costly = forerun.load(with_one(nodes), memory_limit=1 << 24)
    assert "memory limit" in refusal(lambda: costly(np.ones((1, 4), np.float32)))


def test_nested_loops_do_not_take_exponential_time_to_load():
    depth = 24
    inner = node("Neg", f"vy{depth}", f"wy{depth}")
    for level in range(depth, 1, -1):
        looped = loop("n", f"vy{level - 1}", f"y{level}", *([inner] if level == depth else inner))
        inner = [looped, node("Neg", f"y{level}", f"wy{level - 1}")]
    nodes = [loop("n", "x", "y1", *inner), node("Neg", "y1", "y")]
    source = with_one(nodes, [*X, port("n", np.int64, [])])
    assert "have not settled" in refusal(lambda: forerun.load(source))


def test_a_loop_whose_tensor_grows_without_end_is_stopped():
    grow = [node("Concat", "vy byte", "wy", axis=0)]
    inputs = [port("x", np.uint8, [None]), port("byte", np.uint8, [1]), port("n", np.int64, [])]
    growing = forerun.load(with_one([loop("n", "x", "y", *grow)], inputs))
    byte = np.uint8([7])
    assert "shapes have changed" in refusal(lambda: growing(byte, byte, 2**62))
    np.testing.assert_array_equal(growing(byte, byte, 2), [7, 7, 7])


def test_a_chain_of_large_constants_is_computed_once():
    """Each link has a reader of its own. To start over for each would pass the limit on work."""
    length, size = 1500, 4200
    nodes = [node("Expand", "one shape", "c0"), node("Identity", "x", "y0")]
    for i in range(length):
        nodes += [node("Neg", f"c{i}", f"c{i + 1}"), node("Max", f"y{i} c{i + 1}", f"y{i + 1}")]
    constants = [tensor("one", np.float32(1)), tensor("shape", np.int64([size]))]
    chain = model(graph(nodes, [port("x", np.float32, [size])], f"y{length}", constants))
    x = np.linspace(-2, 2, size, dtype=np.float32)
    np.testing.assert_array_equal(forerun.load(chain)(x), np.maximum(x, 1))


@pytest.mark.parametrize(("height", "words"), [(2**31 - 1, "samples"), (2**35, "memory limit")])
def test_a_huge_resize_is_refused_at_once(height, words):
    sizes = node("Constant", "", "sizes", value=np.int64([1, 1, height, 1]))
    nodes = [sizes, node("Resize", "x - - sizes", "y", mode="linear")]
    x = np.ones((1, 1, 4096, 1), np.float32)
    source = with_one(nodes, [port("x", np.float32, x.shape)])
    assert words in refusal(lambda: forerun.load(source, memory_limit=2**36)(x))


def test_a_function_that_calls_itself_in_both_branches_is_refused_at_once():
    call = graph([node("local.again", "go", "inner")], [], "inner")
    again = function(
        "again", [node("If", "go", "out", then_branch=call, else_branch=call)], "go", "out"
    )
    body = graph([node("local.again", "x", "y")], [port("x", np.bool_, [])], "y")
    assert "deep" in refusal(lambda: forerun.load(model(body, functions=[again])))


def test_a_loop_of_no_turns_gives_an_empty_stack_of_its_items():
    turn = graph([node("Neg", "v", "w"), node("Abs", "v", "item")], [*map(port, "icv")], "c w item")
    inputs = [port("x", np.float32, [3, 4]), port("n", np.int64, [])]
    stacking = forerun.load(with_one([node("Loop", "n - x", "last y", body=turn)], inputs))
    x = np.ones((3, 4), np.float32)
    assert [stacking(x, turns).shape for turns in (0, 2)] == [(0, 3, 4), (2, 3, 4)]


@pytest.mark.parametrize("keep", [0, 1])
def test_the_mean_over_an_empty_free_axis_is_zero_as_in_onnx_runtime(keep):
    averaging = node("ReduceMean", "x axes", "y", keepdims=keep)
    inputs = [port("x", np.float32, [2, None])]
    mean = forerun.load(model(graph([averaging], inputs, "y", [tensor("axes", np.int64([-1]))])))
    assert mean(np.ones((2, 0), np.float32)).ravel().tolist() == [0, 0]
    assert mean(np.float32([[1, 2], [3, 5]])).ravel().tolist() == [1.5, 4]


def test_thousands_of_tensors_may_be_alive_at_once():
    """A planner of memory that is cubic in their number takes most of a minute."""
    parts = [f"t{index}" for index in range(5000)]
    nodes = [node("Softmax", a, b, axis=0) for a, b in zip(["x", *parts[:-1]], parts, strict=True)]
    wide = forerun.load(with_one([*nodes, node("Concat", " ".join(parts), "y", axis=1)]))
    np.testing.assert_allclose(wide(np.ones((2, 4), np.float32)), np.full((2, 20000), 0.5), 1e-6)
