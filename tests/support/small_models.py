"""Tiny models for the tests of the command, the server and the bindings."""

import numpy as np
import tflite_writer
from onnx_writer import graph, message, model, node, port

STRING = 8  # ONNX's code.


def typed_port(name, dtype, shape):
    if dtype is not str:
        return port(name, dtype, shape)
    axes = [message({2: "rows"} if extent is None else {1: extent}) for extent in shape]
    return message({1: name, 2: message({1: message({1: STRING, 2: message({1: axes})})})})


def onnx(nodes, outputs, initializers=(), **inputs):
    """Each input is its type and its shape."""
    ports = [typed_port(name, *described) for name, described in inputs.items()]
    return model(graph(nodes, ports, outputs, initializers))


def echo(**inputs):
    """Gives each input NAME back as NAME_out."""
    nodes = [node("Identity", name, f"{name}_out") for name in inputs]
    return onnx(nodes, " ".join(f"{name}_out" for name in inputs), **inputs)


def long_loop():
    """Takes the sine of `x`, `n` times over."""
    body = graph([node("Sin", "v", "w")], [port("i"), port("c"), port("v")], "c w")
    loop = node("Loop", "n - x", "y", body=body)
    return onnx([loop], "y", n=(np.int64, []), x=(np.float32, [None]))


def running_total():
    """Gives the sum of all the `x` of shape [1, 2] that it has been given."""
    zeros = np.zeros((1, 2), np.float32)
    main, start = tflite_writer.Graph(), tflite_writer.Graph()

    def handle(part):
        return part.add("VAR_HANDLE", [], ("Variable", {"name": "total"}), dtype="resource")

    start.operator("ASSIGN_VARIABLE", [handle(start), zeros], [])
    x = main.input(zeros, name="x")
    main.operator("CALL_ONCE", [], [], ("CallOnce", {"subgraph": 1}))
    total = main.add("ADD", [main.add("READ_VARIABLE", [handle(main)]), x], name="y")
    main.operator("ASSIGN_VARIABLE", [handle(main), total], [])
    main.output(total)
    return tflite_writer.write(main, start)
