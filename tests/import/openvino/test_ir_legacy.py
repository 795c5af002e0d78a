"""The layers of IR 2 to 7, against their definitions in NumPy."""

import itertools
from xml.etree.ElementTree import SubElement

import numpy as np
import pytest
from ir_writer import Network, Port, spelled

import forerun

numbers = np.random.default_rng(0)


def floats(*shape, low=-1.0):
    """They are exact in float16, so the same values serve both precisions."""
    return numbers.uniform(low, 1, shape).astype(np.float16).astype(np.float32)


X, Y, ROWS = floats(2, 4, 6, 5), floats(2, 4, 6, 5), floats(3, 4)
KERNEL, SCALE, BIAS = floats(4, 2, 3, 2), floats(4, low=0.2), floats(4)
MATRIX = floats(4, 120)


def column(vector):
    return vector[:, None, None]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def windows(x, taps, strides, pads, fill=0.0):
    padded = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, taps, (2, 3))[
        :, :, :: strides[0], :: strides[1]
    ]


def convolved(strides, pads):
    grouped = windows(X, (3, 2), strides, pads)
    grouped = grouped.reshape(2, 2, 2, *grouped.shape[2:])
    result = np.einsum("ngihwyx,goiyx->ngohw", grouped, KERNEL.reshape(2, 2, 2, 3, 2))
    return result.reshape(2, 4, *result.shape[3:]) + column(BIAS)


def deconvolved():
    result = np.zeros((2, 4, 13, 10))
    for channel, output, y, x in np.ndindex(KERNEL.shape):
        result[:, channel // 2 * 2 + output, y : y + 11 : 2, x : x + 9 : 2] += (
            X[:, channel] * KERNEL[channel, output, y, x]
        )
    return result[:, :, 1:-1] + column(BIAS)


def caffe_average():
    """The padding counts, and the row that rounding up adds beyond it does not."""
    padded = np.pad(X, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.nanmean(windows(padded, (3, 3), (2, 2), [(0, 1), (0, 0)], np.nan), (4, 5))


def interpolated(rows, columns):
    along = np.apply_along_axis(lambda line: np.interp(rows, range(6), line), 2, X)
    return np.apply_along_axis(lambda line: np.interp(columns, range(5), line), 3, along)


def local_norm():
    squares = np.pad(X**2, [(0, 0), (1, 1), (0, 0), (0, 0)])
    return X / (1 + 0.9 / 3 * (squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:])) ** 0.75


def best_two():
    order = np.argsort(-ROWS, 1)[:, :2]
    return np.stack([order, np.take_along_axis(ROWS, order, 1)], 1)


WEIGHTED = {"blobs": {"biases": BIAS, "weights": KERNEL}, "output": 4, "group": 2}
XY = {"kernel__y": 3, "kernel__x": 2, "stride__y": 2, "stride__x": 1, "pad__y": 1, "pad__x": 0}
POOL = {"kernel": [3, 3], "strides": [2, 2]}
SCALED = {"weights": SCALE, "biases": BIAS}

