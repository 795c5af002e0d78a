"""Whole models on a GPU: FORERUN_TEST_DEVICE, or OpenGL ES if that is not set."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from binary_tester import BinaryTester
from tflite_writer import Graph, write

import forerun

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"
DEVICE = os.environ.get("FORERUN_TEST_DEVICE", "gl")
PICTURE = (2, 3, 5, 4)


@pytest.fixture
def images():
    return np.load(DIGITS / "images.npy")


@pytest.mark.parametrize("other", [(), (4,), (3, 5, 4), (2, 3, 5, 1), PICTURE])
@pytest.mark.parametrize("side", [0, 1])
def test_binary_operators_broadcast_on_either_side(other, side):
    shapes = (PICTURE, other) if side else (other, PICTURE)
    tester = BinaryTester().device(DEVICE).shapes(*shapes)
    tester.only(["MUL", "SUB", "DIV"], ["RELU6"]).test()
    tester.constant(side).test()


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-5), ("half", 1e-2)])
def test_every_step_is_on_the_gpu(precision, tolerance, images):
    model = forerun.load(DIGITS / "digits.h5", device=DEVICE, precision=precision)
    reference = forerun.load(DIGITS / "digits.h5")
    for batch in (images[:1], images[:5]):
        np.testing.assert_allclose(model(batch), reference(batch), atol=tolerance)
        steps = model.profile({model.inputs[0].name: batch})
        assert {step.device for step in steps} == {DEVICE.partition(":")[0]}


def test_a_missing_driver_is_an_error():
    def without_drivers(*words):
        hidden = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": "none"}
        command = [ROOT / "build/release/bin/forerun", *words]
        return subprocess.run(command, env=hidden, capture_output=True, text=True, check=False)

    refused = without_drivers("bench", DIGITS / "digits.h5", "--device", "gl")
    assert refused.returncode == 3
    assert "device gl cannot be used: EGL finds no driver" in refused.stderr
    assert "none: EGL finds no driver" in without_drivers("devices").stdout


def test_a_model_with_no_step_on_the_gpu_is_refused():
    graph = Graph()
    x = np.arange(6)
    graph.output(graph.add("MUL", [graph.input(x)] * 2, dtype=np.int64, shape=x.shape))
    np.testing.assert_array_equal(forerun.load(write(graph))(x), x * x)
    with pytest.raises(forerun.Error, match="the GPU can run no step") as raised:
        forerun.load(write(graph), device=DEVICE)(x)
    assert raised.value.kind == "device"
