"""Small TensorFlow graphs, one or more for each operator, and TensorFlow's answers to them."""

from . import arrays, control, elementwise, media, networks, numerics
from .making import CASES, v1, weights

__all__ = [
    "CASES",
    "arrays",
    "control",
    "elementwise",
    "media",
    "networks",
    "numerics",
    "v1",
    "weights",
]
