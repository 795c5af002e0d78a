"""What the rule for includes cannot see: Tensor's public functions are declared for all."""

import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "build/release"
BELOW_EAGER = ["backends", "core", "graph", "import", "kernels", "passes", "platform"]


def symbols(folder, *flags):
    # A source that has moved leaves its object behind, so the build is asked which it makes.
    targets = subprocess.check_output(["ninja", "-C", BUILD, "-t", "targets", "all"], text=True)
    objects = [BUILD / name for name in re.findall(rf"^(src/{folder}/\S+\.o):", targets, re.M)]
    assert objects, folder
    listing = subprocess.run(["nm", "-CP", *flags, *objects], capture_output=True, text=True)
    return listing.stdout.splitlines()


@pytest.mark.parametrize("folder", BELOW_EAGER)
def test_no_lower_layer_calls_into_eager(folder):
    defined = {line.rsplit(" T ", 1)[0] for line in symbols("eager") if " T " in line}
    called = {line.rstrip().removesuffix(" U") for line in symbols(folder, "--undefined-only")}
    assert len(defined) > 50
    assert not defined & called
