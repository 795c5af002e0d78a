"""Operators as they were before opset 7, most of which ONNX Runtime lacks, against NumPy."""

import numpy as np
import pytest
from onnx_writer import graph, model, node, port, tensor

import forerun

random = np.random.RandomState(0)
X, C, M, W = (
    random.uniform(-1, 1, shape).astype(np.float32)
    for shape in ((2, 3, 3, 3), (3,), (3, 3), (3, 27))
)
CONSTANTS = [tensor("c", C), tensor("m", M), tensor("w", W), tensor("n", np.int64([2, 3]))]
CHANNELS = C[:, None, None]

CASES = [
    ("Add", "x c", {"broadcast": 1}, X + C),
    ("Mul", "x c", {"broadcast": 1, "axis": 1, "consumed_inputs": [0, 0]}, X * CHANNELS),
    ("Sub", "x m", {"broadcast": 1, "axis": 1}, X - M[:, :, None]),
    ("Greater", "x c", {"broadcast": 1, "axis": 1}, np.greater(X, CHANNELS)),
    ("PRelu", "x c", {}, np.where(X < 0, X * CHANNELS, X)),
    ("Concat", "x x", {}, np.concatenate([X, X], 1)),
    ("Dropout", "x", {"is_test": 1, "ratio": 0.5}, X),
    ("Gemm", "x w c", {"broadcast": 1, "transB": 1}, X.reshape(2, -1) @ W.T + C),
    ("Reshape", "x", {"shape": [0, -1]}, X.reshape(2, -1)),
    ("Upsample", "x", {"height_scale": 2.0, "width_scale": 3.0}, X.repeat(2, 2).repeat(3, 3)),
    ("ConstantFill", "x", {"value": 2.0}, np.full_like(X, 2)),
    ("ConstantFill", "n", {"input_as_shape": 1, "extra_shape": [4]}, np.zeros((2, 3, 4), "f")),
]


@pytest.mark.parametrize("shape", [X.shape, None])
@pytest.mark.parametrize(("operator", "operands", "attributes", "expected"), CASES)
def test_keeps_its_early_meaning(operator, operands, attributes, expected, shape):
    nodes = [node(operator, operands, "y", **attributes)]
    got = forerun.load(model(graph(nodes, [port("x", X.dtype, shape)], "y", CONSTANTS), 1))(X)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(got, expected, atol=1e-6)
