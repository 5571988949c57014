"""Canny's hysteresis, with a finite reach."""

import numba
import numpy as np

from oceanfront_xr._kernels.compiling import kernel


@numba.njit(inline="always")
def _take_neighbours(free: np.ndarray, k: int, pitch: int, queue: np.ndarray, end: int) -> int:
    """Move the free neighbours of a cell to the end of the queue, and return the new end."""
    for offset in (-pitch - 1, -pitch, -pitch + 1, -1, 1, pitch - 1, pitch, pitch + 1):
        neighbour = numba.uintp(k + offset)
        # Always written, and kept only if free: a branch here would often be mispredicted.
        queue[numba.uintp(end)] = neighbour
        end += free[neighbour]
        free[neighbour] = False
    return end


@kernel
def hysteresis(weak: np.ndarray, strength: np.ndarray, high: np.float32, steps: int) -> np.ndarray:
    """The weak cells at most so many steps, through weak cells, from one that reaches ``high``.

    References
    ----------
    Canny (1986). A computational approach to edge detection. IEEE Transactions on Pattern Analysis
        and Machine Intelligence 8, 679-698.
    """
    free, strengths = weak.ravel().copy(), strength.ravel()
    queue = np.empty(len(free) + 1, np.intp)
    done = end = 0
    # The strong cells are the seeds.
    for k in range(len(free)):
        queue[numba.uintp(end)] = k
        end += free[k] & (strengths[k] >= high)
    for k in queue[:end]:
        free[k] = False
    # Breadth first, so that each round is one step further from them.
    for _ in range(steps):
        ring = range(done, end)
        done = end
        for place in ring:
            end = _take_neighbours(free, queue[place], weak.shape[2], queue, end)
    linked = np.zeros(len(free), np.bool_)
    for k in queue[:end]:
        linked[k] = True
    return linked.reshape(weak.shape)
