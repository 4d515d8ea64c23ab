"""The experts' versions of the mini-apps, on the Rust programs' data, sizes and types.

A workload may have several variants. One marked [alg] changes the algorithm or the data's layout.
"""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cupy as cp
import torch

from peers.common import Call, print_rate, reporting_failure
from peers.miniapps import chains, grids, layers, particles, tables
from peers.miniapps.timing import VARIANTS

torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True

# The workloads that each function times.
CASES: dict[tuple[str, ...], Call] = {
    ("cg",): grids.cg,
    ("jacobi",): grids.jacobi,
    ("lbm",): grids.lbm,
    ("hydro",): grids.hydro,
    ("multigrid",): chains.multigrid,
    ("decode",): chains.decode,
    ("lj",): particles.lj,
    ("nbody", "nbody_rsqrt"): particles.nbody,
    ("pic",): particles.pic,
    ("xsbench",): tables.xsbench,
    ("kmeans",): tables.kmeans,
    ("attention", "attention_causal"): layers.attention,
    ("conv_f32", "conv_f16"): layers.conv,
    ("layernorm",): layers.layernorm,
}


def run(names: Collection[str]) -> None:
    cases = {own: case for own, case in CASES.items() if any(name in names for name in own)}
    with TemporaryDirectory() as folder:
        if "scan" in names or "compact" in names:
            cases["scan", "compact"] = partial(
                tables.cub, Path(folder), tables.start_cub(Path(folder))
            )
        for own, case in cases.items():
            with reporting_failure(", ".join(own)):
                case()
                cp.get_default_memory_pool().free_all_blocks()
                torch.cuda.empty_cache()
            for name, description, rate, _ in VARIANTS:
                print_rate(name, description, rate)
            VARIANTS.clear()
