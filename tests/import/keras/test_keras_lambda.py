"""The bytecode of every Python gives what its source does on NumPy's arrays."""

import base64
import contextlib
import random
from types import SimpleNamespace

import numpy as np
import pytest
from keras_files import assert_near, noise
from lambda_files import as_text, compiled, model_of
from lambda_sources import REFUSED, SOURCES

import forerun

COMPILED = compiled()
PYTHONS = ["2.7", *(f"3.{minor}" for minor in range(5, 15))]
X = [noise(2, 3, 4) * 3, noise(2, 3, 4, seed=1) * 3]
NUMPY_K = SimpleNamespace(
    abs=np.abs,
    cast=np.astype,
    concatenate=np.concatenate,
    int_shape=np.shape,
    maximum=np.maximum,
    mean=np.mean,
    permute_dimensions=np.transpose,
    reshape=np.reshape,
    sum=np.sum,
)


def listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]


@pytest.mark.parametrize("name", SOURCES)
def test_every_python(name):
    exec(SOURCES[name], scope := {"K": NUMPY_K})
    expected = listed(scope["f"](X))
    for python in PYTHONS[name in ("products", "starred") :]:
        for function in (COMPILED[python][name], as_text(COMPILED[python][name])):
            results = listed(forerun.load(model_of(function, len(expected)))(*X))
            for got, wanted in zip(results, expected, strict=True):
                assert_near(got, wanted)


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("python", PYTHONS)
def test_refusals_name_the_cause_and_the_way_round(name, python):
    with pytest.raises(forerun.Error, match=rf"code.*Lambda.*({REFUSED[name][1]}).*model\.export"):
        forerun.load(model_of(COMPILED[python][name]))


def test_arguments_come_before_defaults():
    model = model_of(COMPILED["3.6"]["defaults"], arguments={"scale": 3})
    assert_near(forerun.load(model)(*X), X[1] * 3)


def test_an_extension_comes_before_the_code():
    model = forerun.load(
        model_of(COMPILED["3.6"]["spread"]), extensions={"code": lambda a, b: a - b}
    )
    assert_near(model(*X), X[0] - X[1])


def test_a_function_that_is_stored_by_name_is_refused():
    with pytest.raises(forerun.Error, match='only the name of its function "mine"'):
        forerun.load(model_of("mine", function_type="function"))


def test_changed_code_never_crashes():
    rng, loaded, tried = random.Random(0), 0, 0
    for functions in COMPILED.values():
        for name in sorted(SOURCES.keys() & functions.keys() - {"many_constants"}):
            text, *rest = functions[name]
            for _ in range(25):
                code = bytearray(base64.b64decode(text))
                for _ in range(rng.choice([1, 1, 3])):
                    code[rng.randrange(len(code) * 2 // 3)] = rng.choice(
                        [rng.randrange(4), rng.randrange(256)]
                    )
                tried += 1
                with contextlib.suppress(forerun.Error):
                    forerun.load(
                        model_of([base64.b64encode(code).decode(), *rest]), memory_limit=1 << 24
                    )
                    loaded += 1
    assert 0 < loaded < tried
