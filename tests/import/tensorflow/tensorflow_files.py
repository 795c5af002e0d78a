"""The fixtures that TensorFlow wrote, and a writer of GraphDefs that TensorFlow would not."""

import io
import tarfile
from pathlib import Path

import numpy as np

with tarfile.open(Path(__file__).parent / "fixtures" / "cases.tar.xz") as archive:
    FILES = {m.name[2:]: archive.extractfile(m).read() for m in archive if m.isfile()}


def arrays(folder):
    return dict(np.load(io.BytesIO(FILES[f"{folder}/data.npz"])))


def unpack(folder, target):
    for name, content in FILES.items():
        if name.startswith(f"{folder}/"):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(content)
    return target / folder


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def shape(*extents):
    return b"".join(field(2, field(1, extent)) for extent in extents)


def node(name, op, *inputs, **attributes):
    """A NodeDef. Each attribute is the bytes of an AttrValue."""
    entries = (field(5, field(1, key) + field(2, value)) for key, value in attributes.items())
    return field(1, name) + field(2, op) + b"".join([*(field(3, i) for i in inputs), *entries])


def placeholder(name, *extents, code=1):
    return node(name, "Placeholder", dtype=field(6, code), shape=field(7, shape(*extents)))


def constant(name, extents, content):
    tensor = field(1, 1) + field(2, shape(*extents)) + field(4, content)
    return node(name, "Const", value=field(8, tensor))


def function(name, result, *nodes):
    """A FunctionDef of one argument, x."""
    signature = field(1, name) + field(2, field(1, "x")) + field(3, field(1, "y"))
    body = b"".join(field(3, each) for each in nodes)
    return field(1, signature) + body + field(4, field(1, "y") + field(2, result))


def graph(*nodes, functions=()):
    library = b"".join(field(1, each) for each in functions)
    return b"".join(field(1, each) for each in nodes) + field(2, library)
