"""Cross-section lookups, a prefix sum, compaction and k-means."""

import ctypes
import subprocess
from collections.abc import Callable
from pathlib import Path

import cupy as cp
import numpy as np
import torch

from peers.common import source
from peers.miniapps.data import f32, hashes, noise, tensor
from peers.miniapps.device import clear, graph, kernels
from peers.miniapps.timing import variant


def xsbench() -> None:
    k, nuclides, points, n = kernels("xsbench"), 68, 11303, 1 << 24

    def unit(seed: int, n: int) -> torch.Tensor:
        return tensor((hashes(seed, n) >> np.uint64(11)).view(np.int64)).double() / 2.0**53

    energies = (
        torch.arange(points, device="cuda") + unit(1, nuclides * points).reshape(nuclides, points)
    ) / points
    energies[:, 0], energies[:, -1] = 0, 1
    grid = torch.cat([energies.reshape(-1, 1), unit(2, 5 * nuclides * points).reshape(-1, 5)], 1)
    union = energies.reshape(-1).sort()[0]
    index = (
        (torch.searchsorted(energies, union.expand(nuclides, -1).contiguous(), right=True) - 1)
        .clamp(max=points - 2)
        .T.int()
        .contiguous()
    )
    shares = torch.tensor(
        [0.140, 0.192, 0.467, 0.601, 0.755, 0.819, 0.885, 0.940, 0.948, 0.963, 0.988],
        dtype=torch.double,
        device="cuda",
    )
    material = torch.searchsorted(shares, unit(5, n), right=True).to(torch.uint8)
    grid, union, index, density, energy, material = map(
        cp.from_dlpack, (grid, union, index, unit(3, 197), unit(4, n), material)
    )
    first, member = (
        cp.array([0, 34, 39, 43, 47, 74, 95, 116, 137, 158, 179, 188, 197], np.int32),
        cp.array(np.arange(197) * 7 % nuclides, np.int32),
    )
    total, key = cp.zeros(n), cp.zeros(n, np.int16)

    def look_up(order: cp.ndarray, sorted: int) -> None:
        return k(
            "look_up",
            n // 256,
            256,
            grid,
            union,
            index,
            first,
            member,
            density,
            energy,
            material,
            total,
            order,
            sorted,
        )

    variant(
        "xsbench",
        "CUDA: a thread a lookup, 16-byte loads",
        lambda: look_up(total, 0),
        lambda: total,
    )
    clear(total)
    variant(
        "xsbench",
        "CUDA: lookups radix-sorted by material and energy first, sort timed [alg]",
        lambda: (
            k("keys", n // 256, 256, energy, material, key),
            look_up(cp.from_dlpack(tensor(key).sort()[1]), 1),
        ),
        lambda: total,
    )


def start_cub(folder: Path) -> subprocess.Popen[bytes]:
    """Builds CUB's kernels in the background."""
    (folder / "cub.cu").write_text(source("miniapps", "cub"))
    return subprocess.Popen(
        "PATH=$PATH:/usr/local/cuda/bin nvcc -O3 -std=c++17 -arch=sm_90 -shared -Xcompiler -fPIC cub.cu -o cub.so",
        shell=True,
        cwd=folder,
    )


def cub(folder: Path, build: subprocess.Popen[bytes]) -> None:
    assert build.wait(90) == 0
    library, n, temp, kept = (
        ctypes.CDLL(str(folder / "cub.so")),
        1 << 27,
        cp.empty(1 << 26, np.uint8),
        cp.zeros(1, np.int32),
    )

    def call(function: Callable[..., int], *arrays: cp.ndarray) -> None:
        assert (
            function(
                ctypes.c_void_p(temp.data.ptr),
                ctypes.c_size_t(temp.nbytes),
                *[ctypes.c_void_p(a.data.ptr) for a in arrays],
                n,
            )
            == 0
        )

    x, out = (hashes(1, n) >> np.uint64(60)).astype(np.int32), cp.empty(n, np.int32)
    variant("scan", "CUB DeviceScan", lambda: call(library.scan, x, out), lambda: out)
    x, out = noise(1, n), cp.empty(n, f32)
    variant(
        "compact",
        "CUB DeviceSelect",
        lambda: (call(library.keep, x, out, kept), kept.get()),
        lambda: out[: int(kept[0])],
    )


def kmeans() -> None:
    k, n = kernels("kmeans"), 1 << 21
    points, centres, label, sums, counts = (
        noise(1, n * 32),
        noise(2, 4096),
        cp.zeros(n, np.int32),
        cp.zeros(4096, f32),
        cp.zeros(128, np.int32),
    )
    for each in (2, 4):
        run = graph(
            lambda: (
                clear(sums),
                clear(counts),
                k(f"assign{each}", n // 128 // each, 128, points, centres, label),
                k("gather", 264, 512, points, label, sums, counts),
                k("divide", 16, 256, sums, counts),
            )
        )
        variant(
            "kmeans",
            f"CUDA: {each} points a thread in registers, dot-product form, sums in shared memory",
            run,
            lambda: sums,
        )
