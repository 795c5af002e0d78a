"""One small model for each operator that keeps no state, with NumPy's answer.

The conformance tests check these answers against LiteRT's.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tflite_writer import Graph, as_list

RANDOM = np.random.default_rng(5)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def ints(*values):
    return np.array(values, np.int32)


@dataclass
class Fixed:
    """An operand that is a constant though it is an array. Lists and numbers always are."""

    value: np.ndarray


@dataclass
class Case:
    code: str
    operands: list
    expected: object
    options: tuple | None = None

    def graph(self):
        graph = Graph()
        inputs = [
            graph.input(x) if isinstance(x, np.ndarray) else getattr(x, "value", x)
            for x in self.operands
        ]
        narrow = {"float64": np.float32, "int64": np.int64 if self.code == "WHERE" else np.int32}
        results = [np.asarray(result) for result in as_list(self.expected)]
        outputs = [graph.tensor(narrow.get(y.dtype.name, y.dtype), y.shape) for y in results]
        return graph.output(*graph.operator(self.code, inputs, outputs, self.options))


X, Y, IMAGE, VOLUME = noise(2, 3, 4), noise(2, 3, 4), noise(2, 6, 8, 4), noise(1, 4, 5, 6, 2)
POSITIVE, WHOLE, DIVISORS = np.abs(X) + 0.1, ints(7, -7, 12, -5, 0), ints(2, 2, -5, -3, 4)
P, Q = X > 0, Y > 0


def elementwise():
    erf = np.vectorize(math.erf)
    for code, x, expected in [
        ("ABS", X, np.abs(X)),
        ("CAST", 3 * X, np.int32(3 * X)),
        ("CEIL", X, np.ceil(X)),
        ("COS", X, np.cos(X)),
        ("ELU", X, np.where(X < 0, np.expm1(X), X)),
        ("EXP", X, np.exp(X)),
        ("FLOOR", X, np.floor(X)),
        ("GELU", X, X * (1 + erf(X / 2**0.5)) / 2),
        ("HARD_SWISH", 3 * X, 3 * X * np.clip(X / 2 + 0.5, 0, 1)),
        ("LOG", POSITIVE, np.log(POSITIVE)),
        ("LOGICAL_NOT", P, ~P),
        ("LOGISTIC", X, 1 / (1 + np.exp(-X))),
        ("NEG", X, -X),
        ("RELU", X, np.maximum(X, 0)),
        ("RELU6", 5 * X, np.clip(5 * X, 0, 6)),
        ("RELU_0_TO_1", X, np.clip(X, 0, 1)),
        ("RELU_N1_TO_1", X, np.clip(X, -1, 1)),
        ("ROUND", np.float32([0.5, 1.5, -2.5, 0.7]), np.float32([0, 2, -2, 1])),
        ("RSQRT", POSITIVE, POSITIVE**-0.5),
        ("SIGN", X, np.sign(X)),
        ("SIN", X, np.sin(X)),
        ("SQRT", POSITIVE, np.sqrt(POSITIVE)),
        ("SQUARE", X, X * X),
        ("TANH", X, np.tanh(X)),
        ("ZEROS_LIKE", X, 0 * X),
        ("BITCAST", X, X.view(np.int32)),
        ("BITCAST", WHOLE, WHOLE[:, None].view(np.int16)),
    ]:
        yield Case(code, [x], expected)
    for code, a, b, function in [
        ("ATAN2", X, Y, np.arctan2),
        ("BITWISE_XOR", WHOLE, DIVISORS, np.bitwise_xor),
        ("DIV", WHOLE, DIVISORS, lambda a, b: np.int32(a / b)),
        ("EQUAL", WHOLE, ints(12), np.equal),
        ("FLOOR_DIV", WHOLE, DIVISORS, np.floor_divide),
        ("FLOOR_MOD", WHOLE, DIVISORS, np.mod),
        ("GREATER", WHOLE, ints(0), np.greater),
        ("GREATER_EQUAL", WHOLE, ints(0), np.greater_equal),
        ("LESS", WHOLE, ints(0), np.less),
        ("LESS_EQUAL", WHOLE, ints(0), np.less_equal),
        ("LOGICAL_AND", P, Q, np.logical_and),
        ("LOGICAL_OR", P, Q, np.logical_or),
        ("NOT_EQUAL", WHOLE, ints(12), np.not_equal),
        ("POW", POSITIVE, Y, np.power),
        ("PRELU", X, Y[0], lambda a, b: np.where(a < 0, a * b, a)),
        ("RIGHT_SHIFT", WHOLE, np.abs(DIVISORS), np.right_shift),
    ]:
        yield Case(code, [a, b], function(a, b))
    gelu = X * (1 + np.tanh((2 / np.pi) ** 0.5 * (X + 0.044715 * X**3))) / 2
    yield Case("GELU", [X], gelu, ("Gelu", {"approximate": True}))
    yield Case("LEAKY_RELU", [X], np.maximum(X, 0.3 * X), ("LeakyRelu", {"slope": 0.3}))
    yield Case("ADD_N", [X, Y, POSITIVE], X + Y + POSITIVE)
    yield Case("SELECT", [np.array([True, False]), X, Y], np.stack([X[0], Y[1]]))
    yield Case("SELECT_V2", [P[0, 0], X, Y[0]], np.where(P[0, 0], X, Y[0]))
    bounds = [-1, 0, 0.5]
    yield Case("BUCKETIZE", [X], np.digitize(X, bounds), ("Bucketize", {"bounds": bounds}))
    options = ("FakeQuantize", {"least": -0.95, "most": 2.05, "bits": 4})
    yield Case("FAKE_QUANT", [X], np.round(np.clip(X, -1, 2) / 0.2) * 0.2, options)


def movement():
    pads = [[0, 1], [2, 0], [1, 3]]
    blocks = IMAGE.reshape(2, 3, 2, 4, 2, 4)
    deep = blocks.transpose(0, 1, 3, 2, 4, 5).reshape(2, 3, 4, 16)
    batched = blocks.transpose(2, 4, 0, 1, 3, 5).reshape(8, 3, 4, 4)
    updated = X.copy()
    updated[1:, 1:, 2:] = Y[:1, :2, :2]
    yield Case("RESHAPE", [X, [4, -1]], X.reshape(4, 6))
    yield Case("RESHAPE", [X], X.reshape(6, 4), ("Reshape", {"shape": [6, 4]}))
    yield Case("EXPAND_DIMS", [X, -2], X[:, :, None])
    yield Case("SQUEEZE", [X[:1, :1]], X[:1, 0], ("Squeeze", {"axes": [1]}))
    yield Case("TRANSPOSE", [X, ints(2, 0, 1)], X.transpose(2, 0, 1))
    yield Case("REVERSE_V2", [X, [1]], X[:, ::-1])
    yield Case("TILE", [X, [1, 2, 3]], np.tile(X, (1, 2, 3)))
    yield Case("BROADCAST_TO", [X[0, 0], [5, 4]], np.tile(X[0, 0], (5, 1)))
    yield Case("FILL", [ints(2, 3), 1.5], np.full((2, 3), 1.5))
    yield Case("CONCATENATION", [X, Y], np.concatenate([X, Y], 1), ("Concat", {"axis": -2}))
    yield Case("PAD", [X, pads], np.pad(X, pads))
    yield Case("PADV2", [X, pads, 2.0], np.pad(X, pads, constant_values=2))
    for mode in ("REFLECT", "SYMMETRIC"):
        expected = np.pad(X, pads, mode.lower())
        yield Case("MIRROR_PAD", [X, pads], expected, ("MirrorPad", {"mode": mode}))
    yield Case("SLICE", [X, ints(0, 1, 2), [-1, 2, 1]], X[:, 1:3, 2:3])
    masks = ("StridedSlice", {"end_mask": 2, "shrink_mask": 1})
    yield Case("STRIDED_SLICE", [X, [1, -1, 0], [2, 0, 4], [1, -1, 2]], X[1, ::-1, ::2], masks)
    offset = ("StridedSlice", {"end_is_offset": True})
    yield Case("STRIDED_SLICE", [X, [1, 1, 2], [1, 2, 1], [1, 1, 1]], X[1:, 1:, 2:3], offset)
    yield Case("PACK", [X, Y], np.stack([X, Y], 2), ("Pack", {"count": 2, "axis": 2}))
    yield Case("UNPACK", [X], list(X.swapaxes(0, 1)), ("Unpack", {"count": 3, "axis": 1}))
    yield Case("SPLIT", [2, X], np.split(X, 2, 2), ("Split", {"count": 2}))
    yield Case("SPLIT_V", [X, [1, -1], 2], np.split(X, [1], 2), ("SplitSizes", {"count": 2}))
    yield Case("SPACE_TO_DEPTH", [IMAGE], deep, ("SpaceToDepth", {"block": 2}))
    yield Case("DEPTH_TO_SPACE", [deep], IMAGE, ("DepthToSpace", {"block": 2}))
    yield Case("SPACE_TO_BATCH_ND", [IMAGE, [2, 2], [[0, 0], [0, 0]]], batched)
    yield Case("BATCH_TO_SPACE_ND", [batched, [2, 2], [[1, 0], [0, 2]]], IMAGE[:, 1:, :-2])
    yield Case("DYNAMIC_UPDATE_SLICE", [X, Y[:1, :2, :2], ints(1, 1, 9)], updated)
    turned = np.stack([X[0, [1, 0, 2]], X[1, ::-1]])
    yield Case("REVERSE_SEQUENCE", [X, ints(2, 3)], turned, ("ReverseSequence", {"step_axis": 1}))


def indexing():
    rows, ids = X.reshape(6, 4), ints(0, 0, 1, 2, 2, 2)
    places = ints([2, 0], [1, 1])
    yield Case("SHAPE", [X], ints(2, 3, 4), ("ShapeOf", {"type": "INT32"}))
    yield Case("RANK", [X], np.int32(3))
    yield Case("RANGE", [np.array(2, np.int32), 9, 3], ints(2, 5, 8))
    yield Case("BROADCAST_ARGS", [ints(3, 1), ints(2, 1, 5)], ints(2, 3, 5))
    yield Case("GATHER", [X, places], X[:, places], ("Gather", {"axis": 1}))
    each = np.stack([X[0, places[0]], X[1, places[1]]])
    yield Case("GATHER", [X, places], each, ("Gather", {"axis": 1, "batch_axes": 1}))
    yield Case("GATHER_ND", [X, ints([1, 2], [0, 1])], X[[1, 0], [2, 1]])
    yield Case("EMBEDDING_LOOKUP", [ints(5, 0), Fixed(rows)], rows[[5, 0]])
    yield Case("ONE_HOT", [ints(1, 0), 3, 1.0, 0.0], np.eye(3)[[1, 0]], ("OneHot", {"axis": -1}))
    yield Case("WHERE", [P], np.argwhere(P))
    yield Case("TOPK_V2", [X, 2], [-np.sort(-X)[..., :2], np.argsort(-X)[..., :2]])
    yield Case(
        "UNIQUE", [ints(4, 1, 4, 7, 1)], [ints(4, 1, 7), ints(0, 1, 0, 2, 1)], ("Unique", {})
    )
    yield Case("SCATTER_ND", [ints([2], [0], [2]), ints(5, 6, 7), [4]], ints(6, 0, 12, 0))
    yield Case("SPARSE_TO_DENSE", [ints(1, 3), [4], ints(5, 6), 9], ints(9, 5, 9, 6))
    yield Case("MATRIX_DIAG", [rows], rows[:, :, None] * np.eye(4))
    yield Case("MATRIX_SET_DIAG", [X, Y[..., 0]], np.where(np.eye(3, 4), Y[..., :1], X))
    yield Case("SEGMENT_SUM", [rows, ids], np.add.reduceat(rows, [0, 2, 3]))
    combiners = {"SUM": np.add, "PROD": np.multiply, "MAX": np.maximum, "MIN": np.minimum}
    for name, combine in combiners.items():
        expected = combine.reduceat(rows, [0, 2, 3])[::-1]
        yield Case(f"UNSORTED_SEGMENT_{name}", [rows, 2 - ids, 3], expected)
    boxes = np.float32([[0, 0, 1, 1], [0, 0.1, 1, 1], [2, 2, 3, 3], [5, 5, 6, 6]])
    operands = [boxes, np.float32([0.5, 0.9, 0.7, 0.1]), 3, 0.5, 0.2]
    yield Case("NON_MAX_SUPPRESSION_V4", operands, [ints(1, 2, 0), np.int32(2)])
    expected = [ints(1, 2, 0), np.float32([0.9, 0.7, 0]), np.int32(2)]
    yield Case("NON_MAX_SUPPRESSION_V5", [*operands, 0.0], expected)
    # The second box covers a half of the first, and the third a quarter.
    boxes = np.float32([[0, 0, 2, 2], [0, 0, 1, 2], [1, 1, 2, 2], [5, 5, 6, 6]])
    operands = [boxes, np.float32([0.9, 0.8, 0.7, 0.68]), 4, 0.5, 0.2]
    yield Case("NON_MAX_SUPPRESSION_V4", operands, [ints(0, 2, 3, 0), np.int32(3)])
    expected = [ints(0, 3, 2, 0), np.float32([0.9, 0.68, 0.7 * np.exp(-1 / 16), 0]), np.int32(3)]
    yield Case("NON_MAX_SUPPRESSION_V5", [*operands, 0.5], expected)


def reductions():
    for code, x, function in [
        ("SUM", X, np.sum),
        ("MEAN", X, np.mean),
        ("REDUCE_PROD", X, np.prod),
        ("REDUCE_MAX", X, np.max),
        ("REDUCE_MIN", X, np.min),
        ("REDUCE_ANY", X > 1.2, np.any),
        ("REDUCE_ALL", X < 1.2, np.all),
    ]:
        options = ("Reduce", {"keep_axes": True})
        yield Case(code, [x, [0, -1, 2]], function(x, (0, 2), keepdims=True), options)
    yield Case("ARG_MAX", [X, 1], X.argmax(1), ("ArgMax", {"type": "INT32"}))
    yield Case("ARG_MIN", [X, -1], X.argmin(-1), ("ArgMin", {"type": "INT32"}))
    options = ("Cumsum", {"exclusive": True, "reverse": True})
    yield Case("CUMSUM", [X, 1], X[:, ::-1].cumsum(1)[:, ::-1] - X, options)
    powers = np.exp(2 * X)
    yield Case("SOFTMAX", [X], powers / powers.sum(-1, keepdims=True), ("Softmax", {"beta": 2}))
    yield Case("LOG_SOFTMAX", [2 * X], np.log(powers / powers.sum(-1, keepdims=True)))
    yield Case("L2_NORMALIZATION", [X], X / np.linalg.norm(X, axis=-1, keepdims=True))
    near = IMAGE**2 @ (np.abs(np.arange(4) - np.arange(4)[:, None]) <= 1)
    options = ("LocalResponse", {"radius": 1, "bias": 2, "alpha": 0.3, "beta": 0.7})
    yield Case("LOCAL_RESPONSE_NORMALIZATION", [IMAGE], IMAGE / (2 + 0.3 * near) ** 0.7, options)
    weights, bias = noise(5, 4), noise(5)
    operands = [X, Fixed(weights), Fixed(bias)]
    yield Case("FULLY_CONNECTED", operands, X @ weights.T + bias, ("Dense", {"keep_axes": True}))
    expected = np.maximum(X.reshape(6, 4) @ weights.T, 0)
    yield Case("FULLY_CONNECTED", [X, weights, None], expected, ("Dense", {"activation": "RELU"}))
    yield Case(
        "BATCH_MATMUL", [X, Y[0]], X.swapaxes(1, 2) @ Y[0], ("MatMul", {"transpose_a": True})
    )


def windows(x, *taps):
    return sliding_window_view(x, taps, range(1, x.ndim - 1))


def spread(x, weights, stride):
    """A transposed convolution without padding, for weights [taps..., outputs, inputs]."""
    taps, sizes = weights.shape[:-2], np.array(x.shape[1:-1])
    y = np.zeros((len(x), *((sizes - 1) * stride + taps), weights.shape[-2]))
    for tap in np.ndindex(taps):
        places = [
            slice(t, t + n * stride - stride + 1, stride) for t, n in zip(tap, sizes, strict=True)
        ]
        y[(slice(None), *places)] += x @ weights[tap].T
    return y


def spatial():
    valid = {"padding": "VALID", "stride_x": 2, "stride_y": 1}
    weights, bias = noise(6, 3, 2, 4), noise(6)
    padded = np.pad(IMAGE, [(0, 0), (2, 2), (0, 1), (0, 0)])
    expected = np.einsum("nhwcyx,oyxc->nhwo", windows(padded, 5, 2)[..., ::2, :], weights) + bias
    options = ("Conv", {"padding": "SAME", "stride_x": 1, "stride_y": 1, "dilation_y": 2})
    yield Case("CONV_2D", [IMAGE, Fixed(weights), Fixed(bias)], expected, options)
    cells = windows(IMAGE, 3, 2)[:, :, ::2]
    halves = cells.reshape(2, 4, 4, 2, 2, 3, 2), weights[..., :2].reshape(2, 3, 3, 2, 2)
    expected = np.einsum("nhwgcyx,goyxc->nhwgo", *halves).reshape(2, 4, 4, 6) + bias
    yield Case("CONV_2D", [IMAGE, Fixed(weights[..., :2]), Fixed(bias)], expected, ("Conv", valid))
    filters = noise(3, 2, 4, 2)
    expected = np.einsum("nhwcyx,yxcm->nhwcm", cells, filters).reshape(2, 4, 4, 8)
    operands = [IMAGE, Fixed(filters.reshape(1, 3, 2, 8)), [0.0] * 8]
    yield Case("DEPTHWISE_CONV_2D", operands, expected, ("Depthwise", valid))
    cube, options = noise(2, 3, 2, 2, 2), ("Conv3d", valid | {"stride_z": 2})
    expected = np.einsum("ndhwczyx,zyxco->ndhwo", windows(VOLUME, 2, 3, 2)[:, ::2, :, ::2], cube)
    yield Case("CONV_3D", [VOLUME, Fixed(cube), [0.0, 0.0]], expected, options)

    twice = {"padding": "SAME", "stride_x": 2, "stride_y": 2}
    expected = spread(IMAGE, weights.transpose(1, 2, 0, 3), 2)[:, :12] + bias
    operands = [[2, 12, 16, 6], Fixed(weights), IMAGE, Fixed(bias)]
    yield Case("TRANSPOSE_CONV", operands, expected, ("TransposeConv", twice))
    operands, options = (
        [[1, 8, 10, 12, 2], Fixed(cube), VOLUME],
        ("Conv3d", twice | {"stride_z": 2}),
    )
    yield Case("CONV_3D_TRANSPOSE", operands, spread(VOLUME, cube, 2)[:, :, :10], options)

    options = ("Pool", valid | {"height": 3, "width": 2})
    yield Case("MAX_POOL_2D", [IMAGE], cells.max((4, 5)), options)
    yield Case("AVERAGE_POOL_2D", [IMAGE], cells.mean((4, 5)), options)
    yield Case("L2_POOL_2D", [IMAGE], np.sqrt((cells**2).mean((4, 5))), options)

    column, steps = IMAGE[:1, :, :1, :1], np.arange(4)
    for flags, linear, nearest in [
        ({}, steps * 1.5, [0, 1, 3, 4]),
        ({"align_corners": True}, steps * 5 / 3, [0, 2, 3, 5]),
        ({"half_pixel": True}, steps * 1.5 + 0.25, [0, 2, 3, 5]),
    ]:
        expected = np.interp(linear, range(6), column.ravel()).reshape(1, 4, 1, 1)
        yield Case("RESIZE_BILINEAR", [column, [4, 1]], expected, ("Bilinear", flags))
        yield Case(
            "RESIZE_NEAREST_NEIGHBOR", [column, [4, 1]], column[:, nearest], ("Nearest", flags)
        )


CASES = [*elementwise(), *movement(), *indexing(), *reductions(), *spatial()]
