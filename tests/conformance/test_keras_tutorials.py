"""Tutorial-style models in each of the four files that Keras users make of them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from random_keras import assert_close, predict, randomize_weights
from tutorial_models import TUTORIALS, WORDS, Ids

import forerun

pytestmark = pytest.mark.filterwarnings("ignore")

QUICK = {"steering_network", "collaborative_filtering", "character_model"}


def sample(spec, rng):
    if not isinstance(spec, Ids):
        return rng.standard_normal((3, *spec), np.float32)
    ids = rng.integers(1, WORDS, (3, spec.length), np.int32)
    ids[0, (spec.length + 1) // 2 :] = 0
    return ids


class Saved:
    """One model, with Keras's answer, and its files as they are asked for."""

    def __init__(self, name, folder):
        keras.backend.clear_session()
        self.tutorial, self.folder = TUTORIALS[name], folder
        rng = np.random.default_rng(0)
        self.feed = {f"x{n}": sample(spec, rng) for n, spec in enumerate(self.tutorial.inputs)}
        inputs = [
            keras.Input(x.shape[1:], dtype=x.dtype.name, name=n) for n, x in self.feed.items()
        ]
        self.model = keras.Model(
            inputs if len(inputs) > 1 else inputs[0], self.tutorial.function(*inputs)
        )
        randomize_weights(self.model, seed=0)
        self.expected = predict(self.model, list(self.feed.values()))

    def path(self, form):
        path = self.folder / f"model.{form}"
        if path.exists():
            return path
        if form == "export":
            self.model.export(str(path), verbose=False)
        elif form == "tflite":
            converter = tf.lite.TFLiteConverter.from_saved_model(str(self.path("export")))
            # What the converter advises for a recurrent layer with a free batch.
            kinds = tf.lite.OpsSet
            converter.target_spec.supported_ops = [kinds.TFLITE_BUILTINS, kinds.SELECT_TF_OPS]
            converter._experimental_lower_tensor_list_ops = False
            path.write_bytes(converter.convert())
        else:
            self.model.save(path)
        return path


@pytest.fixture(scope="module", params=TUTORIALS)
def saved(request, tmp_path_factory, full):
    if request.param not in QUICK and not full:
        pytest.skip("in the full tier only")
    return Saved(request.param, tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize("form", ["keras", "h5", "export", "tflite"])
def test_tutorial(saved, form):
    path = saved.path(form)
    if saved.tutorial.has_custom_layer and form in ("keras", "h5"):
        with pytest.raises(forerun.Error, match=r"model\.export"):
            forerun.load(path)
        return
    names = sorted(saved.model.output) if isinstance(saved.model.output, dict) else []
    if form == "tflite" and not names and len(saved.expected) > 1:
        names = [f"output_{index}" for index in range(len(saved.expected))]
    expected = saved.expected
    if saved.tutorial.function.__name__ == "augmented_classifier" and form in ("export", "tflite"):
        # Keras leaves the augmentation on in an export, with its seeds in the file.
        exported = tf.saved_model.load(str(saved.path("export")))
        expected = [exported.serve(saved.feed["x0"]).numpy()]
    assert_close(list(forerun.load(path, outputs=names).run(saved.feed).values()), expected)


def test_there_are_enough():
    assert len(TUTORIALS) >= 40
