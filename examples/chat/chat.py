"""A chat with an exported language model whose turns are marked as in ChatML: SmolLM2, Qwen, LFM2.

pip install tokenizers
python chat.py FOLDER   # It holds the model and its tokenizer.json.
"""

import argparse
import sys
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import forerun


def main() -> None:
    parser = argparse.ArgumentParser(description="Each line of the input is one turn.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--temperature", type=float, default=0.3)
    given = parser.parse_args()

    tokenizer = Tokenizer.from_file(str(given.folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True  # What the user types is text, and cannot end a turn.
    start, end = (tokenizer.token_to_id(f"<|im_{name}|>") for name in ("start", "end"))
    if start is None or end is None:
        parser.error("this model does not mark its turns with <|im_start|> and <|im_end|>")
    generator = forerun.Generator(forerun.load(given.folder))

    def encode(text: str) -> list[int]:
        return tokenizer.encode(text, add_special_tokens=False).ids

    # The generator is given the whole conversation, and reads only what it has not seen.
    conversation: list[int] = []
    for line in sys.stdin:
        conversation += [start, *encode(f"user\n{line.strip()}"), end, *encode("\n")]
        conversation += [start, *encode("assistant\n")]
        stream = DecodeStream(skip_special_tokens=True)
        for token in generator.generate(
            conversation, 512, temperature=given.temperature, top_p=0.9, stop_tokens=[end]
        ):
            print(stream.step(tokenizer, token) or "", end="", flush=True)
            conversation += [token] if token != end else []
        conversation += [end, *encode("\n")]
        print()


if __name__ == "__main__":
    main()
