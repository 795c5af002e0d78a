"""Greedy text from the float32 exports of a trained model is that of transformers."""

import os
from pathlib import Path

import pytest
import torch
import transformers
from export_decoders import SMOL

import forerun

FOLDER = Path(os.environ.get("FORERUN_DECODERS", "build/decoders"))


@pytest.fixture(scope="module")
def story():
    prompt = transformers.AutoTokenizer.from_pretrained(SMOL).encode("The lighthouse keeper wrote:")
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    model.generation_config.eos_token_id = None
    tokens = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=200)
    return prompt, tokens[0, len(prompt) :].tolist()


@pytest.mark.parametrize("export", ["genai-f32", "optimum-f32", "ir-f32"])
def test_two_hundred_tokens(story, export):
    prompt, expected = story
    assert len(expected) == 200
    assert list(forerun.Generator(forerun.load(FOLDER / export)).generate(prompt, 200)) == expected
