import contextlib
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    """Starts a server on a free port of this machine. A model is a path or the bytes of a file."""

    @contextlib.contextmanager
    def start(*options, **models):
        folder = tmp_path_factory.mktemp("models")
        for name, model in models.items():
            content = model if isinstance(model, bytes) else (ROOT / model).read_bytes()
            (folder / f"{name}.model").write_bytes(content)
        words = [ROOT / "build/release/bin/forerun", "serve", *folder.iterdir(), "--port", "0"]
        with subprocess.Popen([*words, *map(str, options)], stderr=subprocess.PIPE) as server:
            try:
                server.log = ""
                while "listening on" not in server.log:
                    line = server.stderr.readline().decode()
                    assert line, server.log
                    server.log += line
                server.address = server.log.split("http://")[1].strip()
                yield server
                server.terminate()
                assert server.wait(timeout=60) == 0
            finally:
                server.kill()

    return start
