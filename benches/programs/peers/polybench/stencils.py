"""Stencils, most with several sweeps in one pass."""

from collections.abc import Callable

import numpy as np
import torch

from peers.common import Call, up
from peers.polybench.device import launch, noise
from peers.polybench.timing import Candidates, Measure, in_place, same, timed


def jacobi_1d() -> Candidates:
    n, steps = 4000, 1000
    before = noise(n)
    (a, reset), b, want = in_place(before), before.clone(), before.cpu().numpy()
    for _ in range(2 * steps):
        want[1:-1] = 0.33333 * (want[:-2] + want[1:-1] + want[2:])

    def check() -> None:
        same(a, torch.from_numpy(want).cuda())

    def sweeps() -> object:
        return [
            launch("jacobi_1d_sweep", up(n, 256), 256, n, *pair)
            for pair in [(a, b), (b, a)] * steps
        ]

    yield "a kernel a sweep, CUDA graph", timed(sweeps, check, reset)
    yield (
        "one block in registers",
        timed(lambda: launch("jacobi_1d", 1, 256, n, steps, a), check, reset, graph=False),
    )


def star(before: torch.Tensor, sweeps: int, centre: float, arm: float) -> torch.Tensor:
    a, inner = before.clone(), (slice(1, -1),) * before.dim()
    arms = [
        inner[:axis] + (side,) + inner[axis + 1 :]
        for axis in range(a.dim())
        for side in (slice(0, -2), slice(2, None))
    ]
    for _ in range(sweeps):
        a[inner] = centre * a[inner] + arm * sum(a[at] for at in arms)
    return a


def stepped(
    step: Callable[[torch.Tensor, torch.Tensor, int], None],
    fused: int,
    sweeps: int,
    a: torch.Tensor,
    b: torch.Tensor,
    reset: Call,
    want: torch.Tensor,
) -> Measure:
    """`step(from, to, t)` takes `fused` sweeps. 16 sweeps are checked, and then all are timed."""

    def run(sweeps: int) -> None:
        for t in range(0, sweeps, 2 * fused):
            step(a, b, t)
            step(b, a, t + fused)

    def measure() -> float:
        reset()
        run(16)
        same(a, want)
        return timed(lambda: run(sweeps), lambda: None, reset)()

    return measure


def passes(fused: int) -> str:
    return (
        f"{fused} sweeps a pass in registers, CUDA graph"
        if fused > 1
        else "a kernel a sweep, CUDA graph"
    )


def jacobi_2d() -> Candidates:
    n = 2800
    before = noise(n, n)
    (a, reset), b, want = in_place(before), before.clone(), star(before, 16, 0.2, 0.2)
    for fused, rows in (1, 16), (4, 36), (4, 52), (4, 72), (8, 54), (8, 108):
        grid = up(n, 4 * (64 - 4 * up(fused, 2))), up(n, rows)
        yield (
            passes(fused),
            stepped(
                lambda p, q, _: launch(f"jacobi_2d_{fused}", grid, (32, 4), n, rows, p, q),
                fused,
                2000,
                a,
                b,
                reset,
                want,
            ),
        )


def heat_3d() -> Candidates:
    n = 200
    before = noise(n, n, n)
    (a, reset), b, want = in_place(before), before.clone(), star(before, 16, 0.25, 0.125)
    yield (
        passes(1),
        stepped(
            lambda p, q, _: launch("heat_sweep", (up(n * n, 256), 33), 256, n, p, q),
            1,
            2000,
            a,
            b,
            reset,
            want,
        ),
    )
    for fused, planes in (2, 50), (4, 50), (4, 66):
        grid = (up(n - 2, 32 - 2 * fused),) * 2 + (up(n - 2, planes),)
        yield (
            passes(fused),
            stepped(
                lambda p, q, _: launch(f"heat_{fused}", grid, (32, 8), n, planes, p, q),
                fused,
                2000,
                a,
                b,
                reset,
                want,
            ),
        )


def fdtd_2d() -> Candidates:
    nx, ny, steps = 2000, 2600, 1000
    before, source = noise(3, nx, ny), noise(steps)
    (a, reset), b, want = in_place(before), before.clone(), before.clone()
    ex, ey, hz = want
    for t in range(16):
        ey[0] = source[t]
        ey[1:] -= 0.5 * (hz[1:] - hz[:-1])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    for fused, rows in (1, 16), (4, 64):
        grid = up(ny, 4 * (64 - 4 * up(fused, 2))), up(nx, rows)

        def step(p: torch.Tensor, q: torch.Tensor, t: int) -> None:
            launch(f"fdtd_{fused}", grid, (32, 4), nx, ny, rows, source[t:], p, q)

        yield "fused updates, " + passes(fused), stepped(step, fused, steps, a, b, reset, want)


def adi() -> Candidates:
    n, steps = 2000, 100
    before = noise(n, n)
    (u, reset), ut, v = in_place(before), noise(n, n), noise(n, n)
    mul1, mul2 = 2e-3 * n * n, 1e-3 * n * n
    systems = (-mul1 / 2, 1 + mul1, -mul2 / 2), (-mul2 / 2, 1 + mul2, -mul1 / 2)

    def inverses(off: float, diagonal: float, _: float) -> tuple[torch.Tensor, torch.Tensor]:
        inverse = np.zeros(2048)
        for j in range(1, n - 1):
            inverse[j] = 1 / (diagonal - off * off * inverse[j - 1])
        inverse = torch.from_numpy(inverse).cuda()
        return inverse, inverse.view(256, 8).T.contiguous()

    pivots = [inverses(*system) for system in systems]

    def run(steps: int) -> None:
        ut.copy_(u.T)
        for _ in range(steps):
            for (off, _, other), inverse, pair in zip(systems, pivots, [(ut, v), (v, ut)]):
                launch("adi", n // 4, 1024, n, off, other, *inverse, *pair, shared=4 * 2308 * 8)
        u.copy_(ut.T)

    def check() -> None:
        old, new = before.clone(), noise(n, n)
        for (off, diagonal, other), (source, sink) in zip(systems, [(old, new), (new.T, old.T)]):
            ones = old.new_ones(n - 3)
            matrix = (off * ones.diag(1) + off * ones.diag(-1)).fill_diagonal_(diagonal)
            right = (1 + 2 * other) * source[1:-1, 1:-1] - other * (
                source[1:-1, :-2] + source[1:-1, 2:]
            )
            right[[0, -1]] -= off
            sink[1:-1, 1:-1] = torch.linalg.solve(matrix, right)
            sink[0, 1:-1] = sink[-1, 1:-1] = 1
        reset()
        run(1)
        same(u, old, 1e-7)

    yield "lines as parallel scans, CUDA graph", timed(lambda: run(steps), check, reset)


def seidel_2d() -> Candidates:
    n, steps = 4000, 1
    before = noise(n, n)
    (a, reset), want = in_place(before), before.clone()

    def waves(a: torch.Tensor) -> None:
        for wave in range(3, 3 * (n - 2) + 4 * (steps - 1) + 1):
            launch("seidel_wave", (up(n, 64), steps), 64, n, wave, a)

    def tiles() -> None:
        for wave in range(3 * up(n, 32) + 3 * steps):
            launch("seidel", (up(n, 32), steps), 128, n, wave, a)

    waves(want)
    yield "a kernel a wavefront, CUDA graph", timed(lambda: waves(a), lambda: same(a, want), reset)
    yield "wavefronts of skewed tiles, CUDA graph", timed(tiles, lambda: same(a, want), reset)