# The type, the inputs (a list is a constant), the attributes, and the outputs.
LAYERS = [
    ("Convolution", [X], WEIGHTED | XY, convolved((2, 1), [(1, 1), (0, 0)])),
    (
        "Convolution",
        [X],
        WEIGHTED | XY | {"pad__b": 2, "pad__r": 1},
        convolved((2, 1), [(1, 2), (0, 1)]),
    ),
    ("Convolution", [X], WEIGHTED | XY, convolved((2, 1), [(1, 2), (0, 1)])),
    (
        "Convolution",
        [X],
        WEIGHTED | {"kernel": [3, 2], "strides": [2, 2], "auto_pad": "same_upper"},
        convolved((2, 2), [(0, 1), (0, 1)]),
    ),
    ("Deconvolution", [X], WEIGHTED | XY | {"stride__x": 2}, deconvolved()),
    (
        "Pooling",
        [X],
        POOL | {"pool__method": "max"},
        windows(X, (3, 3), (2, 2), [(0, 1), (0, 0)], -9).max((4, 5)),
    ),
    (
        "Pooling",
        [X],
        POOL | {"pool__method": "avg", "pads_begin": [1, 1], "exclude__pad": "false"},
        caffe_average(),
    ),
    (
        "Pooling",
        [X],
        {"kernel__y": 6, "kernel__x": 5, "pool__method": "avg"},
        X.mean((2, 3), keepdims=True),
    ),
    (
        "FullyConnected",
        [X],
        {"out__size": 4, "blobs": {"weights": MATRIX, "biases": BIAS}},
        X.reshape(2, -1) @ MATRIX.T + BIAS,
    ),
    (
        "FullyConnected",
        [X[0]],
        {"out__size": 4, "blobs": {"weights": MATRIX[:, :5]}},
        X[0] @ MATRIX[:, :5].T,
    ),
    (
        "Gemm",
        [ROWS, ROWS, ROWS[:, :3]],
        {"alpha": 2, "beta": 3, "transpose_b": "True"},
        2 * ROWS @ ROWS.T + 3 * ROWS[:, :3],
    ),
    ("ScaleShift", [X], {"blobs": SCALED}, X * column(SCALE) + column(BIAS)),
    (
        "BatchNormalization",
        [X],
        {"blobs": SCALED, "epsilon": 0.1},
        (X - column(BIAS)) / np.sqrt(column(SCALE) + 0.1),
    ),
    ("Power", [X], {"scale": 2, "shift": 3, "power": 0.5}, np.sqrt(2 * X + 3)),
    ("Eltwise", [X, Y, X], {"operation": "sum", "coeff": [1, -2, 0.5]}, 1.5 * X - 2 * Y),
    ("Eltwise", [X, Y[:, :, :1, :1]], {"operation": "mul", "coeff": ""}, X * Y[:, :, :1, :1]),
    ("Eltwise", [X, Y], {"operation": "greater"}, X > Y),
    ("Eltwise", [X, Y], {"operation": "squared_diff"}, (X - Y) ** 2),
    ("ReLU", [X], {"negative_slope": 0.1}, np.maximum(X, 0.1 * X)),
    ("ReLU6", [X], {"n": 0.5}, X.clip(0, 0.5)),
    ("PReLU", [X], {"blobs": {"weights": BIAS}}, np.where(X < 0, X * column(BIAS), X)),
    ("Activation", [X], {"type": "elu", "alpha": 0.5}, np.where(X < 0, 0.5 * np.expm1(X), X)),
    ("Logistic", [X], {}, sigmoid(X)),
    ("TanH", [X], {}, np.tanh(X)),
    ("Norm", [X], {"alpha": 0.9, "beta": 0.75, "local__size": 3, "region": "across"}, local_norm()),
    (
        "Normalize",
        [X],
        {"blobs": {"weights": SCALE}, "eps": 0.1, "across_spatial": 0},
        X * column(SCALE) / np.sqrt((X**2).sum(1, keepdims=True) + 0.1),
    ),
    (
        "Interp",
        [X],
        {"pad_beg": 0, "pad_end": 0},
        interpolated(np.linspace(0, 5, 9), np.linspace(0, 4, 7)),
    ),
    ("Interp", [X], {"align_corners": 0}, interpolated(np.arange(12) / 2, np.arange(10) / 2)),
    ("Resample", [X], {"type": "caffe.ResampleParameter.NEAREST"}, X.repeat(3, 2).repeat(3, 3)),
    (
        "Resample",
        [X],
        {"type": "caffe.ResampleParameter.LINEAR"},
        interpolated(np.arange(12) / 2 - 0.25, np.arange(10) / 2 - 0.25),
    ),
    ("Crop", [X], {"axis": [2, 3], "offset": [1, 2], "dim": [4, 3]}, X[:, :, 1:5, 2:]),
    ("Crop", [X], {"axis": 1, "crop_begin": 1, "crop_end": 2}, X[:, 1:2]),
    ("Slice", [X], {"axis": 2}, X[:, :, :1], X[:, :, 1:]),
    ("Tile", [X], {"axis": 2, "tiles": 2}, np.tile(X, (2, 1))),
    ("Permute", [X], {"order": [0, 2, 3, 1]}, X.transpose(0, 2, 3, 1)),
    ("Flatten", [X], {"axis": 1}, X.reshape(2, -1)),
    ("Reshape", [X], {"dim": [0, -1, 3]}, X.reshape(2, -1, 3)),
    (
        "Pad",
        [ROWS],
        {"pads_begin": [1, 0], "pads_end": [0, 2], "pad_mode": "constant", "pad_value": 3},
        np.pad(ROWS, [(1, 0), (0, 2)], constant_values=3),
    ),
    (
        "StridedSlice",
        [ROWS, [1, 1], [2, 3], [1, 1]],
        {"begin_mask": [1, 0], "end_mask": [0, 1]},
        ROWS[1:, :3],
    ),
    ("Gather", [ROWS, np.float32([3, 0])], {"axis": 1}, ROWS[:, [3, 0]]),
    ("OneHot", [np.int32([2, 0])], {"depth": 3, "on_value": 2}, 2 * np.eye(3)[[2, 0]]),
    ("ArgMax", [X], {"axis": 1, "top_k": 1, "out_max_val": 0}, X.argmax(1, keepdims=True)),
    ("ArgMax", [ROWS], {"top_k": 2, "out_max_val": 1}, best_two()),
    ("ReduceSumSquare", [X, [1, 3]], {}, (X**2).sum((1, 3), keepdims=True)),
    ("ReduceLogSumExp", [X, [1]], {"keep_dims": "False"}, np.log(np.exp(X).sum(1))),
    (
        "CTCGreedyDecoder",
        [np.float32(np.eye(3)[[1, 1, 2, 1, 0]][:, None]), np.float32([[0], [1], [1], [1], [1]])],
        {},
        np.reshape([1, 1, 0, -1, -1], (1, 5, 1, 1)),
    ),
]


