"""The forms that inputs and outputs may take, and the options of a load and of a run."""

import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from onnx_writer import node
from PIL import Image
from small_models import echo, long_loop, onnx, running_total

import forerun

DIGITS = Path(__file__).parents[2] / "examples/digits"
TEXTS = ["Größe", "", "模型 😀"]
PAIR = (np.float32, [None, 2])
DIFFERENCE = onnx([node("Sub", "a b", "y")], "y", a=PAIR, b=PAIR)


def test_inputs_come_in_a_list_or_a_dict():
    model, a, b = forerun.load(DIFFERENCE), np.array([[5.0, 7]]), np.array([[1.0, 2]])
    for result in (model(a, b), model([a, b]), model((a, b)), model({"b": b, "a": a})):
        assert result.tolist() == [[4, 5]]
    one = forerun.load(echo(x=PAIR))
    assert one([a]).tolist() == one([a[0]]).tolist() == one(a.tolist()).tolist() == [[5, 7]]


def test_outputs_go_to_the_callers_arrays():
    model, out = forerun.load(DIFFERENCE), np.zeros((1, 2), np.float32)
    assert model([[5, 7]], [[1, 2]], out=out) is out and out.tolist() == [[4, 5]]
    assert model.run({"a": out, "b": [[1, 1]]}, out={"y": out})["y"] is out
    assert out.tolist() == [[3, 4]]
    strided = np.zeros((1, 4), np.float32)[:, ::2]
    for bad in (out.astype(float), out[0], np.broadcast_to(out, (1, 2)), strided, [out, out]):
        with pytest.raises(forerun.Error):
            model(out, out, out=bad)


def test_any_byte_but_zero_is_true():
    mask = np.asarray(Image.fromarray(np.uint8([[0, 255]])).convert("1"))
    assert mask.view(np.uint8).max() == 255
    model = forerun.load(onnx([node("Cast", "x", "y", to=1)], "y", x=(bool, [None, None])))
    assert model(mask).tolist() == forerun.load(echo(x=PAIR))(mask).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        np.char.encode,
        lambda texts: np.array(texts, object),
        lambda texts: np.array(texts, np.dtypes.StringDType()),
        pd.Series,
        lambda texts: pd.Series(texts, dtype="category"),
    ],
)
def test_text_in_any_form(form):
    model = forerun.load(echo(x=(str, [None, 1])))
    assert model.inputs[0].dtype.kind == "U"
    np.testing.assert_array_equal(model(form(TEXTS)), np.array(TEXTS)[:, None], strict=True)


@pytest.mark.parametrize("bad", [None, 1.5, "\udcff", b"\xff"])
def test_what_is_not_text_is_named(bad):
    with pytest.raises(forerun.Error, match=r'"x".*\b1\b'):
        forerun.load(echo(x=(str, [None])))(["a", bad])


def test_a_data_frame_feeds_inputs_by_name():
    model = forerun.load(
        echo(town=(str, [None, 1]), member=(np.int64, [None, 1]), age=(np.float32, [None]))
    )
    age = pd.array([30, None, 5], "Int64")
    table = pd.DataFrame({"id": 1, "age": age, "member": [True, False, True], "town": TEXTS})
    for town, member, years in (model(table), model.run(table).values()):
        assert (town[:, 0].tolist(), member[:, 0].tolist()) == (TEXTS, [1, 0, 1])
        np.testing.assert_array_equal(years, [30, np.nan, 5])
    with pytest.raises(forerun.Error, match='no column "member"'):
        model(table.drop(columns="member"))
    with pytest.raises(forerun.Error, match="\"age\": row 2 holds 'old'"):
        model(table.assign(age=["1", 2, "old"]))


def test_a_lone_input_takes_a_whole_data_frame():
    model, table = forerun.load(echo(x=PAIR)), pd.DataFrame({"a": [1.5, 2], "b": [True, False]})
    assert model(table).tolist() == [[1.5, 1], [2, 0]]
    with pytest.raises(forerun.Error, match="\"b\": row 1 holds 'no'"):
        model(table.assign(b=[1, "no"]))


def test_shapes_and_seed_last_through_a_pickle():
    noise = onnx([node("RandomUniformLike", "x", "y")], "y", x=(np.float32, [1, 2]))
    model = forerun.load(noise, shapes={"x": [None, 8]}, seed=3)
    x = np.zeros((2, 8), np.float32)
    first = model(x)
    assert first.shape == (2, 8)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model))(x), first)
    assert (forerun.load(noise, shapes=(2, 8), seed=4)(x) != first).any()


def test_a_pickle_of_the_first_version_opens():
    model = pickle.loads((Path(__file__).parent / "fixtures/version_1.pickle").read_bytes())
    assert model([[5, 7]], [[1, 2]]).tolist() == [[4, 5]]


def test_state_can_be_kept_and_put_back():
    model = forerun.load(running_total())
    assert model.has_state and not forerun.load(DIFFERENCE).has_state
    model([[1, 2]])
    kept = model.get_state()
    model([[10, 10]])
    model.set_state(kept)
    assert model([[1, 1]]).tolist() == [[2, 3]]


def test_a_run_ends_at_its_timeout_or_on_an_event():
    model, event = forerun.load(long_loop()), threading.Event()
    threading.Timer(0.1, event.set).start()
    for kind, options in [("cancelled", {"cancel": event}), ("timed_out", {"timeout": 0.02})]:
        with pytest.raises(forerun.Error) as caught:
            model.run({"n": 9_000_000, "x": np.ones(100_000, np.float32)}, **options)
        assert caught.value.kind == kind


DAEMONS = """
import sys, threading, time, numpy as np, forerun
model, x = forerun.load(sys.stdin.buffer.read()), np.ones(10_000, np.float32)
def keep_running(turns):
    while True:
        model(turns, x)
for turns in (1, 1, 9_000_000):
    threading.Thread(target=keep_running, args=[turns], daemon=True).start()
time.sleep(0.05)
"""


def test_python_ends_well_while_daemon_threads_run():
    package = Path(forerun.__file__).parents[1]
    words = [sys.executable, "-c", DAEMONS]
    subprocess.run(words, input=long_loop(), cwd=package, check=True, timeout=60)


def test_pictures_load_from_a_path_bytes_or_pixels():
    path, info = DIGITS / "seven.png", forerun.load(DIGITS / "digits.h5").inputs[0]
    expected = (np.asarray(Image.open(path))[None, ..., None] / 255 - 0.5) / 2
    for source in (path, path.read_bytes(), Image.open(path), np.asarray(Image.open(path))):
        got = forerun.load_picture(source, info, pixels="0:1", mean=0.5, std=2)
        np.testing.assert_allclose(got, expected, atol=1e-6)
    with pytest.raises(forerun.Error, match="convert"):
        forerun.load_picture(Image.open(path).convert("P"), info, pixels="0:1")
