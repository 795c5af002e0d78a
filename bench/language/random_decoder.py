"""Writes a Llama of random 4-bit weights, in the operators of onnxruntime-genai's builder."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WORDS, DEPTH, BLOCK, LIMIT = 49152, 64, 32, 8192
# The layers, the heads, the heads of keys, and the width of the hidden layer.
SIZES = {"135m": (30, 9, 3, 1536), "500m": (24, 20, 4, 3584), "2b": (36, 32, 8, 7168)}


class Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def constant(self, array: Any) -> str:
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def add(self, operator: str, inputs: list[str], *outputs: str, **attributes: Any) -> str:
        domain, _, name = operator.rpartition(":")
        outputs = (f"v{len(self.nodes)}", *outputs)
        self.nodes.append(helper.make_node(name, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def blocks(self, rows: int, length: int) -> list[str]:
        levels = self.random.integers(0, 256, (rows, length // BLOCK, BLOCK // 2), np.uint8)
        steps = self.random.integers(128, 256, (rows, length // BLOCK))
        signs = self.random.choice([-1, 1], steps.shape)
        scales = (signs * steps * 2.0 ** -round(10 + np.log2(length) / 2)).astype(np.float32)
        return [self.constant(levels), self.constant(scales)]

    def dense(self, x: str, rows: int, length: int, blocks: list[str] | None = None) -> str:
        sizes = {"K": length, "N": rows, "bits": 4, "block_size": BLOCK, "accuracy_level": 4}
        operands = [x, *(blocks or self.blocks(rows, length))]
        return self.add("com.microsoft:MatMulNBits", operands, **sizes)

    def norm(self, x: str, width: int) -> str:
        scale = self.constant(np.ones(width, np.float32))
        return self.add("SimplifiedLayerNormalization", [x, scale], axis=-1, epsilon=1e-5)


def write(size: str, path: Path) -> None:
    layers, heads, key_heads, hidden = SIZES[size]
    width, w = heads * DEPTH, Writer()
    one = w.constant(np.array([1]))
    lengths = w.add("ReduceSum", ["attention_mask", one], keepdims=0)
    last = w.add("Cast", [w.add("Sub", [lengths, one])], to=TensorProto.INT32)
    total = w.add("Gather", [w.add("Shape", ["attention_mask"]), w.constant(np.array(1))])
    total = w.add("Cast", [total], to=TensorProto.INT32)
    angles = np.outer(np.arange(LIMIT), 1e5 ** -np.linspace(0, 1, DEPTH // 2)).astype(np.float32)
    tables = [w.constant(np.cos(angles)), w.constant(np.sin(angles))]
    words = w.blocks(WORDS, width)
    rows = w.add("Reshape", [words[0], w.constant(np.array([WORDS, -1]))])
    x = w.add("com.microsoft:GatherBlockQuantized", [rows, "input_ids", words[1]], block_size=BLOCK)
    caches = [f"{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]
    for pair in zip(caches[::2], caches[1::2], strict=True):
        qkv = w.dense(w.norm(x, width), width + 2 * key_heads * DEPTH, width)
        attended = w.add(
            "com.microsoft:GroupQueryAttention",
            [qkv, "", "", *(f"past_key_values.{name}" for name in pair), last, total, *tables],
            *(f"present.{name}" for name in pair),
            num_heads=heads,
            kv_num_heads=key_heads,
            do_rotary=1,
        )
        x = w.add("Add", [x, w.dense(attended, width, width)])
        normal = w.norm(x, width)
        gate = w.dense(normal, hidden, width)
        gate = w.add("Mul", [gate, w.add("Sigmoid", [gate])])
        gated = w.add("Mul", [gate, w.dense(normal, hidden, width)])
        x = w.add("Add", [x, w.dense(gated, width, hidden)])
    w.dense(w.norm(x, width), WORDS, width, words)
    w.nodes[-1].output[0] = "logits"

    def ports(prefix: str) -> list[onnx.ValueInfoProto]:
        shape = ["batch", key_heads, prefix, DEPTH]
        return [port(f"{prefix}.{name}", TensorProto.FLOAT, shape) for name in caches]

    port = helper.make_tensor_value_info
    inputs = [port(n, TensorProto.INT64, ["batch", n]) for n in ("input_ids", "attention_mask")]
    logits = port("logits", TensorProto.FLOAT, ["batch", "input_ids", WORDS])
    graph = helper.make_graph(
        w.nodes, size, inputs + ports("past_key_values"), [logits, *ports("present")], w.weights
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    path.parent.mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("path", type=Path)
    given = parser.parse_args()
    write(given.size, given.path)
