"""Turn a cube with time last into one with time first, in cache."""

import numba
import numpy as np

from oceanfront_xr._kernels.compiling import kernel

_CELLS_AT_ONCE = 16
# Numba wraps a negative index round, and that test would double the time.
_index = numba.uintp


@kernel
def transpose(series: np.ndarray, first: int, stop: int, maps: np.ndarray) -> None:
    """Copy these cells from ``series``, cells x steps, to ``maps``, steps x cells."""
    for start in range(first, stop, _CELLS_AT_ONCE):
        for step in range(len(maps)):
            for cell in range(start, min(start + _CELLS_AT_ONCE, stop)):
                maps[step, _index(cell)] = series[_index(cell), step]
