"""What versions of Keras that no longer install wrote, and what they computed."""

import base64

import numpy as np
import pytest
from keras_files import (
    assert_near,
    correlate,
    functional,
    gru,
    layer,
    lstm,
    noise,
    old_hard_sigmoid,
    sequential,
    sigmoid,
    write_h5,
)

import forerun


@pytest.fixture
def run(tmp_path):
    def run(model, weights, *inputs, **options):
        return forerun.load(write_h5(tmp_path / "model.h5", model, weights, **options))(*inputs)

    return run


def keras_1(*layers):
    return {"class_name": "Sequential", "config": list(layers)}


def keras_1_recurrent(kind, **config):
    options = {"activation": "tanh", "inner_activation": "hard_sigmoid", "return_sequences": False}
    return layer(kind, "cell", output_dim=3, input_dim=4, input_length=5, **options | config)


def per_gate(weights, order):
    return [np.split(array, len(order), -1)[gate] for gate in order for array in weights]


@pytest.mark.parametrize("consume_less", ["cpu", "gpu"])
def test_keras_1_lstm(run, consume_less):
    x, weights = noise(2, 5, 4), [noise(4, 12), noise(3, 12), noise(12)]
    stored = weights if consume_less == "gpu" else per_gate(weights, [0, 2, 1, 3])
    model = keras_1(keras_1_recurrent("LSTM", consume_less=consume_less))
    expected = lstm(x, *weights, gate=old_hard_sigmoid)[:, -1]
    assert_near(run(model, {"cell": stored}, x, version="1.2.2"), expected)


def test_keras_1_bidirectional_gru(run):
    x = noise(2, 5, 4)
    ahead, back = ([noise(4, 9, seed=s), noise(3, 9, seed=s), noise(9, seed=s)] for s in (1, 2))
    model = keras_1(
        layer("Bidirectional", "both", layer=keras_1_recurrent("GRU"), merge_mode="sum")
    )
    stored = {"both": per_gate(ahead, [0, 1, 2]) + per_gate(back, [0, 1, 2])}
    expected = gru(x, *ahead, gate=old_hard_sigmoid) + gru(x[:, ::-1], *back, gate=old_hard_sigmoid)
    assert_near(run(model, stored, x, version="1.2.2"), expected)


@pytest.mark.parametrize("backend", ["theano", "tensorflow"])
@pytest.mark.parametrize("ordering", ["th", "tf"])
def test_keras_1_convolution(run, backend, ordering):
    x, kernel, bias = noise(2, 6, 7, 3), noise(2, 3, 3, 4), noise(4)
    first = ordering == "th"
    fed = x.transpose(0, 3, 1, 2) if first else x
    model = keras_1(
        layer(
            "ZeroPadding2D", "pad", padding=[1, 0, 0, 1], batch_input_shape=[None, *fed.shape[1:]]
        ),
        layer(
            "Convolution2D",
            "conv",
            **{"nb_filter": 4, "nb_row": 2, "nb_col": 3, "subsample": [2, 2]},
            **{"border_mode": "same", "dim_ordering": ordering},
        ),
    )
    stored = {"conv": [kernel.transpose(3, 2, 0, 1) if first else kernel, bias]}
    got = run(model, stored, fed, version="1.2.2", backend=backend)

    padded = np.pad(x, ((0, 0), (1, 0), (0, 1), (0, 0)))
    if backend == "theano":
        expected = correlate(padded, kernel[::-1, ::-1], ((1, 0), (1, 1)), stride=2)
    else:
        expected = correlate(padded, kernel, ((0, 1), (0, 1)), stride=2)
    assert_near(got.transpose(0, 2, 3, 1) if first else got, expected + bias)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (3, 2, 0, 1)])
def test_keras_1_convolution_1d_has_a_kernel_of_rank_4(run, axes):
    x, kernel = noise(2, 8, 3), noise(2, 1, 3, 4)
    model = keras_1(
        layer("Convolution1D", "conv", nb_filter=4, filter_length=2, bias=False, input_dim=3)
    )
    model["config"][0]["config"]["input_length"] = None
    got = run(model, {"conv": [kernel.transpose(axes)]}, x, version="1.1.0")
    assert_near(got, correlate(x[:, :, None], kernel)[:, :, 0])


