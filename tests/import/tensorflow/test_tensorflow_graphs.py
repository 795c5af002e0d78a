"""Frozen graphs: operators, control flow, cuts and refusals."""

import contextlib
import random

import numpy as np
import pytest
from tensorflow_files import FILES, arrays, constant, field, function, graph, node, placeholder

import forerun

GRAPHS = sorted(name for name in FILES if name.startswith("operators/") and name.endswith(".pb"))
X = np.float32([[1, -2], [3, 4]])


def load_case(name):
    data = arrays(name.rpartition("/")[0])
    feed = {key: data.pop(key) for key in list(data) if key.startswith("x")}
    return forerun.load(FILES[name], inputs=list(feed), outputs=list(data)), feed, data


def refusal(file, **options):
    with pytest.raises(forerun.Error) as caught:
        forerun.load(file, **options)
    return str(caught.value)


@pytest.mark.parametrize("name", GRAPHS)
def test_gives_tensorflows_answer(name):
    model, feed, expected = load_case(name)
    for key, got in model.run(feed).items():
        np.testing.assert_allclose(got, expected[key], 1e-4, 1e-5, err_msg=key, strict=True)


def steps_of(case):
    model, feed, _ = load_case(f"operators/{case}/static.pb")
    return [step.op for step in model.profile(feed)]


@pytest.mark.parametrize("cell", ["lstm", "gru", "simple"])
@pytest.mark.parametrize(
    "case",
    [
        "rnn-{}-frames",
        "rnn-{}-functional",
        "rnn-lengths-{}-frames",
        "rnn-stacked-{}",
        "rnn-unrolled-{}",
        "rnn-unrolled-backwards-{}",
    ],
)
def test_a_cell_becomes_one_recurrent_step(case, cell):
    steps = steps_of(case.format(cell))
    layers = 2 if "stacked" in case else 1
    assert (steps.count("Recurrent"), steps.count("MatMul")) == (layers, layers)
    assert "ListSet" not in steps


def test_other_cells_are_left_alone():
    assert "Recurrent" not in steps_of("rnn-unrolled-skipping-lstm")
    steps = steps_of("rnn-peephole-functional")
    assert "Recurrent" not in steps
    assert steps.index("MatMul") < steps.index("less"), "the input product comes before the loop"


@pytest.mark.parametrize("case", ["atrous-SAME", "atrous-1d-VALID", "atrous-depthwise-SAME"])
def test_dilation_is_recovered(case):
    assert not {"Custom", "Transpose", "Slice"} & set(steps_of(case))


def test_greedy_decoding_drops_blanks_and_repeats():
    file = graph(
        placeholder("scores", 5, 2, 3),
        placeholder("lengths", 2, code=3),
        node("text", "CTCGreedyDecoder", "scores", "lengths", merge_repeated=field(5, 1)),
    )
    scores = np.eye(3, dtype=np.float32)[[[0, 1], [0, 1], [2, 0], [0, 1], [1, 0]]]
    model = forerun.load(file, outputs=[f"text:{index}" for index in range(4)])
    places, classes, shape, costs = (y.tolist() for y in model(scores, np.int32([5, 2])))
    assert places == [[0, 0], [0, 1], [0, 2], [1, 0]]
    assert (classes, shape, costs) == ([0, 0, 1, 1], [2, 3], [[-5], [-2]])


TRAINING = graph(
    placeholder("wav", code=7),
    node("decoded", "DecodeWav", "wav"),
    node("square", "Square", "decoded"),
    node("logits", "Neg", "square"),
    placeholder("labels", 2, 2),
    node("loss", "CTCLoss", "logits", "labels"),
    node("gradient", "LRNGrad", "loss:1", "logits"),
)


def test_cuts_prune_what_is_unsupported():
    for name in ("decoded", "decoded:0"):
        model = forerun.load(TRAINING, inputs=[name], outputs=["logits:0", "square"])
        assert [port.name for port in model.inputs] == [name]
        np.testing.assert_array_equal(model(X), [-X * X, X * X])
    model = forerun.load(TRAINING, inputs=["loss:1"], outputs=["loss:1"])
    np.testing.assert_array_equal(model(X), X)


def test_all_unsupported_operators_are_listed():
    message = refusal(TRAINING)
    for word in ("DecodeWav", "CTCLoss", "LRNGrad", "--output"):
        assert word in message


def test_an_unknown_name_lists_the_nearest():
    assert '"logits"' in refusal(TRAINING, outputs=["logit"])
    assert '"decoded"' in refusal(TRAINING, inputs=["decode"])


def test_attributes_that_would_change_the_answer_are_refused():
    x = placeholder("x", 2)
    truncating = node("y", "Cast", "x", DstT=field(6, 19), Truncate=field(5, 1))
    assert "truncates" in refusal(graph(x, truncating))
    twins = (
        node(name, "VariableV2", container=field(2, name), shared_name=field(2, "v"))
        for name in "ab"
    )
    assert "two containers" in refusal(graph(*twins, node("y", "Add", "a", "b")))


