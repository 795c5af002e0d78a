"""Who runs which file: for a network of the benchmark or of the zoo, or for a folder of cases."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import flatbuffers
import numpy as np
import onnxruntime
from ai_edge_litert import schema_py_generated as tflite
from onnxruntime.quantization import QuantType, quantize_dynamic
from operators import Node
from quantization import quantize_in_onnxruntime
from runtimes import Job, open_onnxruntime
from timing import Contender, Failure, first_run, isolated
from workloads import FILE_NAMES, Workload, arranged_for
from zoo import Network

import forerun

# Against Keras in float32. Rounding to 8 or 16 bits adds up over a deep network.
TOLERANCE = 1e-4
ROUNDED_TOLERANCE = 0.2


@dataclass(frozen=True)
class Contest:
    name: str
    contenders: list[Contender]  # Forerun comes first.
    plain_calls: bool = False

    def on(self, threads: int) -> Contest:
        contenders = [replace(c, job=replace(c.job, threads=threads)) for c in self.contenders]
        return replace(self, contenders=contenders)


def export_network(workload: Workload, folder: Path) -> None:
    from export import export  # Imports TensorFlow, which takes seconds.

    export(workload, folder)


def built(workload: Workload, cache: Path) -> Path:
    folder = workload.folder(cache)
    if not folder.exists():
        print(f"Building {folder}", file=sys.stderr)
        isolated(export_network, workload, folder)
    return folder


def network_contest(workload: Workload, options: argparse.Namespace) -> Contest:
    folder = built(workload, options.cache)
    expected = list(np.load(folder / "expected.npz").values())

    def contender(runtime: str, file_format: str) -> Contender:
        half = options.precision == "half" and runtime in ("forerun", "openvino")
        inputs = arranged_for(file_format, workload.inputs())
        job = Job(folder / FILE_NAMES[file_format], inputs, half=half)
        job = replace(job, forerun_options={"device": options.device})
        tolerance = ROUNDED_TOLERANCE if half or workload.int8 else TOLERANCE
        return Contender(runtime, job, arranged_for(file_format, expected), tolerance)

    peers = [("litert", "tflite"), ("onnxruntime", "onnx"), ("openvino", "xml")]
    if workload.format == "savedmodel":
        peers = [("tensorflow", "savedmodel")]
    has_format = options.format and (folder / FILE_NAMES[options.format]).exists()
    entries = [("forerun", options.format if has_format else workload.format)]
    entries += [peer for peer in peers if peer[0] in options.peers]
    return Contest(folder.name, [contender(*entry) for entry in entries], workload.plain_calls)


def quantize_network(target: Path, is_dynamic: bool) -> None:
    """As ONNX Runtime's quantiser does. The answer is that of the file's operators, unfused."""
    source = target.with_name("model.onnx")
    feed = {forerun.load(source).inputs[0].name: np.load(target.with_name("data.npz"))["x"]}
    if is_dynamic:
        quantize_dynamic(source, target, weight_type=QuantType.QUInt8)
    else:
        quantize_in_onnxruntime(source, target, [feed])
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(target, settings)
    np.save(target.with_suffix(".npy"), session.run(None, feed)[0])


def int8_contest(name: str, folder: Path, options: argparse.Namespace) -> Contest:
    """The peers' answers are not held to the file's: without VNNI their sums saturate."""
    files = {"static": "int8.onnx", "dynamic": "dynamic.onnx", "nncf": "nncf.xml"}
    path = folder / files[options.quantizer]
    if not path.with_suffix(".npy").exists():
        if options.quantizer == "nncf":
            script = Path(__file__).with_name("nncf_export.py")
            subprocess.run([options.nncf_python, script, folder], check=True, stdout=sys.stderr)
        else:
            isolated(quantize_network, path, options.quantizer == "dynamic")
    job = Job(path, [np.load(folder / "data.npz")["x"]])
    expected = [np.load(path.with_suffix(".npy"))]
    peers = (Contender(peer, job, expected, np.inf) for peer in options.peers)
    ours = Contender("forerun", job, expected, ROUNDED_TOLERANCE)
    return Contest(name, [ours, *filter(runs_rightly, peers)])


def zoo_contest(network: Network, options: argparse.Namespace) -> Contest:
    """All open the same ONNX file, but ncnn, which has its converter's."""
    folder = options.cache / "zoo" / network.name
    if not folder.exists():
        print(f"Building {folder}", file=sys.stderr)
        script = Path(__file__).with_name("zoo_export.py")
        subprocess.run([options.torch_python, script, network.name, folder], check=True)
    if options.precision == "int8":
        return int8_contest(network.name, folder, options)
    data = np.load(folder / "data.npz")
    half = options.precision == "half"
    job = Job(folder / "model.onnx", [data["x"]], half=half)
    job = replace(job, forerun_options={"device": options.device})
    tolerance = ROUNDED_TOLERANCE if half else 10 * TOLERANCE
    ours, *peers = (
        Contender(runtime, job, [data["y"]], tolerance)
        for runtime in ("forerun", "onnxruntime", "openvino", "ncnn")
        if runtime in ("forerun", *options.peers)
    )
    return Contest(
        network.name, [ours, *(p for p in peers if p.runtime != "ncnn" or runs_rightly(p))]
    )


