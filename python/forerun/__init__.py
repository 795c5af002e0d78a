"""Runs Keras, TensorFlow, TFLite, OpenVINO IR and ONNX files as they are.

model = forerun.load("digits.h5")
scores = model(images)
"""

from forerun._error import Error
from forerun._extensions import Operator
from forerun._generator import Generator
from forerun._model import Model, Quantization, Step, TensorInfo, load
from forerun._native import isa
from forerun._native import version as __version__
from forerun._pictures import load_picture

__all__ = [
    "Error",
    "Generator",
    "Model",
    "Operator",
    "Quantization",
    "Step",
    "TensorInfo",
    "__version__",
    "isa",
    "load",
    "load_picture",
]
