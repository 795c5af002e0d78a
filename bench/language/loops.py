"""Each runtime's own loop over a decoder. A loop reads tokens and gives the likeliest next one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np


class Loop(Protocol):
    def restart(self) -> None: ...

    def read(self, tokens: list[int]) -> int: ...


Run = Callable[[dict[str, Any]], dict[str, Any]]
Shapes = dict[str, list[int | str | None]]  # What is no number is free.


class PlainLoop:
    """Calls `run`, and feeds each present back as the past."""

    def __init__(
        self, run: Run, inputs: Shapes, reset: Callable[[], None] | None = None, head_depth: int = 0
    ) -> None:
        self.run, self.inputs, self.reset, self.head_depth = run, inputs, reset, head_depth
        self.fixed: dict[str, Any] = {}
        self.restart()

    def empty(self, shape: list[int | str | None]) -> Any:
        free = [1, 1, 0, self.head_depth]
        extents = [each if isinstance(each, int) else free[at] for at, each in enumerate(shape)]
        return np.zeros(extents, np.float32)

    def restart(self) -> None:
        self.length = 0
        self.pasts = {
            name: self.empty(shape)
            for name, shape in self.inputs.items()
            if name.startswith("past")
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
                past = name.replace("present", "past_key_values")
                self.pasts[past if past in self.pasts else name.replace("present", "past")] = array
        self.scores = outputs["logits"][0]
        return int(self.scores[-1].argmax())


def forerun_loop(path: Path, threads: int) -> PlainLoop:
    import forerun

    model = forerun.load(path, threads=threads)
    inputs: Shapes = {info.name: list(info.shape or ()) for info in model.inputs}
    return PlainLoop(model.run, inputs, model.reset_state)


def onnxruntime_loop(path: Path, threads: int, head_depth: int = 64) -> PlainLoop:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    inputs = {given.name: given.shape for given in session.get_inputs()}
    return PlainLoop(
        lambda feed: dict(zip(names, session.run(None, feed), strict=True)),
        inputs,
        None,
        head_depth,
    )


def openvino_loop(path: Path, threads: int, exact: bool = False) -> PlainLoop:
    import openvino

    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    if exact:
        options |= {"KV_CACHE_PRECISION": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    compiled = openvino.Core().compile_model(path, "CPU", options)
    request = compiled.create_infer_request()
    inputs: Shapes = {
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
