"""Products of matrices."""

import torch

from peers.common import up
from peers.polybench.device import RIGHT, UNIT, UPPER, N, T, blas, launch, noise
from peers.polybench.timing import Candidates, in_place, same, timed

ALPHA, BETA = 1.5, 1.2


def gemm() -> Candidates:
    a, b, c0 = noise(2000, 2600), noise(2600, 2300), noise(2000, 2300)
    c, reset = in_place(c0)
    yield (
        "cuBLAS dgemm",
        timed(
            lambda: c.addmm_(a, b, alpha=ALPHA, beta=BETA),
            lambda: same(c, ALPHA * a @ b + BETA * c0),
            reset,
        ),
    )


def symm() -> Candidates:
    m, n = 2000, 2600
    a, b, c0 = noise(m, m), noise(m, n), noise(m, n)
    (c, reset), full = in_place(c0), a.clone()

    def check() -> None:
        same(c, ALPHA * (a.tril() + a.tril(-1).T) @ b + BETA * c0)

    yield (
        "cuBLAS dsymm",
        timed(
            lambda: blas("symm", RIGHT, UPPER, n, m, ALPHA, a, m, b, n, BETA, c, n), check, reset
        ),
    )
    yield (
        "mirror + cuBLAS dgemm",
        timed(
            lambda: (mirror(full.copy_(a)), c.addmm_(full, b, alpha=ALPHA, beta=BETA)), check, reset
        ),
    )


def mirror(a: torch.Tensor) -> None:
    launch("mirror", (up(len(a), 32),) * 2, (32, 8), len(a), a)


def syrk() -> Candidates:
    m, n = 2000, 2600
    a, c0 = noise(n, m), noise(n, n)
    c, reset = in_place(c0)
    yield (
        "cuBLAS dsyrk",
        timed(
            lambda: blas("syrk", UPPER, T, n, m, ALPHA, a, m, BETA, c, n),
            lambda: same(c.tril(), (ALPHA * a @ a.T + BETA * c0).tril()),
            reset,
        ),
    )


def syr2k() -> Candidates:
    m, n = 2000, 2600
    a, b, c0 = noise(n, m), noise(n, m), noise(n, n)
    c, reset = in_place(c0)
    yield (
        "cuBLAS dsyr2k",
        timed(
            lambda: blas("syr2k", UPPER, T, n, m, ALPHA, a, m, b, m, BETA, c, n),
            lambda: same(c.tril(), (ALPHA * (a @ b.T + b @ a.T) + BETA * c0).tril()),
            reset,
        ),
    )


def trmm() -> Candidates:
    m, n = 2000, 2600
    a, b, out = noise(m, m), noise(m, n), noise(m, n)
    yield (
        "cuBLAS dtrmm",
        timed(
            lambda: blas("trmm", RIGHT, UPPER, T, UNIT, n, m, ALPHA, a, m, b, n, out, n),
            lambda: same(out, ALPHA * (a.tril(-1).T @ b + b)),
        ),
    )


def two_mm() -> Candidates:
    a, b, c, d0, tmp = (
        noise(1600, 2200),
        noise(2200, 1800),
        noise(1800, 2400),
        noise(1600, 2400),
        noise(1600, 1800),
    )
    d, reset = in_place(d0)
    yield (
        "2 cuBLAS dgemm",
        timed(
            lambda: d.addmm_(torch.mm(a, b, out=tmp), c, alpha=ALPHA, beta=BETA),
            lambda: same(d, ALPHA * a @ b @ c + BETA * d0),
            reset,
        ),
    )


def three_mm() -> Candidates:
    a, b, c, d, g = (
        noise(1600, 2000),
        noise(2000, 1800),
        noise(1800, 2400),
        noise(2400, 2200),
        noise(1600, 2200),
    )
    yield (
        "3 cuBLAS dgemm",
        timed(lambda: torch.mm(a @ b, c @ d, out=g), lambda: same(g, a @ b @ c @ d, 1e-7)),
    )


def doitgen() -> Candidates:
    a, c4, out = noise(250 * 220, 270), noise(270, 270), noise(250 * 220, 270)
    yield "cuBLAS dgemm", timed(lambda: torch.mm(a, c4, out=out), lambda: same(out, a @ c4))


def moments(scaled: bool) -> Candidates:
    m, n = 2600, 3000
    before, out = noise(n, m), noise(m, m)
    data, reset = in_place(before)

    def run() -> None:
        data.sub_(data.mean(0))
        if scaled:
            data.div_(torch.linalg.vector_norm(data, dim=0))
        blas("syrk", UPPER, N, m, n, 1.0 if scaled else 1 / (n - 1), data, m, 0.0, out, m)
        mirror(out)

    yield (
        "torch + cuBLAS dsyrk + mirror",
        timed(run, lambda: same(out, (torch.corrcoef if scaled else torch.cov)(before.T)), reset),
    )


def covariance() -> Candidates:
    return moments(False)


def correlation() -> Candidates:
    return moments(True)
