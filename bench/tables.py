"""Tree ensembles against ONNX Runtime, and text vectorisation against TensorFlow.

PYTHONPATH=build/release/python .venv-reference/bin/python bench/tables.py trees text
"""

from __future__ import annotations

import argparse
import itertools
import os
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(CI="true", ORT_DISABLE_TELEMETRY="1", TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np
import onnxruntime
from bursts import SETTLING_TIME, burst
from timing import ROUNDS, isolated, memory_mb

import forerun

Runner = Callable[[Any], Any]

TREES, FEATURES = 500, 30
ENSEMBLES = ["lightgbm", "xgboost", "catboost", "forest"]


def rows(count: int, seed: int) -> Any:
    return np.random.default_rng(seed).standard_normal((count, FEATURES), np.float32)


def train(kind: str, path: Path) -> None:
    """Each library's default regressor, but for the number of trees."""
    import catboost
    import lightgbm
    import onnxmltools
    import skl2onnx
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from sklearn.ensemble import RandomForestRegressor

    x = rows(1000 if kind == "forest" else 4000, seed=0)
    y = np.sin(x[:, :10] * x[:, 10:20]).sum(1) + x[:, 20:].sum(1)
    if kind == "catboost":
        model = catboost.CatBoostRegressor(TREES, verbose=False, allow_writing_files=False)
        model.fit(x, y).save_model(str(path), format="onnx")
        return
    types = [("x", FloatTensorType([None, FEATURES]))]
    if kind == "forest":
        model = RandomForestRegressor(TREES, max_features="sqrt", random_state=0).fit(x, y)
        exported = skl2onnx.to_onnx(model, x[:1])
    elif kind == "lightgbm":
        model = lightgbm.LGBMRegressor(n_estimators=TREES, verbose=-1).fit(x, y)
        exported = onnxmltools.convert_lightgbm(model, initial_types=types)
    else:
        model = xgboost.XGBRegressor(n_estimators=TREES, learning_rate=0.05).fit(x, y)
        exported = onnxmltools.convert_xgboost(model, initial_types=types)
    path.write_bytes(exported.SerializeToString())


def open_onnxruntime(path: Path, threads: int) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


def open_forerun(path: Path, threads: int) -> Runner:
    return forerun.load(path, threads=threads)


def peak_mb(opener: Callable[[Path, int], Runner], path: Path, threads: int) -> float:
    before = memory_mb("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")
    opener(path, threads)(rows(1000, seed=1))
    return memory_mb("VmHWM") - before


def race(name: str, ours: Runner, theirs: Runner, batches: Sequence[Any], seconds: float) -> None:
    """The batches come in turn, so that neither branches nor shapes can be learnt from one."""
    expected = np.asarray(theirs(batches[0]))
    np.testing.assert_allclose(ours(batches[0]).ravel(), expected.ravel(), 1e-4, 1e-4)
    times: list[list[float]] = [[], []]
    calls = [partial(next, map(runner, itertools.cycle(batches))) for runner in (ours, theirs)]
    for _ in range(ROUNDS):
        for call, own in zip(calls, times, strict=True):
            time.sleep(SETTLING_TIME)
            own += burst(call, seconds / ROUNDS)
    mine, other = map(statistics.median, times)
    print(f"{name:<36}{mine:10.4f} ms against {other:10.4f} ms {other / mine:6.1f}x", flush=True)


def trees(cache: Path, threads: int, seconds: float) -> None:
    paths = [cache / f"{kind}-{TREES}.onnx" for kind in ENSEMBLES]
    for kind, path in zip(ENSEMBLES, paths, strict=True):
        if not path.exists():
            isolated(train, kind, path)
        mine, other = (
            isolated(peak_mb, f, path, threads) for f in (open_forerun, open_onnxruntime)
        )
        print(f"{kind + ', peak memory':<36}{mine:10.1f} MB against {other:10.1f} MB")
    for kind, path in zip(ENSEMBLES, paths, strict=True):
        ours, theirs = open_forerun(path, threads), open_onnxruntime(path, threads)
        for label, count, distinct in [
            ("same row", 1, 1),
            ("1 row", 1, 500),
            ("1000 rows", 1000, 4),
        ]:
            batches = [rows(count, seed + 1) for seed in range(distinct)]
            race(f"{kind}, {label}", ours, theirs, batches, seconds)


def text(cache: Path, threads: int, seconds: float) -> None:
    import keras
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    rng = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyzé")
    words = np.unique(["".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(20000)])

    def sentence(length: int) -> str:
        chosen = words[rng.zipf(1.2, rng.integers(length // 2, length * 3 // 2)) % len(words)]
        return " ".join(word.title() + "," if i % 7 == 0 else word for i, word in enumerate(chosen))

    layer = keras.layers.TextVectorization(vocabulary=list(words[::2]), output_sequence_length=200)
    entry = keras.Input((1,), dtype="string", name="x")
    model = keras.Model(entry, layer(entry))
    model.save(cache / "text.keras")
    model.export(cache / "text", verbose=False)
    loaded = tf.saved_model.load(cache / "text")
    for label, count, length in [
        ("1 text", 1, 100),
        ("256 texts", 256, 100),
        ("long text", 1, 100000),
    ]:
        distinct = max(2, 20000 // (count * length))
        batches = [
            np.array([[sentence(length)] for _ in range(count)], object) for _ in range(distinct)
        ]
        for file in ("text.keras", "text"):
            name = f"{'.keras' if '.' in file else 'SavedModel'}, {label}"
            race(name, open_forerun(cache / file, threads), loaded.serve, batches, seconds)


def main() -> None:
    subjects = {"trees": trees, "text": text}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+", choices=subjects)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1, help="for each runtime and row")
    parser.add_argument("--cache", type=Path, default=Path("build/bench"), help="for the models")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for subject in arguments.subjects:
        subjects[subject](arguments.cache, arguments.threads, arguments.seconds)


if __name__ == "__main__":
    main()
