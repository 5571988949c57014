"""Centre lines: wear each front away from its weakest cells, and keep the long paths that remain.

Removing only cells that leave a front's connections and loops as they are ends with its loops, or
with one cell. Each removed cell points to its longest-lived neighbour, and those pointers climb to
the gradient's ridge and then follow it.
"""

import math
from typing import Any

import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.objects.cells import ALONG, DOWN, Cells, by_front
from oceanfront_xr.objects.outlines import Paths

# In cells of the detection scale.
_SHORTEST_BRANCH = 6.0
_SMOOTHING_PASSES = 4
# Each cell from the edge adds this share of strength, which centres the line in an even zone.
_PULL_TO_MIDDLE = 1e-4
_OFF_RIDGE = 0.05
_LEVELS_PER_DOUBLING = 256
_SIDES_FIRST = 0, 2, 4, 6, 1, 3, 5, 7
_STEP = np.hypot(DOWN, ALONG)


def _is_removable(around: int) -> bool:
    """Yokoi's test that these neighbours stay joined, and no hole opens, without the centre."""
    gap = [not around >> k % 8 & 1 for k in range(10)]
    return sum(gap[k] and not (gap[k + 1] and gap[k + 2]) for k in range(0, 8, 2)) == 1


_REMOVABLE = np.array([_is_removable(around) for around in range(256)])
_BITS_SET = np.array([bits.bit_count() for bits in range(256)])


def centre_lines(cells: Cells, gradient: np.ndarray, scale: float) -> Paths:
    """Lines of (row, column), in order of front. ``scale`` is the detection scale in cells.

    References
    ----------
    Yokoi, Toriwaki and Fukumura (1975). An analysis of topological properties of digitized binary
        pictures using local features. Computer Graphics and Image Processing 4, 63-73.
    Haralick (1983). Ridges and valleys on digital images. Computer Vision, Graphics, and Image
        Processing 22, 28-38.
    """
    depth, half_widths = _depths(cells)
    strength = _smoothed(cells, gradient, max(round(0.7 * scale), 1))
    strength *= 1 + _PULL_TO_MIDDLE * depth
    on_ridge, offsets = _ridge(cells.neighbours, strength)
    # A float's bits are a logarithm of it, and need no scale from the rest of the scene.
    levels = strength.astype(np.float32).view(np.int32) // (2**23 // _LEVELS_PER_DOUBLING)
    levels -= levels.min()
    order = _wear(cells.neighbours, levels, int(levels.max()) + 1)
    links = _link(cells, order, on_ridge, depth, half_widths, scale)
    return _follow(cells, links, offsets, half_widths, scale)


