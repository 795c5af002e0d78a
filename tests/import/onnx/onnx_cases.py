"""Small models on seeded inputs. `make_onnx_answers.py` keeps ONNX Runtime's answers to them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from onnx_writer import Graph, Reference, function, graph, message, model, node, port, tensor

ANSWERS = Path(__file__).parent / "fixtures" / "answers.npz"
CASES = {}
random = np.random.RandomState(0)  # Its stream is the same in every release of NumPy.


@dataclass
class Case:
    nodes: list
    inputs: dict
    outputs: str
    constants: dict = field(default_factory=dict)
    opset: int = 18
    functions: tuple = ()

    def model(self, declare=lambda shape: shape):
        """`declare` gives what the file says of the shape of an input."""
        ports = [port(name, x.dtype, declare(x.shape)) for name, x in self.inputs.items()]
        constants = [tensor(*item) for item in self.constants.items()]
        return model(graph(self.nodes, ports, self.outputs, constants), self.opset, self.functions)


def reals(*shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def whole(dtype, low, high, *shape):
    return random.randint(low, high, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def levels(*shape, dtype=np.uint8):
    """A quantised tensor with its scale and its zero point."""
    return [whole(dtype, 0, 100, *shape), *grid(dtype)]


def grid(dtype=np.uint8, scale=0.03):
    return [np.float32(scale * random.uniform(0.8, 1.2)), whole(dtype, 40, 60)]


def one(operator, *operands, fed=1, results="y", opset=18, **attributes):
    """One node, whose first `fed` operands are inputs and whose others are constants."""
    named = [("-" if x is None else f"x{i}", np.asarray(x)) for i, x in enumerate(operands)]
    inputs, constants = ({k: x for k, x in part if k != "-"} for part in (named[:fed], named[fed:]))
    nodes = [node(operator, " ".join(name for name, _ in named), results, **attributes)]
    number = sum(name.rpartition("-")[0] == operator for name in CASES)
    CASES[f"{operator}-{number}"] = Case(nodes, inputs, results.replace("-", ""), constants, opset)


def add_earlier_opsets():
    x = reals(2, 3, 4, 5)
    one("Softmax", x, opset=11)
    one("Hardmax", x, opset=11, axis=2)
    one("Clip", x, opset=7, min=-0.3)
    one("Slice", x, opset=9, starts=[1, -3], ends=[100, -1], axes=[1, 3])
    one("Pad", x, opset=7, pads=[0, 0, 1, -1, 0, 1, 0, 2], value=1.5)
    one("Split", x, results="a b", opset=11, axis=-1, split=[2, 3])
    one("Unsqueeze", x, opset=11, axes=[0, -1])
    one("ReduceL2", x, opset=11, axes=[1, -1], keepdims=0)
    one("TopK", x, results="v i", opset=9, k=2)
    one("Upsample", x, opset=7, scales=[1.0, 1.0, 2.0, 3.0])
    one("Upsample", x, floats(1, 1, 2, 1.5), opset=9, mode="linear")
    one("Resize", x, floats(1, 1, 0.6, 0.6), opset=10)
    statistics = [reals(3, 4, 5), reals(3, 4, 5), reals(3, 4, 5), reals(3, 4, 5) + 2]
    one("BatchNormalization", x, *statistics, opset=7, spatial=0)


def add_spatial():
    x = reals(2, 4, 5, 6)
    one("Conv", x, reals(6, 2, 3, 2), reals(6), group=2, strides=[2, 1], auto_pad="SAME_LOWER")
    one("Conv", reals(1, 2, 4, 5, 3), reals(3, 2, 2, 2, 2), dilations=[2, 1, 1], pads=[1] * 6)
    one("ConvTranspose", x, reals(4, 3, 3, 3), reals(6), group=2, strides=[2, 2], pads=[1, 0, 1, 2],
        output_padding=[1, 0])  # fmt: skip
    one("ConvTranspose", x, reals(4, 2, 3, 4), strides=[2, 3], auto_pad="SAME_UPPER")
    one("ConvTranspose", x, reals(4, 2, 3, 4), strides=[2, 3], output_shape=[10, 16])
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 0, 1], "ceil_mode": 1}
    one("AveragePool", x, count_include_pad=1, **window)
    one("MaxPool", x, results="y i", storage_order=1, **window)
    one("Resize", x, None, None, ints(2, 4, 7, 4), mode="cubic")
    one("Resize", x, None, None, ints(2, 4, 15, 9), fed=4, nearest_mode="floor")
    one("Resize", x, None, floats(1, 2, 2, 1), mode="linear")
    one("Resize", x, None, floats(2, 1.5, 1, 1))
    one("DepthToSpace", x, blocksize=2, mode="CRD")
    one("LRN", x, size=3, alpha=0.5)
    one("GridSample", x, reals(2, 3, 2, 2) * 1.5, fed=2, padding_mode="reflection")
    boxes = floats([0, 1, 5, 4], [2, 0.5, 3, 2], [-2, 1, 9, 3])
    one("RoiAlign", x, boxes, ints(1, 0, 1), fed=3, output_height=2, output_width=2)
    one("InstanceNormalization", x, reals(4), reals(4))
    nodes = [node("Reshape", "x s", "g"), node("InstanceNormalization", "g a b", "y")]
    CASES["groups"] = Case(
        nodes, {"x": x}, "y", {"s": ints(0, 2, -1), "a": reals(2), "b": reals(2)}
    )


def add_recurrent():
    x, lengths = reals(5, 3, 4), np.array([5, 2, 3], np.int32)
    one("LSTM", x, reals(2, 12, 4), reals(2, 12, 3), reals(2, 24), lengths, reals(2, 3, 3),
        reals(2, 3, 3), reals(2, 9), results="y h c", hidden_size=3,
        direction="bidirectional")  # fmt: skip
    for reset_after in (0, 1):
        one("GRU", x, reals(1, 9, 4), reals(1, 9, 3), reals(1, 18), lengths, results="y h",
            hidden_size=3, direction="reverse", linear_before_reset=reset_after,
            clip=0.8)  # fmt: skip
    one("RNN", x, reals(1, 3, 4), reals(1, 3, 3), results="- h", hidden_size=3,
        activations=["LeakyRelu"], activation_alpha=[0.3])  # fmt: skip


def add_quantized():
    filters = [whole(np.int8, -60, 60, 4, 3, 2, 2), reals(4) * 0.002 + 0.01, np.zeros(4, np.int8)]
    one("QLinearConv", *levels(1, 3, 5, 5), *filters, *grid(), whole(np.int32, -900, 900, 4),
        pads=[1, 0, 0, 1])  # fmt: skip
    one("QLinearMatMul", *levels(2, 3, 8), *levels(8, 5), *grid(scale=0.1))
    one("MatMulInteger", whole(np.uint8, 0, 128, 3, 40), whole(np.int8, -128, 128, 40, 5),
        np.uint8(7), whole(np.int8, -9, 9, 5))  # fmt: skip
    one("ConvInteger", whole(np.uint8, 0, 256, 1, 3, 4, 4), whole(np.uint8, 0, 256, 2, 3, 3, 3),
        np.uint8(100), np.uint8(3), pads=[1, 1, 1, 1])  # fmt: skip
    one("DynamicQuantizeLinear", reals(4, 5), results="y s z")
    one("com.microsoft.QLinearAdd", *levels(2, 5), *levels(5), *grid())
    one("com.microsoft.QLinearMul", *levels(2, 5), *levels(2, 1), *grid())
    one("com.microsoft.QLinearSigmoid", *levels(2, 5), *grid(scale=0.006))
    one("com.microsoft.QLinearLeakyRelu", *levels(2, 5), *grid(), alpha=0.3)
    one("com.microsoft.QLinearSoftmax", *levels(2, 3, 4), np.float32(1 / 256), np.uint8(0), axis=1,
        opset_=11)  # fmt: skip
    one("com.microsoft.QLinearConcat", *grid(), *levels(2, 2), *levels(2, 3), fed=0, axis=1)
    one("com.microsoft.QLinearWhere", reals(2, 3) > 0, *levels(2, 3), *levels(3), *grid())
    one("com.microsoft.QLinearAveragePool", *levels(1, 4, 4, 3), *grid(), kernel_shape=[3, 3],
        channels_last=1)  # fmt: skip
    one("com.microsoft.QLinearGlobalAveragePool", *levels(1, 3, 3, 3), *grid())
    one("com.microsoft.QGemm", *levels(3, 8), *levels(5, 8), whole(np.int32, -900, 900, 5),
        transB=1, alpha=0.5)  # fmt: skip
    weights, scale, zero = levels(8, 5, dtype=np.int8)
    one("com.microsoft.DynamicQuantizeMatMul", reals(2, 3, 8), weights // 2, scale, zero, reals(5))
    one("com.microsoft.MatMulIntegerToFloat", levels(3, 8)[0], weights, scale, reals(5),
        np.uint8(9), whole(np.int8, -5, 5, 5))  # fmt: skip
    for zeros in (None, whole(np.uint8, 0, 256, 5, 2)):
        one("com.microsoft.MatMulNBits", reals(3, 40), whole(np.uint8, 0, 256, 5, 3, 8),
            reals(5, 3), zeros, K=40, N=5, bits=4, block_size=16)  # fmt: skip


def add_quantised_lstms():
    for directions, scales in (("forward", (1,)), ("bidirectional", (2, 24))):
        weights = [whole(np.int8, -63, 64, scales[0], inputs, 24) for inputs in (7, 6)]
        grids = [np.abs(reals(*scales)) / 200 + np.float32(0.004), np.zeros(scales, np.int8)] * 2
        x, bias = reals(5, 1, 7), reals(scales[0], 48)
        one("com.microsoft.DynamicQuantizeLSTM", x, *weights, bias, None, None, None, None, *grids,
            hidden_size=6, direction=directions)  # fmt: skip

        # The nearest that standard operators come: they cannot round the state.
        w, r = ((each * grids[0].reshape(scales[0], 1, -1)).swapaxes(1, 2) for each in weights)
        nodes = [
            node("DynamicQuantizeLinear", "x0", "levels scale zero"),
            node("DequantizeLinear", "levels scale zero", "rounded"),
            node("LSTM", "rounded w r b", "y", hidden_size=6, direction=directions),
        ]
        name = f"standard-{list(CASES)[-1]}"
        CASES[name] = Case(nodes, {"x0": x}, "y", {"w": w.copy(), "r": r.copy(), "b": bias})


def add_fused():
    x = reals(2, 3, 8)
    one("com.microsoft.BiasGelu", x, reals(8))
    one("com.microsoft.FastGelu", x, reals(8))
    one("com.microsoft.QuickGelu", x)
    one("SimplifiedLayerNormalization", x, reals(8))
    one("com.microsoft.SkipLayerNormalization", x, reals(2, 3, 8), reals(8), reals(8), reals(8),
        fed=2, results="y - - s")  # fmt: skip
    one("com.microsoft.SkipSimplifiedLayerNormalization", x, reals(2, 3, 8), reals(8), fed=2)
    mask = np.array([[1, 1, 0], [1, 1, 1]], np.int32)
    one("com.microsoft.EmbedLayerNormalization", whole(np.int32, 0, 9, 2, 3), 1 - mask, reals(9, 8),
        reals(5, 8), reals(2, 8), reals(8), reals(8), mask, fed=2, results="y m")  # fmt: skip
    one("com.microsoft.FusedConv", reals(1, 2, 4, 4), reals(3, 2, 2, 2), reals(3),
        reals(1, 3, 3, 3), activation="Clip", activation_params=[-0.5, 0.7])  # fmt: skip
    one("com.microsoft.FusedGemm", reals(3, 4), reals(4, 5), reals(5), activation="LeakyRelu",
        activation_alpha=0.2)  # fmt: skip
    one("com.microsoft.FusedMatMul", reals(3, 2, 4), reals(2, 5, 4), fed=2, transBatchA=1, transB=1,
        alpha=0.5)  # fmt: skip


def add_attention():
    x = reals(2, 3, 8)
    mask = np.array([[1, 1, 0], [1, 1, 1]], np.int32)
    for padding in (mask, np.array([2, 3], np.int32), np.array([3, 3, 1, 0], np.int32)):
        one("com.microsoft.Attention", x, reals(8, 24), reals(24), padding, num_heads=2)
    one("com.microsoft.Attention", x, reals(8, 24), reals(24), None, reals(2, 2, 2, 4, 4),
        results="y p", num_heads=2, unidirectional=1)  # fmt: skip
    one("com.microsoft.Attention", x, reals(8, 12), reals(12), None, None, reals(1, 2, 3, 3),
        num_heads=2, qkv_hidden_sizes=[2, 2, 8], scale=0.3)  # fmt: skip
    q, q_scale, q_zero = levels(2, 3, 8)
    w, w_scale, w_zero = levels(8, 24)
    one("com.microsoft.QAttention", q, w, reals(24), q_scale, w_scale / 4, mask, q_zero, w_zero,
        num_heads=2)  # fmt: skip
    one("com.microsoft.MultiHeadAttention", x, reals(2, 3, 8), reals(2, 3, 4), reals(20), mask,
        fed=3, num_heads=2)  # fmt: skip
    one("com.microsoft.MultiHeadAttention", x, reals(2, 3, 8), reals(2, 3, 8), None, None, None,
        reals(2, 2, 2, 4), reals(2, 2, 2, 4), fed=8, results="y k v", num_heads=2,
        unidirectional=1)  # fmt: skip
    for steps, past, totals, more in (
        (3, 0, [3, 3], {"do_rotary": 1}),
        (1, 4, [5, 3], {"do_rotary": 1, "rotary_interleaved": 1}),
        (2, 3, [5], {"local_window_size": 2}),
    ):
        batch = len(totals)
        caches = [reals(batch, 1, past, 16) for _ in range(2)]
        for cache in caches:
            cache[-1, :, totals[-1] - steps :] = 0
        angles = [reals(6, 8), reals(6, 8)] if "do_rotary" in more else []
        one("com.microsoft.GroupQueryAttention", reals(batch, steps, 32), reals(batch, steps, 16),
            reals(batch, steps, 16), *caches, np.array(totals, np.int32) - 1,
            np.int32(max(totals)), *angles, fed=7, results="y k v", num_heads=2, kv_num_heads=1,
            **more)  # fmt: skip
    one("com.microsoft.RotaryEmbedding", x, ints(2), reals(6, 2), reals(6, 2), fed=2)
    one("Attention", reals(2, 4, 3, 4), reals(2, 2, 3, 4), reals(2, 2, 3, 5), reals(3, 3), fed=4,
        opset=23, is_causal=1)  # fmt: skip


def add_classical():
    x = reals(6, 3)
    gaps = np.where(x > 0.5, np.nan, x)
    one("ai.onnx.ml.Scaler", x, offset=[0.1, 0.2, 0.3], scale=[2.0, 3.0, 4.0])
    one("ai.onnx.ml.Normalizer", x, norm="L1")
    one("ai.onnx.ml.Imputer", gaps, imputed_value_floats=[1.0, 2.0, 3.0],
        replaced_value_float=float("nan"))  # fmt: skip
    one("ai.onnx.ml.OneHotEncoder", ints(4, 7, 1), cats_int64s=[1, 4])
    one("ai.onnx.ml.LabelEncoder", ints(4, 7, 1), keys_int64s=[1, 4], values_int64s=[8, 9])
    one("ai.onnx.ml.LinearRegressor", x, coefficients=reals(6).tolist(), intercepts=[0.5, 0.1],
        targets=2)  # fmt: skip
    one("ai.onnx.ml.LinearClassifier", x, results="l s", coefficients=reals(9).tolist(),
        intercepts=reals(3).tolist(), classlabels_ints=[5, 7, 9],
        post_transform="SOFTMAX")  # fmt: skip
    forest = {
        "nodes_treeids": [0, 0, 0, 0, 0, 1, 1, 1],
        "nodes_nodeids": [0, 1, 2, 3, 4, 0, 1, 2],
        "nodes_featureids": [0, 0, 2, 0, 0, 1, 0, 0],
        "nodes_values": [-0.2, 0.0, 0.1, 0.0, 0.0, 0.0, 0.0, 0.0],
        "nodes_modes": ["LEAF" if mark == "l" else "BRANCH_LEQ" for mark in "blbllbll"],
        "nodes_truenodeids": [1, 0, 3, 0, 0, 1, 0, 0],
        "nodes_falsenodeids": [2, 0, 4, 0, 0, 2, 0, 0],
        "nodes_missing_value_tracks_true": [1, 0, 0, 0, 0, 0, 0, 0],
    }

    def leaves(prefix, columns, weights):
        lists = {"treeids": [0, 0, 0, 1, 1], "nodeids": [1, 3, 4, 1, 2], "ids": columns}
        lists["weights"] = weights.tolist()
        return forest | {f"{prefix}_{name}": values for name, values in lists.items()}

    one("ai.onnx.ml.TreeEnsembleRegressor", gaps, n_targets=1, base_values=[0.5],
        aggregate_function="AVERAGE", **leaves("target", [0] * 5, reals(5)))  # fmt: skip
    for labels, columns, weights, more in (
        ([3, 4, 5], [0, 1, 2, 1, 2], abs(reals(5)), {"base_values": [0.0, 0.1, 0.0]}),
        ([0, 1], [0] * 5, abs(reals(5)) / 2, {}),
        ([0, 1], [0] * 5, reals(5), {"post_transform": "LOGISTIC", "base_values": [0.2]}),
    ):
        one("ai.onnx.ml.TreeEnsembleClassifier", x, results="l s", classlabels_int64s=labels,
            **leaves("class", columns, weights), **more)  # fmt: skip


def add_control_flow():
    branches = {
        "then_branch": graph([node("MatMul", "x w", "a")], [], "a"),
        "else_branch": graph([node("ReduceMax", "x", "b", keepdims=0)], [], "b"),
    }
    for taken in (True, False):
        nodes = [node("If", "c", "z", **branches), node("Transpose", "z", "y")]
        inputs = {"x": reals(2, 3), "c": np.array(taken)}
        CASES[f"If-{taken}"] = Case(nodes, inputs, "y", {"w": reals(3, 4)})

    # The carried value grows, and the loop ends before its count.
    steps = [
        node("Concat", "v x", "longer", axis=0),
        node("ReduceSum", "longer", "sum", keepdims=0),
        node("Less", "i two", "again"),
    ]
    ports = [port("i", np.int64, []), port("c", bool, []), port("v", np.float32)]
    loop = node("Loop", "n yes x", "y sums", body=graph(steps, ports, "again longer sum"))
    constants = {"yes": np.array(True), "two": np.int64(2)}
    CASES["Loop"] = Case([loop], {"x": reals(2), "n": np.array(9, np.int64)}, "y sums", constants)

    ports = [port("s", np.float32), port("e", np.float32)]
    body = graph([node("Add", "s e", "t"), node("Tanh", "t", "o")], ports, "t o")
    one("Scan", reals(2), reals(2, 5), fed=2, results="l y", body=body, num_scan_inputs=1,
        scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1])  # fmt: skip

    leaky = [node("LeakyRelu", "a", "b", alpha=Reference(("slope", 1)))]
    twice = [
        node("local.Leaky", "a", "t", slope=Reference(("first", 1))),
        node("local.Leaky", "t", "b"),
    ]
    functions = (function("Leaky", leaky, "a", "b", slope=0.5), function("Twice", twice, "a", "b"))
    nodes = [node("local.Twice", "x", "y", first=0.1)]
    CASES["functions"] = Case(nodes, {"x": reals(7)}, "y", functions=functions)

    nodes = [
        node("SplitToSequence", "x sizes", "parts", axis=1),
        node("SequenceAt", "parts last", "z"),
        node("SequenceInsert", "parts z first", "more"),
        node("ConcatFromSequence", "more", "y", axis=1),
    ]
    constants = {"sizes": ints(1, 3), "last": np.int64(-1), "first": np.int64(0)}
    CASES["sequences"] = Case(nodes, {"x": reals(2, 4)}, "y z", constants)


def add_others():
    one(
        "Einsum",
        reals(2, 3, 4),
        reals(2, 5, 4),
        reals(5, 2, 3),
        fed=2,
        equation="...ik,...jk,jlm->...mil",
    )
    one("Einsum", reals(3, 3, 2), equation="iij")
    one("Gemm", reals(4, 3), reals(5, 4), reals(3, 1), transA=1, transB=1, alpha=0.5, beta=2.0)
    one("MatMul", reals(3, 160), reals(160, 121))  # Weights that are large and not aligned.
    one("ReduceSum", reals(2, 3, 4), ints(0, -1), fed=2)
    one("Slice", reals(5, 6), ints(-1), ints(0), ints(1), ints(-2), fed=5)
    one("OneHot", ints(0, -1, 7), np.int64(3), floats(2, 5), axis=0)
    one("NonZero", reals(3, 4) > 0)
    one("Unique", whole(np.int64, 0, 5, 12), results="y i j n", sorted=0)
    one("NonMaxSuppression", abs(reals(1, 9, 4)), reals(1, 2, 9), ints(3), floats(0.2), fed=2,
        center_point_box=1)  # fmt: skip
    one("STFT", reals(2, 40, 1), np.int64(6), reals(16))
    one("Where", reals(3, 1) > 0, reals(4).astype(np.float16), np.float16(2), fed=2)


def add_experimental():
    x = reals(2, 3, 4, 5)
    one("Affine", x, opset=7, alpha=2.0, beta=0.5)
    one("Crop", x, opset=7, border=[2, 1, 1, 0])
    one("Crop", x, opset=7, border=[1, 2, 0, 0], scale=[2, 3])
    one("DynamicSlice", x, ints(1, -3), ints(100, -1), ints(1, 3), fed=3, opset=9)
    one("ImageScaler", x, opset=7, scale=0.5, bias=[1.0, 2.0, 3.0])
    for across, variance in ((0, 1), (1, 0)):
        one("MeanVarianceNormalization", x, opset=7, across_channels=across,
            normalize_variance=variance)  # fmt: skip
    one("ParametricSoftplus", x, opset=7, alpha=2.0, beta=0.5)
    one("Scale", x, opset=7, scale=3.0)
    one("ScaledTanh", x, opset=7, alpha=2.0, beta=0.5)
    one("com.microsoft.TransposeMatMul", x, reals(4, 2), transA=1, alpha=0.5)


def add_edges():
    one("ReduceMean", reals(0, 3), opset=13, axes=[0], keepdims=0)
    one("Clip", floats(-np.inf, 0.5, 2), None, np.float32(1))
    one("OneHot", ints(-1, 1), np.int64(3), floats(0, 1), opset=10)
    for kind, gates, states in (("GRU", 3, 1), ("LSTM", 4, 2)):
        one(kind, reals(3, 2, 4), reals(1, gates * 5, 4), reals(1, gates * 5, 5), None,
            np.int32([0, 2]), *reals(states, 1, 2, 5), results="y h c"[: 1 + 2 * states],
            hidden_size=5)  # fmt: skip
    for axis, ordered in ((0, 1), (1, 0)):
        one("Unique", whole(np.int64, 0, 2, 7, 6, 2)[:, :, : 1 + axis][: 7 - 6 * axis],
            results="y i j n", axis=axis, sorted=ordered)  # fmt: skip
    regions = np.float32([[0, 1, 1, 14, 12], [1, 3.3, 0, 7, 21], [0, 5, 5, 5, 5]])
    one("MaxRoiPool", reals(2, 3, 8, 9), regions, fed=2, pooled_shape=[3, 2], spatial_scale=0.5)
    one("Upsample", reals(1, 2, 6, 4), floats(1, 1, 1, 2.5), opset=9)
    one("Resize", reals(1, 2, 7, 4), floats(1, 1, 0.6, 2), opset=10)
    one("SoftmaxCrossEntropyLoss", reals(2, 4, 3), whole(np.int64, 0, 4, 2, 3), abs(reals(4)),
        fed=2, results="y p", ignore_index=1)  # fmt: skip


def add_sequences():
    constants = {"zero": ints(0), "one": ints(1), "yes": np.bool_(True), "last": np.int64(-1)}
    turn = [port("i", np.int64, [1]), port("go", np.bool_, [])]

    def add(name, nodes, outputs, **inputs):
        CASES[f"sequence-{name}"] = Case(nodes, inputs, outputs, constants)

    # Each row of x, as often as `counts` says.
    body = [
        node("SequenceAt", "rows i", "row"),
        node("Gather", "counts i", "count"),
        node("Concat", "count one", "repeats", axis=0),
        node("Tile", "row repeats", "piece"),
        node("SequenceInsert", "before piece", "after"),
        node("Identity", "go", "again"),
    ]
    nodes = [
        node("SplitToSequence", "x", "rows"),
        node("SequenceEmpty", "", "none"),
        node("Shape", "counts", "turns"),
        node("Loop", "turns yes none", "pieces",
             body=graph(body, [*turn, port("before")], "again after")),
        node("ConcatFromSequence", "pieces", "y", axis=0),
        node("SequenceLength", "pieces", "n"),
        node("SequenceErase", "pieces", "fewer"),
        node("SequenceAt", "fewer last", "z"),
    ]  # fmt: skip
    add("appended", nodes, "y n z", x=reals(4, 3), counts=ints(2, 0, 3, 1))

    longer = graph([node("SequenceInsert", "parts x at", "more")], [], "more")
    shorter = graph([node("SequenceErase", "parts at", "less")], [], "less")
    doubled = graph([node("Add", "a a", "b")], [port("a", np.float32)], "")
    doubled = Graph(doubled + message({12: port("b", np.float32)}))
    nodes = [
        node("SplitToSequence", "x size", "parts", axis=1),
        node("If", "grows", "chosen", then_branch=longer, else_branch=shorter),
        node("SequenceMap", "chosen", "twice", body=doubled),
        node("ConcatFromSequence", "twice", "y", axis=1),
    ]
    for grows in (True, False):
        add(f"branch-{grows}", nodes, "y", x=reals(2, 5, 3), size=np.array(2), at=np.array(1),
            grows=np.array(grows))  # fmt: skip

    # The window runs past the end, and the body ends the loop though the node has no condition.
    body = [
        node("Add", "i width", "end"),
        node("Slice", "x i end zero", "window"),
        node("ReduceSum", "window", "total", keepdims=0),
        node("Less", "i stop", "again"),
    ]
    loop = node("Loop", "turns -", "y", body=graph(body, turn, "again total"))
    add("windows", [loop], "y", x=reals(6, 2), width=ints(3), turns=np.array(9), stop=ints(5))


for add in (
    add_earlier_opsets, add_spatial, add_recurrent, add_quantized, add_fused, add_attention,
    add_classical, add_control_flow, add_others, add_experimental, add_edges, add_sequences,
    add_quantised_lstms,
):  # fmt: skip
    add()
