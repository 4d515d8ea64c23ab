"""Lennard-Jones forces, gravity and a particle-in-cell deposit."""

import cupy as cp
import numpy as np

from peers.miniapps.data import f32, f64, noise
from peers.miniapps.device import clear, graph, kernels
from peers.miniapps.timing import VARIANTS, variant


def lj() -> None:
    k, n = kernels("lj"), 1 << 20
    position, count, lists = (
        0.05 * noise(1, 3 * n, f64).reshape(n, 3),
        cp.zeros(n, np.int32),
        cp.zeros((n, 80), np.int32),
    )
    force, energy = cp.zeros(3 * n), cp.zeros(1)
    k("build", n // 256, 256, position, count, lists)

    def measure(
        description: str, kernel: str, lanes: int, position: cp.ndarray, lists: cp.ndarray
    ) -> None:
        run = graph(
            lambda: (
                clear(energy),
                k(kernel, n * lanes // 256, 256, position, count, lists, force, energy),
            )
        )
        clear(force)
        variant("lj", description, lambda: (run(), energy.get()), lambda: force)

    for lanes in (1, 4, 8):
        measure(f"CUDA: {lanes} lanes an atom", f"rows{lanes}", lanes, position, lists)
    measure(
        "CUDA: a thread an atom, transposed lists and positions [alg]",
        "columns",
        1,
        position.T.copy(),
        lists.T.copy(),
    )


def nbody() -> None:
    k, n = kernels("nbody", fast=True), 65536
    bodies, out = noise(1, 4 * n).reshape(n, 4), cp.zeros(3 * n, f32)
    bodies[:, 3] = abs(bodies[:, 3])
    for each in (2, 4):
        run = graph(
            lambda: (clear(out), k(f"pull{each}", (n // 256 // each, 64), 256, bodies, out))
        )
        variant("nbody", f"CUDA: shared tiles, {each} bodies a thread, rsqrtf", run, lambda: out)
    VARIANTS.extend([("nbody_rsqrt", *v[1:]) for v in VARIANTS if v[0] == "nbody"])


def pic() -> None:
    k, n, count = kernels("pic"), 1024, 1 << 25
    cell = cp.arange(count) // 32
    x, y = (
        cp.fmod((c + n).astype(f32) + f32(0.5) + f32(2) * noise(seed, count), f32(n))
        for seed, c in ((1, cell % n), (2, cell // n))
    )
    charge, rho, quad = (
        f32(1) + f32(0.5) * noise(3, count),
        cp.zeros(n * n, f32),
        cp.zeros(4 * n * n, f32),
    )
    variant(
        "pic",
        "CUDA: four global atomics",
        graph(lambda: (clear(rho), k("plain", count // 256, 256, x, y, charge, rho))),
        lambda: rho,
    )
    variant(
        "pic",
        "CUDA: a window of the grid in shared memory",
        graph(lambda: (clear(rho), k("window", count // 4096, 256, x, y, charge, rho))),
        lambda: rho,
    )
    variant(
        "pic",
        "CUDA: one float4 atomic a particle, then a gather [alg]",
        graph(
            lambda: (
                clear(quad),
                k("quads", count // 256, 256, x, y, charge, quad),
                k("gather", n * n // 256, 256, quad, rho),
            )
        ),
        lambda: rho,
    )