def operator_contest(name: str, node: Node, path: Path) -> Contest:
    """Forerun against ONNX Runtime, whose answer is the expected one. Saves the model as `path`."""
    node.save(path)
    job = Job(path, node.inputs())
    expected = isolated(lambda: open_onnxruntime(job).outputs())
    runtimes = ("forerun", "onnxruntime")
    is_small = sum(array.size for array in job.inputs) < 10_000
    return Contest(name, [Contender(one, job, expected, TOLERANCE) for one in runtimes], is_small)


def runs_rightly(contender: Contender) -> bool:
    try:
        isolated(first_run, contender)
    except Failure:
        return False
    return True


def cut_tflite(job: Job, cache: Path) -> Job:
    """The job on a copy of its file that ends at its outputs, as no peer can be asked for those."""
    model = tflite.ModelT.InitFromPackedBuf(job.path.read_bytes())
    graph = model.subgraphs[0]
    names = [tensor.name.decode() for tensor in graph.tensors]
    graph.outputs = [names.index(name) for name in job.output_names or []]
    while not set(graph.operators[-1].outputs) & set(graph.outputs):
        graph.operators.pop()
    model.signatureDefs = None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    cache.mkdir(parents=True, exist_ok=True)
    path = cache / f"{job.path.parent.name}.tflite"
    path.write_bytes(builder.Output())
    return replace(job, path=path, output_names=None)


def case_contest(folder: Path, options: argparse.Namespace) -> Contest:
    """Forerun against each peer that opens the case's own file and gives the right answer."""
    case = json.loads((folder / "case.json").read_text())
    data = np.load(folder / "data.npz")
    expected = [data[f"output_{index}"] for index in range(len(case["outputs"]))]
    weights = folder / case["weights"] if "weights" in case else None
    job = Job(
        folder / case["model"],
        [data[f"input_{index}"] for index in range(len(case["inputs"]))],
        input_names=case["inputs"],
        output_names=case["outputs"] if case["select_outputs"] else None,
        forerun_options={"device": options.device, "weights": weights},
    )
    if job.output_names and job.path.suffix == ".tflite":
        job = cut_tflite(job, options.cache)
    tolerance = max(
        case["tolerance"]
        if array.dtype.kind == "f"
        else case.get("steps", 0) / np.abs(array.astype(float)).max(initial=1)
        for array in expected
    )
    ours, *peers = (
        Contender(runtime, job, expected, tolerance)
        for runtime in ("forerun", "litert", "onnxruntime", "openvino")
        if runtime in ("forerun", *options.peers)
    )
    return Contest(f"{folder.parent.name}/{folder.name}", [ours, *filter(runs_rightly, peers)])


def case_folders(roots: list[Path]) -> Iterator[Path]:
    """The real models below `roots`: not those made to probe one feature, nor those refused."""
    for root in roots:
        for path in sorted(root.rglob("case.json")):
            parts = path.relative_to(root).parts
            is_probe = any(part == "edges" or part.startswith("forward-") for part in parts)
            if not is_probe and "refusal" not in json.loads(path.read_text()):
                yield path.parent
