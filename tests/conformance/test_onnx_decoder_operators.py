"""The operators of decoders in com.microsoft, on seeded arguments, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import forerun

RANDOM = np.random.default_rng(0)
CASES = []


def reals(*shape):
    return RANDOM.normal(0, 0.5, shape).astype(np.float32)


def packed(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def case(operator, *operands, fed=1, results=1, **attributes):
    """The first `fed` operands are inputs, and the others constants."""
    CASES.append(pytest.param(operator, operands, fed, results, attributes, id=operator))


for bits, depth, block in [(4, 128, 32), (4, 100, 32), (8, 96, 16), (2, 128, 64), (4, 40, 128)]:
    blocks = -(-depth // block)
    for zeros in (None, packed(130, -(-blocks * bits // 8))):
        weights = packed(130, blocks, block * bits // 8), reals(130, blocks), zeros
        sizes = {"K": depth, "N": 130, "bits": bits, "block_size": block}
        case("MatMulNBits", reals(2, 1, depth), *weights, None, reals(130), **sizes)
        case("MatMulNBits", reals(9, depth), *weights, **sizes)
halves = reals(3, 64).astype("f2"), packed(80, 2, 16), reals(80, 2).astype("f2")
case("MatMulNBits", *halves, K=64, N=80, block_size=32)
case("MatMulNBits", reals(3, 64), packed(80, 2, 16), reals(80, 2), reals(80, 2) + 8,
     K=64, N=80, block_size=32)  # fmt: skip
for bits in (4, 8):
    table = packed(70, 96 * bits // 8), np.array([[3, 69, -1]]), reals(70, 3)
    case("GatherBlockQuantized", *table, packed(70, -(-3 * bits // 8)), bits=bits, block_size=32)

for options in (
    {"activation_type": "relu", "k": 1},
    {"activation_type": "gelu", "k": 2, "normalize_routing_weights": 1},
    {"activation_type": "silu", "k": 3},
):
    case("MoE", reals(2, 3, 32), reals(6, 4), reals(4, 48, 32), reals(4, 48), reals(4, 32, 48),
         reals(4, 32), fed=2, **options)  # fmt: skip
GATED = {"activation_type": "swiglu", "swiglu_fusion": 1, "k": 2, "activation_alpha": 1.7}
for normalize in (0, 1):
    options = GATED | {"normalize_routing_weights": normalize, "swiglu_limit": 2.0}
    case("MoE", reals(5, 32), reals(5, 4), reals(4, 128, 32), None, reals(4, 32, 64), fed=2,
         **options)  # fmt: skip
    for bits, blocks in [(4, ()), (8, ()), (4, (2,))]:
        up = packed(4, 128, 8 * bits), reals(4, 128, *blocks) / 2**bits, reals(4, 128)
        down = packed(4, 64, 8 * bits), reals(4, 64, *blocks) / 2**bits, None
        case("QMoE", reals(5, 64), reals(5, 4), *up, *down, fed=2, expert_weight_bits=bits,
             **options, **({"block_size": 32} if blocks else {}))  # fmt: skip

for layout in (0, 1):
    places = RANDOM.integers(0, 20, (3, 2, 5))
    case("MRotaryEmbedding", reals(2, 5, 48), places, reals(20, 8), reals(20, 8), fed=2,
         num_heads=2, rotary_embedding_dim=16, mrope_section=[4, 2, 2], mrope_layout=layout,
         interleaved=layout, scale=1.5)  # fmt: skip
case("CausalConvWithState", reals(2, 6, 5), reals(6, 1, 4), reals(6), reals(2, 6, 3), fed=4,
     results=2, activation="silu")  # fmt: skip
case("CausalConvWithState", reals(2, 5, 6), reals(6, 1, 3), results=2, channels_last=1, dilation=2)
for queries, keys, values in [(4, 2, 2), (2, 2, 4), (2, 4, 4)]:
    qkv = reals(2, 3, queries * 8), reals(2, 3, keys * 8), reals(2, 3, values * 4)
    case("LinearAttention", *qkv, reals(2, values, 8, 4), reals(2, 3, values), reals(2, 3, values),
         fed=6, results=2, q_num_heads=queries, kv_num_heads=values)  # fmt: skip
case("LinearAttentionGate", reals(2, 3, 4), reals(4), reals(4), reals(2, 3, 4), results=2)
case("GatedRMSNorm", reals(2, 3, 32), reals(8), reals(2, 3, 32))
case("GatedAdd", reals(2, 3, 8), reals(2, 3, 8), reals(2, 3, 1))

# (new steps, room, each sequence's length, attributes). Only the attention's result is compared.
for steps, room, lengths, more in [
    (1, 12, [9, 4], {}),
    (5, 12, [5, 5], {"smooth_softmax": 1}),
    (1, 4, [11, 3], {"local_window_size": 4, "sliding_window_cache": 1}),
    (6, 7, [23], {"local_window_size": 4, "sliding_window_cache": 1, "softcap": 2.0}),
]:
    batch = len(lengths)
    qkv = reals(batch, steps, 128), reals(batch, steps, 64), reals(batch, steps, 64)
    counts = np.array(lengths, np.int32) - 1, np.array(max(lengths), np.int32)
    case("GroupQueryAttention", *qkv, reals(batch, 2, room, 32), reals(batch, 2, room, 32), *counts,
         reals(30, 8), reals(30, 8), fed=7, results=3, num_heads=4, kv_num_heads=2, do_rotary=1,
         **more)  # fmt: skip
for keys in (3, 5):
    case("MultiHeadAttention", reals(2, 3, 16), reals(2, keys, 16), reals(2, keys, 16), fed=3,
         num_heads=2, unidirectional=1)  # fmt: skip


@pytest.mark.parametrize(("operator", "operands", "fed", "results", "attributes"), CASES)
def test_gives_the_answer_of_onnx_runtime(operator, operands, fed, results, attributes):
    names = [f"x{index}" if x is not None else "" for index, x in enumerate(operands)]
    given = {name: x for name, x in zip(names, operands, strict=True) if name}
    feed = {name: given.pop(name) for name in names[:fed]}
    outputs = [f"y{index}" for index in range(results)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, domain="com.microsoft", **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [
            helper.make_empty_tensor_value_info(name)
            for name in outputs[: 1 if operator == "GroupQueryAttention" else None]
        ],
        [numpy_helper.from_array(x, name) for name, x in given.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    expected = onnxruntime.InferenceSession(model).run(None, feed)
    for got, wanted in zip(forerun.load(model).run(feed).values(), expected, strict=True):
        tolerance = 2e-3 if wanted.dtype == np.float16 else 2e-5
        np.testing.assert_allclose(got, wanted, atol=tolerance * np.abs(wanted).max(), strict=True)
