"""What onnxruntime-genai's builder writes, against ONNX Runtime."""

import sys
from pathlib import Path

import numpy as np
import pytest
from families import FAMILIES, SLIDING, check, save
from loops import onnxruntime_loop

genai = pytest.importorskip("onnxruntime_genai")
sys.path.append(str(Path(genai.__file__).parent / "models"))


# With activations of 8 bits, one that rounds the other way shows in the scores.
@pytest.mark.parametrize(
    ("precision", "accuracy", "tolerance"), [("fp32", 0, 1e-4), ("int4", 1, 1e-4), ("int4", 4, 0.1)]
)
@pytest.mark.parametrize("family", FAMILIES)
def test_family(tmp_path, family, precision, accuracy, tolerance):
    import builder

    if family == "gemma3_text" or (family, precision) == ("gpt_oss", "int4"):
        pytest.skip("the builder takes these only as they were published")

    save(family, tmp_path / "source")
    places = [str(tmp_path / name) for name in ("source", "out", "cache")]
    options = builder.parse_extra_options(
        None, *places[:2], precision, "cpu", places[2], [f"accuracy_level={accuracy}"]
    )
    builder.create_model(None, *places[:2], precision, "cpu", places[2], **options)
    peer = onnxruntime_loop(tmp_path / "out/model.onnx", 1, head_depth=16)
    for name, shape in peer.inputs.items():
        if "sliding" in str(shape):
            peer.pasts[name] = np.zeros((1, 2, SLIDING["sliding_window"], 16), np.float32)
    check(tmp_path / "out/model.onnx", peer, tolerance)
