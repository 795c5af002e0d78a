"""Models that Keras saved, against the answers that it gave. make_fixtures.py writes them."""

from pathlib import Path

import numpy as np
import pytest

import forerun

FIXTURES = sorted((Path(__file__).parent / "fixtures").glob("*.npz"))


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_matches_keras(path):
    data = np.load(path)
    model = forerun.load(data["model"].tobytes())
    outputs = model.run({info.name: data[info.name] for info in model.inputs})
    assert len(outputs) == sum(key.startswith("output_") for key in data)
    for index, (name, got) in enumerate(outputs.items()):
        expected = data[f"output_{index}"]
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype), name
        error = np.abs(got.astype(np.float64) - expected).max()
        assert error <= 1e-4 * np.abs(expected).max(), name
