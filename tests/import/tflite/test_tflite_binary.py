"""Sweeps the binary operators over broadcasts, constants and fused activations."""

import itertools

import numpy as np
import pytest
from binary_tester import STORAGES, BinaryTester

EXTENTS = (2, 3, 2, 4, 3, 18)


def broadcasts(rank):
    """The same shapes; the first broadcast, the second, and both; then one of each lower rank."""
    random = np.random.default_rng(rank)
    full = EXTENTS[len(EXTENTS) - rank :]
    yield full, full
    if rank == 0:
        return
    chosen = random.permutation(rank) % 2 == 0
    some, others = (tuple(np.where(ones, 1, full).tolist()) for ones in (chosen, ~chosen))
    yield from [(some, full), (full, some), (some, others)]
    for lower in range(rank):
        pair = (some[rank - lower :], others if lower % 3 == 2 else full)
        yield pair if (rank + lower) % 2 else pair[::-1]


@pytest.mark.parametrize("rank", range(7))
def test_run_time_operands(rank):
    for seed, shapes in enumerate(broadcasts(rank)):
        BinaryTester(seed).shapes(*shapes).test()


def test_every_broadcast_of_four_axes():
    for ones in itertools.product([None, 0, 1], repeat=4):
        shapes = [np.where(np.equal(ones, side), 1, (2, 3, 4, 5)).tolist() for side in (0, 1)]
        BinaryTester().shapes(*shapes).only(["SUB"], ["RELU6"]).test()


@pytest.mark.parametrize("operand", [0, 1])
@pytest.mark.parametrize("storage", STORAGES)
def test_constant_operands(operand, storage):
    for seed, shapes in enumerate(pair for rank in range(7) for pair in broadcasts(rank)):
        if len(shapes[operand]) >= STORAGES[storage]:
            BinaryTester(seed).shapes(*shapes).constant(operand, storage).test()
