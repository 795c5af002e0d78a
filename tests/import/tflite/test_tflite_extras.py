"""Flex operators, strings, tables and metadata."""

import io
import zipfile

import numpy as np
import pytest
from tflite_writer import SCHEMA, Graph, assert_same, flatten, run, write

import forerun

X = np.float32([[1, -2], [3, 4]])


def delimited(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def flex(graph, op, inputs, attributes=None, outputs=1, **fields):
    """The options are a FlexBuffers vector of two short strings: the op and its NodeDef."""
    entries = (delimited(1, k.encode()) + delimited(2, v) for k, v in (attributes or {}).items())
    node = delimited(2, op.encode()) + b"".join(delimited(5, entry) for entry in entries)
    strings = b"".join(bytes([len(text)]) + text + b"\0" for text in (op.encode(), node))
    vector = bytes([2, len(strings), len(node) + 3, 5 << 2, 5 << 2, 4, 10 << 2, 1])
    results = [graph.tensor(**fields) for _ in range(outputs)]
    return graph.operator(f"Flex{op}", inputs, results, custom_options=list(strings + vector))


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


def strings(graph, *texts):
    ends = np.cumsum([4 * len(texts) + 8, *map(len, texts)])
    data = np.int32([len(texts), *ends]).tobytes() + b"".join(texts)
    return graph.tensor("string", [len(texts)], data=np.frombuffer(data, np.uint8))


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
    scaling = {"processing_type": "Normalization", "processing": {"mean": [127.5]}}
    labels = {"name": "labels.txt", "kind": "AXIS_LABELS"}
    ports = {"inputs": [{"steps": [scaling]}], "outputs": [{"attachments": [labels]}]}
    stored = flatten({"author": "Zoë", "graphs": [ports]}, SCHEMA.with_name("metadata.fbs"))
    content = io.BytesIO(write(graph, metadata={"TFLITE_METADATA": stored}))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("labels.txt", "cat\r\nFüchse\n")
    model = forerun.load(content.getvalue()[: -30 if damaged else None])
    assert model.metadata == {"author": "Zoë", "x mean": "127.5"}
    assert list(model.outputs[0].labels) == ([] if damaged else ["cat", "Füchse"])
    assert_same([model(X)], -X)


def test_extremes_beside_a_nan_are_litert_s():
    x = np.float32([[np.nan, 1, 3], [4, np.nan, 5]])
    graph = Graph()
    graph.output(graph.add("ARG_MAX", [graph.input(x), 1], dtype="int32"))
    assert_same(run(write(graph), [x]), np.int32([0, 2]))
