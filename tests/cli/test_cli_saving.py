"""What `forerun run` does with many files, and the files that it writes."""

import csv
import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tflite_writer
from onnx_writer import node
from PIL import Image
from small_models import echo, long_loop, onnx, running_total
from tflite_recurrent_cases import Lstm, sequence


@pytest.fixture
def pictures():
    """The paths of the first digits, as pictures in a folder."""
    os.makedirs("digits/more")
    paths = ["digits/0.png", "digits/1.PNG", "digits/2.bmp", "digits/more/3.tif"]
    for path, image in zip(paths, np.load("images.npy"), strict=False):
        Image.fromarray(np.round(image[..., 0] * 255).astype(np.uint8)).save(path)
    return paths


def test_rows_name_their_input_in_every_format(cli, pictures):
    Path("digits/notes.txt").write_text("Digits")
    Path("digits/.hidden.png").write_text("Not a picture")
    words = ["run", "digits.h5", "--input", "digits", "--pixels", "0:1", "--batch", 3]
    words += ["--top", 1, "--labels", "labels.txt"]
    for name in ("out.npz", "out.npy", "out.csv", "out.json"):
        printed = cli(*words, "--save", name, "--json")
    scores, names = np.load("out.npy"), Path("labels.txt").read_text().split()
    np.testing.assert_allclose(scores, np.load("keras_scores.npy")[:4], atol=0.01)
    best = [names[index] for index in scores.argmax(1)]

    assert np.load("out.npz")["row_names"].tolist() == pictures
    np.testing.assert_array_equal(np.load("out.npz")["scores"], scores)

    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert header == ["input", "top_1", "top_1_score", *(f"scores_{name}" for name in names)]
    assert [tuple(row[:2]) for row in rows] == list(zip(pictures, best, strict=True))
    np.testing.assert_array_equal(np.array([row[3:] for row in rows], np.float32), scores)

    rows = json.loads(printed)
    assert printed == Path("out.json").read_text()
    assert [row["input"] for row in rows] == pictures
    assert [row["top"][0]["label"] for row in rows] == best
    np.testing.assert_array_equal(np.float32([row["outputs"]["scores"] for row in rows]), scores)


@pytest.mark.parametrize("batch", [[], ["--batch", 2], ["--batch", 100]])
def test_bad_files_are_reported_and_the_rest_saved(cli, pictures, batch):
    Path("digits/0a.png").write_bytes(Path(pictures[0]).read_bytes()[:60])
    Path("digits/1a.jpg").write_bytes(b"")
    np.save("digits/2a.npy", np.zeros((3, 5), np.float32))
    words = ["--input", "digits", "gone.png", "--pixels", "0:1", "--save", "out.npz", *batch]
    said = cli("run", "digits.h5", *words, status=3)
    assert all(said.count(name) == 1 for name in ("0a.png", "1a.jpg", "2a.npy", "gone.png"))
    assert np.load("out.npz")["row_names"].tolist() == pictures
    expected = np.load("keras_scores.npy")[:4]
    np.testing.assert_allclose(np.load("out.npz")["scores"], expected, atol=0.01)


def test_results_saved_from_several_files_feed_another_run(cli, pictures):
    cli("run", "digits.h5", "--input", *pictures, "--pixels", "0:1", "--save", "out.npz")
    Path("first.onnx").write_bytes(echo(x=(np.float32, [None, 10])))
    cli("run", "first.onnx", "--input", "out.npz", "--save", "again.npy")
    np.testing.assert_array_equal(np.load("again.npy"), np.load("out.npz")["scores"])


def test_an_input_that_the_outputs_do_not_need_may_be_given(cli):
    Path("both.onnx").write_bytes(echo(a=(np.int64, [1]), b=(np.int64, [1])))
    np.savez("x.npz", a=[1], b=[2])
    cli("run", "both.onnx", "--input", "x.npz", "--output", "b_out", "--save", "y.npy")
    assert np.load("y.npy").tolist() == [2]


@pytest.mark.parametrize("name", ["seven.npy", "images.npz", "seven.png"])
def test_standard_input(cli, program, name):
    np.savez("images.npz", np.load("images.npy"))
    options = ["--pixels", "0:1", "--save", "out.npy"]
    cli("run", "digits.h5", "--input", name, *options)
    expected = np.load("out.npy")
    os.remove("out.npy")
    words = [program, "run", "digits.h5", "--input", "-", *options]
    subprocess.run(words, input=Path(name).read_bytes(), check=True)
    np.testing.assert_array_equal(np.load("out.npy"), expected)


@pytest.mark.parametrize("target", ["digits.h5", "seven.npy", "link.npz", "hard.csv", "labels.csv"])
def test_no_source_is_written_over(cli, target):
    os.symlink("digits.h5", "link.npz")
    os.link("seven.npy", "hard.csv")
    os.rename("labels.txt", "labels.csv")
    before = Path(target).read_bytes()
    words = ["run", "digits.h5", "--input", "seven.npy", "--labels", "labels.csv", "--save", target]
    assert "the model or an input" in cli(*words, status=3)
    assert "the model or an input" in cli("inspect", "digits.h5", "--draw", "link.npz", status=3)
    assert Path(target).read_bytes() == before


