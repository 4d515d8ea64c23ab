"""Checks and times one candidate for a kernel."""

import statistics
import time
from collections.abc import Callable, Iterator

import torch

from peers.common import Call
from peers.polybench.device import stream

# Checks a candidate, and gives the seconds of one run.
Measure = Callable[[], float]
# Each comes with its description.
Candidates = Iterator[tuple[str, Measure]]


def same(got: torch.Tensor, want: torch.Tensor, slack: float = 1e-8) -> None:
    error = ((got - want).abs() / (1 + want.abs())).max().item()
    assert error <= slack, f"wrong by {error}"


def timed(call: Call, check: Call, reset: Call = lambda: None, graph: bool = True) -> Measure:
    """`call` is checked once, as it is timed. With `graph`, it is replayed as a CUDA graph."""

    def measure() -> float:
        reset()
        run = call
        run()
        if graph:
            recording = torch.cuda.CUDAGraph()
            torch.cuda.synchronize()
            recording.capture_begin()
            try:
                call()
            finally:
                recording.capture_end()
            run = recording.replay
        reset()
        run()
        check()
        times: list[float] = []
        while len(times) < 15 and sum(times) < 0.25:
            reset()
            torch.cuda.synchronize()
            begin = time.perf_counter()
            run()
            stream.synchronize()
            times.append(time.perf_counter() - begin)
        return statistics.median_low(times)

    return measure


def in_place(before: torch.Tensor) -> tuple[torch.Tensor, Call]:
    """A copy, and what restores it."""
    x = before.clone()
    return x, lambda: x.copy_(before)
