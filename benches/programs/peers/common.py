"""What the peers of both suites share."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# Work to do, whose value is of no use.
Call = Callable[[], object]
# Of a grid or a block.
Dimensions = int | tuple[int, ...]


def up(a: int, b: int) -> int:
    return -(-a // b)


def as_tuple(dimensions: Dimensions) -> tuple[int, ...]:
    return dimensions if isinstance(dimensions, tuple) else (dimensions,)


def source(suite: str, *names: str) -> str:
    """Those CUDA files of the suite, one after another."""
    folder = Path(__file__).parent / suite / "cuda"
    return "".join("\n" + (folder / f"{name}.cu").read_text("utf-8") for name in names)


def print_rate(name: str, description: str, rate: float) -> None:
    """The line that the benchmark reads."""
    print(name, description, rate, sep="\t", flush=True)


@contextmanager
def reporting_failure(what: str) -> Iterator[None]:
    """Lets the other peers run after one has failed."""
    try:
        yield
    except Exception:  # noqa: BLE001
        print("peer failed:", what, traceback.format_exc()[-700:], file=sys.stderr, flush=True)