def test_the_outputs_are_the_nodes_that_nothing_reads():
    nodes = node("b", "Neg", "x"), node("a", "Abs", "x"), node("init", "NoOp")
    model = forerun.load(graph(placeholder("x", 2, 2), placeholder("unused", 1), *nodes))
    assert [port.name for port in [*model.inputs, *model.outputs]] == ["x", "b", "a"]


def test_a_default_can_be_fed_in_any_shape():
    file = graph(
        constant("one", [1], np.float32(1).tobytes()),
        node("scale", "PlaceholderWithDefault", "one", dtype=field(6, 1)),
        placeholder("x", 2, 2),
        node("y", "Mul", "x", "scale"),
    )
    np.testing.assert_array_equal(forerun.load(file)(X), X)
    fed = forerun.load(file, inputs=["x", "scale"]).run({"x": X, "scale": X})
    np.testing.assert_array_equal(fed["y"], X * X)


def test_a_long_chain_needs_no_deep_stack():
    nodes = (node(f"n{i + 1}", "Identity", f"n{i}") for i in range(50_000))
    np.testing.assert_array_equal(forerun.load(graph(placeholder("n0", 2, 2), *nodes))(X), X)


def doubling(level):
    calls = node("a", f"f{level + 1}", "x"), node("b", f"f{level + 1}", "a:y:0")
    return function(f"f{level}", "b:y:0", *calls)


@pytest.mark.parametrize(
    ("nodes", "functions", "words"),
    [
        ([node("y", "Neg", "lost")], [], '"lost", which is not in the graph'),
        ([node("a", "Neg", "b"), node("b", "Neg", "a"), node("y", "Neg", "a")], [], "on itself"),
        ([node("y", "Neg", "x"), node("y", "Abs", "x")], [], 'two nodes are named "y"'),
        ([node("y", "Add", "x")], [], "too few"),
        ([constant("c", [3], b"four"), node("y", "Neg", "c")], [], 'layer "c" (Const)'),
        ([node("y", "BiasAdd", "x", "x", data_format=field(2, "NHCW"))], [], '"NHCW"'),
        ([node("y", "Merge", "x", "x")], [], "two sides of one condition"),
        ([node("v", "VariableV2"), node("y", "Neg", "v")], [], "--weights"),
        ([node("y", "Neg", "x", invented=field(3, 1))], [], "attribute invented"),
        ([node("y", "f", "x")], [function("f", "a:y:0", node("a", "XlaCallModule", "x"))], "JAX"),
        ([node("y", "f", "x")], [function("f", "a:y:0", node("a", "f", "x"))], "deep"),
        ([node("y", "f0", "x")], [*map(doubling, range(40)), function("f40", "x")], "inlined"),
    ],
)
def test_a_bad_graph_is_refused(nodes, functions, words):
    assert words in refusal(graph(placeholder("x", 2, 2), *nodes, functions=functions))


@pytest.mark.parametrize(
    "case", ["loop-nested-frames", "rnn-lengths-lstm-functional", "atrous-SAME"]
)
def test_a_damaged_graph_loads_or_is_refused(case):
    rng, file = random.Random(case), FILES[f"operators/{case}/static.pb"]
    assert "cut short" in refusal(file[: len(file) // 2])
    for _ in range(150):
        damaged = bytearray(file)
        damaged[rng.randrange(len(file))] ^= 1 << rng.randrange(3)
        with contextlib.suppress(forerun.Error):
            forerun.load(bytes(damaged))


def test_layer_norm_is_recovered_as_both_keras_generations_spell_it():
    assert steps_of("layer-norm").count("LayerNorm") == 2


def test_fused_operators_are_their_parts():
    def parts(*names):
        return field(1, b"".join(field(2, name) for name in names))

    def weights(name, *extents):
        values = np.linspace(0.5, 2, np.prod(extents), dtype=np.float32)
        return constant(name, extents, values.tobytes())

    window = {"strides": field(1, field(3, 1) * 4), "padding": field(2, "SAME")}
    normalized = parts("FusedBatchNorm", "Relu6")
    file = graph(
        placeholder("x", 2, 2),
        placeholder("image", 1, 1, 2, 2),
        *(weights("matrix", 2, 2), weights("taps", 1, 1, 2, 2), weights("v", 2)),
        node("a", "_FusedMatMul", "x", "matrix", "v", fused_ops=parts("BiasAdd", "LeakyRelu")),
        node("b", "_FusedConv2D", "image", "taps", *"vvvv", fused_ops=normalized, **window),
    )
    got = forerun.load(file).run({"x": X, "image": X[None, None]})
    product, v = X @ [[0.5, 1], [1.5, 2]], np.array([0.5, 2])
    np.testing.assert_allclose(got["a"], np.maximum(product + v, 0.2 * (product + v)), 1e-6)
    expected = np.clip((product - v) / np.sqrt(v + 1e-4) * v + v, 0, 6)
    np.testing.assert_allclose(got["b"][0, 0], expected, 1e-6)
