"""Times one variant of a workload."""

import statistics
import sys
import time
from collections.abc import Callable

import cupy as cp
import numpy as np
import torch

from peers.common import Call, reporting_failure
from peers.miniapps.data import f64, tensor

# The workload, the description, runs a second and the checksum.
VARIANTS: list[tuple[str, str, float, float]] = []
RUNS = 8


def variant(
    name: str, description: str, call: Call, result: Callable[[], cp.ndarray | torch.Tensor]
) -> None:
    """Times `call` as the Rust programs do: by the host's clock, to the end of the work.

    `result` gives the array for the checksum, which the Rust program also prints.
    """

    def once() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    with reporting_failure(f"{name}, {description}"):
        rate = 1 / statistics.median([once() for _ in range(RUNS)][1:])
        data = result()
        data = data if torch.is_tensor(data) else tensor(data)
        data = data.reshape(-1)[::61].cpu().numpy().astype(f64)
        checksum = float((abs(data) * (1 + np.arange(len(data)) * 61 % 7)).sum())
        VARIANTS.append((name, description, rate, checksum))
        print("peer", *VARIANTS[-1], sep="\t", file=sys.stderr, flush=True)


def library(
    name: str,
    description: str,
    call: Callable[[], torch.Tensor],
    view: Callable[[torch.Tensor], torch.Tensor] = lambda out: out,
) -> None:
    out: list[torch.Tensor | None] = [None]
    variant(name, description, lambda: out.__setitem__(0, call()), lambda: view(out[0]))
