"""What the operators' schemas say of versions, defaults and forbidden values."""

import numpy as np
import pytest
from onnx_writer import graph, model, node, port, tensor

import forerun

X = np.linspace(-2, 2, 24, dtype=np.float32).reshape(2, 6, 2)
CONSTANTS = [
    tensor("depth", np.int64(3)),
    tensor("values", np.float32([0, 1])),
    tensor("four", np.ones(4, np.float32)),
    tensor("six", np.ones(6, np.float32)),
    tensor("before", np.int64([-9])),
    tensor("front", np.int64([-20])),
    tensor("back", np.int64([-1])),
    tensor("bits", np.uint8([1, 2])),
]
SUM = graph([node("Add", "a b", "sum")], [port("a"), port("b")], "sum")


def run(operator, operands, opset, x=X, **attributes):
    nodes = [node(operator, operands, "y", **attributes)]
    return forerun.load(model(graph(nodes, [port("x", x.dtype, x.shape)], "y", CONSTANTS), opset))(
        x
    )


def test_a_backward_slice_from_before_the_front_takes_the_first_element():
    assert run("Slice", "x before front back back", 13, np.float32([1, 2, 3])).tolist() == [1]


@pytest.mark.parametrize(("opset", "limit"), [(5, 1.6732 * 1.0507), (6, 1.7580993)])
def test_the_defaults_of_selu(opset, limit):
    np.testing.assert_allclose(run("Selu", "x", opset, np.float32([-40])), -limit, rtol=1e-6)


@pytest.mark.parametrize(
    ("operator", "operands", "opset", "attributes", "cause"),
    [
        ("BatchNormalization", "x six six six six", 6, {"is_test": 0}, "is_test = 0"),
        ("Dropout", "x", 6, {"is_test": 0}, "is_test = 0"),
        ("BitShift", "bits bits", 11, {}, "direction is missing"),
        ("DFT", "x", 17, {"axis": -1}, "real and imaginary parts"),
        ("GroupNormalization", "x four six", 21, {"num_groups": 2}, "neither 2 groups nor 6"),
        ("Scan", "four six", 16, {"body": SUM, "num_scan_inputs": 2}, "4 and 6 steps"),
    ],
)
def test_refuses_by_name(operator, operands, opset, attributes, cause):
    with pytest.raises(forerun.Error, match=cause):
        run(operator, operands, opset, **attributes)


@pytest.mark.parametrize("shape", [(1, 1, 2, 1), (None, 1, None, None)])
def test_resize_leaves_an_axis_that_keeps_its_size_in_place(shape):
    how = {"mode": "linear", "coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    nodes = [node("Resize", "x - - sizes", "y", **how)]
    body = graph(
        nodes, [port("x", np.float32, shape)], "y", [tensor("sizes", np.int64([1, 1, 2, 2]))]
    )
    y = forerun.load(model(body, 11))(np.float32([1, 5]).reshape(1, 1, 2, 1))
    assert y.tolist() == [[[[1, 1], [5, 5]]]]
