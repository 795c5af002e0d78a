"""Writes small TFLite files, by way of JSON and `flatc`.

    graph = Graph()
    x = graph.input(array)
    graph.output(graph.add("ADD", [x, np.float32(1)], options=("Add", {"activation": "RELU"})))
    outputs = run(write(graph), graph.feed)

The conformance tests hand the same files to LiteRT, which checks the schema that they follow.
"""

import io
import itertools
import json
import subprocess
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import forerun

SCHEMA = Path(__file__).parents[3] / "src/import/tflite/schema.fbs"


class Ref(int):
    """The number of a tensor, as opposed to a constant operand."""


def scaling(scale, zero_point=0, axis=0):
    scales = np.ravel(np.float32(scale))
    zero_points = np.broadcast_to(zero_point, scales.shape)
    return {"scales": scales.tolist(), "zero_points": zero_points.tolist(), "axis": axis}


def compress(array, order=None, blocks=None, index_list="IntList"):
    """The stored values and the sparsity of `array`. `blocks` gives a block size by axis.

    The innermost level that is not within a block is compressed.
    """
    blocks = blocks or {}
    rank = array.ndim
    sizes = [blocks.get(axis, 1) for axis in range(rank)]
    split = array.reshape(
        [n for pair in zip(array.shape // np.array(sizes), sizes, strict=True) for n in pair]
    )
    order = list(order or range(rank))
    inner = [2 * axis + 1 for axis in blocks]
    unused = [2 * axis + 1 for axis in range(rank) if axis not in blocks]
    tree = split.transpose([2 * axis for axis in order] + inner + unused)
    extents = tree.shape[: rank + len(blocks)]
    rows = tree.reshape(-1, extents[rank - 1], int(np.prod(sizes)))
    kept = rows.any(axis=2)
    levels = [{"format": "DENSE", "extent": extent} for extent in extents]
    levels[rank - 1] = {
        "format": "COMPRESSED",
        "segments_type": index_list,
        "segments": {"values": [0, *kept.sum(axis=1).cumsum().tolist()]},
        "indices_type": index_list,
        "indices": {"values": np.nonzero(kept)[1].tolist()},
    }
    order += range(rank, len(extents))
    return rows[kept], {"order": order, "blocked_axes": list(blocks), "levels": levels}


class Graph:
    """One subgraph. Keyword arguments of its methods are fields of the schema's TensorRecord."""

    def __init__(self):
        self.tensors, self.operators, self.inputs, self.outputs = [], [], [], []
        self.feed = []  # The arrays that the inputs were declared with.

    def tensor(self, dtype="float32", shape=(), **fields):
        kind = dtype.upper() if isinstance(dtype, str) else np.dtype(dtype).name.upper()
        name = f"t{len(self.tensors)}"
        self.tensors.append({"name": name, "type": kind, "shape": list(shape)} | fields)
        return Ref(len(self.tensors) - 1)

    def input(self, array, **fields):
        self.feed.append(np.asarray(array))
        self.inputs.append(self.tensor(self.feed[-1].dtype, self.feed[-1].shape, **fields))
        return self.inputs[-1]

    def constant(self, value, **fields):
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic):
            array = array.astype({"i": np.int32, "f": np.float32, "b": bool}[array.dtype.kind])
        return self.tensor(**{"dtype": array.dtype, "shape": array.shape, "data": array} | fields)

    def sparse(self, array, **layout):
        values, sparsity = compress(array, **layout)
        stored = self.constant(values, shape=array.shape, sparsity=sparsity)
        return self.add("DENSIFY", [stored], dtype=array.dtype, shape=array.shape)

    def operator(self, code, inputs, outputs, options=None, **fields):
        """An input is a `Ref`, a constant, or None. `options` is a table's name and its fields."""
        numbers = [
            x if isinstance(x, Ref) else -1 if x is None else self.constant(x) for x in inputs
        ]
        record = {"kind": code, "inputs": numbers, "outputs": outputs} | fields
        if options:
            record |= {"options_type": options[0], "options": options[1]}
        self.operators.append(record)
        return outputs

    def add(self, code, inputs, options=None, **fields):
        """Adds an operator with one result."""
        return self.operator(code, inputs, [self.tensor(**fields)], options)[0]

    def output(self, *tensors):
        self.outputs += tensors
        return self


def flexbuffer(numbers, **lists):
    """A map of float32 numbers and lists of integers. Every offset and size takes four bytes."""
    keys = sorted(numbers | lists)
    data, starts = b"".join(key.encode().ljust(32, b"\0") for key in keys), {}
    for key, values in lists.items():
        starts[key] = len(data) + 4
        data += np.int32([len(values), *values]).tobytes()
    count, first_key = len(keys), len(data) + 4
    key_offsets = [first_key + 4 * index - 32 * index for index in range(count)]
    data += np.uint32([count, *key_offsets, 4 * count, 4, count]).tobytes()
    first_value = len(data)
    for key in keys:
        value = np.uint32(len(data) - starts[key]) if key in lists else np.float32(numbers[key])
        data += value.tobytes()
    data += bytes((11 if key in lists else 3) << 2 | 2 for key in keys) + bytes(-count % 4)
    return list(data + bytes([len(data) - first_value, 9 << 2 | 2, 1]))


def kind_record(name):
    """Built-in operators are in capitals, and custom ones are not. "Name:2" has a version."""
    if not name.isupper():
        name, _, version = name.partition(":")
        return {"code": "CUSTOM", "custom_name": name, "version": int(version or 1)}
    return {"code": name, "version": 2 if name == "BROADCAST_TO" else 1}


def flatten(model, schema=SCHEMA):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "model.json"
        source.write_text(json.dumps(model))
        subprocess.run(["flatc", "--binary", "-o", folder, schema, source], check=True)
        return source.with_suffix(".bin").read_bytes()


def write(*graphs, signatures=(), buffers_after=False, metadata=None):
    """The bytes of a model whose subgraphs are `graphs`."""
    kinds = sorted({operator["kind"] for graph in graphs for operator in graph.operators})
    contents = [b""]

    def tensor_record(tensor):
        if "data" not in tensor:
            return tensor
        contents.append(tensor["data"].tobytes())
        return {"buffer": len(contents) - 1} | {k: v for k, v in tensor.items() if k != "data"}

    subgraphs = [
        {
            "tensors": [tensor_record(tensor) for tensor in graph.tensors],
            "inputs": graph.inputs,
            "outputs": graph.outputs,
            "operators": [op | {"kind": kinds.index(op["kind"])} for op in graph.operators],
        }
        for graph in graphs
    ]
    model = {"version": 3, "kinds": [kind_record(kind) for kind in kinds], "subgraphs": subgraphs}
    model["signatures"] = signatures
    for name, content in (metadata or {}).items():
        model.setdefault("metadata", []).append({"name": name, "buffer": len(contents)})
        contents.append(content)
    if not buffers_after:
        return flatten(model | {"buffers": [{"bytes": list(data)} for data in contents]})
    starts = itertools.accumulate((len(data) for data in contents), initial=1 << 14)
    places = [{"offset": at, "size": len(data)} for data, at in zip(contents, starts, strict=False)]
    return flatten(model | {"buffers": places}).ljust(1 << 14, b"\0") + b"".join(contents)


def as_list(outputs):
    return list(outputs) if isinstance(outputs, tuple | list) else [outputs]


def run(content, arrays, **options):
    return as_list(forerun.load(content, **options)(*arrays))


def assert_same(got, expected, tolerance=1e-5):
    """Floats must be within `tolerance` of the largest that is expected, and others equal."""
    for index, (ours, theirs) in enumerate(zip(got, as_list(expected), strict=True)):
        theirs = np.asarray(theirs)
        assert ours.shape == theirs.shape, f"output {index}"
        largest = (
            np.abs(theirs[np.isfinite(theirs)]).max(initial=0) if ours.dtype.kind == "f" else 0
        )
        np.testing.assert_allclose(ours, theirs, 0, tolerance * largest, err_msg=f"output {index}")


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


def strings(graph, *texts):
    ends = np.cumsum([4 * len(texts) + 8, *map(len, texts)])
    data = np.int32([len(texts), *ends]).tobytes() + b"".join(texts)
    return graph.tensor("string", [len(texts)], data=np.frombuffer(data, np.uint8))


def with_labels(graph):
    """The bytes of a model with metadata, and with two labels for its output in a zip."""
    scaling = {"processing_type": "Normalization", "processing": {"mean": [127.5]}}
    labels = {"name": "labels.txt", "kind": "AXIS_LABELS"}
    ports = {"inputs": [{"steps": [scaling]}], "outputs": [{"attachments": [labels]}]}
    stored = flatten({"author": "Zoë", "graphs": [ports]}, SCHEMA.with_name("metadata.fbs"))
    content = io.BytesIO(write(graph, metadata={"TFLITE_METADATA": stored}))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("labels.txt", "cat\r\nFüchse\n")
    return content.getvalue()


def unusual_files():
    """A file with a Flex operator and metadata, and one with a constant of strings."""
    graph, other = Graph(), Graph()
    x = graph.input(np.eye(2, dtype=np.float32))
    graph.output(*flex(graph, "MatrixInverse", [x], {"adjoint": b"\x28\x01"}, shape=[2, 2]))
    words = strings(other, b"cat", b"dog")
    other.output(other.add("GATHER", [words, other.input(np.int32([1]))], dtype="string"))
    return with_labels(graph), write(other)
