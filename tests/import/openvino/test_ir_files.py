"""How IR files are found, named and refused."""

import re

import numpy as np
import pytest
from ir_writer import Network, Port

import forerun

X = np.float32([[1, -2, 3]])


@pytest.fixture
def network():
    """x -> scaled -> active"""
    network = Network()
    scaled = network.add(
        "ScaleShift", [network.input(X, "x")], X.shape, name="scaled", blobs={"weights": [2, 3, 4]}
    )
    network.add("ReLU", [scaled], X.shape, name="active")
    return network


def refusal(*arguments, **options):
    with pytest.raises(forerun.Error) as caught:
        forerun.load(*arguments, **options)
    return str(caught.value)


def test_weights_beside_named_or_with_a_model_in_memory(network, tmp_path):
    path = network.save(tmp_path)
    assert forerun.load(path).format == "OpenVINO IR 7"
    moved = (tmp_path / "model.bin").rename(tmp_path / "elsewhere")
    for model in (path, path.read_bytes()):
        assert forerun.load(model, weights=moved)(X).tolist() == [[2, 0, 12]]
    assert 'there is no "model.bin"' in refusal(path)
    assert "needs its .bin file" in refusal(path.read_bytes())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encodings(network, encoding, tmp_path):
    path = network.save(tmp_path)
    path.write_text("\n" + path.read_text(), encoding, newline="\r\n")
    assert forerun.load(path)(X).tolist() == [[2, 0, 12]]


def test_inner_tensors_are_read_and_fed_by_name(network, tmp_path):
    assert network.load(tmp_path, outputs="scaled")(X).tolist() == [[2, -6, 12]]
    assert network.load(tmp_path, inputs="scaled")(X).tolist() == [[1, 0, 3]]


def test_outputs_are_the_unconsumed_layers_in_file_order(network, tmp_path):
    network.add("Split", [Port(0, 0, X.shape)], (1, 1), (1, 2), name="parts")
    names = [output.name for output in network.load(tmp_path).outputs]
    assert names == ["active", "parts.0", "parts.1"]


def test_all_unknown_layers_are_listed(network, tmp_path):
    for kind in ("Warp", "Warp", "Fold"):
        network.add(kind, [Port(0, 0, X.shape)], X.shape)
    assert re.search(r"Fold \(1.*Warp \(2", refusal(network.save(tmp_path)))


DAMAGE = [
    ('name="scaled"', 'name="scaled', r"malformed XML at line \d\d"),
    ('type="ScaleShift"', 'type="Result"', r'layer "scaled".*exactly one port'),
    ('version="7"', 'version="9"', "IR version 9 is not supported"),
    (
        'from-layer="1"',
        'from-layer="8"',
        r'layer "active" \(ReLU\) dangles: there is no such layer 8',
    ),
    ('from-port="1"', 'from-port="5"', r'layer "scaled" .* no such output port 5'),
    ('to-layer="2"', 'to-layer="1"', r'layer "scaled" .*two edges'),
    (
        'from-layer="0" from-port="0"',
        'from-layer="2" from-port="1"',
        r'layer "(scaled|active)".*cycle',
    ),
    ('offset="0"', 'offset="4"', r'layer "scaled".*beyond the end of the weights file'),
    ('size="12"', f'size="{2**63 - 1}"', r'layer "scaled".*beyond the end'),
    ('size="12"', 'size="8"', r'layer "scaled".*\[2\]'),
    ("<dim>3</dim>", "<dim>three</dim>", r'layer "x".*"three" is not an extent'),
    ('precision="FP32"', 'precision="Q78"', r'layer "x".*"Q78" is not supported'),
]


@pytest.mark.parametrize(("old", "new", "message"), DAMAGE)
def test_damage_is_named(network, old, new, message, tmp_path):
    path = network.save(tmp_path)
    path.write_text(path.read_text().replace(old, new, 1))
    assert re.search(message, refusal(path))


def test_a_missing_edge_and_an_unknown_attribute_value_name_the_layer(network, tmp_path):
    network.add("Eltwise", [Port(0, 0, X.shape)] * 2, X.shape, name="mixed", operation="mean")
    assert '"mixed" (Eltwise): operation="mean" is not supported' in refusal(network.save(tmp_path))
    network.edges.remove(network.edges[0])
    assert '"scaled" (ScaleShift): no edge leads to' in refusal(network.save(tmp_path))


def test_a_variable_keeps_its_shape(tmp_path):
    network = Network()
    read = network.add("Memory", [], X.shape, id="m", index=1)
    longer = network.add("Concat", [read, network.input(X)], (1, 6))
    network.add("Memory", [longer], name="store", id="m", index=0)
    network.add("Copy", [longer], (1, 6))
    assert '"store" (Memory): it assigns float32 [1, 6]' in refusal(network.save(tmp_path))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_version_10_constant_may_be_described_by_its_port_alone(dtype, tmp_path):
    network = Network(version=10)
    network.weights += np.array([9, 2, 3, 4], dtype).tobytes()
    width = np.dtype(dtype).itemsize
    factors = network.add("Const", [], X.shape, offset=width, size=3 * width)
    network.layers[0].find("output/port").set("precision", f"FP{8 * width}")
    network.add("Result", [network.add("Multiply", [network.input(X), factors], X.shape)])
    assert network.load(tmp_path)(X).tolist() == [[2, -6, 12]]


@pytest.mark.parametrize(
    ("version", "computed", "given"),
    [(10, "i64", "int32"), (10, "u8", "float32"), (10, "boolean", "float32"), (11, "i64", "int64")],
)
def test_version_10_has_two_output_types(version, computed, given, tmp_path):
    network = Network(version)
    converted = network.add("Convert", [network.input(X)], X.shape, destination_type=computed)
    network.add("Result", [converted])
    result = network.load(tmp_path)(np.float32([[1, 0, 1]]))
    assert (result.dtype, result.tolist()) == (given, [[1, 0, 1]])


def test_a_legacy_file_runs_at_another_size(tmp_path):
    network = Network()
    x = network.input(np.zeros((1, 1, 4, 4), np.float32), "x")
    pooled = network.add("Pooling", [x], (1, 1, 2, 2), kernel=[2, 2], strides=[2, 2])
    network.add("Reshape", [pooled], (1, 4), dim=[0, -1])
    larger = np.arange(30, dtype=np.float32).reshape(2, 1, 3, 5)
    expected = larger[:, 0][:, [1, 2]][:, :, [1, 3, 4]].reshape(2, 6)
    np.testing.assert_array_equal(
        network.load(tmp_path, shapes={"x": larger.shape})(larger), expected
    )


def test_legacy_blocks_have_an_order_of_their_own(tmp_path):
    deep = np.arange(96, dtype=np.float32).reshape(1, 8, 3, 4)
    network = Network()
    shallow = network.add("DepthToSpace", [network.input(deep)], (1, 2, 6, 8), block_size=2)
    network.add("Copy", [shallow], shallow.shape)
    network.add("SpaceToDepth", [shallow], deep.shape, block_size=2)
    spread, restored = network.load(tmp_path)(deep)
    expected = deep.reshape(4, 2, 3, 4).transpose(2, 0, 3, 1).reshape(shallow.shape)
    np.testing.assert_array_equal(spread, expected)
    np.testing.assert_array_equal(restored, deep)
