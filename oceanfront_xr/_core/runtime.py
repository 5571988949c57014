"""Memory for kernels, with as few page faults as can be."""

import ctypes
import math
import platform
from functools import cache

import numpy as np

_HUGE_PAGE = 2**21
_LARGEST_REUSED = 2**25
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def allocate(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """``np.empty`` on whole huge pages: page faults were a quarter of the gradient's time."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _LARGEST_REUSED:
        return np.empty(shape, dtype)
    memory = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    start = -memory.ctypes.data % _HUGE_PAGE
    return memory[start : start + size].view(dtype).reshape(shape)


@cache
def reuse_freed_memory() -> None:
    """Have glibc keep a kernel's scratch memory between tiles, and not fault it in anew.

    These are the limits that it reaches by itself in time, but never on a dask worker, which
    starts with a fixed trim threshold.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
