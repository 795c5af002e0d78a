"""Subgraphs, state, the ways to store a model, and what is refused."""

import numpy as np
import pytest
from tflite_writer import Graph, Ref, assert_same, compress, run, scaling, write

import forerun

X = np.float32([[1, -2], [3, 4], [-5, 6]])
ZERO = np.int32(0)


def function_of(code, operand):
    graph = Graph()
    return graph.output(graph.add(code, [graph.input(X, name="x"), operand], name="y"))


def handle(graph):
    return graph.add("VAR_HANDLE", [], ("Variable", {"name": "total"}), dtype="resource")


def count_below(limit, *others):
    graph = Graph()
    count, *_ = (graph.input(array) for array in (ZERO, *others))
    return graph.output(graph.add("LESS", [count, limit], dtype="bool"))


def test_buffers_after_the_flatbuffer_and_bytes_after_those():
    assert_same(run(write(function_of("MUL", X), buffers_after=True) + b"PK", [X]), X * X)


def test_free_extents_and_cuts():
    graph = Graph()
    x = graph.input(X, open_shape=[-1, 2])
    graph.output(graph.add("NEG", [graph.add("ABS", [x], name="inner", shape=[9])]))
    assert forerun.load(write(graph)).inputs[0].shape == (None, 2)
    assert_same(run(write(graph), [X[:1]], outputs=["inner"]), np.abs(X[:1]))
    assert_same(run(write(graph), [X], inputs=["inner"]), -X)


def test_signatures():
    ports = {"inputs": [{"name": "a", "tensor": 0}], "outputs": [{"name": "b", "tensor": 1}]}
    signatures = [ports | {"key": key, "subgraph": i} for i, key in enumerate(["add", "scale"])]
    content = write(function_of("ADD", 2.0), function_of("MUL", 3.0), signatures=signatures)
    assert_same([forerun.load(content).run({"x": X})["y"]], X + 2)
    assert_same([forerun.load(content, signature="scale").run({"a": X})["b"]], X * 3)
    with pytest.raises(forerun.Error, match='no signature "other"; the file has "add", "scale"'):
        forerun.load(content, signature="other")


def test_the_keys_of_the_signature_name_the_tensors_too():
    ports = {"inputs": [{"name": "a", "tensor": 0}], "outputs": [{"name": "b", "tensor": 1}]}
    content = write(function_of("ADD", 2.0), signatures=[ports | {"key": "serving_default"}])
    assert_same([forerun.load(content).run({"a": X})["y"]], X + 2)
    assert_same([forerun.load(content, outputs=["b"]).run({"x": X})["b"]], X + 2)


def test_another_batch_than_the_file_states():
    graph = Graph()
    graph.output(graph.add("RESHAPE", [graph.input(X[None], name="x"), [1, 6]]))
    batch = np.stack([X, -X])
    assert_same(run(write(graph), [batch], shapes={"x": batch.shape}), batch.reshape(2, 6))


def test_what_a_refused_branch_lacks_is_listed_too():
    graph = Graph()
    operands = [graph.add("MyOwn", [graph.input(X)], dtype="bool"), graph.input(X)]
    graph.output(graph.add("IF", operands, ("If", {"if_true": 1, "if_false": 2})))
    said = refusal(write(graph, function_of("ADD", 2.0), function_of("MyOther", 3.0)))
    assert all(name in said for name in ("MyOwn", "MyOther"))


def test_branches_and_composites():
    graph = Graph()
    operands = [graph.input(np.array(True)), graph.input(X)]
    chosen = graph.add("IF", operands, ("If", {"if_true": 1, "if_false": 2}))
    options = {"more_options_type": "Composite", "more_options": {"subgraph": 1}}
    graph.output(*graph.operator("STABLEHLO_COMPOSITE", [chosen], [graph.tensor()], **options))
    model = forerun.load(write(graph, function_of("ADD", 2.0), function_of("MUL", 3.0)))
    assert_same([model(np.array(True), X), model(np.array(False), X)], [X + 4, X * 3 + 2])


def test_loop_that_fills_a_list():
    body = Graph()
    index, rows, source = (body.input(array) for array in (ZERO, X, X))
    after = body.add("ADD", [index, 1], dtype="int32")

    def bounds(first, rest):
        vector = body.add("RESHAPE", [first, [1]], dtype="int32")
        return body.add("CONCATENATION", [vector, [rest]], dtype="int32")

    head = body.add("SLICE", [rows, [0, 0], bounds(index, -1)])
    tail = body.add("SLICE", [rows, bounds(after, 0), [-1, -1]])
    item = body.add("EXPAND_DIMS", [body.add("SQUARE", [body.add("GATHER", [source, index])]), 0])
    body.output(after, body.add("CONCATENATION", [head, item, tail]), source)
    graph = Graph()
    results = [graph.tensor("int32"), graph.tensor(), graph.tensor()]
    graph.operator(
        "WHILE", [0, -X, graph.input(X)], results, ("While", {"condition": 1, "body": 2})
    )
    model = forerun.load(write(graph.output(results[1]), count_below(2, X, X), body))
    assert_same([model(X)], np.concatenate([X[:2] ** 2, -X[2:]]))


