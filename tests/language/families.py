"""Tiny models of each family with random weights, and the check that all exports share."""

import numpy as np
import tokenizers
import torch
import transformers
from loops import forerun_loop

import forerun

SIZES = {
    "vocab_size": 160,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "initializer_range": 0.15,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
SLIDING = {"head_dim": 16, "sliding_window": 6}
MIXED = {"layer_types": ["sliding_attention", "full_attention"]}
FAMILIES = {
    "llama": {"tie_word_embeddings": True},
    "qwen2": {},
    "qwen3": {"head_dim": 16},
    "gemma2": SLIDING | {"query_pre_attn_scalar": 16},
    "gemma3_text": SLIDING | MIXED | {"query_pre_attn_scalar": 16},
    "phi": {"num_key_value_heads": 4, "partial_rotary_factor": 1.0},
    "phi3": {"original_max_position_embeddings": 128},
    "lfm2": {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False},
    "gpt_oss": SLIDING | MIXED | {"num_local_experts": 4, "num_experts_per_tok": 2},
}


def save(family, folder):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES | FAMILIES[family])
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    words = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0}, []))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)


def check(path, peer, tolerance):
    """The plain loop follows the peer's scores, and the generator follows the plain loop."""
    ours = forerun_loop(path, 2)
    tokens = np.random.default_rng(0).integers(3, 160, 24).tolist()
    for part in [tokens[:5], *([token] for token in tokens[5:14]), tokens[14:]]:
        ours.read(part)
        peer.read(part)
        allowed = tolerance * np.abs(peer.scores).max()
        np.testing.assert_allclose(ours.scores, peer.scores, atol=allowed)

    caches = [array for array in ours.pasts.values() if array.ndim == 4]
    assert not any(array.flags.writeable for array in caches), "a cache was copied"

    generator = forerun.Generator(forerun.load(path))
    for prompt in (tokens[:9], tokens[:4], tokens):
        ours.restart()
        reply = [ours.read(prompt)]
        reply.append(ours.read(reply))
        assert list(generator.generate(prompt, 2)) == reply
