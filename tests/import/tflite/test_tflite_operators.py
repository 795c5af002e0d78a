"""Each operator against NumPy."""

import numpy as np
import pytest
from tflite_cases import CASES, X, noise
from tflite_recurrent_cases import RECURRENT_CASES, assert_follows
from tflite_writer import Graph, assert_same, flexbuffer, run, scaling, write

import forerun


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_operator(case):
    graph = case.graph()
    assert_same(run(write(graph), graph.feed), case.expected)


@pytest.mark.parametrize("name", RECURRENT_CASES)
def test_recurrent_operator_keeps_its_state(name):
    graph, compute = RECURRENT_CASES[name]()
    assert_follows(forerun.load(write(graph)), graph, compute)


def test_complex_numbers_pass_through_movement():
    graph = Graph()
    spectrum = graph.add("RFFT2D", [graph.input(X), [2, 8]], dtype="complex64")
    moved = graph.add("TRANSPOSE", [spectrum, [2, 0, 1]], dtype="complex64")
    graph.output(*(graph.add(code, [moved]) for code in ("REAL", "IMAG", "COMPLEX_ABS")))
    expected = np.fft.rfft2(X, (2, 8)).transpose(2, 0, 1)
    assert_same(run(write(graph), [X]), [expected.real, expected.imag, np.abs(expected)])


@pytest.mark.parametrize(
    ("by_class", "boxes", "classes", "scores"),
    [(0, [1, 2], [0, 1], [0.9, 0.25]), (1, [1, 0, 2], [0, 1, 1], [0.9, 0.8, 0.25])],
)
def test_detection_post_process(by_class, boxes, classes, scores):
    anchors = np.float32([[1, 1, 2, 2], [1, 1, 2, 2], [8, 8, 2, 4], [20, 20, 1, 1]])
    offsets = np.float32([[[0, 0, 0, 0], [1, 0, 0, 0], [0, 5, 5 * np.log(2), 0], [0, 0, 0, 0]]])
    corners = np.float32([[0, 0, 2, 2], [0.2, 0, 2.2, 2], [6, 8, 10, 12]])
    chances = np.float32([[[1, 0.3, 0.8], [1, 0.9, 0.1], [1, 0, 0.25], [1, 0.1, 0.2]]])
    settings = {"y_scale": 10, "x_scale": 10, "h_scale": 5, "w_scale": 5, "num_classes": 2}
    settings |= {"max_detections": 5, "max_classes_per_detection": 1, "use_regular_nms": by_class}
    settings |= {"nms_score_threshold": 0.25, "nms_iou_threshold": 0.5}
    graph = Graph()
    operands = [graph.input(offsets), graph.input(chances), anchors]
    results = [graph.tensor() for _ in range(4)]
    code = "TFLite_Detection_PostProcess"
    graph.output(*graph.operator(code, operands, results, custom_options=flexbuffer(settings)))
    spare = (0, 5 - len(boxes))
    rows = [np.pad(corners[boxes], [spare, (0, 0)]), np.pad(classes, spare), np.pad(scores, spare)]
    assert_same(run(write(graph), graph.feed), [*(row[None] for row in rows), [len(boxes)]])


def test_quantized_ports_keep_their_type_and_scale():
    graph, x = Graph(), np.int8([[-128, -3, 127]])
    q = graph.input(x, scaling=scaling(0.5, -3))
    padded = graph.add("PAD", [q, [[0, 0], [1, 0]]], dtype="int8", scaling=scaling(0.5, -3))
    other = graph.constant(np.uint8([[10]]), scaling=scaling(3, 4))
    fields = {"dtype": "uint8", "scaling": scaling(1, 100)}
    unsigned = graph.add("QUANTIZE", [padded], **fields)
    graph.output(graph.add("CONCATENATION", [unsigned, other], ("Concat", {"axis": 1}), **fields))
    model = forerun.load(write(graph))
    assert (model.inputs[0].dtype, model.outputs[0].dtype) == (np.int8, np.uint8)
    assert model.inputs[0].quantization == forerun.Quantization(0.5, -3)
    assert model.outputs[0].quantization == forerun.Quantization(1, 100)
    assert model(x).tolist() == [[100, 38, 100, 165, 118]]


def test_weights_of_four_bits_in_blocks():
    graph, x, scales = Graph(), noise(3, 8), np.float16([[0.5, 2], [1, 0.25]])
    whole = np.arange(-8, 8).reshape(2, 8)
    packed = np.uint8(whole.flat[::2] & 15 | (whole.flat[1::2] & 15) << 4)
    blocks = {"scales": graph.constant(scales), "zero_points": -1, "size": 4}
    scheme = {"scheme_type": "Blocks", "scheme": blocks}
    weights = graph.constant(packed, dtype="int4", shape=(2, 8), scaling=scheme)
    graph.output(graph.add("FULLY_CONNECTED", [graph.input(x), weights]))
    assert_same(run(write(graph), [x]), x @ (whole * scales.repeat(4, 1).astype(float)).T)