def test_the_extension_must_suit_the_outputs(cli):
    words = ["run", "digits.h5", "--input", "seven.npy", "--save"]
    assert ".npz, .npy, .csv" in cli(*words, "out.txt", status=3)
    assert "--output" in cli(*words, "y.npy", "--output", "pool", "--output", "scores", status=3)


@pytest.mark.parametrize("target", ["out.npz", "out.csv"])
def test_ctrl_c_leaves_no_file(program, target):
    np.save("x.npy", np.tile(np.load("images.npy"), (200, 1, 1, 1)))
    before = set(os.listdir())
    words = ["run", "digits.h5", "--input", "x.npy", "--batch", "1", "--save", target, "--json"]
    with subprocess.Popen(
        [program, *words],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.read(10_000)  # It is under way, and cannot end before more is read.
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert set(os.listdir()) == before


def test_pictures_of_different_sizes_are_saved_each(cli):
    Path("same.onnx").write_bytes(echo(x=(np.float32, [None, 3, None, None])))
    os.mkdir("in")
    for name, size in [("a", (5, 7)), ("b", (9, 6))]:
        noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
        Image.fromarray(noise).save(f"in/{name}.png")
    words = ["run", "same.onnx", "--input", "in", "--pixels", "-1:1", "--bgr", "--batch", 2]
    cli(*words, "--save", "out.png")
    cli(*words, "--save", "{}.png")
    for name in "ab":
        np.testing.assert_array_equal(Image.open(f"out-{name}.png"), Image.open(f"in/{name}.png"))
        np.testing.assert_array_equal(Image.open(f"{name}.png"), Image.open(f"in/{name}.png"))
    assert "the model or an input" in cli(*words, "--save", "in/{}.png", status=3)


def test_masks(cli):
    def saved(array, *options, status=0):
        Path("same.onnx").write_bytes(echo(x=(array.dtype, [None, *array.shape])))
        np.save("x.npy", array[None])
        said = cli(
            "run", "same.onnx", "--input", "x.npy", "--save", "y.png", *options, status=status
        )
        return said if status else np.asarray(Image.open("y.png")).tolist()

    scores = np.random.default_rng(0).random((5, 6, 7), np.float32)
    ids = np.arange(30).reshape(5, 6) * 100
    assert saved(scores) == scores.argmax(-1).tolist()
    assert saved(scores[..., :3], "--save-pixels", "classes") == scores[..., :3].argmax(-1).tolist()
    assert saved(scores[..., :1]) == np.round(scores[..., 0] * 255).tolist()
    assert saved(ids) == ids.tolist()
    assert saved(ids > 900) == ((ids > 900) * 255).tolist()
    assert "--save-pixels" in saved(scores[..., 0] * 255, status=3)


def test_two_labels_for_one_sigmoid(cli):
    model = onnx([node("Sigmoid", "x", "y")], "y", x=(np.float32, [None, 1]))
    Path("sigmoid.onnx").write_bytes(model)
    Path("pets.txt").write_text("cat\n\ndog\n")
    np.save("x.npy", np.log([[3], [1 / 9]]))
    words = ["--input", "x.npy", "--top", 1, "--labels", "pets.txt", "--json"]
    best = [row["top"][0] for row in json.loads(cli("run", "sigmoid.onnx", *words))]
    assert [score["label"] for score in best] == ["dog", "cat"]
    assert [score["score"] for score in best] == pytest.approx([0.75, 0.9])


@pytest.mark.parametrize(("state", "expected"), [("carry", [1, 2, 3]), ("reset", [1, 1, 1])])
def test_state_between_batches(cli, state, expected):
    Path("total.tflite").write_bytes(running_total())
    np.save("x.npy", np.ones((3, 2), np.float32))
    words = ["--input", "x.npy", "--batch", 1, "--state", state, "--save", "y.npy"]
    cli("run", "total.tflite", *words)
    assert np.load("y.npy")[:, 0].tolist() == expected


def test_state_that_the_file_leaves_open_needs_a_choice(cli):
    graph, _ = sequence(Lstm)
    Path("lstm.tflite").write_bytes(tflite_writer.write(graph))
    np.save("x.npy", np.ones_like(graph.feed[0]))
    words = ["run", "lstm.tflite", "--save", "y.npy", "--input", "x.npy"]
    cli(*words)
    alone = np.load("y.npy")
    assert "--state reset" in cli(*words, "x.npy", status=2)
    cli(*words, "x.npy", "--state", "reset")
    np.testing.assert_array_equal(np.load("y.npy"), np.concatenate([alone, alone]))


def test_a_run_that_takes_too_long_is_ended(cli):
    Path("loop.onnx").write_bytes(long_loop())
    np.savez("x.npz", n=9_000_000, x=np.ones(100_000, np.float32))
    assert "deadline" in cli("run", "loop.onnx", "--input", "x.npz", "--timeout", 0.05, status=3)
