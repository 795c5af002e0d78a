"""Runs examples/ray on a real local Ray. `make test-ray` installs it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"


def test_two_workers_give_the_scores_of_keras(tmp_path):
    # Without this file, Ray asks the clouds' metadata services where it is running.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PYTHONPATH": str(ROOT / "build/release/python"),
        "RAY_ADDRESS": "local",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps to the loopback address, on Linux too.
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    files = [DIGITS / "digits.h5", DIGITS / "images.npy", tmp_path / "scores.npy"]
    command = [sys.executable, ROOT / "examples/ray/score.py", *files, "--batch", "8"]
    subprocess.run(command, env=environment, check=True, timeout=300)
    np.testing.assert_allclose(np.load(files[2]), np.load(DIGITS / "keras_scores.npy"), atol=1e-5)
