"""Forerun shares a process with libraries that bring their own zlib and protocol buffers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

PROGRAM = """
import {order}
import numpy, tf_keras
images = numpy.load("images.npy")
with h5py.File("digits.h5") as file:
    model = forerun.load("digits.h5")
    assert "model_weights" in file
expected = tf_keras.models.load_model("digits.h5", compile=False)(images)
numpy.testing.assert_allclose(model(tensorflow.constant(images)), expected, atol=1e-5)
"""


@pytest.mark.parametrize(
    "order", ["forerun, tensorflow, h5py, onnxruntime", "onnxruntime, h5py, tensorflow, forerun"]
)
def test_either_import_order(order):
    subprocess.run(
        [sys.executable, "-c", PROGRAM.format(order=order)],
        cwd=ROOT / "examples/digits",
        env=os.environ | {"PYTHONPATH": str(ROOT / "build/release/python")},
        check=True,
    )
