"""The hand-written versions of the programs that were ported from rayon."""

from collections.abc import Collection

import cupy as cp
import numpy as np

from peers.common import print_rate, source, up
from peers.miniapps.timing import VARIANTS, variant


def path_tracer() -> None:
    module = cp.RawModule(code=source("ported", "path_tracer"), options=("--std=c++17",))
    width, height, paths = 1280, 720, 128
    balls, colours = cp.empty(4 * 48, np.float32), cp.empty(4 * 48, np.float32)
    image = cp.empty(3 * width * height, np.float32)
    module.get_function("make_scene")((1,), (1,), (balls, colours))
    render = module.get_function("render")
    arguments = (*(np.int32(n) for n in (width, height, paths)), balls, colours, image)

    def call(threads: int) -> None:
        render((up(width * height, threads),), (threads,), arguments)
        image.get()

    for threads in (64, 128, 256):
        description = f"CUDA: a flat scene in shared memory, and a loop, {threads} threads"
        variant("path_tracer", description, lambda: call(threads), lambda: image)


def run(names: Collection[str]) -> None:
    if "path_tracer" in names:
        path_tracer()
    for name, description, rate, _ in VARIANTS:
        print_rate(name, description, rate)
