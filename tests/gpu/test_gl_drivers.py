"""What the specifications of EGL and OpenGL ES allow a driver, and Mesa's never does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Prints how each of two runs ends.
RUNS = """
import forerun, numpy as np
digits = "examples/digits/digits.h5"
x = np.load("examples/digits/images.npy")[:1]
for _ in range(2):
    try:
        scores = forerun.load(digits, device="gl")(x)
        print("right" if np.allclose(scores, forerun.load(digits)(x), atol=1e-5) else "wrong")
    except forerun.Error as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("oddity", "first", "second"),
    [
        ("needs a configuration", "right", "right"),
        ("no list of devices", "right", "right"),
        ("lost memory", "cannot be read", "right"),
        ("two errors", "out of memory", "right"),
        ("no strings", "cannot be used", "cannot be used"),
    ],
)
def test_an_odd_driver_gives_a_result_or_an_error(oddity, first, second, tmp_path):
    (tmp_path / "libEGL.so.1").symlink_to(ROOT / "build/release/lib/libodd_egl.so")
    settings = {
        "ODDITY": oddity,
        "LD_LIBRARY_PATH": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "GALLIVM_PERF": "nopt",
    }
    printed = subprocess.check_output(
        [sys.executable, "-c", RUNS], cwd=ROOT, env=os.environ | settings, text=True
    ).splitlines()
    assert first in printed[0]
    assert second in printed[1]
