"""The parts of a file around its operators, and files that must be refused."""

import contextlib

import numpy as np
import pytest
from onnx_cases import CASES
from onnx_writer import external_tensor, function, graph, message, model, node, port, tensor

import forerun

X = np.array([1, -2, 3], np.float32)
W = np.array([0.5, 4, -1], np.float32)
INPUT = [port("x", np.float32, [3])]


def times(weights):
    return model(graph([node("Mul", "x w", "y")], INPUT, "y", [weights]))


def refusal(source, kind):
    with pytest.raises(forerun.Error) as caught:
        forerun.load(source)
    assert caught.value.kind == kind
    return str(caught.value)


def test_describes_its_inputs_and_outputs():
    ports = [port("w", np.float32, [3]), port("x", np.float32, [-1, None, 3])]
    loaded = forerun.load(model(graph([node("Mul", "x w", "y")], ports, "y", [tensor("w", W)]), 13))
    assert loaded.format == "ONNX opset 13"
    assert [(info.name, info.shape) for info in loaded.inputs] == [("x", (None, None, 3))]
    assert [(info.name, info.shape) for info in loaded.outputs] == [("y", (None, None, 3))]


def test_runs_unsorted_nodes_and_cuts_at_any_tensor():
    nodes = [node("Neg", "b", "y"), node("Abs", "a", "b"), node("Mul", "x w", "a")]
    source = model(graph(nodes, INPUT, "y", [tensor("w", W)]))
    np.testing.assert_array_equal(forerun.load(source)(X), -abs(X * W))
    np.testing.assert_array_equal(forerun.load(source, inputs=["a"], outputs=["b"])(X), abs(X))
    fed = forerun.load(source, inputs=["w"]).run({"x": X, "w": X})
    np.testing.assert_array_equal(fed["y"], -X * X)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({2: 1, 4: [0.5, 4.0, -1.0]}, W),
        ({2: 3, 5: [-128, 0, 127]}, [-128, 0, 127]),
        ({2: 7, 7: [-(2**40), 0, 1]}, [-(2**40), 0, 1]),
        ({2: 10, 5: W.astype(np.float16).view(np.uint16).tolist()}, W),
        ({2: 12, 11: [2**31, 0, 1]}, [2**31, 0, 1]),
        ({2: 16, 9: W.view(np.uint16)[1::2].tobytes()}, W),
        ({2: 9, 9: bytes([0, 1, 7])}, [0, 1, 1]),
    ],
)
def test_reads_each_way_of_storing_numbers(fields, expected):
    weights = message({1: 3, 8: "w"} | fields)
    source = model(graph([node("Cast", "w", "y", to=1)], [], "y", [weights]))
    np.testing.assert_array_equal(forerun.load(source)(), np.array(expected, np.float32))


def test_reads_sparse_weights():
    sparse = message({1: tensor("w", W[:2]), 2: tensor("", np.array([2, 0])), 3: 3})
    source = model(graph([node("Mul", "x w", "y")], INPUT, "y") + message({15: sparse}))
    np.testing.assert_array_equal(forerun.load(source)(X), X * [4, 0, 0.5])


def test_takes_four_bit_integers_only_as_weights():
    constants = [message({1: 3, 2: 22, 8: "w", 9: bytes([0xF7, 0x08])}), tensor("s", W[0])]
    source = model(graph([node("DequantizeLinear", "w s", "y")], [], "y", constants), 21)
    np.testing.assert_array_equal(forerun.load(source)(), [3.5, -0.5, -4])
    source = model(graph([node("QuantizeLinear", "x s w", "y")], INPUT, "y", constants), 21)
    assert "4-bit integers" in refusal(source, "unsupported")


@pytest.fixture
def folder(tmp_path):
    inner = tmp_path / "model"
    (inner / "data").mkdir(parents=True)
    for path in (inner / "data" / "w.bin", tmp_path / "outside.bin"):
        path.write_bytes(b"\0" + W.tobytes())
    (inner / "link.bin").symlink_to(tmp_path / "outside.bin")
    return inner


def with_side_file(folder, **entries):
    path = folder / "model.onnx"
    path.write_bytes(times(external_tensor("w", [3], **entries)))
    return path


def test_reads_a_side_file_and_then_needs_it_no_more(folder):
    loaded = forerun.load(with_side_file(folder, location="data/w.bin", offset=1, length=12))
    (folder / "data" / "w.bin").write_bytes(b"")
    np.testing.assert_array_equal(loaded(X), X * W)


