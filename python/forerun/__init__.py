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
from forerun._writing import Converted, QuantizeReport, convert, quantize

__all__ = [
    "Converted",
    "Error",
    "Generator",
    "Model",
    "Operator",
    "Quantization",
    "QuantizeReport",
    "Step",
    "TensorInfo",
    "__version__",
    "convert",
    "isa",
    "load",
    "load_picture",
    "quantize",
]