def test_keras_1_deconvolution_has_the_stated_size(run):
    x, kernel = noise(1, 3, 3, 2), noise(3, 3, 2, 4)
    options = {"nb_filter": 4, "nb_row": 3, "nb_col": 3, "subsample": [2, 2], "bias": False}
    options |= {"border_mode": "same", "dim_ordering": "tf", "output_shape": [1, 6, 6, 4]}
    model = keras_1(layer("Deconvolution2D", "up", batch_input_shape=x.shape, **options))
    spread = np.zeros((1, 6, 6, 2))
    spread[:, ::2, ::2] = x
    expected = correlate(spread, kernel[::-1, ::-1], ((2, 0), (2, 0)))
    assert_near(run(model, {"up": [kernel]}, x, version="1.2.2"), expected)


@pytest.mark.parametrize(
    ("mode", "merge"),
    [
        ("sum", np.add),
        ("max", np.maximum),
        ("concat", lambda a, b: np.hstack([a, b])),
        ("dot", lambda a, b: (a * b).sum(-1, keepdims=True)),
    ],
)
def test_keras_1_sequential_that_starts_with_a_merge(run, mode, merge):
    def branch(name, width):
        return keras_1(layer("Dense", name, output_dim=3, input_dim=width, bias=False))

    branches = [branch("left", 4), branch("right", 5)]
    model = keras_1(
        layer("Merge", "merge", mode=mode, concat_axis=-1, dot_axes=-1, layers=branches)
    )
    a, b, weights = noise(2, 4), noise(2, 5), {"left": [noise(4, 3)], "right": [noise(5, 3)]}
    assert_near(run(model, weights, a, b, version="1.2.2"), merge(a @ noise(4, 3), b @ noise(5, 3)))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3)])
def test_highway(run, order):
    x = noise(2, 4)
    weights = [noise(4, 4), noise(4, 4, seed=1), noise(4), noise(4, seed=1)]
    model = keras_1(layer("Highway", "road", init="uniform", activation="tanh", input_dim=4))
    gate = sigmoid(x @ weights[1] + weights[3])
    expected = gate * np.tanh(x @ weights[0] + weights[2]) + (1 - gate) * x
    assert_near(run(model, {"road": [weights[at] for at in order]}, x, version="1.2.2"), expected)


def test_maxout(run):
    x, kernel, bias = noise(2, 4), noise(3, 4, 5), noise(3, 5)
    model = keras_1(layer("MaxoutDense", "most", output_dim=5, nb_feature=3, input_dim=4))
    expected = (np.einsum("bi,pio->bpo", x, kernel) + bias).max(1)
    assert_near(run(model, {"most": [kernel, bias]}, x, version="1.2.2"), expected)


@pytest.mark.parametrize(
    ("version", "backend", "divisor"),
    [
        ("1.0.4", "tensorflow", lambda s: s + 0.1),
        ("1.0.6", "theano", lambda s: s + 0.1),
        ("1.0.6", "tensorflow", lambda s: np.sqrt(s + 0.1)),
        ("1.0.7", "theano", lambda s: np.sqrt(s) + 0.1),
        ("1.2.2", "theano", lambda s: np.sqrt(s + 0.1)),
    ],
)
def test_keras_1_batch_normalization(run, version, backend, divisor):
    x, (scale, bias, mean, spread) = noise(2, 4), np.abs(noise(4, 4))
    model = keras_1(layer("BatchNormalization", "norm", epsilon=0.1, batch_input_shape=[None, 4]))
    got = run(model, {"norm": [scale, bias, mean, spread]}, x, version=version, backend=backend)
    assert_near(got, (x - mean) / divisor(spread) * scale + bias)


@pytest.mark.parametrize(("kind", "gates"), [("CuDNNLSTM", 4), ("CuDNNGRU", 3)])
def test_cudnn_layers(run, kind, gates):
    def as_cudnn(kernel):
        return np.hstack([block.T.reshape(block.shape) for block in np.hsplit(kernel, gates)])

    x, kernel, recurrent = noise(2, 5, 4), noise(4, 3 * gates), noise(3, 3 * gates)
    biases = noise(2, 3 * gates)
    model = sequential(layer(kind, "cell", units=3, return_sequences=False))
    got = run(model, {"cell": [as_cudnn(kernel), as_cudnn(recurrent), biases.ravel()]}, x)
    if gates == 4:
        assert_near(got, lstm(x, kernel, recurrent, biases.sum(0))[:, -1])
    else:
        assert_near(got, gru(x, kernel, recurrent, *biases))


@pytest.mark.parametrize(("version", "slope"), [("2.15.0", 0.2), ("3.0.0", 1 / 6)])
def test_hard_sigmoid(run, version, slope):
    x = 8 * noise(2, 9)
    model = sequential(layer("Activation", "gate", activation="hard_sigmoid", trainable=True))
    assert_near(run(model, {}, x, version=version), np.clip(slope * x + 0.5, 0, 1))


