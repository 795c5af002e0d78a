"""Flex operators, strings, tables and metadata."""

import numpy as np
import pytest
from tflite_recurrent_cases import RECURRENT_CASES
from tflite_writer import Graph, assert_same, flex, run, strings, with_labels, write

import forerun

X = np.float32([[1, -2], [3, 4]])


def test_a_flex_operator_is_tensorflows():
    graph = Graph()
    graph.output(*flex(graph, "MatrixInverse", [graph.input(X)], {"adjoint": b"\x28\x01"}))
    assert_same(run(write(graph), [X]), np.linalg.inv(X.T))


def test_lists_and_complex_numbers_pass_between_flex_operators():
    graph = Graph()
    x = graph.input(X)
    items = flex(graph, "TensorListFromTensor", [x, [2]], dtype="variant")
    items = flex(graph, "TensorListSetItem", [*items, 0, np.float32([7, 8])], dtype="variant")
    terms = flex(
        graph, "Complex", [*flex(graph, "TensorListStack", [*items, [2]]), x], dtype="complex64"
    )
    graph.output(graph.add("IMAG", flex(graph, "FFT", terms, dtype="complex64")))
    assert_same(run(write(graph), [X]), np.fft.fft([[7, 8], [3, 4]] + 1j * X).imag)


def test_a_flex_assertion_checks():
    graph = Graph()
    flex(graph, "Assert", [graph.input(np.array(True))], outputs=0)
    model = forerun.load(write(graph.output(graph.add("NEG", [graph.input(X)]))))
    assert_same([model(np.array(True), X)], -X)
    with pytest.raises(forerun.Error, match="assertion failed"):
        model(np.array(False), X)


def test_a_table_from_strings():
    def handle(graph):
        options = {"number": 3, "key_type": "STRING", "value_type": "INT64"}
        return graph.add("HASHTABLE", [], ("HashTable", options), dtype="resource")

    start, graph = Graph(), Graph()
    keys = strings(start, b"cat", b"", "Füchse".encode())
    start.operator("HASHTABLE_IMPORT", [handle(start), keys, np.int64([5, 6, 7])], [])
    graph.operator("CALL_ONCE", [], [], ("CallOnce", {"subgraph": 1}))
    words = graph.input(np.zeros(4), type="STRING")
    graph.output(graph.add("HASHTABLE_FIND", [handle(graph), words, np.int64(-1)], dtype="int64"))
    graph.output(graph.add("HASHTABLE_SIZE", [handle(graph)], dtype="int64"))
    got = run(write(graph, start), [np.array(["Füchse", "dog", "", "cat"])])
    assert_same(got, [[7, -1, 6, 5], [3]])


@pytest.mark.parametrize("damaged", [False, True])
def test_metadata_and_labels(damaged):
    graph = Graph()
    graph.output(graph.add("NEG", [graph.input(X, name="x")], shape=[2, 2]))
    model = forerun.load(with_labels(graph)[: -30 if damaged else None])
    assert model.metadata == {"author": "Zoë", "x mean": "127.5"}
    assert list(model.outputs[0].labels) == ([] if damaged else ["cat", "Füchse"])
    assert_same([model(X)], -X)


def test_arg_max_passes_over_a_nan():
    x = np.float32([[np.nan, 1, 3], [4, np.nan, 5]])
    graph = Graph()
    graph.output(graph.add("ARG_MAX", [graph.input(x), 1], dtype="int32"))
    assert_same(run(write(graph), [x]), np.int32([2, 2]))


@pytest.mark.parametrize("name", RECURRENT_CASES)
def test_state_is_doubtful_in_operators_on_whole_sequences(name):
    graph, _ = RECURRENT_CASES[name]()
    on_sequences = any("SEQUENCE" in operator["kind"] for operator in graph.operators)
    assert forerun.load(write(graph)).state_is_doubtful == on_sequences


def test_signatures_of_one_load_share_their_variables():
    def handle(graph):
        return graph.add("VAR_HANDLE", [], ("Variable", {"name": "total"}), dtype="resource")

    start, read, store = Graph(), Graph(), Graph()
    start.operator("ASSIGN_VARIABLE", [handle(start), X], [])
    for graph in (read, store):
        graph.input(X)
        graph.operator("CALL_ONCE", [], [], ("CallOnce", {"subgraph": 2}))
    read.output(read.add("ADD", [*read.inputs, read.add("READ_VARIABLE", [handle(read)])]))
    store.operator("ASSIGN_VARIABLE", [handle(store), *store.inputs], [])
    store.output(store.add("NEG", store.inputs))
    signatures = [
        {
            "key": key,
            "subgraph": index,
            "inputs": [{"name": "x", "tensor": 0}],
            "outputs": [{"name": "y", "tensor": graph.outputs[0]}],
        }
        for index, (key, graph) in enumerate({"read": read, "store": store}.items())
    ]
    model = forerun.load(write(read, store, start, signatures=signatures), signatures=["store"])
    assert_same([model(X)], 2 * X)
    model.signature("store")(10 * X)
    assert_same([model(X)], 11 * X)
