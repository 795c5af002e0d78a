"""Writes fixtures/: small models as Keras saves them, with inputs and Keras's own answers.

Run it with the Python of the reference environment, which `make conformance` sets up.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "conformance"))

from keras_cases import CASES, LAYERS, build  # noqa: E402
from random_keras import framework, random_model  # noqa: E402


def write(name, case, suffix):
    outputs = {f"output_{index}": array for index, array in enumerate(case.predict())}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"model.{suffix}"
        case.model.save(path)
        model = np.fromfile(path, np.uint8)
    np.savez_compressed(HERE / "fixtures" / f"{name}.npz", model=model, **case.inputs, **outputs)


def main():
    for generation, suffix in ((2, "h5"), (3, "keras")):
        keras = framework(generation)
        # The generations take turns at the cases that they share.
        skipped = list(LAYERS)[generation % 2 :: 2]
        for name, case in CASES[generation].items():
            if name not in skipped:
                write(name, build(keras, *case), suffix)
        for seed in range(4 * generation, 4 * generation + 4):
            write(f"random_{seed}", random_model(keras, seed), suffix)


if __name__ == "__main__":
    main()
