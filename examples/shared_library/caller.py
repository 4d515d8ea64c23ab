"""Calls the library through ctypes: caller.py LIBRARY."""

import ctypes
import sys
from collections.abc import Sequence

library = ctypes.CDLL(sys.argv[1])
floats = ctypes.POINTER(ctypes.c_float)
library.lookup_interpolate.argtypes = [floats, ctypes.c_size_t, floats, ctypes.c_size_t]
library.lookup_interpolate.restype = ctypes.c_char_p


def interpolate(table: Sequence[float], positions: Sequence[float]) -> list[float]:
    entries = (ctypes.c_float * len(table))(*table)
    values = (ctypes.c_float * len(positions))(*positions)
    if error := library.lookup_interpolate(entries, len(entries), values, len(values)):
        raise RuntimeError(error.decode())
    return list(values)


try:
    interpolate([0, 10, 30], [7])
except RuntimeError as fault:
    assert "the len is 3 but the index is 7" in str(fault), fault
else:
    sys.exit("a position past the table gave no error")

assert interpolate([0, 10, 30], [0.5, 1.25, 2]) == [5, 15, 30]
print("Python: PASSED")
