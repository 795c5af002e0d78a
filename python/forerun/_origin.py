"""What a model was loaded from, so that it can be loaded again in another process."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from forerun._error import Error


@dataclass(frozen=True)
class Bundle:
    """The content of a model's files. Its paths, and that of `weights`, lie below one folder."""

    source: str | bytes
    options: dict[str, Any]
    contents: dict[str, bytes]

    def bundle(self) -> Bundle:
        return self

    @contextmanager
    def unpacked(self) -> Iterator[tuple[str | bytes, dict[str, Any]]]:
        """The source and the options to load with, for as long as the files are there."""
        with TemporaryDirectory(prefix="forerun-") as folder:
            for name, content in self.contents.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            source, weights = self.source, self.options["weights"]
            yield (
                source if isinstance(source, bytes) else os.path.join(folder, source),
                self.options | {"weights": weights and os.path.join(folder, weights)},
            )


class Files:
    """A model's files where they lie. They are read again only if the model is pickled."""

    def __init__(self, source: str | bytes, options: dict[str, Any], paths: list[str]) -> None:
        self.source = source if isinstance(source, bytes) else os.path.abspath(source)
        self.options = options
        self.weights = options["weights"] and os.path.abspath(options["weights"])
        self.versions = {os.path.abspath(path): version_of(path) for path in paths}

    def bundle(self) -> Bundle:
        for path, version in self.versions.items():
            if version_of(path) != version:
                raise Error(
                    f"{path}: the model cannot be pickled, as this file has changed or gone"
                )
        root = os.path.commonpath([os.path.dirname(path) for path in self.versions] or ["/"])
        source = self.source
        return Bundle(
            source if isinstance(source, bytes) else os.path.relpath(source, root),
            self.options | {"weights": self.weights and os.path.relpath(self.weights, root)},
            {os.path.relpath(path, root): Path(path).read_bytes() for path in self.versions},
        )


def version_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
