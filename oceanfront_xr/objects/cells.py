"""The cells of one scene's fronts as a graph, which hides the seam of a global grid."""

from typing import NamedTuple

import numpy as np

from oceanfront_xr._kernels.compiling import kernel

# The eight neighbours, anticlockwise from the east. The even ones share a side, and ``k ^ 4`` is
# the way back from ``k``.
DOWN = np.array([0, 1, 1, 1, 0, -1, -1, -1])
ALONG = np.array([1, 1, 0, -1, -1, -1, 0, 1])


class Cells(NamedTuple):
    """``numbers`` is a map of the cells, and like ``neighbours`` has -1 for no cell."""

    numbers: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    neighbours: np.ndarray
    fronts: np.ndarray
    front_count: int
    periodic: bool


@kernel
def find_cells(gradient: np.ndarray, mask: np.ndarray, periodic: bool) -> Cells:
    """Cells that touch, even by a corner, are one front. Fronts go by their first cell.

    References
    ----------
    Rosenfeld (1970). Connectivity in digital pictures. Journal of the ACM 17, 146-160.
    """
    index = np.full(mask.shape, -1, np.int32)
    rows = np.empty(np.count_nonzero(mask), np.int32)
    columns, size = np.empty_like(rows), 0
    for i in range(mask.shape[0]):
        for j in range(mask.shape[1]):
            if mask[i, j] and np.isfinite(gradient[i, j]):
                index[i, j], rows[size], columns[size] = size, i, j
                size += 1
    rows, columns = rows[:size], columns[:size]
    neighbours = _neighbours(index, rows, columns, periodic)
    # Flood fill from each cell that has no front yet.
    fronts, stack, count = np.full(size, -1, np.int32), np.empty(size, np.int32), 0
    for seed in range(size):
        if fronts[seed] < 0:
            fronts[seed], stack[0], waiting = count, seed, 1
            while waiting:
                waiting -= 1
                cell = stack[waiting]
                for k in range(8):
                    other = neighbours[cell, k]
                    if other >= 0 and fronts[other] < 0:
                        fronts[other], stack[waiting] = count, other
                        waiting += 1
            count += 1
    return Cells(index, rows, columns, neighbours, fronts, count, periodic)


@kernel
def fill_holes(cells: Cells, holes: np.ndarray) -> Cells:
    """Add holes to their fronts. Each is a cell beside it, the way to it, and its most cells."""
    size, index, width = len(cells.rows), cells.numbers, cells.numbers.shape[1]
    room = np.zeros(holes[:, 2].sum(), np.int32)
    rows, columns = np.concatenate((cells.rows, room)), np.concatenate((cells.columns, room))
    fronts = np.concatenate((cells.fronts, room))
    for cell, way, _ in holes:
        front, done = fronts[cell], size - 1
        # Flood fill by sides only: into the hole by the one way given, then all four ways.
        first, last = way, way + 1
        while done < size:
            for k in range(first, last, 2):
                i, j = rows[cell] + DOWN[k], (columns[cell] + ALONG[k]) % width
                if index[i, j] < 0:
                    index[i, j], rows[size], columns[size], fronts[size] = size, i, j, front
                    size += 1
            done += 1
            cell, first, last = done, 0, 8
    rows, columns, fronts = rows[:size], columns[:size], fronts[:size]
    neighbours = _neighbours(index, rows, columns, cells.periodic)
    # A front that lies inside a hole stays apart.
    for cell in range(len(cells.rows), size):
        for k in range(8):
            other = neighbours[cell, k]
            if other >= 0 and fronts[other] != fronts[cell]:
                neighbours[cell, k] = neighbours[other, k ^ 4] = -1
    return Cells(index, rows, columns, neighbours, fronts, cells.front_count, cells.periodic)


@kernel
def by_front(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The cells sorted by front, and where each front starts among them."""
    starts = np.zeros(cells.front_count + 1, np.int64)
    for front in cells.fronts:
        starts[front + 1] += 1
    starts = starts.cumsum()
    order, free = np.empty(len(cells.fronts), np.int32), starts.copy()
    for cell, front in enumerate(cells.fronts):
        order[free[front]] = cell
        free[front] += 1
    return order, starts


@kernel
def _neighbours(
    index: np.ndarray, rows: np.ndarray, columns: np.ndarray, periodic: bool
) -> np.ndarray:
    height, width = index.shape
    neighbours = np.empty((len(rows), 8), np.int32)
    for cell in range(len(rows)):
        row, column = rows[cell], columns[cell]
        # Most cells are off the edge, and need no test of bounds.
        if 0 < row < height - 1 and 0 < column < width - 1:
            for k in range(8):
                neighbours[cell, k] = index[row + DOWN[k], column + ALONG[k]]
            continue
        for k in range(8):
            i, j = row + DOWN[k], column + ALONG[k]
            j = j % width if periodic else j
            neighbours[cell, k] = index[i, j] if 0 <= i < height and 0 <= j < width else -1
    return neighbours
