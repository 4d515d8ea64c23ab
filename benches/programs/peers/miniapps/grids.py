"""Conjugate gradient, Jacobi, lattice Boltzmann and a hydro step."""

from collections.abc import Callable

import cupy as cp
import numpy as np
import torch
import torch.nn.functional as F

from peers.miniapps.data import f32, f64, noise, tensor
from peers.miniapps.device import clear, graph, kernels
from peers.miniapps.timing import variant


def cg() -> None:
    k, n, steps = kernels("cg"), 160**3, 25
    full = cp.empty((n, 27), np.int32)
    k("fill", n // 256, 256, full)
    full = tensor(full)
    inside = full >= 0
    start, column = F.pad(inside.sum(1).cumsum(0), (1, 0)).int(), full[inside]
    value = torch.where(full == torch.arange(n, device="cuda")[:, None], 26.0, -1.0)[
        inside
    ].double()
    csr = [cp.from_dlpack(t) for t in (start, column, value)]
    b, s = noise(1, n, f64), cp.zeros(2 * steps + 1)
    x, r, p, ap = (cp.empty(n) for _ in range(4))

    def solve(product: Callable[[cp.ndarray], object]) -> None:
        clear(s)
        k("init", 2112, 256, b, x, r, p, s)
        for step in range(steps):
            product(s[2 * step :])
            k("step_r", 2112, 256, ap, r, s[2 * step :])
            k("step_p", 8000, 256, r, x, p, s[2 * step :])

    for lanes in (4, 8):
        run = graph(lambda: solve(lambda s: k(f"spmv{lanes}", 8000, 256, *csr, p, ap, s)))
        variant(
            "cg",
            f"CUDA: CSR with {lanes} lanes a row, fused dots, scalars on the device, graph",
            run,
            lambda: x,
        )
    matrix, tp, tap = torch.sparse_csr_tensor(start, column, value, (n, n)), tensor(p), tensor(ap)
    variant(
        "cg",
        "cuSPARSE SpMV, fused vector kernels, scalars on the device",
        lambda: solve(
            lambda s: (torch.addmv(tap, matrix, tp, beta=0, out=tap), k("dot", 2112, 256, p, ap, s))
        ),
        lambda: x,
    )


def jacobi() -> None:
    k, grids, change, last = (
        kernels("jacobi"),
        [cp.empty(512 * 512) for _ in range(2)],
        cp.zeros(65),
        [0],
    )
    batch = graph(
        lambda: (
            k("carry", 1, 65, change),
            [k("sweep", 128, 512, grids[s % 2], grids[1 - s % 2], change[s:]) for s in range(64)],
        )
    )

    def solve() -> None:
        k("reset", 512, 512, *grids, change)
        for _ in range(100):
            batch()
            done = change.get() < 2.5e-4
            if done[64]:
                last[0] = int(done.argmax()) % 2
                break

    variant(
        "jacobi",
        "CUDA: graphs of 64 sweeps, each with its test on the device",
        solve,
        lambda: grids[last[0]],
    )


def lbm() -> None:
    k, cells = kernels("lbm"), 256 * 256 * 192
    solid = (noise(1, cells) > f32(0.9)).astype(np.uint8)
    a = (f32(1) + f32(0.1) * noise(2, 19 * cells)).reshape(19, -1) * cp.array(
        [1 / 3] + [1 / 18] * 6 + [1 / 36] * 12, f32
    )[:, None]
    b = cp.empty_like(a)
    variant(
        "lbm",
        "CUDA: pull scheme, a thread a cell, unrolled",
        graph(
            lambda: [k("collide", cells // 256, 256, solid, *pair) for pair in [(a, b), (b, a)] * 2]
        ),
        lambda: a,
    )


def hydro() -> None:
    k, n = kernels("hydro"), 3840
    rho, e, fastest = 1 + 0.2 * noise(1, n * n, f64), 2.5 + 0.5 * noise(2, n * n, f64), cp.zeros(5)
    u, v, s, rho1, e1 = (cp.zeros(n * n) for _ in range(5))

    def steps() -> None:
        clear(fastest)
        for top in (fastest[step:] for step in range(5)):
            k("stress", (n // 128, n // 8), (128, 2), rho, e, u, v, s, top)
            k("accelerate", (n // 128, n // 2), (128, 2), rho, s, u, v, top)
            k("pdv", (n // 128, n // 2), (128, 2), rho, e, s, u, v, rho1, e1, top)
            k("advect", (n // 128, n // 2), (128, 2), rho1, e1, u, v, rho, e, top)

    variant(
        "hydro", "CUDA: the 7 loops fused into 4, dt on the device, graph", graph(steps), lambda: e
    )