def assert_close(got, expected):
    got = got if isinstance(got, tuple) else [got]
    for ours, theirs in zip(got, expected, strict=True):
        assert (ours.dtype, ours.shape) == (np.float32, theirs.shape)
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("row", LAYERS, ids=[row[0] for row in LAYERS])
def test_layer(row, dtype, tmp_path):
    kind, inputs, attributes, *expected = row
    network = Network(dtype=dtype)
    ports = [network.constant(x) if isinstance(x, list) else network.input(x) for x in inputs]
    network.add(kind, ports, *[y.shape for y in expected], **attributes)
    assert_close(network.load(tmp_path)(*[x for x in inputs if not isinstance(x, list)]), expected)


def test_version_2_lists_a_crop_for_each_axis(tmp_path):
    network = Network(version=2)
    network.add("Crop", [network.input(X)], (2, 4, 3, 2))
    data = network.layers[1].find("data")
    data.tag = "crop-data"
    for axis, offset, extent in [(2, 1, 3), (3, 3, 2)]:
        SubElement(data, "crop", spelled({"axis": axis, "offset": offset, "dim": extent}))
    assert_close(network.load(tmp_path)(X), [X[:, :, 1:4, 3:]])


STEPS, HIDDEN, CELL = floats(2, 5, 3), floats(2, 4), floats(2, 4)
LSTM = {"hidden_size": 4, "blobs": {"weights": floats(16, 7), "biases": floats(16)}}


def lstm(backwards):
    """The sequence, and the last hidden and cell states."""
    hidden, cell, sequence = HIDDEN, CELL, np.zeros((2, 5, 4))
    for step in range(5)[:: -1 if backwards else 1]:
        gates = (
            np.hstack([STEPS[:, step], hidden]) @ LSTM["blobs"]["weights"].T
            + LSTM["blobs"]["biases"]
        )
        forget, enter, candidate, leave = np.split(gates, 4, 1)
        cell = sigmoid(forget) * cell + sigmoid(enter) * np.tanh(candidate)
        sequence[:, step] = hidden = sigmoid(leave) * np.tanh(cell)
    return sequence, hidden, cell


def test_lstm_sequence(tmp_path):
    network = Network()
    ports = [network.input(x) for x in (STEPS, HIDDEN, CELL)]
    network.add("LSTMSequence", ports, (2, 5, 4), (2, 4), (2, 4), direction="Backward", **LSTM)
    assert_close(network.load(tmp_path)(STEPS, HIDDEN, CELL), lstm(backwards=True))


@pytest.mark.parametrize(
    ("backwards", "last"), list(itertools.product([False, True], ["Reshape", "Copy"]))
)
def test_tensor_iterator(backwards, last, tmp_path):
    """With a Copy in it the body is more than a cell, and runs as a loop."""
    network = Network(version=5)
    body = Network(outer=network)
    item = body.add("Reshape", [Port(None, 0, (2, 1, 3))], (2, 3), dim=[-1, 3])
    hidden, cell = body.add(
        "LSTMCell", [item, *[Port(None, 0, (2, 4))] * 2], (2, 4), (2, 4), **LSTM
    )
    result = body.add(last, [body.add("Reshape", [hidden], (2, 1, 4))], (2, 1, 4))

    network.add(
        "TensorIterator",
        [network.input(x) for x in (STEPS, HIDDEN, CELL)],
        (2, 5, 4),
        (2, 4),
        (2, 4),
    )
    layer = network.layers[-1]
    layer.append(body.root)
    walk = {"axis": 1} | ({"start": -1, "end": 0, "stride": -1} if backwards else {})
    states = [Port(hidden.layer, port, ()) for port in (1, 2)]
    rules, back_edges = SubElement(layer, "port_map"), SubElement(layer, "back_edges")
    for outer, inner in enumerate([Port(0, 0, ()), *states, result, hidden, cell]):
        rule = {
            "external_port_id": outer,
            "internal_layer_id": inner.layer,
            "internal_port_id": inner.port,
        }
        SubElement(
            rules,
            "input" if outer < 3 else "output",
            spelled(rule | (walk if outer % 3 == 0 else {})),
        )
    for source, target in zip((hidden, cell), states, strict=True):
        body.connect(source, target, back_edges)

    model = network.load(tmp_path)
    assert_close(model(STEPS, HIDDEN, CELL), lstm(backwards))
    steps = model.profile(
        {info.name: x for info, x in zip(model.inputs, (STEPS, HIDDEN, CELL), strict=True)}
    )
    assert any(step.op == "ListSet" for step in steps) == (last == "Copy")


