"""What Forerun writes passes onnx's checker, and gives its answer in ONNX Runtime too."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import forerun

ROOT = Path(__file__).parents[2]
CORPUS = Path(os.environ.get("FORERUN_CORPUS", ROOT.parent / "shared/corpus"))
CASES = sorted(path.parent for path in CORPUS.rglob("case.json"))
DIGITS = ROOT / "examples/digits"


def run_in_both(path, inputs, **settings):
    """State that is left out starts as zeros."""
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    for key, value in settings.items():
        options.add_session_config_entry(f"session.{key}", value)
    session, model = onnxruntime.InferenceSession(path, options), forerun.load(path)
    fed = {}
    for info, x in zip(model.inputs, inputs + [None] * len(model.inputs), strict=False):
        zeros = np.zeros([extent or 0 for extent in info.shape], info.dtype)
        fed[info.name] = zeros if x is None else x.astype(info.dtype)
    return {"Forerun": list(model.run(fed).values()), "ONNX Runtime": session.run(None, fed)}


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_case_of_the_corpus(folder, full, tmp_path):
    case = json.loads((folder / "case.json").read_text())
    if not full and CASES.index(folder) % 4 != 0:
        pytest.skip("in the full tier")
    data = np.load(folder / "data.npz")
    options = {"weights": folder / case["weights"]} if "weights" in case else {}
    if len(case["inputs"]) > 1 or case["select_outputs"]:
        options["inputs"] = case["inputs"]
    if case["select_outputs"]:
        options["outputs"] = case["outputs"]
    try:
        forerun.convert(folder / case["model"], tmp_path / "out.onnx", **options)
    except forerun.Error as error:
        if error.kind != "unsupported" and "refusal" not in case:
            raise
        pytest.skip(f"refused: {error}")
    inputs = [data[f"input_{index}"] for index in range(len(case["inputs"]))]
    # Its fused kernels saturate on a source's int8 weights, on x86 without VNNI.
    results = run_in_both(tmp_path / "out.onnx", inputs, disable_quant_qdq="1")
    for runtime, outputs in results.items():
        for index, got in enumerate(outputs[: len(case["outputs"])]):
            want = data[f"output_{index}"]
            assert (got.dtype, got.shape) == (want.dtype, want.shape), runtime
            if want.dtype.kind == "f":
                slack = case["tolerance"] * np.abs(want).max(initial=0)
            else:
                slack = case.get("steps", 0)
            np.testing.assert_allclose(got.astype(float), want, 0, slack, err_msg=runtime)


@pytest.mark.parametrize(("mode", "most"), [("int8", 0.03), ("weights8", 0.02), ("weights4", 0.15)])
def test_a_quantised_model(mode, most, tmp_path):
    images, scores = np.load(DIGITS / "images.npy"), np.load(DIGITS / "keras_scores.npy")
    forerun.quantize(DIGITS / "digits.h5", tmp_path / "out.onnx", images, mode=mode)
    for runtime, (got,) in run_in_both(tmp_path / "out.onnx", [images]).items():
        assert np.linalg.norm(got - scores) / np.linalg.norm(scores) < most, runtime
