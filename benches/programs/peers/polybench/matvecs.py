"""Products of a matrix and a vector."""

import torch

from peers.polybench.device import SMS, launch, noise
from peers.polybench.products import ALPHA, BETA
from peers.polybench.timing import Candidates, in_place, same, timed


def gesummv() -> Candidates:
    n = 2800
    a, b, x, y = noise(n, n), noise(n, n), noise(n), noise(n)

    def check() -> None:
        same(y, ALPHA * a @ x + BETA * b @ x)

    yield (
        "2 cuBLAS dgemv",
        timed(lambda: torch.mv(b, x, out=y).addmv_(a, x, alpha=ALPHA, beta=BETA), check),
    )
    yield "fused kernel", timed(lambda: launch("gesummv", n, 128, n, a, b, x, y), check, y.zero_)


def gemver() -> Candidates:
    n = 4000
    a0, uv, y, z, x0, w0 = noise(n, n), noise(4, n), noise(n), noise(n), noise(n), noise(n)
    a, x, w = a0.clone(), x0.clone(), w0.clone()

    def reset() -> object:
        return (a.copy_(a0), x.copy_(x0), w.copy_(w0))

    new = a0 + uv[0::2].T @ uv[1::2]

    def check() -> None:
        same(w, w0 + ALPHA * new @ (x0 + z + BETA * y @ new))

    def last() -> object:
        return w.addmv_(a, x.add_(z), alpha=ALPHA)

    yield (
        "cuBLAS dgemm + 2 dgemv",
        timed(
            lambda: (a.addmm_(uv[0::2].T, uv[1::2]), x.addmv_(a.T, y, alpha=BETA), last()),
            check,
            reset,
        ),
    )
    yield (
        "fused update and A'y + dgemv",
        timed(
            lambda: (launch("gemver", SMS, 1024, n, n, a, y, y, x, x, uv, BETA), last()),
            check,
            reset,
        ),
    )


def atax() -> Candidates:
    m, n = 1800, 2200
    a, x, y = noise(m, n), noise(n), noise(n)

    def check() -> None:
        same(y, a @ x @ a)

    yield "2 cuBLAS dgemv", timed(lambda: torch.mv(a.T, a @ x, out=y), check)
    yield (
        "one-pass kernel",
        timed(lambda: launch("atax", SMS, 1024, m, n, a, x, x, y, y.zero_(), x, 1.0), check),
    )


def bicg() -> Candidates:
    m, n = 1800, 2200
    a, p, r, both = noise(n, m), noise(m), noise(n), noise(m + n)
    s, q = both[:m], both[m:]

    def check() -> None:
        same(s, r @ a)
        same(q, a @ p)

    yield "2 cuBLAS dgemv", timed(lambda: (torch.mv(a.T, r, out=s), torch.mv(a, p, out=q)), check)
    yield (
        "one-pass kernel",
        timed(
            lambda: (both.zero_(), launch("bicg", SMS, 1024, n, m, a, p, r, q, s, p, 1.0)), check
        ),
    )


def mvt() -> Candidates:
    n = 4000
    a, y1, y2, x0 = noise(n, n), noise(n), noise(n), noise(2, n)
    x, reset = in_place(x0)

    def check() -> None:
        same(x, x0 + torch.stack([a @ y1, y2 @ a]))

    yield "2 cuBLAS dgemv", timed(lambda: (x[0].addmv_(a, y1), x[1].addmv_(a.T, y2)), check, reset)
    yield (
        "one-pass kernel",
        timed(lambda: launch("mvt", SMS, 1024, n, n, a, y1, y2, x[0], x[1], y1, 1.0), check, reset),
    )
