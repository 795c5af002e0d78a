"""The one exception that Forerun raises."""

from typing import Literal

Kind = Literal["usage", "invalid_model", "unsupported", "limit", "device", "cancelled", "timed_out"]


class Error(RuntimeError):
    """A failure, with a message that names the file, the layer and the value at fault."""

    __module__ = "forerun"

    def __init__(self, message: str, kind: Kind = "usage") -> None:
        super().__init__(message)
        self.kind = kind
