"""A recursive filter, all shortest paths and a dynamic program."""

import math

import numpy as np
import torch

from peers.common import up
from peers.polybench.device import SMS, launch, noise
from peers.polybench.timing import Candidates, in_place, same, timed


def deriche() -> Candidates:
    # No other peer needs SciPy.
    from scipy.signal import lfilter

    w, h, alpha = 7680, 4320, 0.25
    e1, e2 = math.exp(-alpha), math.exp(-2 * alpha)
    k = (1 - e1) ** 2 / (1 + 2 * alpha * e1 - e2)
    a1, a2, a3, a4, b1, b2 = weights = (
        k,
        k * e1 * (alpha - 1),
        k * e1 * (alpha + 1),
        -k * e2,
        2**-alpha,
        -e2,
    )
    image, weights = noise(w, h).float(), torch.tensor(weights, device="cuda")
    rows, out = torch.empty_like(image), torch.empty_like(image)

    def run() -> None:
        launch("deriche_rows", w, 128, h, image, rows, weights)
        launch("deriche_columns", (up(h, 32), up(w, 240)), (32, 4), w, h, rows, out, weights)

    def check() -> None:
        def both(x: np.ndarray) -> np.ndarray:
            return (
                lfilter([a1, a2], [1, -b1, -b2], x)
                + lfilter([0, a3, a4], [1, -b1, -b2], x[:, ::-1])[:, ::-1]
            )

        for source, sink in (image, rows), (rows.T, out.T):
            same(
                sink[::37].cpu(), torch.from_numpy(both(source[::37].double().cpu().numpy())), 1e-6
            )

    yield "2 kernels, lines cut in overlapping pieces", timed(run, check)


def floyd_warshall() -> Candidates:
    n, padded = 5600, 5632
    before = torch.full((padded, padded), 1 << 29, dtype=torch.int32, device="cuda")
    before[:n, :n].random_(1, 1 << 20)
    before.fill_diagonal_(0)
    (d, reset), want = in_place(before), before[:n, :n].contiguous()
    for k in range(n):
        launch("floyd_step", (up(n, 256), n), 256, n, k, want)

    def run(tiles: int = padded // 64) -> None:
        for k in range(tiles):
            launch("floyd_pivot", 1, 1024, padded, k, d)
            launch("floyd_tiles", (tiles, 2), 256, padded, k, 1, d)
            launch("floyd_tiles", (tiles, tiles), 256, padded, k, 0, d)

    yield "blocked, tiles of 64, CUDA graph", timed(run, lambda: same(d[:n, :n], want, 0), reset)


def nussinov() -> Candidates:
    n, padded, part = 5500, 5504, 700
    seq = torch.randint(0, 4, (padded,), dtype=torch.int32, device="cuda")
    u, want = (torch.zeros(side, side, dtype=torch.int32, device="cuda") for side in (padded, part))

    def run(tiles: int = padded // 32) -> None:
        for d in range(tiles):
            if d > 1:
                launch(
                    "nussinov_product",
                    (tiles - d, min(d - 1, up(16 * SMS, tiles - d))),
                    64,
                    padded,
                    d,
                    u,
                )
            launch("nussinov_finish", tiles - d, 1024, padded, d, seq, u)

    def check() -> None:
        for span in range(1, part):
            launch("nussinov_step", up(part, 32), 32, part, span, seq[n - part :], want)
        same(u[n - part : n, n - part + 1 : n + 1], want, 0)
        assert u[0, n] == max(
            (u[0, 1:n] + u[1:n, n]).max(), u[1, n - 1] + (seq[0] + seq[n - 1] == 3)
        )

    yield "blocked max-plus, tiles of 32, CUDA graph", timed(run, check, u.zero_)
