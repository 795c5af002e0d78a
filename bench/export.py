"""Builds a row's network and saves it in every format, with Keras' answer for its inputs."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import networks
import numpy as np
import onnx
import openvino
import tensorflow as tf
from onnx_export import to_onnx
from onnxruntime import quantization
from workloads import FILE_NAMES, Array, Workload, arranged_for


def calibration_inputs(workload: Workload) -> list[list[Array]]:
    return [workload.inputs(seed) for seed in (2, 3)]


def traced(model: Any, workload: Workload) -> Any:
    specs = [
        tf.TensorSpec(array.shape, array.dtype, name)
        for name, array in zip(model.input_names, workload.inputs(), strict=True)
    ]
    return tf.function(lambda *inputs: model(list(inputs))).get_concrete_function(*specs)


def save_tflite(model: Any, workload: Workload, path: Path) -> None:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced(model, workload)])
    if workload.int8:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: iter(calibration_inputs(workload))
    path.write_bytes(converter.convert())


def quantize_onnx(workload: Workload, path: Path) -> None:
    feeds = ({"input_0": arranged_for("onnx", x)[0]} for x in calibration_inputs(workload))

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Array] | None:
            return next(feeds, None)

    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(path, path, Reader(), per_channel=True, activation_type=unsigned)


def save_files(model: Any, workload: Workload, paths: dict[str, Path]) -> None:
    if workload.format == "savedmodel":
        tf.saved_model.save(model, paths["savedmodel"], signatures=traced(model, workload))
        return
    save_tflite(model, workload, paths["tflite"])
    onnx.save(to_onnx(model, workload.batch), paths["onnx"])
    if workload.int8:
        quantize_onnx(workload, paths["onnx"])
    else:
        model.save(paths["h5"])
    ir = openvino.Core().read_model(paths["onnx"])
    openvino.save_model(ir, paths["xml"], compress_to_fp16=False)


def export(workload: Workload, folder: Path) -> None:
    """Makes `folder`, whole or not at all."""
    draft = folder.with_name(f".{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    model = networks.build(workload)
    save_files(model, workload, {kind: draft / name for kind, name in FILE_NAMES.items()})
    np.savez(draft / "expected.npz", *tf.nest.flatten(model(workload.inputs())))
    draft.rename(folder)
