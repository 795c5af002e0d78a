"""Operators against ONNX Runtime's answers, however much the file says of the inputs' shapes."""

import numpy as np
import pytest
from onnx_cases import ANSWERS, CASES

import forerun

DECLARATIONS = {
    "static": lambda shape: shape,
    "free": lambda shape: [None] * len(shape),
    "open": lambda shape: None,
}


@pytest.fixture(scope="module")
def answers():
    return dict(np.load(ANSWERS))


@pytest.mark.parametrize("declared", DECLARATIONS)
@pytest.mark.parametrize("name", CASES)
def test_gives_the_answer_of_onnx_runtime(name, declared, answers):
    case = CASES[name]
    results = forerun.load(case.model(DECLARATIONS[declared])).run(case.inputs)
    assert list(results) == case.outputs.split()
    for index, got in enumerate(results.values()):
        expected = answers[f"{name}:{index}"]
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
        else:
            # Requantising may round a near tie the other way.
            steps = 1 if "QLinear" in name else 0
            np.testing.assert_allclose(got.astype(np.int64), expected, rtol=0, atol=steps)


@pytest.mark.parametrize(
    "name",
    [
        "ConvInteger-0",
        "com.microsoft.DynamicQuantizeMatMul-0",
        "QLinearConv-0",
        "com.microsoft.DynamicQuantizeLSTM-1",
    ],
)
def test_quantised_products_run_on_bytes(name):
    case = CASES[name]
    steps = forerun.load(case.model()).profile(case.inputs)
    assert any(step.op.startswith("Integer") for step in steps)
