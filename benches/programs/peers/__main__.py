"""`python3 -m peers SUITE WORKLOAD...` prints the rate of each version of those workloads."""

import importlib
import sys

# The exit status by which the benchmark tells this machine from a failed peer.
UNAVAILABLE = 69


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit("usage: python3 -m peers miniapps|polybench|ported WORKLOAD...")
    try:
        importlib.import_module("cupy")
        has_gpu = importlib.import_module("torch").cuda.is_available()
    except ImportError as error:
        print(f"peers: {error}", file=sys.stderr)
        has_gpu = False
    if not has_gpu:
        return UNAVAILABLE
    importlib.import_module(f"peers.{sys.argv[1]}").run(sys.argv[2:])
    return 0


sys.exit(main())
