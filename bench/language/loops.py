"""Each runtime's own loop over a decoder. A loop reads tokens and gives the likeliest next one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np


class Loop(Protocol):
    def restart(self) -> None: ...

    def read(self, tokens: list[int]) -> int: ...


Run = Callable[[dict[str, Any]], dict[str, Any]]
Shapes = dict[str, list[int | None]]
HEAD_DEPTH = 64  # Of all the models here, for the files that leave it open.


class PlainLoop:
    """Calls `run`, and feeds each present back as the past."""

    def __init__(self, run: Run, inputs: Shapes, reset: Callable[[], None] | None = None) -> None:
        self.run, self.inputs, self.reset = run, inputs, reset
        self.fixed: dict[str, Any] = {}
        self.restart()

    def restart(self) -> None:
        self.length = 0
        self.pasts = {
            name: np.zeros((1, shape[1] or 1, 0, HEAD_DEPTH), np.float32)
            for name, shape in self.inputs.items()
            if name.startswith("past_key_values")
        }
        if self.reset:
            self.reset()

    def read(self, tokens: list[int]) -> int:
        positions = np.arange(self.length, self.length + len(tokens))
        self.length += len(tokens)
        known = (
            {
                "input_ids": np.array([tokens]),
                "attention_mask": np.ones((1, self.length), np.int64),
                "position_ids": positions[None],
                "cache_position": positions,
                "beam_idx": np.zeros(1, np.int32),
            }
            | self.pasts
            | self.fixed
        )
        outputs = self.run({name: known[name] for name in self.inputs})
        for name, array in outputs.items():
            if name.startswith("present"):
                self.pasts[name.replace("present", "past_key_values")] = array
        return int(outputs["logits"][0, -1].argmax())


def forerun_loop(path: Path, threads: int) -> PlainLoop:
    import forerun

    model = forerun.load(path, threads=threads)
    inputs = {info.name: list(info.shape or ()) for info in model.inputs}
    return PlainLoop(model.run, inputs, model.reset_state)


def onnxruntime_loop(path: Path, threads: int) -> PlainLoop:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    inputs = {
        given.name: [extent if isinstance(extent, int) else None for extent in given.shape]
        for given in session.get_inputs()
    }
    return PlainLoop(lambda feed: dict(zip(names, session.run(None, feed), strict=True)), inputs)


def openvino_loop(path: Path, threads: int) -> PlainLoop:
    import openvino

    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(path, "CPU", options)
    request = compiled.create_infer_request()
    inputs = {
        port.any_name: [
            each.get_length() if each.is_static else None for each in port.partial_shape
        ]
        for port in compiled.inputs
    }

    def run(feed: dict[str, Any]) -> dict[str, Any]:
        results = request.infer(feed, share_inputs=True, share_outputs=len(compiled.outputs) == 1)
        return {port.any_name: array for port, array in results.items()}

    return PlainLoop(run, inputs, request.reset_state)


class GeneratorLoop:
    def __init__(self, path: Path, threads: int) -> None:
        import forerun

        self.generator = forerun.Generator(forerun.load(path, threads=threads))

    def restart(self) -> None:
        self.generator.reset()

    def read(self, tokens: list[int]) -> int:
        if len(tokens) > 1:
            self.reply = self.generator.generate(tokens, max_new_tokens=1 << 20)
        return next(self.reply)


class LlamaLoop:
    def __init__(self, path: Path, threads: int) -> None:
        import llama_cpp

        self.scores = llama_cpp.llama_get_logits_ith
        self.model = llama_cpp.Llama(
            str(path), n_ctx=2048, n_threads=threads, n_threads_batch=threads, verbose=False
        )

    def restart(self) -> None:
        self.model.reset()

    def read(self, tokens: list[int]) -> int:
        self.model.eval(tokens)
        scores = self.scores(self.model.ctx, -1)
        return int(np.ctypeslib.as_array(scores, (self.model.n_vocab(),)).argmax())


LOOPS: dict[str, Callable[[Path, int], Loop]] = {
    "Forerun": forerun_loop,
    "Generator": GeneratorLoop,
    "ONNX Runtime": onnxruntime_loop,
    "OpenVINO": openvino_loop,
    "llama.cpp": LlamaLoop,
}