@kernel
def _depths(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's steps from the edge, and each front's mean half width, in cells."""
    size = len(cells.fronts)
    depth, queue, waiting = np.zeros(size, np.int32), np.empty(size, np.int32), 0
    areas, sides = np.zeros(cells.front_count), np.zeros(cells.front_count)
    for cell, front in enumerate(cells.fronts):
        open_sides = 0
        for k in range(0, 8, 2):
            open_sides += cells.neighbours[cell, k] < 0
        areas[front] += 1
        if open_sides:
            # A cell with two open sides lies on a diagonal edge, of length root 2.
            sides[front] += math.sqrt(open_sides)
            depth[cell], queue[waiting] = 1, cell
            waiting += 1
    # Breadth first from the edge.
    for head in range(size):
        cell = queue[head]
        for k in range(0, 8, 2):
            other = cells.neighbours[cell, k]
            if other >= 0 and depth[other] == 0:
                depth[other], queue[waiting] = depth[cell] + 1, other
                waiting += 1
    # A band's area over its perimeter is half its width.
    return depth, areas / sides


@kernel
def _smoothed(cells: Cells, gradient: np.ndarray, radius: int) -> np.ndarray:
    """The gradient at each cell under a tent filter, so that noise makes no ridges."""
    height, width = gradient.shape
    # At most 9 x 9 samples, however fine the grid.
    stride = (radius + 3) // 4
    reach = radius // stride
    strength = np.empty(len(cells.rows))
    for cell in range(len(strength)):
        total = weights = 0.0
        for down in range(-reach, reach + 1):
            i = min(max(cells.rows[cell] + down * stride, 0), height - 1)
            for along in range(-reach, reach + 1):
                j = cells.columns[cell] + along * stride
                if not 0 <= j < width:
                    j = j % width if cells.periodic else min(max(j, 0), width - 1)
                if abs(gradient[i, j]) < np.inf:
                    weight = (reach + 1 - abs(down)) * (reach + 1 - abs(along))
                    total += weight * gradient[i, j]
                    weights += weight
        strength[cell] = max(total / weights if weights else 0.0, 1e-12)
    return strength


@kernel
def _ridge(neighbours: np.ndarray, strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each cell is a crest in the direction of most curvature, and the way to the top."""
    on_ridge, offsets = np.zeros(len(strength), np.bool_), np.zeros((len(strength), 2), np.float32)
    for cell, own in enumerate(strength):
        most, shift, way = 0.0, 1.0, 0
        for k in range(4):
            ahead, behind = neighbours[cell, k], neighbours[cell, k + 4]
            # Outside the front counts as slightly weaker, so that a line one cell wide is a crest.
            high = strength[ahead] if ahead >= 0 else 0.98 * own
            low = strength[behind] if behind >= 0 else 0.98 * own
            if min(ahead, behind) < 0 and max(high, low) >= own:
                continue
            bend = 2 * own - high - low
            # Diagonal neighbours are root 2 apart.
            curvature = bend / 2 if k & 1 else bend
            if curvature > most:
                # The top of the parabola through the three values, in steps from this cell.
                most, shift, way = curvature, (high - low) / (2 * bend), k
        if abs(shift) <= 0.6:
            on_ridge[cell] = True
            if min(neighbours[cell, way], neighbours[cell, way + 4]) >= 0:
                offsets[cell, 0], offsets[cell, 1] = shift * DOWN[way], shift * ALONG[way]
    return on_ridge, offsets


@kernel
def _wear(neighbours: np.ndarray, levels: np.ndarray, level_count: int) -> np.ndarray:
    """The cells in the order of their removal. Equal cells go in turn, from all sides evenly."""
    size = len(levels)
    # A bucket queue: one linked list for each level, so that the time is linear in the cells.
    heads, tails = np.full(level_count, -1, np.int32), np.empty(level_count, np.int32)
    following, around = np.empty(size, np.int32), np.zeros(size, np.uint8)
    queued = np.zeros(size, np.bool_)

    def push(cell: int, level: int) -> None:
        if heads[level] < 0:
            heads[level] = cell
        else:
            following[tails[level]] = cell
        tails[level], following[cell], queued[cell] = cell, -1, True

    for cell in range(size):
        for k in range(8):
            around[cell] |= (neighbours[cell, k] >= 0) << k
        if _REMOVABLE[around[cell]]:
            push(cell, levels[cell])
    order, count = np.empty(size, np.int32), 0
    for level in range(len(heads)):
        while heads[level] >= 0:
            cell = heads[level]
            heads[level], queued[cell] = following[cell], False
            # Its neighbours may have gone since it was queued.
            if not _REMOVABLE[around[cell]]:
                continue
            order[count] = cell
            count += 1
            for k in range(8):
                if around[cell] >> k & 1:
                    other = neighbours[cell, k]
                    around[other] ^= 1 << (k ^ 4)
                    if not queued[other] and _REMOVABLE[around[other]]:
                        # A weak cell that has only now come free goes next.
                        push(other, max(levels[other], level))
    return order[:count]


@kernel
def _link(
    cells: Cells,
    order: np.ndarray,
    on_ridge: np.ndarray,
    depth: np.ndarray,
    half_widths: np.ndarray,
    scale: float,
) -> np.ndarray:
    """For each cell, one bit for each neighbour that the centre line joins it to."""
    neighbours, size = cells.neighbours, len(depth)
    rank = np.full(size, size, np.int32)
    for n, cell in enumerate(order):
        rank[cell] = n
    # What was never removed is the core: a front's loops, or its one last cell.
    links, kept = np.zeros(size, np.uint8), rank == size
    for cell in np.flatnonzero(kept):
        core = 0
        for k in range(8):
            core |= (neighbours[cell, k] >= 0 and kept[neighbours[cell, k]]) << k
        # No diagonal link beside a straight one, which would make a triangle.
        sides = core & 0b01010101
        links[cell] = core & ~(sides << 1 | sides >> 1 | sides << 7)
    # How much ridge each cell has behind it along its longest path, and the way back along that.
    behind, heirs = np.zeros(size, np.float32), np.full(size, -1, np.int8)
    for cell in order:
        latest = way = -1
        for k in _SIDES_FIRST:
            if neighbours[cell, k] >= 0 and rank[neighbours[cell, k]] > latest:
                latest, way = rank[neighbours[cell, k]], k
        parent = neighbours[cell, way]
        length = behind[cell] + _STEP[way] * (1.0 if on_ridge[cell] else _OFF_RIDGE)
        if length > behind[parent]:
            behind[parent], heirs[parent] = length, way ^ 4

    def keep(cell: Any, way: int) -> None:
        while way >= 0 and not kept[neighbours[cell, way]]:
            links[cell] |= 1 << way
            cell = neighbours[cell, way]
            links[cell] |= 1 << (way ^ 4)
            kept[cell], way = True, heirs[cell]

    def way_to_line(cell: int) -> int:
        latest = way = -1
        for k in _SIDES_FIRST:
            other = neighbours[cell, k]
            if other >= 0 and kept[other] and rank[other] > latest:
                latest, way = rank[other], k
        return way

    # A front without a loop ends in one cell, which a line leaves both ways.
    wants_second = kept & (links == 0)
    for cell in np.flatnonzero(wants_second):
        keep(cell, heirs[cell])
    # Real branches first, then any path for the lines that still lack their second half.
    for shortest in (_SHORTEST_BRANCH * scale, 1.0):
        for cell in order[::-1]:
            if kept[cell] or behind[cell] < shortest:
                continue
            # A path that runs beside a line is the same ridge, until it leaves that line.
            way = way_to_line(cell)
            if way < 0 or way_to_line(neighbours[cell, heirs[cell]]) >= 0:
                continue
            fork = neighbours[cell, way]
            # A branch shorter than the zone is wide only leads to its edge.
            width = 2 * max(depth[fork], half_widths[cells.fronts[cell]])
            if wants_second[fork] or behind[cell] > max(width, _SHORTEST_BRANCH * scale):
                wants_second[fork] = False
                keep(fork, way ^ 4)
    return links


@kernel
def _follow(
    cells: Cells, links: np.ndarray, offsets: np.ndarray, half_widths: np.ndarray, scale: float
) -> Paths:
    """Cut the links into smooth lines between ends and junctions."""
    degrees = np.zeros(len(links), np.uint8)
    room = cells.front_count + 1
    for cell, bits in enumerate(links):
        degrees[cell] = _BITS_SET[bits]
        room += _BITS_SET[bits]
    points, chain = np.empty((3 * room, 2)), np.empty((room, 2))
    starts, fronts, lines = np.zeros(room + 1, np.int64), np.empty(room, np.int64), 0
    order, firsts = by_front(cells)
    for front in range(cells.front_count):
        own, lines_before = order[firsts[front] : firsts[front + 1]], lines
        half_width = half_widths[front]
        # What is left after the lines from ends and junctions is a plain ring.
        for rings in (False, True):
            for first in own:
                while links[first] and (rings or degrees[first] != 2):
                    cell, column, size = first, np.int64(cells.columns[first]), 0
                    while True:
                        chain[size, 0] = cells.rows[cell] + offsets[cell, 0]
                        chain[size, 1] = column + offsets[cell, 1]
                        size += 1
                        if size > 1 and (degrees[cell] != 2 or cell == first):
                            break
                        k = 0
                        while not links[cell] >> k & 1:
                            k += 1
                        links[cell] ^= 1 << k
                        cell, column = cells.neighbours[cell, k], column + ALONG[k]
                        links[cell] ^= 1 << (k ^ 4)
                    free = degrees[first] == 1, degrees[cell] == 1
                    line = points[starts[lines] :]
                    size = _finish(chain[:size], rings, free, cells, front, half_width, scale, line)
                    starts[lines + 1], fronts[lines] = starts[lines] + size, front
                    lines += 1
        # A speck has no links. It gets a stroke across its first cell, so that each front has a
        # line.
        if lines == lines_before:
            for n in range(2):
                points[starts[lines] + n, 0] = cells.rows[own[0]]
                points[starts[lines] + n, 1] = cells.columns[own[0]] + 0.9 * (n - 0.5)
            starts[lines + 1], fronts[lines] = starts[lines] + 2, front
            lines += 1
    return Paths(points[: starts[lines]], starts[: lines + 1], fronts[:lines])


@kernel
def _finish(
    chain: np.ndarray,
    is_ring: bool,
    free: tuple[bool, bool],
    cells: Cells,
    front: int,
    half_width: float,
    scale: float,
    line: np.ndarray,
) -> int:
    """Fill ``line`` with the chain smoothed, its free ends run to the outline; give its size."""
    # A free end hooks into a corner of the zone.
    hook = min(int(1.5 * half_width), (len(chain) - 2) // 3)
    start, stop = hook if free[0] else 0, len(chain) - (hook if free[1] else 0)
    inner = chain[start:stop]
    # Passes of a 1-2-1 filter take out the grid's stairs. Ends stay, so that junctions hold.
    for axis in range(2):
        values = inner[:, axis]
        # Not 0 for a ring round the Earth.
        turn = np.rint(values[-1] - values[0])
        for _ in range(round(_SMOOTHING_PASSES * min(scale, 10) ** 1.5)):
            before = values[0]
            if is_ring:
                values[0] = (values[-2] - turn + 2 * values[0] + values[1]) / 4
            for n in range(1, len(values) - 1):
                before, values[n] = values[n], (before + 2 * values[n] + values[n + 1]) / 4
            if is_ring:
                values[-1] = values[0] + turn
    back = min(max(2 * hook, 3), len(inner) - 1)
    reach = 3 * hook + 2 * half_width + 1
    first_reach, last_reach = reach if free[0] else 0.0, reach if free[1] else 0.0
    size = _to_outline(inner[0], inner[back], first_reach, cells, front, line[0])
    for n in range(len(inner)):
        line[size + n, 0], line[size + n, 1] = inner[n, 0], inner[n, 1]
    size += len(inner)
    return size + _to_outline(inner[-1], inner[-1 - back], last_reach, cells, front, line[size])


@kernel
def _to_outline(
    end: np.ndarray, behind: np.ndarray, reach: float, cells: Cells, front: int, tip: np.ndarray
) -> int:
    """Set ``tip`` to where the line meets the outline. 1 if that is past its end, else 0."""
    height, width = cells.numbers.shape
    row, column = end[0], end[1]
    # Straight on, in quarters of a cell.
    length = 4 * math.hypot(row - behind[0], column - behind[1]) + 1e-9
    down, along = (row - behind[0]) / length, (column - behind[1]) / length
    for _ in range(int(4 * reach)):
        i, j = math.floor(row + 1.5 * down + 0.5), math.floor(column + 1.5 * along + 0.5)
        j = j % width if cells.periodic else j
        cell = cells.numbers[i, j] if 0 <= i < height and 0 <= j < width else -1
        if cell < 0 or cells.fronts[cell] != front:
            break
        row, column = row + down, column + along
    tip[0], tip[1] = row, column
    return int(row != end[0] or column != end[1])
