"""What the rule for includes cannot see: Tensor's public functions are declared for all."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
OBJECTS = ROOT / "build/release/src"
BELOW_EAGER = ["backends", "core", "graph", "import", "kernels", "passes", "platform"]


def has_source(built):
    """A source that has moved leaves its object behind."""
    name = re.sub(r"CMakeFiles/\w+\.dir/", "", str(built.relative_to(OBJECTS)))
    return (ROOT / "src" / name.removesuffix(".o")).exists()


def symbols(folder, *flags):
    objects = sorted(filter(has_source, (OBJECTS / folder).rglob("*.cc.o")))
    assert objects, folder
    listing = subprocess.run(["nm", "-CP", *flags, *objects], capture_output=True, text=True)
    return listing.stdout.splitlines()


@pytest.mark.parametrize("folder", BELOW_EAGER)
def test_no_lower_layer_calls_into_eager(folder):
    defined = {line.rsplit(" T ", 1)[0] for line in symbols("eager") if " T " in line}
    called = {line.rstrip().removesuffix(" U") for line in symbols(folder, "--undefined-only")}
    assert len(defined) > 50
    assert not defined & called
