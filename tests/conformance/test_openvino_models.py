"""Keras models through OpenVINO's converter, against OpenVINO in float32."""

import importlib
import sys
from pathlib import Path

import numpy as np
import openvino
import pytest
import random_keras

import forerun

sys.path.append(str(Path(__file__).parents[2] / "bench"))
networks = importlib.import_module("networks")
workloads = importlib.import_module("workloads")

QUICK_SEEDS = 8
QUICK_NETWORKS = ("ds-cnn", "gru")
# OpenVINO 2026.5 is no reference for these: its answers differ from those of Keras.
NO_REFERENCE = {
    36: "OpenVINO is off by 0.5",
    47: "the converter writes a SpaceToBatch that divides the batch axis",
}


def compare(model, arrays, folder, free_batch=False, half=False):
    feed = dict(zip(model.input_names, arrays, strict=True))
    shapes = {name: [-1 if free_batch else len(x), *x.shape[1:]] for name, x in feed.items()}
    path = folder / "model.xml"
    openvino.save_model(openvino.convert_model(model, input=shapes), path, compress_to_fp16=half)
    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    results = compiled(feed)
    expected = [np.asarray(results[output]) for output in compiled.outputs]
    random_keras.assert_close(list(forerun.load(path).run(feed).values()), expected)


@pytest.mark.parametrize("seed", range(100))
def test_random_model(seed, full, tmp_path):
    if seed >= QUICK_SEEDS and not full:
        pytest.skip("in the full tier")
    if seed in NO_REFERENCE:
        pytest.skip(NO_REFERENCE[seed])
    case = random_keras.random_model(random_keras.framework(2), seed)
    compare(case.model, list(case.inputs.values()), tmp_path, seed % 2 == 1, seed % 3 == 0)


@pytest.mark.parametrize(
    "workload", [row for row in workloads.WORKLOADS if not row.int8], ids=lambda row: row.name
)
def test_benchmark_network(workload, full, tmp_path):
    if workload.name not in QUICK_NETWORKS and not full:
        pytest.skip("in the full tier")
    compare(networks.build(workload), workload.inputs(), tmp_path)
