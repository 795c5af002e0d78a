"""Each TensorFlow operator against TensorFlow, with its inputs' shapes known and unknown."""

import numpy as np
import pytest
from tensorflow_cases import CASES

import forerun


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_matches_tensorflow(case):
    expected = case.answers()
    names = [f"y{index}" for index in range(len(expected))]
    for variant, file in case.files().items():
        got = forerun.load(file, inputs=list(case.feed()), outputs=names).run(case.feed())
        for name, theirs in zip(names, expected, strict=True):
            note = f"{name} of the {variant} graph"
            np.testing.assert_allclose(got[name], theirs, 1e-4, 1e-5, err_msg=note, strict=True)
