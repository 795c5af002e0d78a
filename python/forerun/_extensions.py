"""Python functions as operators."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from forerun._error import Error

Function = Callable[..., Any]
Output = tuple[DTypeLike, Sequence[int | None] | None]
Rows = list[tuple[Any, ...]]


class Operator(NamedTuple):
    """A function with the type and shape of each output. None is a free extent or an open rank."""

    function: Function
    outputs: Sequence[Output] | None = None


Extension = str | os.PathLike[str] | Function | Mapping[str, Function | Operator]


class Maker:
    """Sets a function up for one layer, and gives its outputs and what to call on its inputs."""

    def __init__(self, name: str, given: Function | Operator) -> None:
        self.function, self.outputs = given if isinstance(given, Operator) else Operator(given)
        if not callable(self.function):
            raise Error(f"the extension for {name!r} is {self.function!r}, expected a function")

    def __call__(
        self, attributes: Rows, weights: Rows, inputs: Rows, constants: list[Any], declared: Rows
    ) -> tuple[Rows, Function]:
        offered = {
            "attributes": {name: _value(text, numbers) for name, text, numbers in attributes},
            "weights": dict(weights),
        }
        keywords = {name: offered[name] for name in _parameters(self.function) & offered.keys()}

        def call(arrays: list[Any]) -> list[NDArray[Any]]:
            results = self.function(*arrays, **keywords)
            several = isinstance(results, list | tuple)
            return [np.asarray(result) for result in (results if several else [results])]

        outputs = self.outputs or _discover(call, inputs, constants, declared)
        types = [np.dtype(dtype) for dtype, _ in outputs]

        def compute(arrays: list[Any]) -> list[NDArray[Any]]:
            results = call(arrays)
            if len(results) != len(types):
                return results
            pairs = zip(results, types, strict=True)
            return [x.astype(dtype, casting="same_kind", copy=False) for x, dtype in pairs]

        return [("", dtype, shape, None) for dtype, shape in outputs], compute


def separate(
    extensions: Extension | Iterable[Extension] | None,
) -> tuple[list[str], list[tuple[str, Maker]]]:
    """The paths of the libraries among `extensions`, and the functions with their names."""
    if extensions is None:
        return [], []
    if isinstance(extensions, str | os.PathLike | Mapping) or callable(extensions):
        return separate([extensions])
    paths, makers = [], []
    for item in extensions:
        if isinstance(item, Mapping):
            makers += [(name, Maker(name, given)) for name, given in item.items()]
        elif callable(item):
            makers.append((item.__name__, Maker(item.__name__, item)))
        else:
            paths.append(os.fsdecode(item))
    return paths, makers


def _parameters(function: Function) -> set[str]:
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:  # NumPy's own functions may have no signature.
        return set()


def _value(text: str, numbers: list[float]) -> Any:
    values = [int(number) if number.is_integer() else number for number in numbers]
    return values[0] if len(values) == 1 else values or text


def _discover(call: Function, inputs: Rows, constants: list[Any], declared: Rows) -> list[Output]:
    """The outputs' types and ranks: as the file has them, or else as a trial on ones shows."""
    found = [(dtype, None if shape is None else len(shape)) for _, dtype, shape, *_ in declared]
    if any(rank is None for _, rank in found) and all(row[2] is not None for row in inputs):
        has_doubles = any(dtype == "float64" for _, dtype, *_ in inputs)
        # Ones may well be inputs that the function refuses, and its ranks then stay open.
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            ones = [
                np.ones([1 if n is None else n for n in shape], dtype) if known is None else known
                for (_, dtype, shape, *_), known in zip(inputs, constants, strict=True)
            ]
            found = [
                (np.float32 if x.dtype == np.float64 and not has_doubles else x.dtype, x.ndim)
                for x in call(ones)
            ]
    return [(dtype, None if rank is None else [None] * rank) for dtype, rank in found]
