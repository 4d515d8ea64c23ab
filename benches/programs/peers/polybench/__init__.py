"""What an expert would run for each kernel of PolyBench, at the Rust programs' sizes and types.

A kernel may have several candidates. Each is checked against plain torch before it is timed.
"""

from collections.abc import Callable, Collection

from peers.common import print_rate, reporting_failure
from peers.polybench import matvecs, medley, products, solvers, stencils
from peers.polybench.timing import Candidates

CASES: dict[str, Callable[[], Candidates]] = {
    "gemm": products.gemm,
    "symm": products.symm,
    "syrk": products.syrk,
    "syr2k": products.syr2k,
    "trmm": products.trmm,
    "2mm": products.two_mm,
    "3mm": products.three_mm,
    "doitgen": products.doitgen,
    "covariance": products.covariance,
    "correlation": products.correlation,
    "cholesky": solvers.cholesky,
    "lu": solvers.lu,
    "ludcmp": solvers.ludcmp,
    "trisolv": solvers.trisolv,
    "gramschmidt": solvers.gramschmidt,
    "gesummv": matvecs.gesummv,
    "gemver": matvecs.gemver,
    "atax": matvecs.atax,
    "bicg": matvecs.bicg,
    "mvt": matvecs.mvt,
    "durbin": solvers.durbin,
    "jacobi-1d": stencils.jacobi_1d,
    "jacobi-2d": stencils.jacobi_2d,
    "heat-3d": stencils.heat_3d,
    "fdtd-2d": stencils.fdtd_2d,
    "adi": stencils.adi,
    "seidel-2d": stencils.seidel_2d,
    "deriche": medley.deriche,
    "floyd-warshall": medley.floyd_warshall,
    "nussinov": medley.nussinov,
}


def run(names: Collection[str]) -> None:
    for name, candidates in CASES.items():
        if name not in names:
            continue
        with reporting_failure(name):
            for description, measure in candidates():
                with reporting_failure(f"{name}, {description}"):
                    print_rate(name, description, 1 / measure())