@pytest.mark.parametrize(
    ("version", "expected"), [("2.2.4", [0, 2, 4, 4]), ("2.2.4-tf", [0, 1, 3, 4])]
)
def test_bilinear_upsampling(run, version, expected):
    model = sequential(layer("UpSampling2D", "up", size=[1, 2], interpolation="bilinear"))
    got = run(model, {}, np.array([0, 4], np.float32).reshape(1, 1, 2, 1), version=version)
    assert got.ravel().tolist() == expected


@pytest.mark.parametrize(("version", "zeroes"), [("2.2.4", False), ("2.2.4-tf", True)])
def test_bidirectional_on_masked_steps(run, version, zeroes):
    mask = np.array([[False, True, False, True, False]])
    x, weights = noise(1, 5, 4) * mask[..., None], [noise(4, 12), noise(3, 12), noise(12)]
    cell = layer("LSTM", "cell", units=3, activation="tanh", return_sequences=True)
    model = sequential(
        layer("Masking", "mask"), layer("Bidirectional", "both", layer=cell, merge_mode="sum")
    )
    model["config"]["build_input_shape"] = [None, 5, 4]
    backwards = lstm(x[:, ::-1], *weights, mask=mask[:, ::-1])[:, ::-1]
    expected = lstm(x, *weights, mask=mask) + backwards
    got = run(model, {"both": weights * 2}, x, version=version)
    assert_near(got, expected * mask[..., None] if zeroes else expected)


def test_tensorflow_op_layers(run):
    def operator(op, constants, **attributes):
        node = {"op": op, "attr": attributes | {"T": {"type": "DT_FLOAT"}}}
        return layer("TensorFlowOpLayer", op, node_def=node, constants=constants)

    window = {"list": {"i": ["1", "2", "1", "1"]}}
    valid = {"s": base64.b64encode(b"VALID").decode()}
    model = functional(
        [None, 4, 3, 2],
        (operator("Sub", {"0": 1.5}), "x"),
        (operator("MaxPool", {}, ksize=window, strides=window, padding=valid), "Sub"),
        (operator("Mean", {"1": [2]}, keep_dims={"b": True}), "MaxPool"),
        (operator("ConcatV2", {"2": 2}), "MaxPool", "Mean"),
        (operator("LeakyRelu", {}, alpha={"f": 0.25}), "ConcatV2"),
    )
    x = 4 * noise(2, 4, 3, 2)
    pooled = (1.5 - x).reshape(2, 2, 2, 3, 2).max(2)
    joined = np.concatenate([pooled, pooled.mean(2, keepdims=True)], 2)
    assert_near(run(model, {}, x, version="2.2.4-tf"), np.maximum(joined, joined / 4))


def test_a_sequential_saved_without_a_shape_takes_any(run):
    kernel = noise(12, 2)
    model = sequential(layer("Flatten", "flat"), layer("Dense", "out", units=2, use_bias=False))
    for x in (noise(2, 3, 4), noise(1, 2, 2, 3)):
        got = run(model, {"out": [kernel]}, x, version="2.1.6-tf")
        assert_near(got, x.reshape(len(x), -1) @ kernel)


def test_numbers_as_python_and_numpy_write_them(run):
    top = {"type": "ndarray", "value": 6.0}
    model = sequential(
        layer("ReLU", 'NaN \\" Infinity', max_value=float("inf"), seed=float("nan")),
        layer("ReLU", "six", max_value=top),
    )
    assert run(model, {}, np.array([[-1, 3, 9]], np.float32)).tolist() == [[0, 3, 6]]


def calling(function, dtype="float32", **keywords):
    model = functional([None, 2], (layer("TFOpLambda", "y", function=function), "x"))
    model["config"]["layers"][0]["config"]["dtype"] = dtype
    model["config"]["layers"][1]["inbound_nodes"] = [["x", 0, 0, keywords]]
    return model


def test_a_sum_of_exponentials_may_be_zero_or_infinite(run):
    x = np.float32([[-np.inf, -np.inf], [np.inf, 1], [-np.inf, 0]])
    got = run(calling("math.reduce_logsumexp", axis=1), {}, x)
    np.testing.assert_array_equal(got, [-np.inf, np.inf, 0])


