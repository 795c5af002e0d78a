"""Measures runtimes against one another: their answers, their speed and their start."""

from __future__ import annotations

import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from bursts import SETTLING_TIME, burst
from runtimes import RUNTIMES, Job
from workloads import Array

T = TypeVar("T")

ROUNDS = 5


@dataclass(frozen=True)
class Contender:
    runtime: str
    job: Job
    expected: list[Array]
    tolerance: float

    def error(self, outputs: list[Array]) -> float:
        """The worst error, as a share of the largest expected value, in any order of outputs."""

        def distance(got: Array, wanted: Array) -> float:
            if got.shape != wanted.shape:
                return np.inf
            difference = np.abs(got.astype(np.float64) - wanted).max(initial=0)
            largest = np.abs(wanted.astype(np.float64)).max(initial=1e-30)
            return float(np.nan_to_num(difference / largest, nan=np.inf))

        return max(min(distance(got, wanted) for got in outputs) for wanted in self.expected)


class Failure(Exception):
    """A runtime refused a model, crashed, or gave a wrong answer."""


def isolated(work: Callable[..., T], *arguments: Any) -> T:
    """Does `work` in a child process, so that neither its threads nor its crashes stay with us."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child() -> None:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
        try:
            sender.send(work(*arguments))
        except Exception as error:
            sender.send(Failure(" ".join(str(error).split())[:300]))

    process = context.Process(target=child)
    process.start()
    sender.close()
    try:
        result = receiver.recv()
    except EOFError:
        result = Failure("the process crashed")
    process.join()
    if isinstance(result, Failure):
        raise result
    return result


def first_run(contender: Contender) -> dict[str, float]:
    """Loads and runs once. Gives the time that took, the memory it added, and the error."""
    before = memory_mb("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # Starts the peak over.
    start = time.perf_counter()
    outputs = RUNTIMES[contender.runtime](contender.job).outputs()
    ms = (time.perf_counter() - start) * 1000
    memory = memory_mb("VmHWM") - before
    return {"ms": ms, "mb": memory, "error": checked_error(contender, outputs)}


def checked_error(contender: Contender, outputs: list[Array]) -> float:
    error = contender.error(outputs)
    if error > contender.tolerance:
        raise Failure(f"{contender.runtime} is off by {error:.2g} on {contender.job.path.name}")
    return error


def memory_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def race(contenders: list[Contender], seconds: float, plain_calls: bool) -> list[dict[str, float]]:
    """Times each contender for `seconds` in all, in turns. Gives its median and its error."""
    sessions = [RUNTIMES[contender.runtime](contender.job) for contender in contenders]
    errors = [checked_error(c, s.outputs()) for c, s in zip(contenders, sessions, strict=True)]
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(ROUNDS):
        for contender, session, own in zip(contenders, sessions, times, strict=True):
            if contender.job.threads > 1:
                time.sleep(SETTLING_TIME)
            own += burst(session.call if plain_calls else session.bound_call, seconds / ROUNDS)
    return [
        {"ms": statistics.median(own), "error": error}
        for own, error in zip(times, errors, strict=True)
    ]
