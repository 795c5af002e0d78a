"""Writes ONNX files without the onnx package. The numbers are those of the fields in onnx.proto."""

import struct

import numpy as np

CODES = {
    "float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7,
    "bool": 9, "float16": 10, "float64": 11, "uint32": 12, "uint64": 13,
}  # fmt: skip


class Graph(bytes):
    """A GraphProto, which as an attribute must be told from text."""


class Reference(tuple):
    """The name and the type of a function's attribute."""


def varint(number):
    number &= 2**64 - 1
    groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def field(number, value):
    """A list is a repeated field, and None is left out."""
    if value is None or isinstance(value, list | tuple):
        return b"".join(field(number, item) for item in value or [])
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(fields):
    return b"".join(field(number, value) for number, value in fields.items())


def tensor(name, array):
    array = np.asarray(array)
    return message({1: array.shape, 2: CODES[array.dtype.name], 8: name, 9: array.tobytes()})


def external_tensor(name, shape, **entries):
    pairs = [message({1: key, 2: str(value)}) for key, value in entries.items()]
    return message({1: shape, 2: CODES["float32"], 8: name, 13: pairs, 14: 1})


def attribute(name, value):
    if isinstance(value, Reference):
        return message({1: name, 21: value[0], 20: value[1]})
    if isinstance(value, Graph):
        return message({1: name, 6: value, 20: 5})
    if isinstance(value, np.ndarray):
        return message({1: name, 5: tensor("", value), 20: 4})
    listed = isinstance(value, list)
    kind = [float, int, str].index(type(value[0] if listed else value)) + (6 if listed else 1)
    return message({1: name, kind + 1: value, 20: kind})


def node(operator, inputs, outputs, **attributes):
    """Spaces separate names, and "-" leaves one out. An attribute may end in a spare "_"."""
    domain, _, op_type = operator.rpartition(".")
    names = [[name.strip("-") for name in text.split()] for text in (inputs, outputs)]
    listed = [attribute(name.rstrip("_"), value) for name, value in attributes.items()]
    return message({1: names[0], 2: names[1], 4: op_type, 5: listed, 7: domain})


def port(name, dtype=None, shape=None):
    """An extent of None is free, and a shape of None has an open rank."""
    if dtype is None:
        return message({1: name})
    axes = [message({2: f"{name}{i}"} if n is None else {1: n}) for i, n in enumerate(shape or [])]
    described = {1: CODES[np.dtype(dtype).name], 2: None if shape is None else message({1: axes})}
    return message({1: name, 2: message({1: message(described)})})


def graph(nodes, inputs, outputs, initializers=()):
    ports = [port(name) for name in outputs.split()]
    return Graph(message({1: nodes, 2: "graph", 5: initializers, 11: inputs, 12: ports}))


def opsets(version):
    domains = {"com.microsoft": 1, "": version, "ai.onnx.ml": 3, "local": 1}
    return [message({1: domain, 2: number}) for domain, number in domains.items()]


def function(name, nodes, inputs, outputs, opset=18, **defaults):
    fields = {1: name, 4: inputs.split(), 5: outputs.split(), 7: nodes, 9: opsets(opset)}
    return message(fields | {10: "local", 11: [attribute(*item) for item in defaults.items()]})


def model(body, opset=18, functions=()):
    return message({1: 10, 7: body, 8: opsets(opset), 25: functions})
