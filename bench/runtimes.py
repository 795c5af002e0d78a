"""Forerun and its peers behind one interface."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

# Without these, the peers report their use to their makers as soon as they are imported.
os.environ.update(CI="true", ORT_DISABLE_TELEMETRY="1")

import numpy as np
import onnxruntime
import openvino
from ai_edge_litert.interpreter import Interpreter
from workloads import Array

import forerun


@dataclass(frozen=True)
class Job:
    path: Path
    inputs: list[Array]
    threads: int = 1
    # Without names, the inputs go in the order of their names in the file.
    input_names: list[str] | None = None
    # Tensors to compute in place of the model's own outputs.
    output_names: list[str] | None = None
    half: bool = False
    forerun_options: dict[str, Any] = field(default_factory=dict)

    def inputs_by_name(self, own_names: list[str]) -> dict[str, Array]:
        names = self.input_names or sorted(own_names)
        if set(names) != set(own_names):
            with_ports = [f"{name}:0" for name in names]
            names = with_ports if set(with_ports) == set(own_names) else own_names
        return dict(zip(names, self.inputs, strict=True))


@dataclass(frozen=True)
class Session:
    # Takes arrays and gives arrays, as a user's program would.
    call: Callable[[], Any]
    # The quickest way to run: on buffers that were bound before, if the runtime has such a way.
    bound_call: Callable[[], Any]

    def outputs(self) -> list[Array]:
        results = self.call()
        if isinstance(results, np.ndarray):
            return [results]
        return [np.array(x) for x in (results.values() if hasattr(results, "values") else results)]


def load_forerun(job: Job) -> forerun.Model:
    return forerun.load(
        job.path,
        inputs=job.input_names,
        outputs=job.output_names,
        threads=job.threads,
        precision="half" if job.half else "f32",
        **job.forerun_options,
    )


def open_forerun(job: Job) -> Session:
    model = load_forerun(job)
    names = [info.name for info in model.inputs]
    inputs = job.inputs_by_name(names)
    call = partial(model, *(inputs[name] for name in names))
    return Session(call, call)


def open_litert(job: Job) -> Session:
    interpreter = Interpreter(str(job.path), num_threads=job.threads)
    details = {detail["name"]: detail for detail in interpreter.get_input_details()}
    feeds = []
    for name, array in job.inputs_by_name(list(details)).items():
        if tuple(details[name]["shape"]) != array.shape:
            interpreter.resize_tensor_input(details[name]["index"], array.shape)
        feeds.append((details[name]["index"], array))
    interpreter.allocate_tensors()
    results = [detail["index"] for detail in interpreter.get_output_details()]

    def call() -> list[Array]:
        for index, array in feeds:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return Session(call, interpreter.invoke)


def open_onnxruntime(job: Job) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(job.path, options, ["CPUExecutionProvider"])
    feeds = job.inputs_by_name([port.name for port in session.get_inputs()])
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    for port in session.get_outputs():
        binding.bind_output(port.name)
    return Session(
        partial(session.run, job.output_names, feeds), partial(session.run_with_iobinding, binding)
    )


def cut_for_openvino(job: Job) -> Any:
    frontend = openvino.frontend.FrontEndManager().load_by_model(str(job.path))
    graph = frontend.load(str(job.path))

    def places(names: list[str] | None) -> list[Any]:
        find = graph.get_place_by_tensor_name
        return [find(name) or find(f"{name}:0") for name in names or []]

    inputs = places(job.input_names)
    graph.extract_subgraph(inputs, places(job.output_names))
    for place, array in zip(inputs, job.inputs, strict=True):
        graph.set_partial_shape(place, openvino.PartialShape(array.shape))
        graph.set_element_type(place, openvino.Type(array.dtype))
    return frontend.convert(graph)


def open_openvino(job: Job) -> Session:
    core = openvino.Core()
    model = cut_for_openvino(job) if job.output_names else core.read_model(job.path)
    feeds = job.inputs_by_name([port.any_name for port in model.inputs])
    if model.is_dynamic():
        model.reshape({name: array.shape for name, array in feeds.items()})
    settings = {
        "INFERENCE_NUM_THREADS": job.threads,
        # Left to itself, OpenVINO computes in bf16 wherever the CPU has it.
        "INFERENCE_PRECISION_HINT": "bf16" if job.half else "f32",
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return Session(
        partial(request.infer, feeds, share_inputs=True), partial(request.infer, share_outputs=True)
    )


def open_tensorflow(job: Job) -> Session:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(job.threads)
    tf.config.threading.set_inter_op_parallelism_threads(job.threads)
    loaded = tf.saved_model.load(job.path)
    names = list(loaded.signatures["serving_default"].structured_input_signature[1])
    feeds = {name: tf.constant(array) for name, array in job.inputs_by_name(names).items()}

    def call() -> Any:
        return loaded.signatures["serving_default"](**feeds)

    return Session(call, call)


def open_ncnn(job: Job) -> Session:
    """Opens what pnnx has made of an ONNX file with one input, which has a batch of 1."""
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = job.threads
    for narrowing in ("fp16_storage", "fp16_packed", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{narrowing}", False)
    net.load_param(str(job.path.with_suffix(".ncnn.param")))
    net.load_model(str(job.path.with_suffix(".ncnn.bin")))
    sample = job.inputs[0][0]

    def call() -> Array:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(sample))
            return np.array(extractor.extract("out0")[1])[None]

    return Session(call, call)


RUNTIMES: dict[str, Callable[[Job], Session]] = {
    "forerun": open_forerun,
    "litert": open_litert,
    "ncnn": open_ncnn,
    "onnxruntime": open_onnxruntime,
    "openvino": open_openvino,
    "tensorflow": open_tensorflow,
}
TITLES = {
    "forerun": "Forerun",
    "litert": "LiteRT",
    "ncnn": "ncnn",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "tensorflow": "TensorFlow",
}
