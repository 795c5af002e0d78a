import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_digits_folder(tmp_path, monkeypatch):
    """Each test works in its own copy of the demo's files, under an awkward path."""
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/digits", tmp_path / "Größe 模型"))


@pytest.fixture
def program():
    return ROOT / "build/release/bin/forerun"


@pytest.fixture
def cli(program):
    """Runs the command and checks its status. Gives its results, or else its complaint."""

    def run(*words, status=0):
        done = subprocess.run([program, *map(str, words)], capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if status < 2 else done.stdout + done.stderr

    return run


@pytest.fixture
def chain():
    """Writes a Keras architecture without weights, and gives its path.

    A layer is its class and its config. Without layers, the model gives its input back.
    """

    def write(shape, *layers, dtype="float32", name="y", path="chain.json"):
        first = ("InputLayer", {"name": "x", "batch_input_shape": shape, "dtype": dtype})
        layers = layers or [("Dropout", {"name": name, "rate": 0.5, "dtype": dtype})]
        listed = [{"class_name": kind, "config": config} for kind, config in (first, *layers)]
        model = {"class_name": "Sequential", "config": {"name": "chain", "layers": listed}}
        Path(path).write_text(json.dumps(model | {"keras_version": "2.15.0"}))
        return path

    return write
