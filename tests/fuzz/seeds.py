"""seeds.py FOLDER: writes the importers' fixtures there, in one folder for each fuzz target."""

import io
import json
import sys
import tarfile
import wave
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

TESTS = Path(__file__).parents[1]
sys.path += [str(folder) for folder in sorted(TESTS.glob("import/*/"))]

import hdf5_files  # noqa: E402
import lambda_files  # noqa: E402
import onnx_cases  # noqa: E402
import table_seeds  # noqa: E402
import tfjs_writer  # noqa: E402
import tflite_cases  # noqa: E402
import tflite_recurrent_cases  # noqa: E402
import tflite_writer  # noqa: E402


def unpack(name: str) -> dict[str, bytes]:
    with tarfile.open(TESTS / "import" / name) as archive:
        return {item.name: archive.extractfile(item).read() for item in archive if item.isfile()}


def folder(files: dict[str, bytes]) -> bytes:
    """Several files as one sample. See exercise.cc."""
    return b"".join(f"<file {name}>".encode() + content for name, content in files.items())


def whole_and_opened(content: bytes) -> Iterator[bytes]:
    """A checksum would refuse all damage to an archive, so its members also come on their own."""
    yield content
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield folder({"zip": b""} | {name: archive.read(name) for name in archive.namelist()})


def below(files: dict[str, bytes], marker: str) -> Iterator[bytes]:
    """Each folder that has a file called `marker`."""
    for prefix in [name.removesuffix(marker) for name in files if name.endswith(marker)]:
        yield folder({n.removeprefix(prefix): c for n, c in files.items() if n.startswith(prefix)})


def keras() -> Iterator[bytes]:
    yield (TESTS.parent / "examples/digits/digits.h5").read_bytes()
    yield from hdf5_files.seeds()
    yield from lambda_files.seeds()
    for path in sorted(TESTS.glob("import/keras/fixtures/*.npz")):
        yield from whole_and_opened(np.load(path)["model"].tobytes())


def tensorflow() -> Iterator[bytes]:
    files = unpack("tensorflow/fixtures/cases.tar.xz")
    yield from below(files, "saved_model.pb")
    for name, content in files.items():
        if name.endswith(".pb") and not name.endswith(("saved_model.pb", "fingerprint.pb")):
            yield content


def tfjs() -> Iterator[bytes]:
    for stored in (None, "uint8", "float16"):
        yield folder(tfjs_writer.sample(stored))


def tflite() -> Iterator[bytes]:
    yield from tflite_writer.unusual_files()
    yield (TESTS.parent / "examples/digits/digits.tflite").read_bytes()
    for case in tflite_cases.CASES:
        yield tflite_writer.write(case.graph())
    for make in tflite_recurrent_cases.RECURRENT_CASES.values():
        yield tflite_writer.write(make()[0])


def openvino() -> Iterator[bytes]:
    files = unpack("openvino/fixtures/operators.tar.xz")
    for name, content in files.items():
        if name.endswith(".xml"):
            yield folder({"a.xml": content, "a.bin": files[name.removesuffix("xml") + "bin"]})


def onnx() -> Iterator[bytes]:
    yield from (case.model() for case in onnx_cases.CASES.values())
    labels = onnx_cases.message({1: "names", 2: "{0: 'a', 1: \"\\u732b\\x41\"}"})
    yield onnx_cases.CASES["Softmax-0"].model() + onnx_cases.message({14: labels})
    yield from table_seeds.table_models()


def torch() -> Iterator[bytes]:
    for name, content in unpack("torch/fixtures/cases.tar.xz").items():
        if name.endswith(".zip") and "decomposed" not in name:
            yield from whole_and_opened(content)


def npy() -> Iterator[bytes]:
    for dtype in ("<f4", ">f8", "?", "u1", ">i2", "<f2", "U3", "S2"):
        array = np.arange(24).reshape(2, 3, 4).astype(dtype)
        for save in (np.save, np.savez, np.savez_compressed):
            for stored in (array, array.T, array[:0]):
                save(file := io.BytesIO(), stored)
                yield file.getvalue()


def picture() -> Iterator[bytes]:
    pixels = np.random.RandomState(0).randint(0, 256, (13, 18, 3), np.uint8)
    turned = Image.Exif()
    turned[0x0112] = 6
    for kind, modes in {"PNG": "RGB RGBA L P 1", "JPEG": "RGB L"}.items():
        for mode in modes.split():
            Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), kind, exif=turned)
            yield file.getvalue()


def sound() -> Iterator[bytes]:
    for channels, width in ((1, 1), (1, 2), (2, 2), (2, 3)):
        with wave.open(file := io.BytesIO(), "wb") as writer:
            writer.setparams((channels, width, 16000, 0, "NONE", ""))
            writer.writeframes(np.random.RandomState(0).bytes(60))
        yield file.getvalue()


def table() -> Iterator[bytes]:
    yield b'size,count,city,sold\n1.5,3,"Paris, TX",true\n-2e3,0,"a ""b""\nc",False\n'
    yield "city;sold;count;size\r\nKöln;1;12;1,5\r\n;0;7;\r\n".encode()
    yield b"a\tb\tc\n1\t2\t3\n4\tnan\t6\n"
    yield b"1,2\n3,4\n\n"


def request() -> Iterator[bytes]:
    image = {"name": "image", "shape": [1, 8, 8, 1], "datatype": "FP32"}
    wanted = [{"name": "scores", "parameters": {"binary_data": True}}]
    for data in (list(range(64)), np.eye(8).reshape(1, 8, 8, 1).tolist()):
        message = {"id": "a", "inputs": [image | {"data": data}], "outputs": wanted}
        yield json.dumps(message).encode()
    binary = image | {"datatype": "UINT8", "parameters": {"binary_data_size": 64}}
    yield json.dumps({"inputs": [binary]}).encode() + b"\n" + bytes(64)


def graph() -> Iterator[bytes]:
    return (np.random.RandomState(seed).bytes(150) for seed in range(100))


TARGETS = (
    keras,
    tensorflow,
    tfjs,
    tflite,
    openvino,
    onnx,
    torch,
    npy,
    picture,
    sound,
    table,
    request,
    graph,
)


def write_seeds(root: Path) -> None:
    for target in TARGETS:
        (root / target.__name__).mkdir(parents=True, exist_ok=True)
        for index, sample in enumerate(target()):
            (root / target.__name__ / f"{index:04}").write_bytes(sample)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
