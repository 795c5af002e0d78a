"""Each core op alone, as an ONNX model of one node, at small, awkward and large shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from workloads import Array, Shape

ARRAYS = [(3, 17, 20), (2000, 5, 3), (64, 100, 128)]
PICTURES = [(1, 17, 14, 14), (1, 3, 173, 299), (1, 100, 28, 28), (1, 64, 112, 112)]  # NCHW
PRODUCTS = [(1, 100, 17), (17, 100, 100), (256, 512, 512)]  # Rows, depth and columns
SEQUENCES = [(10, 1, 17), (100, 1, 128), (50, 16, 100)]  # Steps, batch and features
SIGNALS = [(1, 8192), (100, 400), (40, 4096), (20, 211)]  # Signals and their length

RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Fed:
    """An operand that is an input of the model. The others are its constants."""

    array: Array


class Node:
    def __init__(self, op: str, *operands: Any, results: int = 1, **attributes: Any) -> None:
        self.op, self.operands, self.results, self.attributes = op, operands, results, attributes

    def inputs(self) -> list[Array]:
        return [operand.array for operand in self.operands if isinstance(operand, Fed)]

    def save(self, path: Path) -> None:
        names = [f"x{i}" if x is not None else "" for i, x in enumerate(self.operands)]
        inputs, constants = [], []
        for name, x in zip(names, self.operands, strict=True):
            if isinstance(x, Fed):
                dtype = helper.np_dtype_to_tensor_dtype(x.array.dtype)
                inputs.append(helper.make_tensor_value_info(name, dtype, x.array.shape))
            elif x is not None:
                constants.append(numpy_helper.from_array(np.asarray(x), name))
        results = [f"y{index}" for index in range(self.results)]
        node = helper.make_node(self.op, names, results, **self.attributes)
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        graph = helper.make_graph([node], self.op, inputs, outputs, constants)
        # ONNX Runtime has no RoiAlign of a later version.
        opset = helper.make_opsetid("", 21 if self.op == "RoiAlign" else 23)
        onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=11), path)


Table = Iterator[tuple[str, Node]]


def floats(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def indices(end: int, *shape: int) -> Fed:
    return Fed(RANDOM.integers(0, end, shape))


def element_wise(shape: Shape) -> Table:
    x, y = Fed(floats(*shape)), Fed(floats(*shape))
    positive, truths = Fed(np.abs(x.array) + 0.1), Fed(x.array > 0)
    for op in ("Relu", "Sigmoid", "Tanh", "Exp", "Erf", "Gelu", "HardSwish", "Sin", "Floor"):
        yield op, Node(op, x)
    for op in ("Log", "Sqrt"):
        yield op, Node(op, positive)
    for op in ("Add", "Div", "Max", "Less"):
        yield op, Node(op, x, y)
    yield "Pow", Node("Pow", positive, y)
    yield "Mul-rows", Node("Mul", x, Fed(floats(shape[2])))
    yield "Mul-columns", Node("Mul", x, Fed(floats(shape[1], 1)))
    yield "Add-int64", Node("Add", indices(99, *shape), indices(99, *shape))
    yield "And", Node("And", truths, Fed(y.array > 0))
    yield "Where", Node("Where", truths, x, y)
    for name in ("int64", "int32", "uint8", "float16", "bool"):
        to = helper.np_dtype_to_tensor_dtype(np.dtype(name))
        yield f"Cast-to-{name}", Node("Cast", positive, to=to)
        yield (
            f"Cast-from-{name}",
            Node("Cast", Fed(positive.array.astype(name)), to=TensorProto.FLOAT),
        )
    scale, zero = np.float32(1 / 32), np.uint8(128)
    yield "QuantizeLinear", Node("QuantizeLinear", x, scale, zero)
    yield "DequantizeLinear", Node("DequantizeLinear", Fed(truths.array * zero), scale, zero)


def along_axes(shape: Shape) -> Table:
    x, y = Fed(floats(*shape)), Fed(floats(*shape))
    for axis, length in enumerate(shape):
        places = Fed(np.argsort(y.array, axis))
        nodes = [
            *(Node(op, x, [axis]) for op in ("ReduceSum", "ReduceMax")),
            *(Node(op, x, axis=axis) for op in ("ArgMax", "Softmax", "LogSoftmax")),
            Node("CumSum", x, axis),
            Node("TopK", x, [min(length - 1, 5)], axis=axis, results=2),
            Node("Gather", x, indices(length, length), axis=axis),
            Node("GatherElements", x, places, axis=axis),
            Node("ScatterElements", x, places, y, axis=axis),
            Node("Concat", x, y, axis=axis),
            Node("Slice", x, [1], [length], [axis]),
            Node("Pad", x, [1, 2], None, [axis]),
            Node("Tile", x, [1 + (at == axis) for at in range(3)]),
        ]
        yield from ((f"{node.op}-axis{axis}", node) for node in nodes)


def whole_arrays(shape: Shape) -> Table:
    x = Fed(floats(*shape))
    rows = Fed(RANDOM.permutation(np.argwhere(np.ones(shape[:2]))))
    yield "ReduceMean", Node("ReduceMean", x)
    yield "TopK-sort", Node("TopK", x, [shape[2]], results=2)
    yield "LayerNormalization", Node("LayerNormalization", x, floats(shape[2]), floats(shape[2]))
    for order in ("021", "102", "210"):
        yield f"Transpose-{order}", Node("Transpose", x, perm=[int(axis) for axis in order])
    yield "Reshape", Node("Reshape", x, [-1])
    yield "Expand", Node("Expand", Fed(floats(shape[0], 1, shape[2])), shape)
    yield "Slice-reverse", Node("Slice", x, [-1], [-(2**31)], [2], [-1])
    yield "Pad-reflect", Node("Pad", x, [0, 1, 1, 0, 1, 1], mode="reflect")
    yield "GatherND", Node("GatherND", x, rows)
    yield "ScatterND", Node("ScatterND", x, rows, Fed(floats(len(rows.array), shape[2])))
    yield "NonZero", Node("NonZero", Fed(x.array > 0))
    yield "Range", Node("Range", 0, Fed(np.array(x.array.size)), 1)
    boxes, scores = Fed(floats(1, shape[0] * shape[1], 4)), Fed(floats(1, 2, shape[0] * shape[1]))
    yield "NonMaxSuppression", Node("NonMaxSuppression", boxes, scores, [20], np.array([0.5], "f4"))


def spatial(shape: Shape) -> Table:
    x, channels, same = Fed(floats(*shape)), shape[1], [1, 1, 1, 1]
    for op in ("MaxPool", "AveragePool"):
        yield f"{op}-2x2", Node(op, x, kernel_shape=[2, 2], strides=[2, 2])
        yield f"{op}-3x3", Node(op, x, kernel_shape=[3, 3], pads=same)
        yield f"{op}-3x3-stride2", Node(op, x, kernel_shape=[3, 3], strides=[2, 2], pads=same)
    yield "GlobalAveragePool", Node("GlobalAveragePool", x)
    for mode in ("nearest", "linear", "cubic"):
        for name, scale in (("up", 2), ("down", 0.6)):
            scales = np.array([1, 1, scale, scale], "f4")
            yield f"Resize-{mode}-{name}", Node("Resize", x, None, scales, mode=mode)
    outputs = max(channels, 16)
    kernel, bias = floats(outputs, channels, 3, 3), floats(outputs)
    yield "Conv-1x1", Node("Conv", x, floats(outputs, channels, 1, 1), bias)
    yield "Conv-3x3", Node("Conv", x, kernel, bias, pads=same)
    yield "Conv-3x3-stride2", Node("Conv", x, kernel, bias, pads=same, strides=[2, 2])
    yield "Conv-depthwise", Node("Conv", x, floats(channels, 1, 3, 3), pads=same, group=channels)
    if channels % 2 == 0:
        pairs = floats(channels, 2, 3, 3)
        yield "Conv-groups-of-2", Node("Conv", x, pairs, pads=same, group=channels // 2)
    levels = Fed(RANDOM.integers(0, 256, shape, np.uint8))
    taps = RANDOM.integers(-127, 128, (channels, 1, 3, 3), np.int8)
    yield "ConvInteger-depthwise", Node("ConvInteger", levels, taps, pads=same, group=channels)
    corners = np.sort(RANDOM.uniform(0, shape[2], (100, 2, 2)).astype("f4"), 1).reshape(100, 4)
    bins = {"output_height": 7, "output_width": 7}
    yield "RoiAlign", Node("RoiAlign", x, Fed(corners), indices(1, 100), **bins)
    windows = Fed(floats(1, 9 * channels, shape[2] * shape[3]))
    yield "Col2Im", Node("Col2Im", windows, list(shape[2:]), [3, 3], pads=same)
    yield "ConvTranspose", Node("ConvTranspose", x, floats(channels, outputs, 2, 2), strides=[2, 2])


def products(shape: Shape) -> Table:
    rows, depth, columns = shape
    x, weights = Fed(floats(rows, depth)), floats(depth, columns)
    yield "MatMul-constant", Node("MatMul", x, weights)
    yield "MatMul", Node("MatMul", x, Fed(weights))
    yield "MatMul-float64", Node("MatMul", Fed(x.array.astype("f8")), weights.astype("f8"))
    query, key, value = (Fed(floats(1, 4, steps, 32)) for steps in (rows, columns, columns))
    yield "Attention", Node("Attention", query, key, value)


def recurrent(shape: Shape) -> Table:
    units = shape[2]
    for op, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        weights = [floats(1, gates * units, units) / units for _ in range(2)]
        yield op, Node(op, Fed(floats(*shape)), *weights, hidden_size=units)


def signals(shape: Shape) -> Table:
    count, length = shape
    yield "DFT", Node("DFT", Fed(floats(count, length, 2)))
    sound = Fed(floats(1, (count + 3) * (length // 4) + 3, 1))
    yield "STFT", Node("STFT", sound, length // 4, floats(length), length)


def nodes() -> Table:
    tables: list[tuple[Callable[[Shape], Table], Sequence[Shape]]] = [
        (element_wise, ARRAYS),
        (along_axes, ARRAYS),
        (whole_arrays, ARRAYS),
        (spatial, PICTURES),
        (products, PRODUCTS),
        (recurrent, SEQUENCES),
        (signals, SIGNALS),
    ]
    for table, shapes in tables:
        for shape in shapes:
            for name, node in table(shape):
                yield f"{name}/{'x'.join(map(str, shape))}", node
