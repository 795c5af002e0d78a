import copy
import os
import pickle
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

import forerun

DIGITS = Path(__file__).parents[2] / "examples/digits"
IMAGES = np.load(DIGITS / "images.npy")


@pytest.fixture(scope="module")
def model():
    return forerun.load(DIGITS / "digits.h5")


def assert_right(scores):
    np.testing.assert_allclose(scores, np.load(DIGITS / "keras_scores.npy"), atol=1e-5)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def test_describes_itself(model):
    assert model.inputs == [("image", np.float32, (None, 8, 8, 1), None)]
    assert (model.outputs[0].name, model.outputs[0].shape) == ("scores", (None, 10))
    assert "scores" in repr(model)
    assert "shapes" in [step.name for step in model.profile({"image": IMAGES})]


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.repeat(x, 2, axis=2)[:, :, ::2],
        lambda x: x.astype(">f8"),
        misaligned,
        np.ndarray.tolist,
        lambda x: OnlyDlpack(np.asfortranarray(x)),
    ],
)
def test_takes_arrays_of_any_form(model, form):
    assert_right(model(form(IMAGES)))
    assert_right(model.run({"image": form(IMAGES)})["scores"])


def test_copies_no_contiguous_input(model):
    images = np.tile(IMAGES, (40, 1, 1, 1))
    tracemalloc.start()
    model(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 10


@pytest.mark.parametrize("rows", [1, 50])
def test_outputs_are_the_callers_own(rows):
    model = forerun.load(DIGITS / "digits.h5", outputs=["image", "strokes"])
    same, strokes = model(IMAGES[:rows])
    assert not np.shares_memory(same, IMAGES)
    kept = strokes.copy()
    model(-IMAGES[:rows])[1][:] = 0
    del model
    np.testing.assert_array_equal(strokes, kept)


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        assert_right(np.concatenate(list(pool.map(model, np.split(IMAGES, 25)))))


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda m: m(), "usage", '"image"'),
        (lambda m: m(IMAGES[0]), "usage", "[?, 8, 8, 1]"),
        (lambda m: m(np.array(["1", "a"])), "usage", "row 1 holds 'a'"),
        (lambda m: m(None), "usage", "object"),
        (lambda m: m(image=IMAGES), "usage", "by position"),
        (lambda m: m.run(IMAGES), "usage", "dict"),
        (lambda m: m.run({"picture": IMAGES}), "usage", '"picture"'),
        (lambda m: forerun.load(b"text"), "invalid_model", "no known format"),
        (lambda m: forerun.load("\udcff.h5"), "invalid_model", "No such file"),
        (lambda m: forerun.load(DIGITS / "digits.h5", threads=-1), "usage", "threads"),
        (lambda m: forerun.load(DIGITS / "digits.h5", precision="f16"), "usage", "half"),
    ],
)
def test_errors(model, mistake, kind, message):
    with pytest.raises(forerun.Error) as caught:
        mistake(model)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.kind == kind
    assert message in str(error)


@pytest.mark.parametrize("read", [str, Path.read_bytes])
def test_a_pickle_needs_no_file(tmp_path, read):
    path = Path(shutil.copy(DIGITS / "digits.tflite", tmp_path))
    pickled = pickle.dumps(forerun.load(read(path), threads=1).clone())
    path.unlink()
    again = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert again.threads == 1
    assert_right(copy.deepcopy(again)(IMAGES))


def test_a_pickle_holds_the_weights_file_and_the_options(tmp_path):
    architecture = tmp_path / "model.json"
    with h5py.File(DIGITS / "digits.h5") as file:
        architecture.write_text(file.attrs["model_config"])
    model = forerun.load(architecture, weights=DIGITS / "digits.h5", outputs=["pool", "scores"])
    pickled = pickle.dumps(model)
    architecture.unlink()
    assert_right(pickle.loads(pickled)(IMAGES)[1])


def test_a_changed_file_is_not_pickled(tmp_path):
    path = shutil.copy(DIGITS / "digits.h5", tmp_path)
    model = forerun.load(path)
    os.truncate(path, 100)
    assert_right(model(IMAGES))
    with pytest.raises(forerun.Error, match="changed"):
        pickle.dumps(model)
