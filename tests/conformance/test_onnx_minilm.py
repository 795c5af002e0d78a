"""Xenova/all-MiniLM-L6-v2 from Hugging Face against ONNX Runtime. It is in the full tier only."""

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

import forerun


@pytest.fixture(scope="module")
def runtimes(full):
    if not full:
        pytest.skip("downloads 90 MB")
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return forerun.load(path), onnxruntime.InferenceSession(path)


@pytest.mark.parametrize("length", [7, 128, 512])
@pytest.mark.parametrize("batch", [1, 8])
def test_agrees_on_padded_batches(runtimes, batch, length):
    model, session = runtimes
    random = np.random.default_rng(0)
    mask = (np.arange(length) < random.integers(2, length, (batch, 1))).astype(np.int64)
    words = random.integers(1000, 30000, mask.shape) * mask
    inputs = {"input_ids": words, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}
    (want,) = session.run(None, inputs)
    np.testing.assert_allclose(model.run(inputs)["last_hidden_state"], want, rtol=0, atol=1e-4)
    assert sum(step.op == "Attention" for step in model.profile(inputs)) == 6
