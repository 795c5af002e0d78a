"""The first thousand of the damaged files that `make damage` tries."""

import subprocess
from pathlib import Path

from seeds import TARGETS, write_seeds

DAMAGE = Path(__file__).parents[2] / "build/release/bin/damage"


def test_damaged_fixtures_give_a_result_or_a_refusal(tmp_path):
    write_seeds(tmp_path / "seeds")
    command = [DAMAGE, tmp_path / "seeds", tmp_path / "findings", "1000"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" result") == done.stdout.count(" refusal") == len(TARGETS) - 1
