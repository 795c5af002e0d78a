"""Times the tokens of a 4-bit Llama on an NVIDIA GPU, beside transformers under torch.compile.

Both have random weights. transformers computes in bfloat16, with a static cache, in a bare loop.
Each loop ends with the chosen token on the host.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import random_decoder
import torch
import transformers

import forerun

REPLY = 40


def token_ms(step: Callable[[], int]) -> float:
    times = []
    for _ in range(REPLY):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def time_forerun(size: str, folder: Path, device: str, context: int) -> float:
    path = folder / f"decoder-{size}.onnx"
    if not path.exists():
        random_decoder.write(size, path)
    generator = forerun.Generator(forerun.load(path, device=device))
    reply = generator.generate(list(range(context - REPLY // 2)), max_new_tokens=REPLY + 1)
    next(reply)
    return token_ms(lambda: next(reply))


def time_transformers(size: str, device: str, context: int, mode: str) -> float:
    layers, heads, key_heads, hidden = random_decoder.SIZES[size]
    config = transformers.LlamaConfig(
        vocab_size=random_decoder.WORDS,
        hidden_size=heads * random_decoder.DEPTH,
        intermediate_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        tie_word_embeddings=True,
    )
    with torch.device(device):
        model = transformers.LlamaForCausalLM(config).to(torch.bfloat16).eval()
    cache = transformers.StaticCache(config=config, max_cache_len=context + REPLY)

    def read(tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        scores = model(tokens, position_ids=positions, past_key_values=cache).logits
        return scores[:, -1:].argmax(-1)

    prompt = torch.arange(context - REPLY // 2, device=device)[None]
    token, position = read(prompt, prompt), prompt[:, -1:].clone()
    compiled = torch.compile(read, mode=mode, fullgraph=True)

    def step() -> int:
        token.copy_(compiled(token, position.add_(1)))
        return int(token)

    return token_ms(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", nargs="?", choices=random_decoder.SIZES, default="135m")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--contexts", nargs="+", type=int, default=[140, 1470])
    parser.add_argument("--mode", default="max-autotune", help="of torch.compile")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "forerun-gpu")
    given = parser.parse_args()

    torch.set_grad_enabled(False)
    print("| Context | Forerun, ms | transformers, ms | Ratio |\n|--:|--:|--:|--:|")
    for context in given.contexts:
        ours = time_forerun(given.size, given.cache, given.device, context)
        theirs = time_transformers(given.size, given.device, context, given.mode)
        print(f"| {context} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
