"""PyTorch's files, from the fixtures or written by hand."""

import functools
import io
import pickletools
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np


@functools.cache
def fixtures():
    """See fixtures/make_torch_fixtures.py."""
    with tarfile.open(Path(__file__).parent / "fixtures/cases.tar.xz") as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def calls_of(name):
    """The inputs and PyTorch's outputs of each call, and the tolerance."""
    data = np.load(io.BytesIO(fixtures()[f"{name}.npz"]))

    def listed(prefix):
        return [data[key] for key in data if key.startswith(prefix)]

    count = len({key.split(".")[0] for key in data}) - 1
    return [(listed(f"{call}.x"), listed(f"{call}.y")) for call in range(count)], data["tolerance"]


def assert_same(outputs, expected, tolerance):
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    for index, (ours, theirs) in enumerate(zip(outputs, expected, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"output {index}"
        if theirs.dtype.kind == "f":
            slack = tolerance * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, 0, slack, err_msg=f"output {index}")
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=f"output {index}")


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pickled(*operations):
    """A pickle from the names of opcodes, and bytes for their arguments."""
    codes = {opcode.name: opcode.code.encode("latin-1") for opcode in pickletools.opcodes}
    return b"".join(codes.get(part, part) for part in ("PROTO", b"\2", *operations, "STOP"))


def text(words):
    return b"X" + struct.pack("<I", len(words)) + words.encode()


EMPTY_MODULE = pickled(
    "GLOBAL", b"__torch__\nNet\n", "EMPTY_TUPLE", "NEWOBJ", "EMPTY_DICT", "BUILD"
)


def script(*body, arguments="x: Tensor", result="Tensor", data=EMPTY_MODULE, version=10):
    """A TorchScript archive whose `forward` has these lines."""
    head = f"class Net(Module):\n  def forward(self: __torch__.Net, {arguments}) -> {result}:\n"
    return zipped(
        {
            "net/data.pkl": data,
            "net/constants.pkl": pickled("EMPTY_TUPLE"),
            "net/code/__torch__.py": head + "".join(f"    {line}\n" for line in body),
            "net/version": f"{version}\n",
        }
    )
