"""Generating tokens with a decoder-only language model."""

import operator
import threading
from collections.abc import Iterable, Iterator
from typing import SupportsIndex

from forerun import _native
from forerun._error import Error
from forerun._model import Model

Tokens = Iterable[SupportsIndex]


class Generator:
    """Keeps the cache of what it last read and wrote, and reads only what is new in a prompt.

    It makes one reply at a time. Any number of generators may share a model.
    """

    def __init__(self, model: Model) -> None:
        self._native = _native.Generator(model)
        self._lock = threading.Lock()
        self._reply = object()

    @property
    def cached_tokens(self) -> int:
        """How many tokens of each sequence are in the cache."""
        with self._lock:
            return self._native.cached_tokens()

    def reset(self) -> None:
        """Frees the cache."""
        with self._lock:
            self._reply = object()
            self._native.reset()

    def generate(
        self,
        prompt: Tokens,
        max_new_tokens: int = 256,
        *,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int | None = None,
        stop_tokens: Tokens = (),
    ) -> Iterator[int]:
        """Reads the prompt, and gives the new tokens as they come.

        With a temperature of 0 each is the likeliest. A stop token is the last one given.
        """
        steps = self._start([prompt], max_new_tokens, temperature, top_k, top_p, seed, stop_tokens)
        return (token for _, token in steps)

    def generate_batch(
        self,
        prompts: Iterable[Tokens],
        max_new_tokens: int = 256,
        *,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int | None = None,
        stop_tokens: Tokens = (),
    ) -> list[list[int]]:
        """The new tokens of several sequences, which run as one batch. Their lengths may differ."""
        listed = list(prompts)
        replies: list[list[int]] = [[] for _ in listed]
        steps = self._start(listed, max_new_tokens, temperature, top_k, top_p, seed, stop_tokens)
        for sequence, token in steps:
            replies[sequence].append(token)
        return replies

    def _start(
        self,
        prompts: list[Tokens],
        count: int,
        temperature: float,
        top_k: int,
        top_p: float,
        seed: int | None,
        stop_tokens: Tokens,
    ) -> Iterator[tuple[int, int]]:
        ids = [_integers(prompt) for prompt in prompts]
        with self._lock:
            self._native.start(ids, count, temperature, top_k, top_p, seed, _integers(stop_tokens))
            self._reply = object()
            return self._steps(self._reply)

    def _steps(self, reply: object) -> Iterator[tuple[int, int]]:
        while True:
            with self._lock:
                if reply is not self._reply:
                    raise Error("the generator has started on another reply", "usage")
                step = self._native.next()
            if not step:
                return
            yield from step


def _integers(tokens: Tokens) -> list[int]:
    return [operator.index(token) for token in tokens]