@pytest.mark.parametrize(
    ("location", "entries"),
    [
        ("missing.bin", {}),
        ("data/w.bin", {"offset": 2}),
        ("data/w.bin", {"offset": 2**64 - 1}),
        ("data/w.bin", {"length": 8}),
        ("../outside.bin", {}),
        ("{outside}", {}),
        ("link.bin", {}),
    ],
)
def test_refuses_a_bad_side_file_by_name(folder, location, entries):
    location = location.format(outside=folder.parent / "outside.bin")
    assert location in refusal(
        with_side_file(folder, location=location, **entries), "invalid_model"
    )


def test_lists_all_unsupported_operators_with_counts():
    inner = graph([node("Warp", "x", "d")], [], "d")
    nodes = [
        node("Warp", "x", "a"),
        node("local.Fold", "a", "b"),
        node(
            "If", "b", "y", then_branch=inner, else_branch=graph([node("Neg", "x", "n")], [], "n")
        ),
        node("Unneeded", "x", "z"),
    ]
    said = refusal(model(graph(nodes, INPUT, "y")), "unsupported")
    assert "Warp (2, " in said
    assert "local.Fold (1, " in said
    assert "Unneeded" not in said


def test_names_an_unsupported_operator_in_a_loop():
    ports = [port("i"), port("c"), port("v")]
    body = graph([node("Warp", "v", "d")], ports, "c v d")
    loop = node("Loop", "n - x", "y z", body=body)
    source = model(graph([loop], INPUT, "z", [tensor("n", np.int64(2))]))
    assert "Warp (1, " in refusal(source, "unsupported")


def nested_branches(depth):
    inner = graph([node("Neg", "x", "y")], [], "y")
    for _ in range(depth):
        inner = graph([node("If", "x", "y", then_branch=inner)], [], "y")
    return model(inner + message({11: INPUT}))


def single(only, opset=18, functions=()):
    return model(graph([only], INPUT, "y"), opset, functions)


FOREVER = [function("F", [node("local.F", "a", "b")], "a", "b")]


@pytest.mark.parametrize(
    ("source", "kind", "words"),
    [
        (single(node("Relu", "x", "y"), 0), "unsupported", "opset 0"),
        (single(node("Relu", "x", "y"), 99), "unsupported", "opset 99"),
        (single(node("Relu", "x", "y", slope=1.0)), "unsupported", "attribute slope"),
        (single(node("Gelu", "x", "y", approximate="fast"), 20), "unsupported", '"fast"'),
        (single(node("Cast", "x", "y", to=14)), "unsupported", "complex"),
        (single(node("SequenceConstruct", "x", "y")), "unsupported", "sequence"),
        (single(node("Elu", "x", "y", alpha="1")), "invalid_model", 'attribute "alpha"'),
        (single(node("Concat", "x x", "y", axis=3)), "invalid_model", 'layer "y" (Concat)'),
        (single(node("Add", "x", "y")), "invalid_model", "missing"),
        (single(node("Add", "x z", "y")), "invalid_model", '"z"'),
        (single(node("Add", "x y", "y")), "invalid_model", "depends on itself"),
        (times(message({1: 3, 2: 1, 8: "w", 9: bytes(8)})), "invalid_model", "8 bytes"),
        (times(message({1: [2**40, 2**40], 2: 1, 8: "w", 9: b""})), "limit", "too large"),
        (single(node("local.F", "x", "y"), functions=FOREVER), "limit", "nested"),
        (nested_branches(40), "limit", "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refuses_with_the_cause(source, kind, words):
    assert words in refusal(source, kind)


def test_refuses_a_file_that_is_cut_short():
    source = times(tensor("w", W))
    for length in range(2, len(source) // 2):
        refusal(source[:length], "invalid_model")


@pytest.mark.parametrize("name", CASES)
def test_damaged_files_run_or_are_refused(name):
    case = CASES[name]
    source = case.model()
    random = np.random.RandomState(0)
    for _ in range(20):
        damaged = bytearray(source)
        damaged[random.randint(min(len(source), 400))] = random.choice([0, 1, 2, 3, 127])
        with contextlib.suppress(forerun.Error):
            loaded = forerun.load(bytes(damaged), memory_limit=1 << 26)
            assert len(loaded.run(case.inputs)) == len(loaded.outputs)


def test_refuses_a_flag_that_is_neither_0_nor_1():
    total = graph([node("ReduceSum", "x", "y", keepdims=2)], [port("x", np.float32, [2])], "y")
    with pytest.raises(forerun.Error, match='"keepdims" is 2'):
        forerun.load(model(total))
