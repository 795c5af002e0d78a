"""Times language models against their own runtimes, token by token, with no length repeated."""

import argparse
import ctypes
import math
import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from loops import LOOPS, Loop, PlainLoop
from random_decoder import SIZES, write

ONNX = ("ONNX Runtime", "OpenVINO")
# The file, Forerun's loop, and the peers.
ROWS = {
    "genai-f32": ("genai-f32/model.onnx", "Forerun", ONNX[:1]),
    "genai-int4": ("genai-int4/model.onnx", "Forerun", ONNX[:1]),
    "optimum-f32": ("optimum-f32/model.onnx", "Forerun", ONNX),
    "optimum-int8": ("optimum-int8/model.onnx", "Forerun", ONNX),
    "ir-f32": ("ir-f32/openvino_model.xml", "Forerun", ONNX[1:]),
    "ir-int8": ("ir-int8/openvino_model.xml", "Forerun", ONNX[1:]),
    "ir-int4": ("ir-int4/openvino_model.xml", "Forerun", ONNX[1:]),
    "generator-int4": ("genai-int4/model.onnx", "Generator", ("llama.cpp",)),
    "distilgpt2": ("distilgpt2/model.onnx", "Forerun", ONNX),
    "whisper-tiny": ("whisper-tiny/decoder_with_past_model.onnx", "Forerun", ONNX),
    "t5-small": ("t5-small/decoder_with_past_model.onnx", "Forerun", ONNX),
} | {f"random-{size}": (f"random-{size}/model.onnx", "Forerun", ONNX[:1]) for size in SIZES}
ENCODER_STEPS = {"whisper-tiny": 1500, "t5-small": 64}
LONGEST = {"distilgpt2": 1000, "whisper-tiny": 400, "t5-small": 400}
MODULES = {"ONNX Runtime": "onnxruntime", "OpenVINO": "openvino", "llama.cpp": "llama_cpp"}
REPLY = 40


@dataclass(frozen=True)
class Figures:
    token_ms: float
    prompt_ms: float
    load_ms: float
    megabytes: float


def memory_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def start_after_encoder(loop: Loop, encoder_steps: int, steps: int) -> None:
    """These files take one token at a time, so they start from caches of random numbers."""
    assert isinstance(loop, PlainLoop)
    random = np.random.default_rng(0)
    for name, empty in loop.pasts.items():
        shape = (1, empty.shape[1], encoder_steps if "encoder" in name else steps, empty.shape[3])
        loop.pasts[name] = random.standard_normal(shape, np.float32)
    loop.fixed = {"encoder_attention_mask": np.ones((1, encoder_steps), np.int64)}
    loop.length = steps


def measure(row: str, runtime: str, path: Path, threads: int, context: int) -> Figures:
    import_module(MODULES.get(runtime, "forerun"))
    before = memory_mb("VmRSS")
    start = time.perf_counter()
    loop = LOOPS[runtime](path, threads)
    load_ms = 1000 * (time.perf_counter() - start)
    prompt = np.random.default_rng(1).integers(100, 30000, context - REPLY // 2).tolist()
    token, prompt_ms = 100, float("nan")
    if row in ENCODER_STEPS:
        start_after_encoder(loop, ENCODER_STEPS[row], len(prompt))
    else:
        loop.read(prompt[:8])
        loop.restart()
        start = time.perf_counter()
        token = loop.read(prompt)
        prompt_ms = 1000 * (time.perf_counter() - start)
    times = []
    for _ in range(REPLY):
        start = time.perf_counter()
        token = loop.read([token])
        times.append(1000 * (time.perf_counter() - start))
    return Figures(statistics.median(times), prompt_ms, load_ms, memory_mb("VmHWM") - before)


def quantized_gguf(folder: Path) -> Path:
    import llama_cpp

    path = folder / "gguf/q4_0.gguf"
    if not path.exists():
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
        source = bytes(folder / "gguf/f16.gguf")
        llama_cpp.llama_model_quantize(source, bytes(path), ctypes.byref(options))
    return path


def contest(folder: Path, row: str, threads: int, context: int, rounds: int, alone: bool) -> str:
    """The runtimes take turns, each in a new process. A figure is the best of its rounds."""
    file, own, peers = ROWS[row]
    if row.startswith("random-") and not (folder / file).exists():
        write(row.removeprefix("random-"), folder / file)
    runs: dict[str, list[Figures]] = {name: [] for name in (own, *(() if alone else peers))}
    for _ in range(rounds):
        for runtime, figures in runs.items():
            path = quantized_gguf(folder) if runtime == "llama.cpp" else folder / file
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                figures.append(pool.submit(measure, row, runtime, path, threads, context).result())
    cells = [row, str(threads), str(context)]
    for field in ("token_ms", "prompt_ms", "load_ms", "megabytes"):
        best = {name: min(getattr(each, field) for each in runs[name]) for name in runs}
        ours = best.pop(own)
        peer = min(best, key=best.__getitem__, default=None)
        against = f" / {best[peer]:.4g} = {best[peer] / ours:.2f}x" if peer else ""
        cell = f"{ours:.4g}{against}" + (f" {peer}" if peer and field == "token_ms" else "")
        cells.append("" if math.isnan(ours) else cell)
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where export_decoders.py has put the models")
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--contexts", type=int, nargs="+", default=[140, 1470])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--alone", action="store_true", help="without the peers")
    given = parser.parse_args()
    print("| File | Threads | Context | Token, ms | Prompt, ms | Load, ms | Peak, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for row in given.rows or ROWS:
        for threads in given.threads:
            for context in given.contexts:
                if context <= LONGEST.get(row, context):
                    line = contest(given.folder, row, threads, context, given.rounds, given.alone)
                    print(line, flush=True)


if __name__ == "__main__":
    main()
