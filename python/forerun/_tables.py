"""Data frames, and arrays that do not plainly hold numbers, as a model's inputs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from forerun._error import Error


def columns(table: Any, inputs: list[tuple[Any, ...]]) -> list[Any]:
    """What a pandas, Polars or Arrow table gives each input: the column of its name.

    A model's only input takes the whole table, unless it has a column of its own.
    """
    present = list(getattr(table, "column_names", table.columns))
    found = []
    for name, dtype, _, _, aliases, _ in inputs:
        known = [each for each in (name, *aliases) if each in present]
        if not known and len(inputs) == 1:
            return [_matrix(table, present, takes_text=dtype == "str")]
        if not known:
            raise Error(f'the table has no column "{name}"; its columns are {present}')
        if present.count(known[0]) > 1:
            raise Error(f'the table has several columns "{known[0]}"')
        found.append(table[known[0]])
    return found


def numbers(array: NDArray[Any], name: str) -> NDArray[Any]:
    """The numbers in an array of objects or text. A missing value is NaN."""
    if array.dtype.kind in "cmM" or array.dtype.names or (array.dtype == object and not array.ndim):
        raise Error(f'input "{name}" has the NumPy type {array.dtype}, expected numbers')
    values = []
    for index, cell in enumerate(array.ravel().tolist()):
        try:
            values.append(_number(cell))
        except (TypeError, ValueError, OverflowError):
            place = np.unravel_index(index, array.shape) or (0,)
            where = f"row {place[0]}" + (f", column {place[1]}" if len(place) == 2 else "")
            raise Error(f'input "{name}": {where} holds {cell!r}, expected a number') from None
    result = np.array(values).reshape(array.shape)
    return result.astype(np.float64) if result.dtype == object else result


def _number(cell: Any) -> int | float:
    if cell is None or type(cell).__name__ == "NAType":  # pandas.NA, without importing pandas.
        return np.nan
    if isinstance(cell, str | bytes) and cell.strip().isdigit():
        return int(cell)  # A float would lose the last digits of a long one.
    return int(cell) if isinstance(cell, int | np.integer) else float(cell)


def _matrix(table: Any, names: list[Any], takes_text: bool) -> NDArray[Any]:
    whole = np.asarray(table)
    if takes_text:
        return whole[:, 0] if len(names) == 1 else whole
    if whole.dtype.kind in "biuf":
        return whole
    parts = [np.asarray(table[name]) for name in names]
    pairs = zip(parts, names, strict=True)
    return np.stack([x if x.dtype.kind in "biuf" else numbers(x, name) for x, name in pairs], 1)
