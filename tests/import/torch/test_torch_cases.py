"""Operators, control flow and state, against PyTorch's answers."""

import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from torch_files import assert_same, calls_of, fixtures

import forerun


def load(name, **options):
    return forerun.load(fixtures()[f"{name}.zip"], **options)


@pytest.mark.parametrize("name", [name[:-4] for name in fixtures() if name.endswith(".zip")])
def test_case(name):
    model = load(name)
    calls, tolerance = calls_of(name)
    for inputs, expected in calls:
        assert_same(model(*inputs), expected, tolerance)


def steps_of(name):
    model = load(name)
    inputs = dict(zip((i.name for i in model.inputs), calls_of(name)[0][0][0], strict=True))
    return Counter(step.op.split()[0].split("+")[0] for step in model.profile(inputs))


@pytest.mark.parametrize("form", ["scripted", "exported", "decomposed"])
def test_attention_and_norms_reach_their_kernels(form):
    steps = steps_of(f"encoder.{form}")
    assert steps["Attention"] >= 2
    assert steps["LayerNorm"] == 4


@pytest.mark.parametrize("form", ["scripted", "exported"])
def test_each_recurrent_layer_is_one_step(form):
    assert steps_of(f"recurrent.{form}")["Recurrent"] == 8


def test_traced_layers_are_one_step_each_though_tracing_takes_cells_apart():
    assert steps_of("recurrent.traced")["Recurrent"] == 5


def test_quantised_convolutions_run_on_integers():
    assert steps_of("quantized.scripted")["IntegerConv"] >= 3


def test_nested_arguments_and_results_have_flat_names():
    model = load("nested.scripted")
    names = ["pair_first", "pair_second", "named_a", "named_b", "listed_0", "listed_1", "gain"]
    assert [tensor.name for tensor in model.inputs] == names
    inputs, expected = calls_of("nested.scripted")[0][0]
    assert_same(load("nested.scripted", outputs=["gap"])(*inputs), expected[1:2], 1e-6)


def test_an_argument_with_a_default_is_fed_where_it_is_named():
    inputs, expected = calls_of("nested.scripted")[0][0]
    model = load("nested.scripted", inputs=["offset"], outputs=["last"])
    np.testing.assert_allclose(model(*inputs, 5), expected[2] + 2, atol=1e-6)


@pytest.mark.parametrize("name", ["stateful.scripted", "exported.exported"])
def test_state_starts_over(name):
    model = load(name)
    calls, tolerance = calls_of(name)
    model(*calls[1][0])
    model.reset_state()
    assert_same(model(*calls[0][0]), calls[0][1], tolerance)


def test_callers_with_different_shapes_share_a_model():
    model = pickle.loads(pickle.dumps(load("branches.scripted")))
    calls, tolerance = calls_of("branches.scripted")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda call: assert_same(model(*call[0]), call[1], tolerance), calls * 3))
