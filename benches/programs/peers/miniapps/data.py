"""The same inputs as the Rust programs make."""

import cupy as cp
import numpy as np
import torch

f32, f64 = np.float32, np.float64


def hashes(seed: int, n: int) -> cp.ndarray:
    return cp.ElementwiseKernel(
        "uint64 seed",
        "uint64 z",
        """z = ((seed << 48) + i) * 0x9E3779B97F4A7C15ull;
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull; z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;""",
        "hashes",
    )(np.uint64(seed), cp.empty(n, np.uint64))


def noise(seed: int, n: int, dtype: type = f32) -> cp.ndarray:
    return ((hashes(seed, n) >> np.uint64(40)).astype(f32) / f32(8388608) - f32(1)).astype(
        dtype, copy=False
    )


def tensor(array: cp.ndarray) -> torch.Tensor:
    return torch.from_dlpack(array)
