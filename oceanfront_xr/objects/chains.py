"""From the linked cells of centre lines to smooth lines between their ends and junctions."""

import math

import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.objects.cells import ALONG, LOWEST_BIT, Cells
from oceanfront_xr.objects.outlines import Paths

# At a detection scale of one cell.
_SMOOTHING_PASSES = 4
# Flags of a chain: its start or its end meets no other chain, or it is a plain ring.
_FREE_START, _FREE_END, _RING = 1, 2, 4


def lines_along(
    links: np.ndarray,
    cells: Cells,
    neighbours: np.ndarray,
    offsets: np.ndarray,
    half_widths: np.ndarray,
    scale: float,
) -> Paths:
    """Lines of (row, column), in order of front. This uses up the ``links``.

    Those have a bit for each neighbour that a cell is joined to. ``offsets`` lead from each cell's
    middle to the ridge. ``half_widths`` of the fronts, and the detection ``scale``, are in cells.
    """
    count, degrees = len(cells.steps), np.bitwise_count(links)
    linked = np.flatnonzero(links != 0)
    linked = linked[np.argsort(cells.fronts[linked], kind="stable")]
    firsts = np.searchsorted(cells.fronts[linked], np.arange(count + 1))
    # Each chain has a link at least, and a point more than it has links.
    most = int(degrees[linked].sum()) // 2 + count
    chains = Paths(np.empty((2 * most, 2)), np.zeros(most + 1, int), np.empty(most, int))
    flags = np.empty(most, int)
    graph = cells.rows, cells.columns, neighbours, cells.firsts
    chains = chains.first(_follow(linked, firsts, links, degrees, *graph, offsets, *chains, flags))

    points = np.empty((len(chains.points) + 2 * len(chains.fronts), 2))
    lines = Paths(points, np.zeros_like(chains.starts), chains.fronts)
    passes = round(_SMOOTHING_PASSES * min(scale, 10) ** 1.5)
    _finish(*chains, flags, half_widths, passes, *cells.boxes, lines.points, lines.starts)
    return lines.first(len(lines.fronts))


@kernel
def _follow(
    linked: np.ndarray,
    firsts: np.ndarray,
    links: np.ndarray,
    degrees: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    neighbours: np.ndarray,
    first_cells: np.ndarray,
    offsets: np.ndarray,
    points: np.ndarray,
    starts: np.ndarray,
    fronts: np.ndarray,
    flags: np.ndarray,
) -> int:
    """Cut the links into chains between ends and junctions, and give their number."""
    size = count = 0
    for front in range(len(firsts) - 1):
        # What is left after the chains from ends and junctions is a plain ring.
        for rings in range(2):
            for n in range(firsts[front], firsts[front + 1]):
                first = linked[n]
                while links[first] and (rings or degrees[first] != 2):
                    cell, column = first, np.int64(columns[first])
                    while True:
                        points[size, 0] = rows[cell] + offsets[cell, 0]
                        points[size, 1] = column + offsets[cell, 1]
                        size += 1
                        if size > starts[count] + 1 and (degrees[cell] != 2 or cell == first):
                            break
                        k = LOWEST_BIT[links[cell]]
                        links[cell] ^= 1 << k
                        cell, column = neighbours[cell, k], column + ALONG[k]
                        links[cell] ^= 1 << (k ^ 4)
                    free = (degrees[first] == 1) * _FREE_START + (degrees[cell] == 1) * _FREE_END
                    starts[count + 1], fronts[count], flags[count] = (
                        size,
                        front,
                        free + rings * _RING,
                    )
                    count += 1
        # A speck has no links. It gets a stroke across its first cell, so that it has a line too.
        if firsts[front] == firsts[front + 1]:
            for n in range(2):
                points[size, 0] = rows[first_cells[front]]
                points[size, 1] = columns[first_cells[front]] + 0.9 * (n - 0.5)
                size += 1
            starts[count + 1], fronts[count], flags[count] = size, front, 0
            count += 1
    return count


@kernel(error_model="numpy")
def _finish(
    chain: np.ndarray,
    chain_starts: np.ndarray,
    fronts: np.ndarray,
    flags: np.ndarray,
    half_widths: np.ndarray,
    passes: int,
    numbers: np.ndarray,
    origins: np.ndarray,
    pitches: np.ndarray,
    turns: np.ndarray,
    points: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Smooth the chains, and run their free ends on to the outline."""
    size = 0
    for line in range(len(fronts)):
        front, first, last = fronts[line], chain_starts[line], chain_starts[line + 1] - 1
        # A free end hooks into a corner of the zone.
        hook = min(int(1.5 * half_widths[front]), (last - first - 1) // 3)
        first += hook if flags[line] & _FREE_START else 0
        last -= hook if flags[line] & _FREE_END else 0
        # Passes of a 1-2-1 filter take out the grid's stairs. Ends stay, so that junctions hold.
        for axis in range(2):
            values = chain[first : last + 1, axis]
            # Not 0 for a ring round the Earth.
            turn = np.rint(values[-1] - values[0])
            for _ in range(passes):
                before = values[0]
                if flags[line] & _RING:
                    values[0] = (values[-2] - turn + 2 * values[0] + values[1]) / 4
                for n in range(1, last - first):
                    before, values[n] = values[n], (before + 2 * values[n] + values[n + 1]) / 4
                if flags[line] & _RING:
                    values[-1] = values[0] + turn
        back = min(max(2 * hook, 3), last - first)
        for is_end in range(2):
            end, behind = (last, last - back) if is_end else (first, first + back)
            is_free = flags[line] & (_FREE_END if is_end else _FREE_START)
            # Straight on, in quarters of a cell.
            row, column = chain[end, 0], chain[end, 1]
            down, along = row - chain[behind, 0], column - chain[behind, 1]
            length = 4 * math.hypot(down, along) + 1e-9
            down, along = down / length, along / length
            for _ in range(int(4 * (3 * hook + 2 * half_widths[front] + 1)) if is_free else 0):
                i, j = math.floor(row + 1.5 * down + 0.5), math.floor(column + 1.5 * along + 0.5)
                j = j % turns[front] if turns[front] else j
                if not numbers[origins[front] + i * pitches[front] + j]:
                    break
                row, column = row + down, column + along
            if row != chain[end, 0] or column != chain[end, 1]:
                points[size, 0], points[size, 1] = row, column
                size += 1
            for n in range(first, first if is_end else last + 1):
                points[size, 0], points[size, 1] = chain[n, 0], chain[n, 1]
                size += 1
        starts[line + 1] = size
