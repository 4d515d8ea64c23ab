"""Multigrid, and a transformer's decode step."""

import cupy as cp
import numpy as np

from peers.common import up
from peers.miniapps.data import f32, f64, noise
from peers.miniapps.device import clear, graph, kernels
from peers.miniapps.timing import variant


def multigrid() -> None:
    k, total = kernels("multigrid"), cp.zeros(1)
    levels = {
        n: (noise(1, n * n, f64), cp.zeros(n * n), cp.zeros(n * n))
        for n in (1025, 513, 257, 129, 65, 33, 17, 9, 5, 3)
    }

    def over(kernel: str, n: int, *arguments: cp.ndarray) -> None:
        k(kernel, (up(n - 2, 64), up(n - 2, 8)), (64, 4), n, *arguments)

    def cycle(n: int) -> None:
        f, u, t = levels[n]
        if n == 33:
            k("bottom", 1, (32, 32), f, u)
            return
        if n == 1025:
            over("smooth", n, f, u, t)
            over("smooth", n, f, t, u)
        else:
            over("start", n, f, u)
        over("coarsen", n // 2 + 1, f, u, levels[n // 2 + 1][0])
        cycle(n // 2 + 1)
        over("correct", n, f, u, levels[n // 2 + 1][1], t)
        over("smooth", n, f, t, u)

    def unfused(n: int) -> None:
        f, u, t = levels[n]
        over("smooth", n, f, u, t)
        over("smooth", n, f, t, u)
        if n > 3:
            m, (rhs, e, _) = n // 2 + 1, levels[n // 2 + 1]
            over("defect", n, f, u, t)
            over("weigh", m, t, rhs)
            over("zero", m, e)
            unfused(m)
            over("prolong", n, e, u)
        over("smooth", n, f, u, t)
        over("smooth", n, f, t, u)

    f, u, _ = levels[1025]
    for description, body in (
        ("fused transfers, levels up to 33² in one block", cycle),
        ("the Rust program's 76 loops, unfused", unfused),
    ):
        once = graph(lambda: (clear(total), body(1025), over("residual2", 1025, f, u, total)))
        variant(
            "multigrid",
            f"CUDA: {description}, a graph a cycle",
            lambda: (clear(u), [(once(), total.get()) for _ in range(10)]),
            lambda: u,
        )


def decode() -> None:
    k, dim, hidden, kv, seq = kernels("decode"), 2048, 5632, 256, 2048

    def layer(at: int) -> tuple[cp.ndarray, ...]:
        def matrix(seed: int, rows: int, columns: int) -> cp.ndarray:
            return noise(16 * at + seed, rows * columns) * f32((3 / columns) ** 0.5)

        return (
            *[f32(1) + f32(0.1) * noise(16 * at + s, dim) for s in (1, 2)],
            cp.concatenate([matrix(3, dim, dim), matrix(4, kv, dim), matrix(5, kv, dim)]),
            matrix(6, dim, dim),
            matrix(7, hidden, dim),
            matrix(8, hidden, dim),
            matrix(9, dim, hidden),
            *[noise(16 * at + s, seq * kv) for s in (10, 11)],
        )

    layers, embeddings, pos = (
        [layer(at) for at in range(8)],
        noise(0, seq * dim),
        cp.array([959], np.int32),
    )
    x, xb, q, hb, partial = (cp.zeros(n, f32) for n in (dim, dim, dim, hidden, 32 * 16 * 66))

    def forward() -> None:
        k("embed", 1, 1024, pos, embeddings, x)
        for norm1, norm2, wqkv, wo, gate, upward, down, keys, values in layers:
            k("qkv", dim // 2 + kv, 128, pos, wqkv, x, norm1, q, keys, values)
            k("attend", (32, 16), 256, pos, q, keys, values, partial)
            k("combine", 32, 64, partial, xb)
            k("project", dim // 2, 128, wo, xb, x)
            k("gated", hidden, 128, gate, upward, x, norm2, hb)
            k("down", dim // 2, 128, down, hb, x)

    token = graph(forward)
    variant(
        "decode",
        "CUDA: 6 fused kernels a layer, flash decoding, a graph a token",
        lambda: [(token(), x.get()) for _ in range(16)],
        lambda: x,
    )
