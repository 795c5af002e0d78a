"""Single TFLite operators against LiteRT's kernels."""

import math
import platform

import numpy as np
import pytest
from binary_tester import STORAGES, BinaryTester
from litert import BUILT_IN, XNNPACK, LiteRt
from tflite_cases import CASES
from tflite_recurrent_cases import RECURRENT_CASES, assert_follows
from tflite_writer import Graph, assert_same, run, scaling, write

import forerun


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_litert_agrees_with_the_operator_cases(case):
    graph = case.graph()
    assert_same(LiteRt(write(graph), BUILT_IN)(*graph.feed), case.expected)


@pytest.mark.parametrize("name", RECURRENT_CASES)
def test_litert_agrees_with_the_recurrent_cases(name):
    graph, compute = RECURRENT_CASES[name]()
    assert_follows(LiteRt(write(graph), BUILT_IN), graph, compute)


@pytest.mark.parametrize("storage", STORAGES)
def test_litert_agrees_with_the_binary_tester(storage):
    # LiteRT drops the other two activations.
    activations = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]
    for seed in range(4):
        tester = BinaryTester(seed).shapes((2, 3, 4, 6), (3, 1, 6)).constant(0, storage)
        graph, expected = tester.only(activations=activations).build()
        assert_same(LiteRt(write(graph), BUILT_IN)(*graph.feed), list(expected.values()))


@pytest.mark.parametrize("code", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"])
def test_seeded_operators_draw_what_litert_draws(code):
    graph, seeds = Graph(), ("Random", {"seed": 5, "second_seed": -9})
    if code == "MULTINOMIAL":
        logits = graph.input(np.float32([[0, 1, -1, 0.5], [2, 1, 0, 2]]))
        graph.output(graph.add(code, [logits, 7], seeds, dtype="int64"))
    else:
        graph.output(graph.add(code, [graph.input(np.int32([3, 5]))], seeds))
    ours, theirs = forerun.load(write(graph)), LiteRt(write(graph), BUILT_IN)
    for _ in range(3):
        assert_same([ours(*graph.feed)], theirs(*graph.feed))


def test_litert_passes_over_a_nan():
    graph, x = Graph(), np.float32([[np.nan, 1, 3], [4, np.nan, 5]])
    options = ("ArgMax", {"type": "INT32"})
    graph.output(graph.add("ARG_MAX", [graph.input(x), [1]], options, dtype="int32"))
    assert_same(run(write(graph), [x]), LiteRt(write(graph), BUILT_IN)(x))


class Problem:
    """Builds one integer operator with random sizes, scales and zero points."""

    def __init__(self, dtype, seed):
        self.graph, self.random, self.dtype = Graph(), np.random.default_rng(seed), np.dtype(dtype)
        self.levels = 2 ** (8 * self.dtype.itemsize)
        self.shape = [self.size(1, 2), self.size(5, 12), self.size(5, 12), self.size(1, 80)]
        self.x_scaling = self.covering(4)
        self.x = self.input(self.shape, self.x_scaling)
        self.activation = str(self.random.choice(["NONE", "RELU", "RELU6"]))

    def size(self, least, most):
        return int(self.random.integers(least, most + 1))

    def covering(self, bound):
        middle = {"int8": 0, "uint8": 128, "int16": 0}[self.dtype.name]
        zero = middle + (self.size(-40, 40) if self.levels == 256 else 0)
        return scaling(self.random.uniform(1.5, 2.5) * bound / self.levels, zero)

    def whole(self, shape, dtype):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min + 1, limits.max, shape, dtype, endpoint=True)

    def input(self, shape, fields):
        return self.graph.input(self.whole(shape, self.dtype), scaling=fields)

    def weights(self, shape, axis):
        """Weights and a bias. uint8 ones have one scale and a zero point, as old files do."""
        outputs = shape[axis]
        unit = 1 / 128 / math.sqrt(math.prod(shape) / outputs)
        legacy = self.dtype == np.uint8
        scales = self.random.uniform(unit, 2 * unit, 1 if legacy else outputs)
        fields = scaling(scales, self.size(100, 150) if legacy else 0, axis)
        weights = self.whole(shape, np.uint8 if legacy else np.int8)
        steps = np.float32(scales) * np.float32(self.x_scaling["scales"])
        bias = self.random.standard_normal(outputs) / steps
        bias = bias.astype(np.int32 if self.levels == 256 else np.int64)
        constant = self.graph.constant
        return constant(weights, scaling=fields), constant(bias, scaling=scaling(steps))

    def window(self):
        padding = str(self.random.choice(["SAME", "VALID"]))
        options = {"padding": padding, "activation": self.activation}
        return options | {"stride_x": self.size(1, 2), "stride_y": self.size(1, 2)}

    def finish(self, code, operands, options=None, fields=None):
        fields = fields or self.covering(5)
        return self.graph.output(
            self.graph.add(code, operands, options, dtype=self.dtype, scaling=fields)
        )

    def probabilities(self):
        return scaling(1 / min(self.levels, 32768), -128 if self.dtype == np.int8 else 0)

    def build(self, code):
        taps, channels, x = [self.size(1, 4), self.size(1, 4)], self.shape[-1], self.x
        match code:
            case "CONV_2D":
                operands = [x, *self.weights([self.size(1, 70), *taps, channels], 0)]
                return self.finish(code, operands, ("Conv", self.window()))
            case "DEPTHWISE_CONV_2D":
                taps = [3, 3] if self.size(0, 1) else taps
                multiplier = self.size(1, 2)
                operands = [x, *self.weights([1, *taps, channels * multiplier], 3)]
                options = self.window() | {"multiplier": multiplier}
                return self.finish(code, operands, ("Depthwise", options))
            case "TRANSPOSE_CONV":
                weights, bias = self.weights([5, *taps, channels], 0)
                shape = [self.shape[0], 2 * self.shape[1], 2 * self.shape[2], 5]
                options = ("TransposeConv", {"stride_x": 2, "stride_y": 2})
                return self.finish(code, [shape, weights, x, bias], options)
            case "FULLY_CONNECTED":
                operands = [x, *self.weights([self.size(1, 70), channels], 0)]
                return self.finish(code, operands, ("Dense", {"activation": self.activation}))
            case "ADD" | "SUB" | "MUL":
                shape = [extent if self.size(0, 2) else 1 for extent in self.shape]
                table = {"ADD": "Add", "SUB": "Subtract", "MUL": "Multiply"}[code]
                operands = [x, self.input(shape, self.covering(3))]
                return self.finish(code, operands, (table, {"activation": self.activation}))
            case "AVERAGE_POOL_2D" | "MAX_POOL_2D":
                options = ("Pool", self.window() | {"height": taps[0], "width": taps[1]})
                return self.finish(code, [x], options, self.x_scaling)
            case "MEAN":
                return self.finish(code, [x, [1, 2]], fields=self.covering(1))
            case "LOGISTIC":
                return self.finish(code, [x], fields=self.probabilities())
            case "SOFTMAX":
                return self.finish(code, [x], ("Softmax", {"beta": 1}), self.probabilities())
            case "TANH":
                zero = 128 if self.dtype == np.uint8 else 0
                return self.finish(code, [x], fields=scaling(2 / self.levels, zero))
            case "PRELU":
                slopes = self.whole([channels], self.dtype)
                return self.finish(code, [x, self.graph.constant(slopes, scaling=self.covering(1))])
            case "SQUARED_DIFFERENCE":
                operands = [x, self.input(self.shape, self.covering(3))]
                return self.finish(code, operands, fields=self.covering(40))
            case "BATCH_MATMUL":
                other = self.input([channels, self.size(1, 9)], self.covering(0.2))
                return self.finish(code, [x, other], ("MatMul", {}))
            case "RESIZE_BILINEAR":
                size, options = [2 * n for n in self.shape[1:3]], ("Bilinear", {"half_pixel": True})
                return self.finish(code, [x, size], options, self.x_scaling)
            case "LEAKY_RELU":
                return self.finish(code, [x], ("LeakyRelu", {"slope": 0.2}))
        return self.finish(code, [x])


