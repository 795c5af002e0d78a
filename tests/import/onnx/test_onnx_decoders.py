"""Decoders with caches, spelt as each exporter does, against NumPy on the whole sequence."""

import os

import numpy as np
import pytest
from onnx_writer import graph, model, node, port, tensor

import forerun

WORDS, HEADS, KEY_HEADS, DEPTH, LIMIT = 50, 4, 2, 16, 600
WIDTH = HEADS * DEPTH
GPU = os.environ.get("FORERUN_TEST_DEVICE", "gl")
RANDOM = np.random.default_rng(0)
WEIGHTS = {
    name: RANDOM.normal(0, spread, shape).astype(np.float32)
    for name, spread, shape in [
        ("words", 1, (WORDS, WIDTH)),
        ("places", 1, (LIMIT, WIDTH)),
        ("wq", 0.15, (WIDTH, WIDTH)),
        ("wk", 0.15, (WIDTH, KEY_HEADS * DEPTH)),
        ("wv", 0.3, (WIDTH, KEY_HEADS * DEPTH)),
        ("head", 0.1, (WIDTH, WORDS)),
    ]
}


def reference(tokens):
    """The scores after each token."""
    w = {name: array.astype(np.float64) for name, array in WEIGHTS.items()}
    x = w["words"][tokens] + w["places"][: len(tokens)]
    q, k, v = (
        (x @ w[name]).reshape(len(x), -1, DEPTH).swapaxes(0, 1) for name in ("wq", "wk", "wv")
    )
    k, v = (np.repeat(part, HEADS // KEY_HEADS, 0) for part in (k, v))
    weights = np.tril(np.exp(q @ k.swapaxes(1, 2) / 4))
    attended = weights / weights.sum(-1, keepdims=True) @ v
    return (attended.swapaxes(0, 1).reshape(x.shape) + x) @ w["head"]


def greedy(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(reference(tokens)[-1].argmax()))
    return tokens[len(prompt) :]


PASTS = "past_key_values.0.key past_key_values.0.value"
PRESENTS = "present.0.key present.0.value"


def integers(name, value):
    return node("Constant", "", name, value=np.array(value, np.int64))


def group_query():
    return [
        node("ReduceSum", "attention_mask one", "lengths", keepdims=0),
        node("Sub", "lengths one", "last_wide"),
        node("Cast", "last_wide", "last", to=6),
        node("Shape", "attention_mask", "total_wide", start=1),
        node("Cast", "total_wide", "total", to=6),
        node(
            "com.microsoft.GroupQueryAttention",
            f"q k v {PASTS} last total",
            f"attended {PRESENTS}",
            num_heads=HEADS,
            kv_num_heads=KEY_HEADS,
        ),
    ]


def standard():
    heads = {"q_num_heads": HEADS, "kv_num_heads": KEY_HEADS}
    return [node("Attention", f"q k v - {PASTS}", f"attended {PRESENTS}", is_causal=1, **heads)]


def spelt_out():
    nodes = [
        integers("repeats", [1, 1, HEADS // KEY_HEADS, 1, 1]),
        integers("merged", [0, HEADS, -1, DEPTH]),
        integers("joined", [0, 0, WIDTH]),
        integers("keys", np.arange(LIMIT)),
        integers("zero", [0]),
        integers("two", [2]),
        integers("three", [3]),
        integers("spread", [1, 3]),
        node("Constant", "", "quarter", value=np.array(0.25, np.float32)),
        node("Constant", "", "lowest", value=np.array(-3e38, np.float32)),
    ]
    for name, heads in [("q", HEADS), ("k", KEY_HEADS), ("v", KEY_HEADS)]:
        nodes += [
            integers(f"{name}_shape", [0, 0, heads, DEPTH]),
            node("Reshape", f"{name} {name}_shape", f"{name}_split"),
            node("Transpose", f"{name}_split", f"{name}_heads", perm=[0, 2, 1, 3]),
        ]
    for name, past, present in zip("kv", PASTS.split(), PRESENTS.split(), strict=True):
        nodes += [
            node("Concat", f"{past} {name}_heads", present, axis=-2),
            node("Unsqueeze", f"{present} two", f"{name}_one"),
            node("Expand", f"{name}_one repeats", f"{name}_many"),
            node("Reshape", f"{name}_many merged", f"{name}_all"),
        ]
    return nodes + [
        node("Unsqueeze", "position_ids spread", "rows"),
        node("LessOrEqual", "keys rows", "causal"),
        node("Shape", "k_all", "length", start=2, end=3),
        node("Slice", "causal zero length three", "mask"),
        node("Transpose", "k_all", "k_turned", perm=[0, 1, 3, 2]),
        node("MatMul", "q_heads k_turned", "products"),
        node("Mul", "products quarter", "scores"),
        node("Where", "mask scores lowest", "masked"),
        node("Softmax", "masked", "weights"),
        node("MatMul", "weights v_all", "by_head"),
        node("Transpose", "by_head", "by_step", perm=[0, 2, 1, 3]),
        node("Reshape", "by_step joined", "attended"),
    ]


def decoder(attention, device="cpu"):
    nodes = [
        integers("one", [1]),
        node("Gather", "words input_ids", "embedded"),
        node("Gather", "places position_ids", "placed"),
        node("Add", "embedded placed", "x"),
        *(node("MatMul", f"x w{name}", name) for name in "qkv"),
        *attention(),
        node("Add", "attended x", "y"),
        node("MatMul", "y head", "logits"),
    ]
    names = ["input_ids", "attention_mask", "position_ids"]
    inputs = [port(name, "int64", [None, None]) for name in names]
    inputs += [port(name, "float32", [None, KEY_HEADS, None, DEPTH]) for name in PASTS.split()]
    weights = [tensor(*item) for item in WEIGHTS.items()]
    content = model(graph(nodes, inputs, f"logits {PRESENTS}", weights), opset=23)
    return forerun.load(content, device=device)


@pytest.fixture(params=[group_query, standard, spelt_out])
def attention(request):
    return request.param


@pytest.fixture(params=["cpu", GPU])
def loaded(request, attention):
    return decoder(attention, request.param)


def feed(tokens, pasts=None):
    pasts = pasts or [np.zeros((1, KEY_HEADS, 0, DEPTH), np.float32)] * 2
    start = pasts[0].shape[2]
    return {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, start + len(tokens)), np.int64),
        "position_ids": start + np.arange(len(tokens))[None],
        **dict(zip(PASTS.split(), pasts, strict=True)),
    }


def step(loaded, tokens, pasts=None):
    logits, *presents = loaded.run(feed(tokens, pasts)).values()
    return logits[0], presents


def test_the_plain_loop_appends_in_place(loaded):
    tokens = RANDOM.integers(WORDS, size=30).tolist()
    expected = reference(tokens)
    logits, pasts = step(loaded, tokens[:20])
    np.testing.assert_allclose(logits, expected[:20], atol=2e-5)
    held = []
    for at in range(20, 30):
        held.append((pasts[0], pasts[0].copy()))
        logits, pasts = step(loaded, tokens[at : at + 1], pasts)
        np.testing.assert_allclose(logits[0], expected[at], atol=2e-5)
    assert np.shares_memory(pasts[0], held[1][0])
    assert not pasts[0].flags.writeable
    for array, copy in held:
        np.testing.assert_array_equal(array, copy)


def test_a_gpu_attends_to_its_own_copy_of_the_cache(attention):
    loaded = decoder(attention, GPU)
    tokens = RANDOM.integers(WORDS, size=520).tolist()
    expected = reference(tokens)
    pasts = step(loaded, tokens[:508])[1]
    # The GPU's room ends at 512.
    for at in range(508, 519):
        logits, pasts = step(loaded, tokens[at : at + 1], pasts)
        np.testing.assert_allclose(logits[0], expected[at], atol=2e-5)
    steps = loaded.profile(feed(tokens[-1:], pasts))
    assert {each.device for each in steps if "Attention" in each.op} == {GPU.partition(":")[0]}
    # A cache of the caller's own may change between runs.
    own = [past.copy() for past in pasts]
    before = step(loaded, tokens[-1:], own)[0]
    own[1] *= 2
    np.testing.assert_allclose(before[0], expected[-1], atol=2e-5)
    np.testing.assert_allclose(
        step(loaded, tokens[-1:], own)[0], step(decoder(attention), tokens[-1:], own)[0], atol=4e-5
    )


def test_one_past_can_be_fed_twice(loaded):
    pasts = step(loaded, [4], step(loaded, [1, 2, 3])[1])[1]
    branches = {token: step(loaded, [token], pasts)[1] for token in (7, 8)}
    for token, presents in branches.items():
        expected = reference([1, 2, 3, 4, token, 9])[-1]
        np.testing.assert_allclose(step(loaded, [9], presents)[0][0], expected, atol=2e-5)


def test_greedy_tokens_and_a_second_turn(loaded):
    generator = forerun.Generator(loaded)
    prompt = RANDOM.integers(WORDS, size=400).tolist()
    reply = list(generator.generate(prompt, max_new_tokens=6))
    assert reply == greedy(prompt, 6)
    assert generator.cached_tokens == 405
    for again in ([*prompt, *reply, 3, 4], [*prompt[:50], 9], prompt[:51], [5]):
        assert list(generator.generate(again, 4)) == greedy(again, 4)


def test_sequences_of_different_lengths_and_stop_tokens(loaded):
    prompts = [[1, 2, 3], [4, 5, 6, 7, 8, 9, 10, 11, 12, 13], [11, 12, 13, 14]]
    expected = [greedy(prompt, 5) for prompt in prompts]
    generator = forerun.Generator(loaded)
    assert generator.generate_batch(prompts, 5) == expected
    stop = expected[0][2]
    cut = [reply[: reply.index(stop) + 1] if stop in reply else reply for reply in expected]
    assert generator.generate_batch(prompts, 5, stop_tokens=[stop]) == cut


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (5, 1), (0, 0.6), (8, 0.7)])
def test_draws_follow_the_distribution(top_k, top_p):
    order = np.argsort(-reference([7])[0])
    shares = np.exp(reference([7])[0][order] / 0.8)[: top_k or None]
    shares /= shares.sum()
    shares = shares[: np.searchsorted(shares.cumsum(), top_p) + 1]
    expected = np.zeros(WORDS)
    expected[order[: len(shares)]] = shares / shares.sum()

    generator = forerun.Generator(decoder(standard))
    options = {"temperature": 0.8, "top_k": top_k, "top_p": top_p, "seed": 1}
    drawn = generator.generate_batch([[7]] * 4000, 1, **options)
    counts = np.bincount(np.ravel(drawn), minlength=WORDS)
    np.testing.assert_allclose(counts / 4000, expected, atol=0.025)
    assert not counts[expected == 0].any()
    assert generator.generate_batch([[7]] * 20, 1, **options) == drawn[:20]


def test_an_error_leaves_the_cache_as_it_was():
    generator = forerun.Generator(decoder(group_query))
    list(generator.generate([1, 2, 3], 3))
    for prompt, message in [([0] * (LIMIT + 1), "600"), ([1, WORDS], "50"), ([], "no tokens")]:
        with pytest.raises(forerun.Error, match=message):
            generator.generate(prompt)
        assert generator.cached_tokens == 5
    with pytest.raises(forerun.Error, match="top_p"):
        generator.generate([1], top_p=0)
    first = generator.generate([1, 2], 3)
    assert list(generator.generate([1, 2, 3], 4)) == greedy([1, 2, 3], 4)
    with pytest.raises(forerun.Error, match="another reply"):
        next(first)


def test_a_model_without_a_cache_is_refused():
    body = graph(
        [node("Neg", "input_ids", "logits")], [port("input_ids", "int64", [1, 3])], "logits"
    )
    with pytest.raises(forerun.Error, match="no cache"):
        forerun.Generator(forerun.load(model(body)))
