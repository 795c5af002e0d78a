"""`forerun run` on .npy and .npz files, whole and in batches."""

import os
import resource
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


def saved(path="out.npz"):
    with np.load(path) as arrays:
        return dict(arrays)


@pytest.mark.parametrize("code", TYPES)
@pytest.mark.parametrize(
    ("order", "byte_order", "version"), [("C", "<", 1), ("F", ">", 2), ("F", "<", 3)]
)
def test_every_type_and_form_comes_back_the_same(cli, chain, code, order, byte_order, version):
    array = np.random.default_rng(0).integers(0, 100, (5, 2, 3)).astype(code)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, array.astype(byte_order + code, order=order), (version, 0))
    expected = array.astype(np.float32) if code[0] == "f" else array
    model = chain([None, 2, 3], dtype=expected.dtype.name)
    for batches in ([], ["--batch", 2]):
        cli("run", model, "--input", "x.npy", "--save", "out.npz", *batches)
        np.testing.assert_array_equal(saved()["y"], expected, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_feeds_inputs_by_name(cli, save):
    save("x.npz", image=np.load("images.npy").astype(np.float64))
    cli("run", "digits.h5", "--input", "x.npz", "--save", "out.npz")
    np.testing.assert_allclose(saved()["scores"], np.load("keras_scores.npy"), atol=1e-5)


def test_empty_array(cli, chain):
    np.save("x.npy", np.zeros((0, 3), np.float32))
    cli("run", chain([None, 3]), "--input", "x.npy", "--save", "out.npz")
    assert saved()["y"].shape == (0, 3)


def test_inner_tensors_can_be_read_and_fed(cli):
    cli("run", "digits.h5", "--input", "images.npy", "--output", "features", "--save", "f=1.npz")
    cli("run", "digits.h5", "--input", "features=f=1.npz", "--save", "out.npz")
    np.testing.assert_allclose(saved()["scores"], np.load("keras_scores.npy"), atol=1e-5)


@pytest.mark.parametrize("batch", [[], ["--batch", 1], ["--batch", 7], ["--batch", 1000]])
def test_batches_run_across_files(cli, batch):
    for index, part in enumerate(np.split(np.load("images.npy"), [3, 3, 20])):
        np.save(f"{index}.npy", part)
    files = [f"{index}.npy" for index in range(4)]
    cli("run", "digits.h5", "--input", *files, "--save", "out.npz", *batch)
    np.testing.assert_allclose(saved()["scores"], np.load("keras_scores.npy"), atol=1e-5)


def test_a_fixed_batch_size_is_filled_up(cli, chain):
    rows = np.arange(14, dtype=np.float32).reshape(7, 2)
    np.save("x.npy", rows)
    cli("run", chain([4, 2]), "--input", "x.npy", "--batch", 4, "--save", "out.npz")
    np.testing.assert_array_equal(saved()["y"], rows)


def test_memory_stays_flat(program, chain):
    np.lib.format.open_memmap("x.npy", "w+", np.float32, (1500, 16384))  # 98 MB
    words = ["run", chain([None, 16384]), "--input", "x.npy", "--batch", "8", "--save", "out.npz"]
    with subprocess.Popen([program, *words]) as process:
        peak = 0
        while process.poll() is None:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(x.split()[1]) for x in lines if x.startswith("VmHWM"))])
    assert process.returncode == 0
    assert 0 < peak < 50_000


def test_summary(cli, chain):
    np.save("x.npy", np.array([[1, np.nan, 4.5]], np.float32))
    text = cli("run", chain([None, 3]), "--input", "x.npy")
    assert text == "y  float32 [1, 3]  min 1  mean 2.75  max 4.5  1 NaN\n  1  nan  4.5\n"


def spoil(kind):
    whole = Path("seven.npy").read_bytes()
    match kind:
        case "objects":
            np.save("x.npy", np.array([{}], object))
        case "complex":
            np.save("x.npy", np.zeros((1, 8, 8, 1), complex))
        case "records":
            np.save("x.npy", np.zeros(2, "f4,i4"))
        case "shape":
            np.save("x.npy", np.zeros((1, 8, 9, 1), np.float32))
        case "short data":
            Path("x.npy").write_bytes(whole[:-1])
        case "short header":
            Path("x.npy").write_bytes(whole[:40])
        case "text":
            Path("x.npy").write_text("1,2,3")
        case "folder":
            os.mkdir("x.npy")


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("objects", "pickled"),
        ("complex", "<c16"),
        ("records", "structured"),
        ("shape", "[?, 8, 8, 1]"),
        ("short data", "truncated"),
        ("short header", "truncated"),
        ("text", "not a .npy"),
        ("folder", "folder"),
        ("missing", "No such file"),
    ],
)
def test_bad_input_names_its_cause_and_spares_the_old_result(cli, kind, cause):
    spoil(kind)
    Path("out.npz").write_text("old")
    before = set(os.listdir())
    for batch in ([], ["--batch", 1]):
        words = ["run", "digits.h5", "--input", "x.npy", "--save", "out.npz", *batch]
        assert cause in cli(*words, status=3)
    assert Path("out.npz").read_text() == "old"
    assert set(os.listdir()) == before


@pytest.mark.parametrize("target", ["no/folder/out.npz", "."])
def test_a_failed_save_is_reported(cli, target):
    words = ["run", "digits.h5", "--input", "seven.npy", "--save", target]
    assert "cannot write" in cli(*words, status=3)


@pytest.mark.parametrize("target", ["out.npy", "out.npz"])
@pytest.mark.parametrize("handler", [signal.SIG_IGN, signal.SIG_DFL], ids=["full disk", "killed"])
def test_a_save_that_is_cut_off_leaves_the_old_file(program, target, handler):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, handler)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    Path(target).write_text("old")
    words = [program, "run", "digits.h5", "--input", "images.npy", "--save", target]
    done = subprocess.run(words, capture_output=True, preexec_fn=limit_file_size)
    assert done.returncode == (3 if handler == signal.SIG_IGN else -signal.SIGXFSZ)
    assert Path(target).read_text() == "old"


def test_saved_names_are_unique_and_stay_in_their_folder(cli, chain):
    np.save("x.npy", np.ones((1, 2), np.float32))
    twice = ["--output", "../../y"] * 2
    cli("run", chain([None, 2], name="../../y"), "--input", "x.npy", *twice, "--save", "out.npz")
    assert zipfile.ZipFile("out.npz").namelist() == ["__/__/y.npy", "__/__/y_1.npy"]