OF_ALL_TYPES = [
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "ADD", "SUB", "MUL"),
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "MEAN", "LEAKY_RELU", "RELU", "QUANTIZE"),
]
# In 16 bits LiteRT interpolates these in short tables, which are themselves several steps off.
OF_BYTES = ["LOGISTIC", "TANH", "SOFTMAX", "HARD_SWISH"]


@pytest.mark.parametrize(
    ("code", "dtype"),
    [(code, dtype) for code in OF_ALL_TYPES + OF_BYTES for dtype in ("int8", "uint8")]
    + [(code, "int16") for code in OF_ALL_TYPES],
)
def test_integer_operator_is_within_one_step(code, dtype, full):
    for seed in range(25 if full else 3):
        graph = Problem(dtype, seed).build(code)
        content = write(graph)
        (got,), (expected,) = run(content, graph.feed), LiteRt(content)(*graph.feed)
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        assert np.abs(got.astype(int) - expected).max() <= 1, f"seed {seed}"


TO_THE_BIT = [
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL", "ADD"),
    *("SUB", "MUL", "SQUARED_DIFFERENCE", "AVERAGE_POOL_2D", "RESIZE_BILINEAR", "LEAKY_RELU"),
    *("PRELU", "RELU", "RELU6", "ABS", "QUANTIZE", "LOGISTIC", "TANH"),
]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="XNNPACK rounds otherwise on ARM")
@pytest.mark.parametrize("code", TO_THE_BIT)
def test_int8_operator_rounds_as_the_default_path_does(code, full):
    for seed in range(25 if full else 3):
        graph = Problem("int8", seed).build(code)
        (got,) = run(write(graph), graph.feed)
        # XNNPACK takes a convolution only if the file declares the rank of its result.
        graph.tensors[graph.outputs[0]]["shape"] = got.shape
        (expected,) = LiteRt(write(graph), XNNPACK)(*graph.feed)
        np.testing.assert_array_equal(got, expected, f"seed {seed}")
