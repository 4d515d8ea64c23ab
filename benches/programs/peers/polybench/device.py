"""One stream for torch, cuBLAS and the kernels in `cuda/`. Importing this sets it up."""

import ctypes
from typing import Any

import cupy as cp
import numpy as np
import torch

from peers.common import Dimensions, as_tuple, source

# cuBLAS's constants.
N, T, LOWER, UPPER, RIGHT, NON_UNIT, UNIT = 0, 1, 0, 1, 1, 0, 1
FILES = "prelude matvecs mirror durbin deriche floyd_nussinov adi jacobi fdtd heat seidel"
KERNELS: dict[str, cp.RawKernel] = {}


def noise(*shape: int) -> torch.Tensor:
    return torch.rand(*shape, device="cuda", dtype=torch.double) * 2 - 1


def blas(name: str, *arguments: torch.Tensor | float) -> None:
    """cuBLAS is column-major, so each matrix is seen transposed."""

    def c(x: Any) -> object:
        return (
            ctypes.c_void_p(x.data_ptr())
            if torch.is_tensor(x)
            else ctypes.byref(ctypes.c_double(x))
            if isinstance(x, float)
            else x
        )

    assert getattr(cublas, f"cublasD{name}_v2")(handle, *map(c, arguments)) == 0


def launch(
    name: str,
    grid: Dimensions,
    block: Dimensions,
    *arguments: torch.Tensor | float,
    shared: int = 0,
) -> None:
    if name not in KERNELS:
        KERNELS[name] = module.get_function(name)
        if shared:
            KERNELS[name].max_dynamic_shared_size_bytes = shared

    def c(x: Any) -> object:
        return (
            np.uint64(x.data_ptr())
            if torch.is_tensor(x)
            else np.float64(x)
            if isinstance(x, float)
            else np.int32(x)
        )

    KERNELS[name](as_tuple(grid), as_tuple(block), tuple(map(c, arguments)), shared_mem=shared)


stream = cp.cuda.Stream(non_blocking=True)
stream.use()
torch.cuda.set_stream(torch.cuda.ExternalStream(stream.ptr))
torch.manual_seed(1)
SMS = torch.cuda.get_device_properties(0).multi_processor_count
module = cp.RawModule(code=source("polybench", *FILES.split()), options=("--std=c++17",))
# A product makes torch load its cuBLAS, which is then the one to call.
noise(64, 64) @ noise(64, 64)
with open("/proc/self/maps") as maps:
    cublas = ctypes.CDLL(next(line.split()[-1] for line in maps if "libcublas.so" in line))
handle = ctypes.c_void_p()
assert cublas.cublasCreate_v2(ctypes.byref(handle)) == 0
assert cublas.cublasSetStream_v2(handle, ctypes.c_void_p(stream.ptr)) == 0
workspace = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
assert (
    cublas.cublasSetWorkspace_v2(
        handle, ctypes.c_void_p(workspace.data_ptr()), ctypes.c_size_t(64 << 20)
    )
    == 0
)
