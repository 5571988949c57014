"""The cheapest way across a map of costs."""

import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.objects.cells import ALONG, DOWN


@kernel
def cheapest_way(
    cost: np.ndarray, lengths: np.ndarray, starts: np.ndarray, is_end: np.ndarray
) -> np.ndarray:
    """The flat cells from any of ``starts`` to any end, or none if there is no way.

    ``cost`` is per km, and infinite where no way may go, which must hold for the map's border.
    ``lengths[cell, k % 4]`` is the km to the neighbour ``k``.

    References
    ----------
    Dijkstra (1959). A note on two problems in connexion with graphs. Numerische Mathematik 1,
        269-271.
    """
    costs, offsets = cost.ravel(), DOWN * cost.shape[1] + ALONG
    totals = np.full(len(costs), np.inf, np.float32)
    came_from = np.full(len(costs), -1, np.int32)
    # A heap of totals with their cells in the low bits: positive floats sort as their bits do.
    bits, heap, size = totals.view(np.int32), np.empty(8 * len(costs), np.int64), 0
    for cell in starts:
        if costs[cell] < np.inf:
            totals[cell] = 0
            size = _push(heap, size, np.int64(cell))
    while size:
        total, cell = heap[0] >> 32, heap[0] & 0xFFFFFFFF
        size = _pop(heap, size)
        if total != bits[cell]:
            continue
        if is_end[cell]:
            way = [cell]
            while came_from[way[-1]] >= 0:
                way.append(came_from[way[-1]])
            return np.array(way[::-1])
        for k in range(8):
            other = cell + offsets[k]
            further = np.float32(totals[cell] + lengths[cell, k % 4] * (costs[cell] + costs[other]))
            if further < totals[other]:
                totals[other], came_from[other] = further, cell
                size = _push(heap, size, np.int64(bits[other]) << 32 | other)
    return np.empty(0, np.int64)


@kernel
def _push(heap: np.ndarray, size: int, item: int) -> int:
    place = size
    while place and heap[(place - 1) >> 1] > item:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = item
    return size + 1


@kernel
def _pop(heap: np.ndarray, size: int) -> int:
    size -= 1
    item, place = heap[size], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += heap[child + 1] < heap[child]
        if heap[child] >= item:
            break
        heap[place], place = heap[child], child
    heap[place] = item
    return size
