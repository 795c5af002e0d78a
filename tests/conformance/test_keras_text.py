"""Keras's layers for texts and categories, from each kind of file, against Keras."""

import numpy as np
import pytest
import tensorflow as tf
from random_keras import framework

import forerun

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.parametrize("generation", [2, 3])]

SEEN = ["The cat, the HAT!", "größer École\u00a0東京", "a cat's a cat", "x_y (z)"]
TEXTS = np.array([*SEEN, "", " ?! ", "THE unknown\tcat\n", "école " * 20])[:, None]
WORDS = np.array([["cat", "größer", "", "[UNK]", "dog", "cat"], ["a", "b", "c", "d", "cat", "b"]])
WHOLE = np.array([[7, -1, 0, 2**40, -13, 7], [5, 3, 1, 4, 9, 12]])
KNOWN = {"vocabulary": ["cat", "größer", "b"]}

# Those that are given no vocabulary are adapted.
LAYERS = {
    "text": ("TextVectorization", TEXTS, {}),
    "text-cut": (
        "TextVectorization",
        TEXTS,
        {"ngrams": (2, 1), "output_sequence_length": 6, "standardize": "lower"},
    ),
    "text-characters": (
        "TextVectorization",
        TEXTS,
        {"split": "character", "standardize": None, "max_tokens": 12},
    ),
    "text-counts": (
        "TextVectorization",
        TEXTS,
        {"ngrams": 3, "output_mode": "count", "max_tokens": 60, "pad_to_max_tokens": True},
    ),
    "text-tf-idf": (
        "TextVectorization",
        TEXTS,
        KNOWN | {"output_mode": "tf_idf", "idf_weights": [0.5, 1, 3]},
    ),
    "text-whole": (
        "TextVectorization",
        WORDS,
        KNOWN | {"split": None, "output_sequence_length": 8},
    ),
    "strings": ("StringLookup", WORDS, KNOWN | {"num_oov_indices": 3, "mask_token": ""}),
    "strings-marked": (
        "StringLookup",
        WORDS,
        KNOWN | {"mask_token": "", "output_mode": "multi_hot"},
    ),
    "strings-tf-idf": ("StringLookup", WORDS, {"output_mode": "tf_idf"}),
    "strings-inverted": ("StringLookup", WHOLE, KNOWN | {"invert": True, "mask_token": "-"}),
    "integers": ("IntegerLookup", WHOLE, {"num_oov_indices": 4, "mask_token": 0}),
    "integers-counted": (
        "IntegerLookup",
        WHOLE,
        {"vocabulary": [7, 2**40], "output_mode": "count"},
    ),
    "integers-inverted": ("IntegerLookup", WHOLE, {"vocabulary": [7, 2**40, 8], "invert": True}),
    "hashed-strings": ("Hashing", WORDS, {"num_bins": 11, "mask_value": "", "salt": 5}),
    "hashed-integers": (
        "Hashing",
        WHOLE,
        {"num_bins": 11, "mask_value": 0, "output_mode": "count"},
    ),
    "quantiles": (
        "Discretization",
        np.linspace(-3, 3, 80, dtype="f4").reshape(-1, 2) ** 3,
        {"num_bins": 7},
    ),
}
QUICK = ["text", "strings", "hashed-integers"]


def entry(keras, x, name="x"):
    return keras.Input(
        x.shape[1:], name=name, dtype="string" if x.dtype.kind == "U" else x.dtype.name
    )


def check(model, feed, folder, forms):
    tensors = {name: tf.constant(x) for name, x in feed.items()}
    expected = model(tensors if len(feed) > 1 else tensors["x"]).numpy()
    for form in forms:
        path = str(folder / f"model.{form}")
        model.export(path, verbose=False) if form == "export" else model.save(path)
        (got,) = forerun.load(path).run(feed).values()
        if expected.dtype == object:
            assert got.tolist() == np.char.decode(expected.astype(bytes)).tolist()
        else:
            np.testing.assert_allclose(got, expected, 1e-6, 1e-6, err_msg=form, strict=True)


def saved_model(generation):
    return "tf" if generation == 2 else "export"


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name, generation, full, tmp_path):
    if not full and name not in QUICK:
        pytest.skip("only in the full tier")
    keras = framework(generation)
    kind, x, options = LAYERS[name]
    layer = getattr(keras.layers, kind)(**options)
    is_adapted = hasattr(layer, "adapt") and "vocabulary" not in options
    if is_adapted:
        layer.adapt(tf.constant(x[: len(x) // 2]))
    given = entry(keras, x)
    forms = ["keras", saved_model(generation)] + ([] if is_adapted else ["h5"])
    check(keras.Model(given, layer(given)), {"x": x}, tmp_path, forms)


def test_feature_space(generation, tmp_path):
    keras = framework(generation)
    kinds = keras.utils.FeatureSpace
    feed = {
        "age": np.linspace(1, 80, 12, dtype="f4"),
        "id": WHOLE.ravel() % 9,
        "word": WORDS.ravel(),
    }
    feed |= {"pay": feed["age"] ** 2, "user": feed["word"]}
    features = {
        "age": kinds.float_discretized(3),
        "id": kinds.integer_categorical(),
        "pay": kinds.float_normalized(),
        "user": kinds.string_hashed(5),
        "word": kinds.string_categorical(),
    }
    space = kinds(features, crosses=[("age", "word"), ("id", "user")], crossing_dim=9)
    space.adapt(tf.data.Dataset.from_tensor_slices({name: x[6:] for name, x in feed.items()}))
    model = keras.Model(space.get_inputs(), space.get_encoded_features())
    columns = {name: x[:, None] for name, x in feed.items()}
    check(model, columns, tmp_path, ["keras", saved_model(generation)])
    check(space, columns, tmp_path, ["keras"])


def test_line_break_in_a_vocabulary_of_characters(generation, tmp_path):
    keras = framework(generation)
    layer = keras.layers.TextVectorization(split="character")
    layer.adapt(["aa\n\n\nb", "ab c"])
    given = entry(keras, TEXTS)
    check(keras.Model(given, layer(given)), {"x": TEXTS}, tmp_path, ["keras"])


def test_what_a_file_does_not_hold_is_refused(generation, tmp_path):
    keras = framework(generation)
    given = entry(keras, TEXTS)
    layer = keras.layers.TextVectorization(standardize=lambda x: x, **KNOWN)
    keras.Model(given, layer(given)).save(tmp_path / "model.keras")
    with pytest.raises(forerun.Error, match="export the model as a SavedModel"):
        forerun.load(tmp_path / "model.keras")
