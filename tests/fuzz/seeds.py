"""seeds.py FOLDER: writes the importers' fixtures there, in one folder for each fuzz target."""

import io
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

TESTS = Path(__file__).parents[1]
SEPARATOR = b"<next file>"
sys.path += [str(TESTS / "import/onnx"), str(TESTS / "import/tflite")]

import onnx_cases  # noqa: E402
import table_seeds  # noqa: E402
import tflite_cases  # noqa: E402
import tflite_recurrent_cases  # noqa: E402
import tflite_writer  # noqa: E402


def unpack(name: str) -> dict[str, bytes]:
    with tarfile.open(TESTS / "import" / name) as archive:
        return {item.name: archive.extractfile(item).read() for item in archive if item.isfile()}


def rewritten(content: bytes, libver: str, **storage: object) -> bytes:
    """An HDF5 file in structures that Forerun leaves to libhdf5."""
    copy = io.BytesIO()
    with (
        h5py.File(io.BytesIO(content)) as old,
        h5py.File(copy, "w", libver=(libver, "v110")) as new,
    ):

        def add(path: str, item: h5py.HLObject) -> None:
            if isinstance(item, h5py.Dataset):
                new.create_dataset(path, data=item[()], **(storage if item.shape else {}))
            else:
                new.require_group(path).attrs.update(item.attrs)

        add("/", old)
        old.visititems(add)
    return copy.getvalue()


def keras() -> Iterator[bytes]:
    digits = (TESTS.parent / "examples/digits/digits.h5").read_bytes()
    for libver in ("earliest", "v110"):
        yield rewritten(digits, libver, compression="gzip", shuffle=True)
        yield rewritten(digits, libver, dtype=">f8")
    for path in sorted(TESTS.glob("import/keras/fixtures/*.npz")):
        content = np.load(path)["model"].tobytes()
        yield content
        # A checksum would refuse all damage to an archive, so its members also come on their own.
        if content.startswith(b"PK"):
            members = np.load(io.BytesIO(content))
            yield members["config.json"] + SEPARATOR + members["model.weights.h5"]


def tensorflow() -> Iterator[bytes]:
    files = unpack("tensorflow/fixtures/cases.tar.xz")
    for name, content in files.items():
        if name.endswith("saved_model.pb"):
            prefix = name.replace("saved_model.pb", "variables/variables.")
            checkpoint = [files[prefix + "index"], files[prefix + "data-00000-of-00001"]]
            yield SEPARATOR.join([content, *checkpoint])
        elif name.endswith(".pb"):
            yield content


def tflite() -> Iterator[bytes]:
    yield (TESTS.parent / "examples/digits/digits.tflite").read_bytes()
    for case in tflite_cases.CASES:
        yield tflite_writer.write(case.graph())
    for make in tflite_recurrent_cases.RECURRENT_CASES.values():
        yield tflite_writer.write(make()[0])


def openvino() -> Iterator[bytes]:
    files = unpack("openvino/fixtures/operators.tar.xz")
    for name, content in files.items():
        if name.endswith(".xml"):
            yield content + SEPARATOR + files[name.removesuffix("xml") + "bin"]


def onnx() -> Iterator[bytes]:
    yield from (case.model() for case in onnx_cases.CASES.values())
    yield from table_seeds.table_models()


def npy() -> Iterator[bytes]:
    for dtype in ("<f4", ">f8", "?", "u1", ">i2", "<f2"):
        array = np.arange(24).reshape(2, 3, 4).astype(dtype)
        for save in (np.save, np.savez, np.savez_compressed):
            for stored in (array, array.T, array[:0]):
                save(file := io.BytesIO(), stored)
                yield file.getvalue()


def graph() -> Iterator[bytes]:
    return (np.random.RandomState(seed).bytes(150) for seed in range(100))


def write_seeds(root: Path) -> None:
    for target in (keras, tensorflow, tflite, openvino, onnx, npy, graph):
        folder = root / target.__name__
        folder.mkdir(parents=True, exist_ok=True)
        for index, sample in enumerate(target()):
            (folder / f"{index:04}").write_bytes(sample)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
