"""Builds, launches and records kernels."""

from collections.abc import Callable

import cupy as cp
import numpy as np

from peers.common import Call, Dimensions, as_tuple, source


def kernels(name: str, fast: bool = False) -> Callable[..., None]:
    """Compiles `cuda/NAME.cu`, and gives launch(kernel, grid, block, *arguments)."""
    module = cp.RawModule(
        code=source("miniapps", "prelude", name),
        options=("--std=c++17",) + ("--use_fast_math",) * fast,
    )
    found: dict[str, cp.RawKernel] = {}

    def launch(kernel: str, grid: Dimensions, block: Dimensions, *arguments: object) -> None:
        if kernel not in found:
            found[kernel] = module.get_function(kernel)
        found[kernel](
            as_tuple(grid),
            as_tuple(block),
            tuple(np.int32(a) if type(a) is int else a for a in arguments),
        )

    module.compile()
    return launch


def graph(call: Call) -> Call:
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture(cp.cuda.runtime.streamCaptureModeRelaxed)
        try:
            call()
        finally:
            recorded = stream.end_capture()
    launch: Call = recorded.launch
    return launch


def clear(array: cp.ndarray) -> None:
    array.data.memset_async(0, array.nbytes, cp.cuda.get_current_stream())
