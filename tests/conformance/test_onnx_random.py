"""Operators with many attributes, drawn at random, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import forerun


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def number(self, lowest, highest):
        return int(self.random.integers(lowest, highest + 1))

    def numbers(self, lowest, highest, count):
        return [self.number(lowest, highest) for _ in range(count)]

    def pick(self, *options):
        return options[self.number(0, len(options) - 1)]

    def reals(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def image(self, channels, axes):
        return self.reals(self.number(1, 2), channels, *self.numbers(5, 9, axes))

    def window(self, taps, dilates=True):
        """ONNX Runtime takes no dilations with SAME padding, and no stride longer than a window."""
        if self.number(0, 2) == 0:
            strides = [self.number(1, count) for count in taps]
            return {"strides": strides, "auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        return {
            "strides": self.numbers(1, 3, len(taps)),
            "dilations": self.numbers(1, 2 if dilates else 1, len(taps)),
            "pads": [self.number(0, count - 1) for count in taps * 2],
        }


def conv(draw):
    taps, group = draw.numbers(1, 3, draw.number(1, 3)), draw.number(1, 3)
    inputs, outputs = draw.pick(1, 2, 9), group * draw.pick(1, 3, 10)
    operands = [draw.image(group * inputs, len(taps)), draw.reals(outputs, inputs, *taps)]
    return "Conv", [*operands, draw.reals(outputs)], {"group": group} | draw.window(taps)


def conv_transpose(draw):
    taps, group = draw.numbers(1, 3, draw.number(1, 3)), draw.number(1, 2)
    inputs, outputs = group * draw.pick(1, 5), draw.pick(1, 3)
    window = draw.window(taps)
    if "pads" in window:
        window["output_padding"] = [draw.number(0, stride - 1) for stride in window["strides"]]
    operands = [draw.image(inputs, len(taps)), draw.reals(inputs, outputs, *taps)]
    return "ConvTranspose", [*operands, draw.reals(group * outputs)], {"group": group} | window


def pool(draw):
    taps, kind = draw.numbers(1, 3, draw.number(1, 3)), draw.pick("MaxPool", "AveragePool")
    attributes = {"kernel_shape": taps} | draw.window(taps, dilates=kind == "MaxPool")
    if "pads" in attributes:
        attributes["ceil_mode"] = draw.number(0, 1)
    if kind == "AveragePool":
        attributes["count_include_pad"] = draw.number(0, 1)
    return kind, [draw.image(draw.pick(1, 19), len(taps))], attributes


def resize(draw):
    x, mode = draw.image(3, 2), draw.pick("nearest", "linear", "cubic")
    coordinates = draw.pick("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    if mode == "nearest":
        roundings = ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
        attributes["nearest_mode"] = draw.pick(*roundings)
    if mode == "cubic":
        attributes["exclude_outside"] = draw.number(0, 1)
    if draw.number(0, 1):
        sizes = np.array([*x.shape[:2], *draw.numbers(1, 20, 2)])
        return "Resize", [x, None, None, sizes], attributes
    scales = [1, 1, *(draw.pick(0.5, 0.7, 1.5, 2, 3) for _ in range(2))]
    return "Resize", [x, None, np.array(scales, np.float32)], attributes


def recurrent(draw):
    kind, gates = draw.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, ways = draw.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    steps, batch, units = draw.number(1, 6), draw.number(1, 3), draw.pick(1, 5, 20)
    weights = [draw.reals(ways, gates * units, n) / 2 for n in (4, units)]
    lengths = draw.pick(None, np.array(draw.numbers(1, steps, batch), np.int32))
    state = [draw.reals(ways, batch, units) for _ in range(2 if kind == "LSTM" else 1)]
    attributes = {"hidden_size": units, "direction": direction}
    if kind == "GRU":
        attributes["linear_before_reset"] = draw.number(0, 1)
    operands = [draw.reals(steps, batch, 4), *weights, draw.reals(ways, 2 * gates * units)]
    return kind, [*operands, lengths, *state], attributes


def pad(draw):
    pads = np.array([0, 0, *draw.numbers(0, 4, 2), 0, 0, *draw.numbers(0, 4, 2)])
    return (
        "Pad",
        [draw.image(2, 2), pads],
        {"mode": draw.pick("constant", "reflect", "edge", "wrap")},
    )


def einsum(draw):
    extents = dict(zip("abcde", draw.numbers(1, 4, 5), strict=True))
    terms = [draw.random.permutation(list(extents))[: draw.number(1, 4)] for _ in range(3)]
    terms = ["".join(term) for term in terms[: draw.number(1, 3)]]
    result = draw.random.permutation(sorted(set("".join(terms))))[: draw.number(0, 4)]
    operands = [draw.reals(*(extents[label] for label in term)) for term in terms]
    return "Einsum", operands, {"equation": f"{','.join(terms)}->{''.join(result)}"}


def one_node_model(kind, operands, attributes, free):
    names = ["" if x is None else f"x{index}" for index, x in enumerate(operands)]
    shape = [None] * operands[0].ndim if free else operands[0].shape
    graph = helper.make_graph(
        [helper.make_node(kind, names, ["y"], **attributes)],
        kind,
        [helper.make_tensor_value_info("x0", 1, shape)],
        [helper.make_tensor_value_info("y", 1, None)],
        [numpy_helper.from_array(x, n) for x, n in zip(operands, names, strict=True) if n][1:],
    )
    opsets = [helper.make_opsetid("", 19)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


@pytest.mark.parametrize("make", [conv, conv_transpose, pool, resize, recurrent, pad, einsum])
def test_agrees_with_onnx_runtime(make, full):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for seed in range(2000 if full else 200):
        kind, operands, attributes = make(Draw(seed))
        source = one_node_model(kind, operands, attributes, free=seed % 2 == 1)
        (want,) = onnxruntime.InferenceSession(source, options).run(None, {"x0": operands[0]})
        got = forerun.load(source)(operands[0])
        said = f"seed {seed}: {kind} {attributes} on {operands[0].shape}"
        assert got.shape == want.shape, said
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=2e-5, err_msg=said)