def test_memory_carries_state(tmp_path):
    network = Network()
    total = network.add(
        "Eltwise",
        [network.input(ROWS), network.add("Memory", [], ROWS.shape, id="m", index=1)],
        ROWS.shape,
    )
    network.add("Memory", [total], id="m", index=0)
    network.add("Copy", [total], ROWS.shape)
    model = network.load(tmp_path)
    for count in (1, 2, 3):
        assert_close(model(ROWS), [count * ROWS])


def fill_network(rank, value):
    network = Network(version=2)
    ports = [network.input(np.ones(rank, np.int32)), network.input(value)]
    return network, network.add("Fill", ports, [1] * rank, name="filled", dtype=value.dtype.name)


@pytest.mark.parametrize("rank", range(1, 7))
@pytest.mark.parametrize("value", [np.int32([-7]), np.float32([0.5])])
def test_fill(rank, value, tmp_path):
    model = fill_network(rank, value)[0].load(tmp_path)
    for dims in (numbers.integers(1, 4, rank), numbers.integers(0, 3, rank)):
        np.testing.assert_array_equal(model(dims, value), np.full(dims, value[0]), strict=True)


@pytest.mark.parametrize(
    ("dims", "cause"), [([2, -1], "negative"), ([2**31 - 1] * 2, "too large|limit|memory")]
)
def test_fill_refuses_bad_dims(dims, cause, tmp_path):
    model = fill_network(2, np.float32([1]))[0].load(tmp_path)
    with pytest.raises(forerun.Error, match=f'"filled".*({cause})'):
        model(dims, np.float32([1]))


def test_reshapes_follow_a_shape_that_depends_on_data(tmp_path):
    network, filled = fill_network(3, np.float32([1]))
    network.add("Flatten", [filled], (1, 1), axis=1)
    network.add("Reshape", [filled], (1, 1, 1, 1), axis=1, num_axes=1, dim=[2, -1])
    outputs = network.load(tmp_path)([3, 4, 5], np.float32([1]))
    assert [y.shape for y in outputs] == [(3, 20), (3, 2, 2, 5)]


def test_a_binary_convolution_reads_its_blob_as_bits(tmp_path):
    x, bits = floats(1, 16, 3, 2), floats(5, 16) > 0
    network = Network(version=4)
    blobs = {"weights": np.packbits(bits, bitorder="little")}
    network.add("BinaryConvolution", [network.input(x)], (1, 5, 3, 2), dtype="uint8", blobs=blobs,
                mode="xnor-popcount", kernel=(1, 1), output=5)  # fmt: skip
    network.layers[1].set("precision", "FP32")
    expected = np.einsum("nihw,oi->nohw", np.where(x > 0, 1, -1), np.where(bits, 1, -1))
    np.testing.assert_array_equal(network.load(tmp_path)(x), expected)


def with_means(folder, means, **attributes):
    """`means` has the attributes of each channel's <mean>. The pictures of means are Y[0]."""
    network = Network()
    network.weights += Y[0].tobytes()
    network.input(ROWS, "other")
    network.add("ReLU", [network.input(X, "data")], X.shape)
    element = SubElement(network.root, "pre-process", spelled(attributes))
    for channel, mean in reversed(list(enumerate(means))):
        SubElement(SubElement(element, "channel", id=str(channel)), "mean", spelled(mean))
    return network.load(folder)


def test_means_are_subtracted_from_the_picture(tmp_path):
    numbers = [{"value": mean} for mean in BIAS.tolist()]
    got = with_means(tmp_path, numbers)(ROWS, X)
    np.testing.assert_array_equal(got, np.maximum(X - column(BIAS), 0))
    pictures = [{"offset": 120 * channel, "size": 120} for channel in range(4)]
    model = with_means(tmp_path, pictures, reference__layer__name="data", mean__precision="FP32")
    np.testing.assert_array_equal(model(ROWS, X), np.maximum(X - Y[0], 0))
    with pytest.raises(forerun.Error, match="3 of 4 channels have a mean"):
        with_means(tmp_path, numbers[:3])
