"""The benchmark builds its networks, and all runtimes agree on them."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parents[2]


def test_all_runtimes_agree(tmp_path, full):
    rows = (
        ["gru", "bilstm-masked", "lstm-*", "mobilenet-v3-small", "minilm-16"] if full else ["gru"]
    )
    files = ["--cache", tmp_path, "--json", tmp_path / "r.json", "--chart", tmp_path / "r.svg"]
    subprocess.run(
        [sys.executable, ROOT / "bench/run.py", *rows, "--threads", "1", "--seconds", "0", *files],
        env=os.environ | {"PYTHONPATH": str(ROOT / "build/release/python")},
        check=True,
    )
    results = json.loads((tmp_path / "r.json").read_text())["rows"][0]["results"]
    assert set(results) == {"forerun", "litert", "onnxruntime", "openvino"}
    assert all(result["error"] < 1e-4 for result in results.values())
    assert "gru" in ElementTree.parse(tmp_path / "r.svg").getroot().itertext()
