"""Trains the demo's model, and writes it with a few digits that it has not seen.

    .venv-reference/bin/python examples/digits/train.py

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and
C. Kaynak (1998), from the UCI Machine Learning Repository, under CC BY 4.0.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras as keras
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import load_digits
from tf_keras import layers

FOLDER = Path(__file__).parent
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
TRAINING_COUNT = 1500


def network() -> keras.Model:
    image = keras.Input((8, 8, 1), name="image")
    x = layers.Conv2D(16, 3, padding="same", activation="relu", name="strokes")(image)
    x = layers.Conv2D(16, 3, activation="relu", name="shapes")(x)
    x = layers.Flatten(name="flatten")(layers.MaxPooling2D(name="pool")(x))
    x = layers.Dense(32, activation="relu", name="features")(x)
    return keras.Model(image, layers.Dense(10, activation="softmax", name="scores")(x))


def quantized(model: keras.Model, samples: NDArray[np.float32]) -> bytes:
    """A TFLite model that is int8 from its input to its output."""
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def main() -> None:
    keras.utils.set_random_seed(0)
    digits = load_digits()
    pixels = np.round(digits.images * 255 / 16).astype(np.uint8)
    images = pixels[..., None].astype(np.float32) / 255
    unseen, answers = images[TRAINING_COUNT:], digits.target[TRAINING_COUNT:]

    model = network()
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", ["accuracy"])
    model.fit(images[:TRAINING_COUNT], digits.target[:TRAINING_COUNT], epochs=20, verbose=0)
    print(f"Right on {model.evaluate(unseen, answers, verbose=0)[1]:.1%} of unseen digits")

    model.save(FOLDER / "digits.h5", include_optimizer=False)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    (FOLDER / "digits.tflite").write_bytes(converter.convert())
    (FOLDER / "digits_int8.tflite").write_bytes(quantized(model, images[:200]))
    (FOLDER / "labels.txt").write_text("\n".join(NAMES) + "\n")
    np.save(FOLDER / "images.npy", unseen[:50])
    np.save(FOLDER / "keras_scores.npy", model(unseen[:50]))
    seven = TRAINING_COUNT + int(np.argmax(answers == 7))
    np.save(FOLDER / "seven.npy", images[seven : seven + 1])
    Image.fromarray(pixels[seven]).save(FOLDER / "seven.png")


if __name__ == "__main__":
    main()
