"""One member of each family in keras.applications, with random weights and statistics."""

import numpy as np
import pytest
from random_keras import assert_close, framework, predict, randomize_weights

import forerun

pytestmark = pytest.mark.filterwarnings("ignore")

# With the smallest picture that each takes.
FAMILIES = {
    "ConvNeXtTiny": 32,
    "DenseNet121": 32,
    "EfficientNetB0": 32,
    "EfficientNetV2B0": 32,
    "InceptionResNetV2": 75,
    "InceptionV3": 75,
    "MobileNet": 32,
    "MobileNetV2": 32,
    "MobileNetV3Small": 32,
    "NASNetMobile": 32,
    "ResNet50": 32,
    "ResNet50V2": 32,
    "VGG16": 32,
    "Xception": 71,
}
ONLY_IN_KERAS_2 = {"RegNetX002": 32, "ResNetRS50": 32}
# Each squeeze and excitation halves the signal. With too little gain a network forgets its input,
# and with too much it magnifies rounding errors without bound.
GAINS = {"EfficientNetB0": 1.6, "EfficientNetV2B0": 1.4}


def check_logits(generation, name, size, path, batches):
    keras = framework(generation)
    keras.backend.clear_session()
    options = {} if name == "NASNetMobile" else {"classifier_activation": None}
    model = getattr(keras.applications, name)(weights=None, input_shape=(size, size, 3), **options)
    model.layers[-1].activation = keras.activations.linear
    randomize_weights(model, seed=0, gain=GAINS.get(name, 1.3))
    model.save(path)
    ours = forerun.load(path)
    path.unlink()

    rescales = any("rescal" in layer.name or "prestem" in layer.name for layer in model.layers)
    for batch in batches:
        x = np.random.default_rng(batch).uniform(0, 1, (batch, size, size, 3)).astype(np.float32)
        x = 255 * x if rescales else 2 * x - 1
        (expected,) = predict(model, [x])
        assert_close([ours(x)], [expected], note=f"of {name} at batch {batch}")
    # A network that has lost its input would match whatever the kernels did.
    assert np.abs(expected[0] - expected[1]).max() > 1e-3 * np.abs(expected).max()


@pytest.mark.parametrize("name", ["MobileNetV2", "ResNet50"])
def test_h5_at_full_size(name, full, tmp_path):
    if not full and name != "MobileNetV2":
        pytest.skip("in the full tier")
    check_logits(2, name, 224, tmp_path / "model.h5", batches=(1, 3))


@pytest.mark.parametrize(
    ("generation", "name"),
    [*((3, name) for name in FAMILIES), *((2, name) for name in FAMILIES | ONLY_IN_KERAS_2)],
)
def test_family(generation, name, full, tmp_path):
    if not full:
        pytest.skip("in the full tier")
    path = tmp_path / ("model.h5" if generation == 2 else "model.keras")
    check_logits(generation, name, (FAMILIES | ONLY_IN_KERAS_2)[name], path, batches=(2,))
