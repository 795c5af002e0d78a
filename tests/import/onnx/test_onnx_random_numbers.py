"""The random operators. The loads are seeded, so none of these tests is flaky."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_writer import CODES, graph, model, node, port, tensor

import forerun

COUNT = 40_000
X = np.zeros((200, 200), np.float32)
FREE = [port("x", np.float32, [None, None])]


def load(*nodes, inputs=FREE, outputs="y", constants=(), seed=0, **options):
    source = model(graph(list(nodes), inputs, outputs, constants))
    return forerun.load(source, seed=seed, **options)


def assert_follows(sample, cumulative):
    """The test of Kolmogorov and Smirnov, at a level of about 1 in 1000."""
    expected = cumulative(np.sort(sample.astype(np.float64), axis=None))
    assert np.abs(expected - np.linspace(0, 1, sample.size)).max() < 2 / math.sqrt(sample.size)


def assert_unrelated(*samples):
    correlations = np.corrcoef([sample.ravel() for sample in samples]) - np.eye(len(samples))
    assert np.abs(correlations).max() < 4.5 / math.sqrt(samples[0].size)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("like", [False, True])
def test_distributions(like, dtype):
    suffix, operand, more = ("Like", "x", {}) if like else ("", "", {"shape": [200, 200]})
    more["dtype"] = CODES[dtype]
    normal, uniform = load(
        node("RandomNormal" + suffix, operand, "n", mean=1.0, scale=3.0, **more),
        node("RandomUniform" + suffix, operand, "u", low=-2.0, high=6.0, **more),
        outputs="n u",
    )(X)
    assert (normal.shape, normal.dtype) == (uniform.shape, uniform.dtype) == (X.shape, dtype)
    assert_follows(normal, np.vectorize(lambda x: (1 + math.erf((x - 1) / 3 / math.sqrt(2))) / 2))
    assert_follows(uniform, lambda x: (x + 2) / 8)
    assert_unrelated(normal, np.roll(normal, 1), uniform, np.roll(uniform, 1))


def test_bernoulli():
    chances = np.float32([[0], [0.1], [0.5], [1]])
    drawn = load(node("Bernoulli", "x", "y", dtype=CODES["bool"]))(np.tile(chances, COUNT))
    assert drawn.dtype == bool
    assert drawn[3].all()
    assert not drawn[0].any()
    np.testing.assert_allclose(drawn.mean(1, keepdims=True), chances, atol=0.01)


def test_dropout_draws_only_in_training():
    dropout = load(
        node("Dropout", "x ratio training", "y mask"),
        inputs=[*FREE, port("training", bool, [])],
        outputs="y mask",
        constants=[tensor("ratio", np.float32(0.75))],
    )
    y, mask = dropout(X + 3, np.True_)
    np.testing.assert_array_equal(y, 12 * mask)
    assert mask.mean() == pytest.approx(0.25, abs=0.01)
    y, mask = dropout(X + 3, np.False_)
    assert (y == 3).all()
    assert mask.all()


def test_nodes_calls_and_turns_are_independent():
    def noise(name):
        return node("RandomNormal", "", name, shape=[1000], seed=5.0)

    body = graph([noise("item")], [port("i"), port("c")], "c item")
    noisy = load(
        noise("a"),
        noise("b"),
        node("Loop", "turns -", "items", body=body),
        inputs=[],
        outputs="a b items",
        constants=[tensor("turns", np.int64(3))],
    )
    assert_unrelated(*np.vstack([*noisy(), *noisy()]))


def test_numbers_follow_from_the_seed_and_not_from_the_threads():
    def first(seed, threads):
        return load(node("RandomNormalLike", "x", "y", seed=seed), seed=None, threads=threads)(X)

    np.testing.assert_array_equal(first(1.0, 1), first(1.0, 2))
    assert_unrelated(first(1.0, 1), first(2.0, 1))


def test_without_a_seed_no_load_and_no_child_repeats_another():
    first, second = (load(node("RandomUniformLike", "x", "y"), seed=None) for _ in range(2))
    assert not np.array_equal(first(X[:1]), second(X[:1]))
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        os.write(writer, first(X[:1]).tobytes())
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader, "rb") as pipe:
        childs = np.frombuffer(pipe.read(), np.float32)
    assert childs.size == 200
    assert not np.array_equal(childs, first(X[:1])[0])


def test_callers_at_once_share_out_the_same_draws():
    alone, shared = (load(node("RandomUniformLike", "x", "y")) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        drawn = {y.tobytes() for y in pool.map(shared, [X[:5]] * 200)}
    assert len(drawn) == 200
    assert drawn == {alone(X[:5]).tobytes() for _ in range(200)}


def test_no_elements():
    assert load(node("RandomNormalLike", "x", "y"))(X[:0]).shape == (0, 200)


@pytest.mark.parametrize("attributes", [{"shape": [2], "dtype": 6}, {"shape": [-3]}])
def test_refuses_integers_and_negative_extents(attributes):
    with pytest.raises(forerun.Error, match="RandomUniform"):
        load(node("RandomUniform", "", "y", **attributes))(X)


def test_multinomial_draws_each_class_by_its_weight():
    weights = np.float32([[1, 0, 3, 4], [5, 5, 0, 0]])
    with np.errstate(divide="ignore"):
        drawn = load(node("Multinomial", "x", "y", sample_size=COUNT, seed=1.0))(np.log(weights))
    assert (drawn.dtype, drawn.shape) == (np.int32, (2, COUNT))
    shares = np.array([np.bincount(row, minlength=4) / COUNT for row in drawn])
    np.testing.assert_allclose(shares, weights / weights.sum(1, keepdims=True), atol=0.01)
    assert not shares[weights == 0].any()
