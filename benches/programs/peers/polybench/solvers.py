"""Factorizations and substitutions."""

import math

import torch

from peers.polybench.device import LOWER, NON_UNIT, UNIT, UPPER, N, T, blas, launch, noise
from peers.polybench.timing import Candidates, in_place, same, timed


def regular(n: int) -> torch.Tensor:
    return noise(n, n).fill_diagonal_(4 * math.sqrt(n))


def cholesky() -> Candidates:
    a = regular(4000)
    a = (a.tril() + a.tril(-1).T).T
    out, info = torch.empty_like(a), torch.empty((), dtype=torch.int32, device="cuda")
    yield (
        "cuSOLVER dpotrf",
        timed(
            lambda: torch.linalg.cholesky_ex(a, out=(out, info)),
            lambda: same(out @ out.T, a),
            graph=False,
        ),
    )


def factors(solve: bool) -> Candidates:
    n = 4000
    a, b, x = regular(n).T, noise(n), noise(n)
    out: dict[str, torch.Tensor] = {}

    def run() -> None:
        out["lu"] = lu = torch.linalg.lu_factor_ex(a, pivot=False)[0]
        if solve:
            blas("trsv", LOWER, N, UNIT, n, lu, n, x.copy_(b), 1)
            blas("trsv", UPPER, N, NON_UNIT, n, lu, n, x, 1)

    def check() -> None:
        if solve:
            same(a @ x, b)
        else:
            same(out["lu"].tril(-1).fill_diagonal_(1) @ out["lu"].triu(), a)

    yield "cuSOLVER dgetrf, no pivots" + solve * " + 2 dtrsv", timed(run, check, graph=False)


def lu() -> Candidates:
    return factors(False)


def ludcmp() -> Candidates:
    return factors(True)


def trisolv() -> Candidates:
    n = 4000
    a, b = regular(n), noise(n)
    x, reset = in_place(b)
    yield (
        "cuBLAS dtrsv",
        timed(
            lambda: blas("trsv", UPPER, T, NON_UNIT, n, a, n, x, 1),
            lambda: same(a.tril() @ x, b),
            reset,
            graph=False,
        ),
    )


def gramschmidt() -> Candidates:
    a = noise(2000, 2600).T
    out: dict[str, torch.Tensor] = {}

    def check() -> None:
        same(out["q"] @ out["r"], a)
        same(out["q"].T @ out["q"], torch.eye(2000, device="cuda"))

    yield (
        "cuSOLVER dgeqrf + dorgqr",
        timed(lambda: out.update(zip("qr", torch.linalg.qr(a))), check, graph=False),
    )


def durbin() -> Candidates:
    n = 4000
    r, y, at = noise(n) * 0.1 / math.sqrt(n), noise(n), torch.arange(n, device="cuda")
    toeplitz = torch.cat([r.new_ones(1), r])[(at - at[:, None]).abs()]
    yield (
        "one block in shared memory",
        timed(
            lambda: launch("durbin", 1, 256, n, r, y, shared=16 * n),
            lambda: same(toeplitz @ y, -r),
            graph=False,
        ),
    )
