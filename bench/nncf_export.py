"""Quantises a network of the zoo as NNCF does by default, into `nncf.xml` beside it.

The answer, `nncf.npy`, is that of the file's operators in float32.

It runs in the environment that has NNCF:  nncf_export.py FOLDER
"""

from __future__ import annotations

import sys
from pathlib import Path

import nncf
import numpy as np
import openvino


def export(folder: Path) -> None:
    model = openvino.convert_model(folder / "model.onnx")
    has_attention = any(op.get_type_name() == "Softmax" for op in model.get_ops())
    x = np.load(folder / "data.npz")["x"]
    kind = nncf.ModelType.TRANSFORMER if has_attention else None
    quantized = nncf.quantize(model, nncf.Dataset([x]), subset_size=1, model_type=kind)
    openvino.save_model(quantized, folder / "nncf.xml")
    settings = {"LP_TRANSFORMS_MODE": False, "INFERENCE_PRECISION_HINT": "f32"}
    unfused = openvino.Core().compile_model(folder / "nncf.xml", "CPU", settings)
    np.save(folder / "nncf.npy", unfused([x])[0])


if __name__ == "__main__":
    export(Path(sys.argv[1]))
