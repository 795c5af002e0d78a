"""What TensorFlow's converter makes of each TensorFlow operator, against LiteRT."""

import numpy as np
import pytest
import tensorflow as tf
from litert import BUILT_IN, XNNPACK, LiteRt
from tensorflow.lite.python.convert import ConverterError
from tensorflow_cases import CASES
from tflite_writer import run

import forerun

OpsSet = tf.lite.OpsSet
QUICK_STRIDE = 12
# The first three draw random numbers, and LiteRT cannot run the others.
LEFT_OUT = {"dropout", "dropout-by-floor", "noise-in-training-False", "constants", "rfft"}
CONVERTED = [case for case in CASES if not case.frames and case.name not in LEFT_OUT]


def check_with_flex(case, converter):
    """LiteRT no longer runs Flex operators, so the answers are TensorFlow's."""
    converter.target_spec.supported_ops = [OpsSet.TFLITE_BUILTINS, OpsSet.SELECT_TF_OPS]
    converter._experimental_lower_tensor_list_ops = False
    try:
        model = forerun.load(converter.convert())
    except ConverterError:
        pytest.skip("the converter refuses it")
    for ours, theirs in zip(model.run(case.feed()).values(), case.answers(), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize("free_batch", [False, True], ids=["static", "batch"])
@pytest.mark.parametrize("case", CONVERTED, ids=lambda case: case.name)
def test_converted_operator(case, free_batch, full):
    if CONVERTED.index(case) % QUICK_STRIDE != 0 and not full:
        pytest.skip("in the full tier only")
    feed = case.feed()
    specs = [
        tf.TensorSpec([None, *x.shape[1:]] if free_batch and x.ndim > 1 else x.shape, x.dtype, name)
        for name, x in feed.items()
    ]
    call = tf.function(lambda *xs: case.function(*xs), autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [call.get_concrete_function(*specs)]
    )
    try:
        content = converter.convert()
    except ConverterError:
        check_with_flex(case, converter)
        return
    # LiteRT's own kernels clamp an infinite sum to the largest float, and its default ones do not.
    reference = LiteRt(content, XNNPACK if case.name == "lgamma" else BUILT_IN)
    arrays = [feed[port["name"]] for port in reference.inputs]
    # Its ArgMax passes over a leading NaN as TensorFlow's does, but for rows of exactly four.
    expected = case.answers() if case.name == "extremes-beside-nan" else reference(*arrays)
    for ours, theirs in zip(run(content, arrays), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5, strict=True)