def test_the_mean_of_integers_is_rounded_towards_zero(run):
    got = run(calling("math.reduce_mean", "int32", axis=1), {}, np.int32([[1, 2], [-1, -2]]))
    np.testing.assert_array_equal(got, np.int32([1, -1]), strict=True)


def test_an_old_name_for_the_axis_is_not_ignored(run):
    powers = np.exp(noise(3, 2))
    assert_near(
        run(calling("compat.v1.math.softmax", dim=0), {}, noise(3, 2)), powers / powers.sum(0)
    )


def test_tensorflow_does_not_turn_integers_grey_as_it_does_floats(run):
    model = calling("image.rgb_to_grayscale", "uint8")
    model["config"]["layers"][0]["config"]["batch_input_shape"] = [None, 2, 2, 3]
    with pytest.raises(forerun.Error, match="rgb_to_grayscale of uint8"):
        run(model, {}, np.ones((1, 2, 2, 3), np.uint8))


def test_keys_that_are_left_out_take_the_constructors_defaults(run):
    x, weights = noise(2, 5, 4), [noise(4, 9), noise(3, 9)]
    cell = layer("GRU", "cell", units=3, use_bias=False, return_sequences=False, trainable=True)
    both = layer("Bidirectional", "both", layer=cell, batch_shape=[None, 5, 4], trainable=True)
    expected = np.hstack([gru(steps, *weights, 0, 0) for steps in (x, x[:, ::-1])])
    assert_near(run(sequential(both), {"both": weights * 2}, x, version="3.5.0"), expected)


@pytest.mark.parametrize(("version", "gate"), [("2.15.0", old_hard_sigmoid), ("3.5.0", sigmoid)])
def test_the_default_gate_of_a_convolutional_lstm(run, version, gate):
    x, weights = noise(2, 5, 4), [noise(4, 12), noise(3, 12), noise(12)]
    options = {"filters": 3, "kernel_size": 1, "return_sequences": True, "trainable": True}
    model = sequential(layer("ConvLSTM1D", "cell", batch_shape=[None, 5, 1, 4], **options))
    stored = {"cell": [weights[0][None], weights[1][None], weights[2]]}
    got = run(model, stored, x[:, :, None], version=version)
    assert_near(got[:, :, 0], lstm(x, *weights, gate=gate))


def with_states(entry, count, outputs):
    """A model that gives a recurrent layer `count` initial states, which are its inputs too."""
    states = [f"state{index}" for index in range(count)]
    model = functional([None, 5, 4], (layer("Masking", "masked"), "x"), (entry, "masked", *states))
    model["config"]["layers"] += [
        layer("InputLayer", name, batch_input_shape=[None, 3]) for name in states
    ]
    model["config"]["input_layers"] += [[name, 0, 0] for name in states]
    model["config"]["output_layers"] = [["cell", 0, index] for index in range(outputs)]
    return model


@pytest.mark.parametrize(
    ("version", "order"), [("2.2.2", slice(None, None, -1)), ("2.2.4", slice(None))]
)
def test_stacked_cells_once_listed_their_states_backwards(run, version, order):
    cells = [layer("SimpleRNNCell", name, units=3, use_bias=False) for name in "ab"]
    stack = layer(
        "RNN",
        "cell",
        cell=layer("StackedRNNCells", "stack", cells=cells),
        return_sequences=False,
        return_state=True,
    )
    weights = [noise(4, 3), noise(3, 3), noise(3, 3, seed=1), noise(3, 3, seed=2)]
    x, states = noise(2, 5, 4), [noise(2, 3), noise(2, 3, seed=1)]
    _, *got = run(with_states(stack, 2, 3), {"cell": weights}, x, *states[order], version=version)
    for step in range(5):
        states[0] = np.tanh(x[:, step] @ weights[0] + states[0] @ weights[1])
        states[1] = np.tanh(states[0] @ weights[2] + states[1] @ weights[3])
    assert_near(np.stack(got), np.stack(states[order]))


@pytest.mark.parametrize(("version", "share"), [("2.2.4", 1), ("2.2.5", 0)])
def test_masked_steps_at_the_start_once_gave_the_state(run, version, share):
    cell = layer("SimpleRNN", "cell", units=3, use_bias=False, return_sequences=True)
    x, state, weights = noise(2, 5, 4), noise(2, 3), [noise(4, 3), noise(3, 3)]
    x[:, :2] = 0
    y = run(with_states(cell, 1, 1), {"cell": weights}, x, state, version=version)
    first = np.tanh(x[:, 2] @ weights[0] + state @ weights[1])
    assert_near(y[:, :3], np.stack([share * state, share * state, first], 1))
