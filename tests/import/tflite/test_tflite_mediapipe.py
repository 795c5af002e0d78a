"""MediaPipe's custom operators against NumPy."""

import itertools

import numpy as np
import pytest
from tflite_cases import IMAGE, noise, spread
from tflite_writer import Graph, assert_same, flexbuffer, run, write

import forerun

SAME, VALID = 1, 2
MATRIX = np.float32([[[0.8, -0.6, 0, 2.1], [0.6, 0.8, 0, -0.7], [0, 0, 1, 0], [0, 0, 0, 1]]])


def plain(*numbers):
    return list(np.int32(numbers).tobytes())


def compute(code, arrays, options=(), results=1, constants=()):
    graph = Graph()
    operands = [*map(graph.input, arrays), *constants]
    outputs = [graph.tensor() for _ in range(results)]
    graph.output(*graph.operator(code, operands, outputs, custom_options=list(options)))
    return run(write(graph), arrays)


def between_pixels(image, y, x):
    """A linear sample of an image that has zeros around it."""
    rows, columns = (
        np.maximum(1 - np.abs(np.arange(extent) - at), 0)
        for extent, at in zip(image.shape, (y, x), strict=False)
    )
    return np.einsum("y,x,yxc", rows, columns, image)


def test_transposed_convolution_with_bias():
    weights, bias = noise(3, 2, 2, 4), noise(3)
    got = compute("Convolution2DTransposeBias", [IMAGE], plain(SAME, 2, 2), 1, [weights, bias])
    assert_same(got, spread(IMAGE, weights.transpose(1, 2, 0, 3), 2) + bias)


@pytest.mark.parametrize(("padding", "columns", "left"), [(SAME, 3, 1), (VALID, 2, 0)])
def test_max_pooling_gives_places(padding, columns, left):
    x = noise(2, 6, 7, 4)
    padded = np.pad(x, [(0, 0), (0, 0), (left, left), (0, 0)], constant_values=-np.inf)
    tiles = padded[:, :, : 3 * columns].reshape(2, 3, 2, columns, 3, 4).swapaxes(2, 3)
    tiles = tiles.reshape(2, 3, columns, 6, 4)
    got = compute("MaxPoolingWithArgmax2D", [x], plain(padding, 3, 2, 3, 2, 0), 2)
    assert_same(got, [tiles.max(3), tiles.argmax(3) + 0.1])


def test_unpooling_fills_the_places():
    x = noise(2, 3, 2, 4)
    places = np.random.default_rng(0).integers(0, 6, x.shape)
    expected = np.zeros((2, 6, 6, 4))
    for (image, row, column, channel), place in np.ndenumerate(places):
        value = x[image, row, column, channel]
        expected[image, 2 * row + place // 3, 3 * column + place % 3, channel] = value
    got = compute("MaxUnpooling2D", [x, np.float32(places + 0.1)], plain(SAME, 3, 2, 3, 2, 0))
    assert_same(got, expected)


def test_resampler():
    places = 3 + 3 * noise(2, 6, 8, 2)
    expected = np.zeros(IMAGE.shape)
    for at in np.ndindex(2, 6, 8):
        expected[at] = between_pixels(IMAGE[at[0]], *places[at][::-1])
    assert_same(compute("Resampler", [IMAGE, places]), expected)


def test_image_is_cropped_by_a_matrix():
    expected = np.zeros((1, 5, 7, 4))
    for row, column in itertools.product(range(5), range(7)):
        x, y = (MATRIX[0] @ [column + 0.5, row + 0.5, 0, 1])[:2] - 0.5
        if 0 <= x <= 7 and 0 <= y <= 5:
            expected[0, row, column] = between_pixels(IMAGE[0], y, x)
    options = flexbuffer({"output_height": 5, "output_width": 7})
    assert_same(compute("TransformTensorBilinear:2", [IMAGE[:1], MATRIX], options), expected)


@pytest.mark.parametrize("coordinates", [2, 3])
def test_landmarks_are_transformed(coordinates):
    points = noise(1, 5, coordinates)
    expected = points.copy()
    expected[..., :2] = points[..., :2] @ MATRIX[0, :2, :2].T + MATRIX[0, :2, 3]
    assert_same(compute("TransformLandmarks:2", [points, MATRIX]), expected)


def test_crop_covers_its_landmarks():
    """In a crop that MATRIX places, they span half of its width and all of its height."""
    in_crop = np.float32([[9, 9], [2, 1], [5, 4], [6, 0], [3, 6]])
    points = np.pad(in_crop @ MATRIX[0, :2, :2].T + MATRIX[0, :2, 3], [(0, 0), (0, 1)])
    settings = {"left_rotation_idx": 1, "right_rotation_idx": 2, "scale_x": 2, "scale_y": 1}
    settings |= {"target_rotation_radians": np.pi / 4, "output_width": 8, "output_height": 6}
    options = flexbuffer(settings, subset_idxs=[1, 3, 4])
    assert_same(compute("Landmarks2TransformMatrix:2", [points[None]], options), MATRIX)


@pytest.mark.parametrize(
    ("code", "options", "message"),
    [
        ("TransformLandmarks", [], "version 1, expected 2"),
        ("MaxUnpooling2D", plain(SAME, 1, 1, 2, 2, 0), "strides of 1 and 1"),
        ("MaxUnpooling2D", plain(SAME, 2, 2), "options are 12 bytes long"),
        ("TransformTensorBilinear:2", flexbuffer({"output_height": 5}), "output_width is 0"),
    ],
)
def test_other_forms_are_refused(code, options, message):
    with pytest.raises(forerun.Error, match=message):
        compute(code, [IMAGE, IMAGE], options)
