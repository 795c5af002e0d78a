"""Writes fixtures/answers.npz. Run it in the reference environment after changing a case."""

import numpy as np
import onnxruntime
from onnx_cases import ANSWERS, CASES

options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
options.log_severity_level = 3
answers = {}
for name, case in CASES.items():
    results = onnxruntime.InferenceSession(case.model(), options).run(None, case.inputs)
    answers |= {f"{name}:{index}": result for index, result in enumerate(results)}
ANSWERS.parent.mkdir(exist_ok=True)
np.savez_compressed(ANSWERS, **answers)