def test_a_random_condition_is_drawn_once_a_turn():
    condition, body, graph = Graph(), Graph(), Graph()
    condition.input(ZERO)
    chance = condition.add("RANDOM_UNIFORM", [[1]])
    condition.output(condition.add("LESS", [chance, 0.5], dtype="bool"))
    body.output(body.add("ADD", [body.input(ZERO), 1], dtype="int32"))
    turns = [graph.tensor("int32")]
    graph.operator("WHILE", [graph.input(ZERO)], turns, ("While", {"condition": 1, "body": 2}))
    model = forerun.load(write(graph.output(*turns), condition, body))
    assert np.mean([model(ZERO) for _ in range(2000)]) == pytest.approx(1, abs=0.15)


def test_variables_change_in_loops_and_last_between_calls():
    start, body, graph = Graph(), Graph(), Graph()
    start.operator("ASSIGN_VARIABLE", [handle(start), X], [])
    index, x = body.input(ZERO), body.input(X)
    total = body.add("ADD", [body.add("READ_VARIABLE", [handle(body)]), x])
    body.operator("ASSIGN_VARIABLE", [handle(body), total], [])
    body.output(body.add("ADD", [index, 1], dtype="int32"), x)
    graph.operator("CALL_ONCE", [], [], ("CallOnce", {"subgraph": 1}))
    results = [graph.tensor("int32"), graph.tensor()]
    graph.operator("WHILE", [0, graph.input(X)], results, ("While", {"condition": 2, "body": 3}))
    graph.output(graph.add("READ_VARIABLE", [handle(graph)]))
    model = forerun.load(write(graph, start, count_below(3, X), body))
    assert_same([model(X), model(X)], [4 * X, 7 * X])
    model.reset_state()
    assert_same([model(-X)], -2 * X)


def refusal(content):
    with pytest.raises(forerun.Error) as caught:
        forerun.load(content)
    return str(caught.value)


def with_weights(value, **fields):
    graph = Graph()
    weights = graph.add("DEQUANTIZE", [graph.constant(value, name="w", **fields)])
    return write(graph.output(graph.add("MUL", [graph.input(X), weights])))


@pytest.mark.parametrize(
    ("value", "fields", "message"),
    [
        (X, {"buffer": 9}, "buffer 9 is out of range"),
        (X, {"shape": [4, 2]}, "24"),
        (X, {"shape": [-3, 2]}, "negative extent"),
        (X, {"dtype": "string"}, "do not hold 6 strings"),
        (np.int8(X), {"scaling": scaling([1, 2])}, "2 scales do not fit axis 0"),
        (np.int8(X), {"scaling": scaling(-1)}, "the scale is -1"),
        (np.int8(X), {"scaling": scaling(1, 200)}, "zero point 200 is out of range"),
    ],
)
def test_bad_tensors_are_named(value, fields, message):
    said = refusal(with_weights(value, **fields))
    assert 'tensor "w"' in said
    assert message in said


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.update(order=[0, 0]), "sparse order"),
        (lambda s: s.update(blocked_axes=[1]), "sparse order"),
        (lambda s: s["levels"][0].update(extent=2), "extent 2, expected 3"),
        (lambda s: s["levels"][1]["segments"]["values"].pop(), "segment bounds"),
        (lambda s: s["levels"][1]["segments"].update(values=[0, 5, 2, 6]), "segment bounds"),
        (lambda s: s["levels"][1]["indices"].update(values=[0, 1, 0, 1, 0, 2]), "index 2"),
    ],
)
def test_bad_sparsity_is_named(change, message):
    values, sparsity = compress(X, index_list="ByteList")
    assert_same(run(with_weights(values, shape=X.shape, sparsity=sparsity), [X]), X * X)
    assert "call for 6 values" in refusal(
        with_weights(values[1:], shape=X.shape, sparsity=sparsity)
    )
    change(sparsity)
    said = refusal(with_weights(values, shape=X.shape, sparsity=sparsity))
    assert 'tensor "w"' in said
    assert message in said


def test_bad_indices():
    assert 'layer "y" (ADD): input tensor 7 is out of range' in refusal(
        write(function_of("ADD", Ref(7)))
    )
    assert 'tensor "y": it is read before' in refusal(write(function_of("ADD", Ref(1))))
    assert "tensor 8 is out of range" in refusal(write(function_of("ADD", X).output(8)))


def test_unknown_operators_are_listed_together():
    graph = Graph()
    text = graph.add("FlexDecodeJpeg", [graph.input(X, type="STRING")], dtype="string")
    said = refusal(write(graph.output(graph.add("SKIP_GRAM", [graph.add("MyOwn", [text])]))))
    assert all(name in said for name in ("FlexDecodeJpeg", "MyOwn", "SKIP_GRAM"))


def test_a_subgraph_that_calls_itself():
    graph = Graph()
    condition = graph.input(np.array(True))
    graph.output(graph.add("IF", [condition, condition], ("If", {}), dtype="bool"))
    assert "more than 16 deep" in refusal(write(graph))


def test_damaged_files_never_crash():
    values, sparsity = compress(np.int8(X), blocks={1: 2})
    content = with_weights(values, shape=X.shape, sparsity=sparsity, scaling=scaling(0.5))
    assert "fails verification" in refusal(content[: len(content) // 2])
    refused = 0
    for place in range(len(content)):
        for byte in (0, 1, 0x7F, 0xFF):
            try:
                forerun.load(content[:place] + bytes([byte]) + content[place + 1 :])
            except forerun.Error:
                refused += 1
    assert refused > len(content)
