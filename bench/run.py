"""Times Forerun beside LiteRT, ONNX Runtime, OpenVINO and ncnn, after checking their answers.

    make bench
    make bench ARGS="resnet50 'mobilenet*' --threads 1 --format onnx"
    make bench ARGS="--cold"
    make bench-zoo ARGS="--zoo untuned"
    make bench ARGS="--cases ../shared/corpus"
    make bench-ops ARGS="'Softmax*' --threads 1"

A ratio is the best peer's figure over Forerun's, so more than 1 is in Forerun's favour.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from tempfile import NamedTemporaryFile

import report
from contests import (
    Contest,
    case_contest,
    case_folders,
    network_contest,
    operator_contest,
    zoo_contest,
)
from operators import nodes
from runtimes import Job, load_forerun
from timing import Failure, first_run, isolated, race
from workloads import FILE_NAMES, WORKLOADS, Workload
from zoo import SETS

BUILD = Path(__file__).parent.parent / "build"
PEERS = ["litert", "onnxruntime", "openvino", "ncnn", "tensorflow"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows: " + ", ".join(workload.name for workload in WORKLOADS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", help="names or patterns of the rows to time")
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--batch", type=int, nargs="+", default=[1])
    add("--format", choices=list(FILE_NAMES), help="the file that Forerun opens")
    add("--device", default="cpu", help="where Forerun runs")
    add("--precision", choices=["f32", "half", "int8"], default="f32", help="int8 is for --zoo")
    add("--quantizer", choices=["static", "dynamic", "nncf"], default="static", help="for int8")
    add("--isa", choices=["avx2"], help="hold Forerun and OpenVINO to it; the others cannot be")
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--seconds", type=float, default=0.5, help="for each runtime in each row")
    add("--cold", action="store_true", help="measure load to first result, and the memory it adds")
    add("--cases", type=Path, nargs="+", help="time the models below these folders instead")
    add("--zoo", nargs="+", choices=list(SETS), help="time these sets of zoo.py instead")
    add("--torch-python", type=Path, default=BUILD.parent / ".venv-torch/bin/python")
    add("--nncf-python", type=Path, default=BUILD.parent / ".venv-optimum/bin/python")
    add("--ops", action="store_true", help="time each op alone instead, against ONNX Runtime")
    add("--cache", type=Path, default=os.environ.get("FORERUN_BENCH_CACHE", BUILD / "bench"))
    add("--json", type=Path, help="also write the results here")
    add("--chart", type=Path, help="also draw them here, as SVG")
    options = parser.parse_args()
    if not (options.cases or options.ops or options.zoo) and not chosen_workloads(options.rows):
        parser.error("no row has such a name")
    if options.precision == "int8" and not options.zoo:
        parser.error("--precision int8 needs --zoo")
    return options


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def chosen_workloads(patterns: list[str]) -> list[Workload]:
    return [w for w in WORKLOADS if (matches(w.name, patterns) if patterns else w.by_default)]


def contests(options: argparse.Namespace) -> Iterator[Contest]:
    if options.ops:
        for name, node in nodes():
            if matches(name, options.rows or ["*"]):
                with NamedTemporaryFile(suffix=".onnx") as file:
                    yield operator_contest(name, node, Path(file.name))
        return
    if options.zoo:
        for network in (network for name in options.zoo for network in SETS[name]):
            if matches(network.name, options.rows or ["*"]):
                yield zoo_contest(network, options)
        return
    if options.cases:
        for folder in case_folders(options.cases):
            if matches(folder.name, options.rows or ["*"]):
                yield case_contest(folder, options)
        return
    for workload in chosen_workloads(options.rows):
        for batch in options.batch:
            yield network_contest(workload.with_batch(batch), options)


def count_flops(job: Job) -> float:
    model = load_forerun(job)
    steps = model.profile(job.inputs_by_name([info.name for info in model.inputs]))
    return sum(step.flops for step in steps)


def measure_start(contest: Contest) -> list[dict[str, float]]:
    """Each first run has a new process, in which the runtimes are imported but have not run."""
    turns = [[isolated(first_run, c) for c in contest.contenders] for _ in range(7)]
    return [
        {figure: statistics.median(run[figure] for run in runs) for figure in runs[0]}
        for runs in zip(*turns, strict=True)
    ]


def measure(contest: Contest, options: argparse.Namespace, peak_gflops: float) -> report.Row:
    job = contest.contenders[0].job
    row = report.Row(contest.name, job.threads)
    try:
        if options.cold:
            results = measure_start(contest)
        else:
            results = isolated(race, contest.contenders, options.seconds, contest.plain_calls)
            gflops = isolated(count_flops, job) / results[0]["ms"] / 1e6
            row.share_of_peak = gflops / (peak_gflops * job.threads)
        row.results = {c.runtime: r for c, r in zip(contest.contenders, results, strict=True)}
    except Failure as failure:
        row.failure = str(failure)
    return row


def main() -> int:
    options = parse_options()
    if options.isa:
        os.environ |= {"FORERUN_ISA": options.isa, "ONEDNN_MAX_CPU_ISA": options.isa.upper()}
    peak_gflops = float(subprocess.check_output(BUILD / "release/bin/forerun_peak"))
    machine = f"{report.machine()}. One core's float32 peak is {peak_gflops:.0f} GFLOP/s."
    print(machine, end="\n\n")

    figures = ["ms", "mb"] if options.cold else ["ms"]
    if options.precision == "half":
        figures.append("error")
        options.peers = ["openvino"]  # No other computes in bf16.
    if options.precision == "int8":
        options.peers = [peer for peer in options.peers if peer in ("onnxruntime", "openvino")]
    if options.ops:
        options.peers = ["onnxruntime"]
    has_tensorflow = any(w.format == "savedmodel" for w in chosen_workloads(options.rows))
    absent = [] if has_tensorflow and not options.cases else ["tensorflow"]
    absent += ["litert", "tensorflow"] if options.zoo else ["ncnn"]
    table = report.Table(["forerun", *(p for p in options.peers if p not in absent)], figures)
    rows = []
    for contest in contests(options):
        for threads in options.threads:
            rows.append(measure(contest.on(threads), options, peak_gflops))
            table.print(rows[-1])
    print("\n" + report.summary(rows))

    if options.json:
        records = [asdict(row) | {"ratio": row.ratio()} for row in rows]
        options.json.write_text(json.dumps({"machine": machine, "rows": records}, indent=2))
    if options.chart:
        options.chart.write_text(report.chart(rows))
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