def test_quantized_embeddings():
    graph, table = Graph(), np.int8([[1, -2], [30, 4], [5, -60]])
    stored = graph.constant(table, scaling=scaling([1, 2, 0.5]))
    graph.output(graph.add("EMBEDDING_LOOKUP", [graph.input(np.int32([2, 1, 2])), stored]))
    assert_same(run(write(graph), graph.feed), np.float32([[2.5, -30], [60, 8], [2.5, -30]]))


@pytest.mark.parametrize(
    ("code", "options", "ratio", "expected"),
    [
        # 0.3 is 0.6 / 2, and each of the two is rounded: 0.6 to 1, and then 0.5 to 1.
        ("RELU", None, 0.3, [0, 0, 1, 2, 38]),
        ("ABS", None, 0.3, [39, 1, 1, 2, 38]),
        # With 8 bits after the point, 0.7 is 179 / 256 and 0.07 is 18 / 256.
        ("QUANTIZE", None, 0.7, [-89, -1, 1, 3, 89]),
        ("LEAKY_RELU", ("LeakyRelu", {"slope": 0.1}), 0.7, [-9, 0, 1, 3, 89]),
    ],
)
def test_bytes_are_rounded_as_in_litert(code, options, ratio, expected):
    graph = Graph()
    x = graph.input(np.int8([-128, -1, 1, 5, 127]), scaling=scaling(ratio))
    graph.output(graph.add(code, [x], options, dtype="int8", scaling=scaling(1)))
    assert run(write(graph), graph.feed)[0].tolist() == expected


@pytest.mark.parametrize("constant", [False, True])
def test_ties_of_a_sum_go_up(constant):
    graph, x, half = Graph(), np.arange(-128, 128, dtype=np.int8), {"scaling": scaling(0.5)}
    one = (graph.constant if constant else graph.input)(np.int8([1]), **half)
    graph.output(graph.add("ADD", [graph.input(x, **half), one], dtype="int8", scaling=scaling(1)))
    assert_same(run(write(graph), graph.feed), (x.astype(int) + 2) // 2)


@pytest.mark.parametrize(("dtype", "zero_point"), [("int4", -2), ("uint4", 6)])
def test_activations_of_four_bits_saturate(dtype, zero_point):
    graph = Graph()
    x = graph.input(np.float32([-20, -3, 0.25, 4.5, 20]))
    narrow = graph.add("QUANTIZE", [x], dtype=dtype, scaling=scaling(0.5, zero_point))
    graph.output(graph.add("DEQUANTIZE", [narrow]))
    assert_same(run(write(graph), graph.feed), np.float32([-3, -3, 0.5, 4.5, 4.5]))


def test_unsigned_weights_of_four_bits_keep_their_zero_point():
    graph, x = Graph(), np.float32([[0, 255]])
    fields = {"dtype": "uint4", "shape": (1, 2), "scaling": scaling(1, 8)}
    weights = graph.constant(np.uint8([0x3F]), **fields)
    graph.output(graph.add("FULLY_CONNECTED", [graph.input(x), weights]))
    assert_same(run(write(graph), [x]), np.float32([[255 * (3 - 8)]]))


def test_quantized_transposed_convolution_to_a_size_given_at_run_time():
    graph, fields = Graph(), {"scaling": scaling(1)}
    size = graph.input(np.int32([1, 5, 5, 1]))
    x = graph.input(np.ones((1, 3, 3, 1), np.int8), **fields)
    weights = graph.constant(np.ones((1, 3, 3, 1), np.int8), **fields)
    options = ("TransposeConv", {"stride_x": 2, "stride_y": 2})
    graph.output(graph.add("TRANSPOSE_CONV", [size, weights, x], options, dtype="int8", **fields))
    overlaps = [1, 2, 1, 2, 1]
    assert_same(run(write(graph), graph.feed), np.outer(overlaps, overlaps)[None, ..., None])


@pytest.mark.parametrize(
    ("code", "mean", "deviation"),
    [("RANDOM_STANDARD_NORMAL", 0, 1), ("RANDOM_UNIFORM", 0.5, 12**-0.5)],
)
def test_random_numbers(code, mean, deviation):
    graph = Graph()
    graph.output(graph.add(code, [graph.input(np.int32([200, 200]))], dtype="float32"))
    (y,) = run(write(graph), graph.feed)
    assert y.shape == (200, 200)
    np.testing.assert_allclose([y.mean(), y.std()], [mean, deviation], atol=0.02)
