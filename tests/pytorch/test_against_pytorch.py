"""Live comparisons with PyTorch. `make test-pytorch` runs them."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest

import forerun

torch = pytest.importorskip("torch")
IMPORTER_TESTS = Path(__file__).parents[1] / "import/torch"
sys.path += [str(IMPORTER_TESTS), str(IMPORTER_TESTS / "fixtures")]

from torch_case import CASES  # noqa: E402
from torch_files import assert_same  # noqa: E402

for subject in ("operators", "programs", "architectures"):
    importlib.import_module(f"torch_{subject}")


@pytest.mark.parametrize(("name", "form"), [(n, form) for n in CASES for form in CASES[n].forms])
def test_case(name, form):
    case = CASES[name]
    content = case.save(form)
    model = forerun.load(content)
    for inputs, expected in case.calls(form, content):
        assert_same(model(*inputs), expected, case.tolerance)


def test_silero_over_a_hundred_calls():
    package = importlib.util.find_spec("silero_vad").submodule_search_locations[0]
    path = Path(package) / "data/silero_vad.jit"
    ours, theirs = forerun.load(path), torch.jit.load(path)
    random = np.random.default_rng(0)
    for call in range(100):
        # A new rate or batch size makes the model start over.
        rate, batch = 8000 if 60 <= call < 80 else 16000, 2 if call >= 90 else 1
        time = np.arange(call * 512, call * 512 + rate * 32 // 1000) / rate
        voice = np.sin(2 * np.pi * 140 * time) ** 9 * np.sin(call / 5) ** 2
        x = (voice / 2 + random.normal(0, 0.01, (batch, len(time)))).astype(np.float32)
        with torch.no_grad():
            expected = theirs(torch.from_numpy(x), rate).numpy()
        np.testing.assert_allclose(ours(x, np.int64(rate)), expected, atol=2e-5)
