"""Live comparisons with the frameworks. `make conformance` runs them."""

import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN's kernels take liberties with precision that TensorFlow's own do not.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")
# Without these, OpenVINO and ONNX Runtime report their use to their makers.
os.environ.update(CI="true", ORT_DISABLE_TELEMETRY="1")


@pytest.fixture(scope="session")
def full():
    """Whether to run everything, and not only the quick tier."""
    return os.environ.get("FORERUN_CONFORMANCE") == "full"
