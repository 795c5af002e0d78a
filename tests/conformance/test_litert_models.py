"""Converted and streaming models against LiteRT.

Converting is slow, so the files stay in the folder that FORERUN_CONFORMANCE_CACHE names.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from litert import BUILT_IN, REFERENCE, XNNPACK, LiteRt
from random_keras import FEATURES, Wiring, assert_close, framework, random_model, randomize_weights
from tflite_writer import run

import forerun

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("FORERUN_CONFORMANCE_CACHE", ROOT / "build/conformance")) / "tflite"
FORMS = ["float", "fp16", "dynamic-range", "int8"]
QUICK_SEEDS, ALL_SEEDS = 3, 50
CRASHES_THE_CONVERTER = {(14, "int8")}


class WideWiring(Wiring):
    """The converter leaves weights of under 1024 elements in float."""

    def width(self):
        return 8 * super().width()


def random_case(seed, form):
    if form != "dynamic-range":
        # The converter's calibration crashes on loops.
        without = {"recurrent", "conv_lstm"} if form == "int8" else ()
        return random_model(framework(2), seed, without)
    case = WideWiring(framework(2), seed, FEATURES).build()
    randomize_weights(case.model, seed)
    return case


def convert(case, form):
    """The model's bytes, or none where the converter would need Flex operators."""
    import tensorflow as tf
    from tensorflow.lite.python.convert import ConverterError

    arrays = list(case.inputs.values())
    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in case.inputs.items()]
    call = tf.function(lambda *xs: case.model(list(xs) if xs[1:] else xs[0], training=False))
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [call.get_concrete_function(*specs)]
    )
    if form != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "fp16":
        converter.target_spec.supported_types = [tf.float16]
    if form == "int8":
        converter.representative_dataset = lambda: iter([arrays])
    try:
        return converter.convert()
    except ConverterError:
        return b""


def converted(seed, form):
    """The model's bytes, and its inputs by name."""
    path = CACHE / f"{seed}-{form}.npz"
    if not path.exists():
        case = random_case(seed, form)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, model=np.frombuffer(convert(case, form), np.uint8), **case.inputs)
    arrays = dict(np.load(path))
    return arrays.pop("model").tobytes(), arrays


def fastest_path(content, arrays):
    try:
        return LiteRt(content, XNNPACK)(*arrays)
    except RuntimeError:
        return LiteRt(content, BUILT_IN)(*arrays)


def distance(a, b):
    return np.abs(a.astype(np.float64) - b).max()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(ALL_SEEDS))
def test_random_keras_model(seed, form, full):
    if seed >= QUICK_SEEDS and not full:
        pytest.skip("in the full tier only")
    if (seed, form) in CRASHES_THE_CONVERTER:
        pytest.skip("the converter crashes on the model")
    content, inputs = converted(seed, form)
    if not content:
        pytest.skip("the converter refuses the model")
    arrays = [inputs[port["name"]] for port in LiteRt(content, BUILT_IN).inputs]
    got = run(content, arrays)
    if form in ("float", "fp16"):
        assert_close(got, LiteRt(content, BUILT_IN)(*arrays))
        return
    paths = LiteRt(content, REFERENCE)(*arrays), fastest_path(content, arrays)
    for ours, reference, fastest in zip(got, *paths, strict=True):
        assert ours.shape == reference.shape
        # Dynamic-range models sum in float between their products, and have its tolerance too.
        noise = 1e-4 * np.abs(reference).max() if form == "dynamic-range" else 0
        nearest = min(distance(ours, reference), distance(ours, fastest))
        assert nearest <= distance(reference, fastest) + noise


def test_streaming_model_over_fifty_calls():
    corpus = Path(os.environ.get("FORERUN_CORPUS", ROOT.parent / "shared/corpus"))
    path = corpus / "tflite/wakeword_vad_variables/vad.tflite"
    if not path.exists():
        pytest.skip("FORERUN_CORPUS does not name the corpus")
    # The reference kernels round twice, and so are at times one step of the logit away from both.
    model, reference = forerun.load(path), LiteRt(path.read_bytes(), XNNPACK)
    random, answers = np.random.default_rng(0), set()
    for call in range(50):
        loudness = 70 * np.sin(call / 2 + np.arange(40) / 6) - 10
        features = np.int8(np.clip(random.normal(loudness, 30, (1, 3, 40)), -128, 127))
        (expected,) = reference(features)
        assert model(features) == expected, f"call {call}"
        answers.add(expected.item())
    assert len(answers) > 10
