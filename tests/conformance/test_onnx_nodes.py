"""The node tests of the onnx package that use only plain numeric tensors.

Each either passes within its own tolerance or is refused as unsupported, for a listed reason.
"""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import forerun

PLAIN_TYPES = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "efdbhiqBHIQ?"}

# What a refusal may name. Any other refusal fails the test.
KNOWN_GAPS = re.compile(
    "|".join(
        [
            "ai.onnx.preview",
            "ImageDecoder|Pack|Unpack",
            "a window over 4 axes|no agreed meaning|bit cast to bool",
        ]
    )
)

# These expect the very numbers of NumPy's generator, which the format does not ask for.
RANDOM = re.compile("test_bernoulli|test_training_dropout(?!_zero_ratio)")


def is_plain(case):
    ports = [*case.model.graph.input, *case.model.graph.output]
    return all(port.type.tensor_type.elem_type in PLAIN_TYPES for port in ports)


def as_array(value):
    is_message = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_message else np.asarray(value)


def expected_outputs(case, inputs, outputs):
    # These expect the rounding noise of a float32 transform where the true answer is 0.
    if case.name in ("test_dft_inverse", "test_dft_inverse_opset19"):
        exact = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
        return [np.stack([exact.real, exact.imag], -1).astype(np.float32)]
    return [as_array(output) for output in outputs]


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = [case for case in collect_testcases() if is_plain(case)]


def check(case):
    model = forerun.load(case.model.SerializeToString())
    for inputs, outputs in case.data_sets:
        arrays = [as_array(value) for value in inputs]
        results = model.run(
            {i.name: x for i, x in zip(case.model.graph.input, arrays, strict=True)}
        )
        for got, want in zip(
            results.values(), expected_outputs(case, arrays, outputs), strict=True
        ):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            if RANDOM.match(case.name):
                continue
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, want, rtol=case.rtol, atol=case.atol)
            else:
                np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(case):
    try:
        check(case)
    except forerun.Error as error:
        if error.kind != "unsupported" or not KNOWN_GAPS.search(str(error)):
            raise
        pytest.skip("refused as unsupported")
