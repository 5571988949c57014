"""Clear the small eight-connected pieces of a mask."""

import numba
import numpy as np

from oceanfront_xr._kernels.compiling import kernel, step

_index = numba.uintp


@step
def _root(parents: np.ndarray, run: int) -> int:
    while parents[_index(run)] != run:
        parents[_index(run)] = run = parents[_index(parents[_index(run)])]
    return run


@kernel
def drop_small(mask: np.ndarray, min_cells: int) -> None:
    """Clear the pieces of fewer than ``min_cells``, in scenes with a border of False.

    It joins whole runs of marked cells, which are far fewer than the cells.
    """
    flat, pitch = mask.reshape(mask.size), mask.shape[2]
    ends, count = np.empty(len(flat), np.intp), 0
    for k in range(len(flat) - 1):
        # Always written, and kept only at a change: a branch here would often be mispredicted.
        ends[_index(count)] = k + 1
        count += flat[k] != flat[_index(k + 1)]
    runs = count // 2
    parents, sizes = np.empty(runs, np.intp), np.empty(runs, np.intp)
    above = 0
    for run in range(runs):
        start, stop = ends[2 * run], ends[2 * run + 1]
        parents[run], sizes[run] = run, stop - start
        while ends[2 * above + 1] + pitch < start:
            above += 1
        other = above
        while ends[2 * other] + pitch <= stop:
            root = _root(parents, other)
            if root != run:
                parents[root] = run
                sizes[run] += sizes[root]
            other += 1
    for run in range(runs):
        if sizes[_root(parents, run)] < min_cells:
            for k in range(ends[2 * run], ends[2 * run + 1]):
                flat[k] = False
