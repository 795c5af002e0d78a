"""Times a call many times over."""

import statistics
import time
from collections.abc import Callable
from typing import Any

# Idle thread pools spin for up to this many seconds, and would take a core from the next runtime.
SETTLING_TIME = 0.04


def burst(call: Callable[[], Any], seconds: float) -> list[float]:
    """Milliseconds for each call. Quick calls are timed in groups, as the clock is not free."""
    start = time.perf_counter()
    call()  # Brings the weights back into the caches, and wakes the threads.
    group = range(max(1, min(100, int(2e-4 / (time.perf_counter() - start)))))
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        for _ in group:
            call()
        times.append((time.perf_counter() - start) * 1000 / len(group))
    return times


def median_ms(call: Callable[[], Any], seconds: float) -> float:
    """After a few calls, in which a runtime may compile and tune."""
    for _ in range(3):
        call()
    return statistics.median(burst(call, seconds))
