"""Scores the rows of a .npy file on Ray Data, with one load of the model for each worker.

    pip install "ray[data]"
    python examples/ray/score.py examples/digits/digits.h5 examples/digits/images.npy scores.npy

With RAY_ADDRESS set it runs on that cluster. The workers need Forerun, but not the model's file.
"""

import argparse
import pickle
from typing import Any

import numpy as np
import ray.data

import forerun


class Scorer:
    def __init__(self, pickled_model: bytes) -> None:
        self.model: forerun.Model = pickle.loads(pickled_model)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"scores": self.model(batch["data"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("rows", help="a .npy file")
    parser.add_argument("scores", help="the .npy file to write")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch", type=int, default=256)
    options = parser.parse_args()

    # Ray gives each worker one core, so each runs on one thread.
    model = forerun.load(options.model, threads=1)
    ray.data.DataContext.get_current().execution_options.preserve_order = True
    blocks = np.array_split(np.load(options.rows), options.workers)
    scored = ray.data.from_numpy(blocks).map_batches(
        Scorer,
        fn_constructor_args=[pickle.dumps(model)],
        batch_size=options.batch,
        compute=ray.data.ActorPoolStrategy(size=options.workers),
    )
    np.save(options.scores, np.concatenate([batch["scores"] for batch in scored.iter_batches()]))


if __name__ == "__main__":
    main()
