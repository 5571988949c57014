"""How much outlines overlap, on a lattice of longitude and latitude.

Tracks are linked through these and not through the grid, so a table that was read back from a file
links exactly as one that was just made.
"""

import math
from typing import NamedTuple

import numpy as np

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.objects.outlines import Paths

# Keeps the lattice's lines off the round numbers that outlines follow.
_SHIFT = 0.2371
# Flags of a cell: an edge crosses the middle of its row here, and an edge passes through it.
_CROSSING, _ON_EDGE = 1, 2


class Runs(NamedTuple):
    """Stretches of the lattice's rows, which are laid end to end, sorted by their ``starts``."""

    starts: np.ndarray
    stops: np.ndarray
    fronts: np.ndarray


@kernel
def footprints(rings: Paths, band: float, reach: int) -> tuple[Runs, Runs]:
    """What each front covers, and what lies within ``reach`` cells of ``band`` degrees."""
    # Numba takes the type of an empty list from an item that is cut off again.
    own = [(0.0, 0.0, 0)][:0]
    near = [(0.0, 0.0, 0)][:0]
    first = 0
    while first < len(rings.fronts):
        front, stop = rings.fronts[first], first
        while stop < len(rings.fronts) and rings.fronts[stop] == front:
            stop += 1
        covered, south, west = _cover(rings.points, rings.starts[first : stop + 1], band, reach)
        _add_runs(own, covered, south, west, band, front)
        _add_runs(near, _widened(covered, south, band, reach), south, west, band, front)
        first = stop
    return _sorted(own), _sorted(near)


@kernel
def overlaps(
    near: Runs, own: Runs, other: Runs
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of fronts, with the cells that ``other`` shares with ``near`` and with ``own``."""
    count = other.fronts.max() + 1
    # Each pair of fronts has a place in ``totals``. The first items only give numba the types.
    numbers, totals = {-1: 0}, [0.0][:0]
    # Both lists are sorted, so one sweep finds all overlaps. Runs of different fronts may nest, so
    # the sweep goes by the furthest stop so far.
    ends = other.stops.copy()
    for n in range(1, len(ends)):
        ends[n] = max(ends[n], ends[n - 1])
    for which, one in enumerate((near, own)):
        first = 0
        for n in range(len(one.starts)):
            while first < len(ends) and ends[first] <= one.starts[n]:
                first += 1
            for m in range(first, len(ends)):
                if other.starts[m] >= one.stops[n]:
                    break
                length = min(one.stops[n], other.stops[m]) - max(one.starts[n], other.starts[m])
                if length > 0:
                    number = numbers.setdefault(
                        one.fronts[n] * count + other.fronts[m], len(totals)
                    )
                    if number == len(totals):
                        totals.extend((0.0, 0.0))
                    totals[number + which] += length
    pairs, amounts = np.array(list(numbers))[1:], np.array(totals)
    return pairs // count, pairs % count, amounts[::2], amounts[1::2]


@kernel
def _cover(
    points: np.ndarray, starts: np.ndarray, band: float, reach: int
) -> tuple[np.ndarray, int, int]:
    """The lattice cells that a front's rings enclose or touch, and the first row and column."""
    own = points[starts[0] : starts[-1]] / band + _SHIFT
    south, north = math.floor(own[:, 1].min()) - reach, math.floor(own[:, 1].max()) + reach
    margin = max(_columns(south, band, reach), _columns(north, band, reach))
    west, east = math.floor(own[:, 0].min()) - margin, math.floor(own[:, 0].max()) + margin
    cells = np.zeros((north - south + 1, east - west + 2), np.uint8)
    for ring in range(len(starts) - 1):
        for n in range(starts[ring] - starts[0], starts[ring + 1] - starts[0] - 1):
            x, y = own[n, 0] - west, own[n, 1] - south
            along, up = own[n + 1, 0] - west - x, own[n + 1, 1] - south - y
            low, high = min(y, own[n + 1, 1] - south), max(y, own[n + 1, 1] - south)
            for row in range(math.ceil(low - 0.5), math.ceil(high - 0.5)):
                cells[row, math.floor(x + along * (row + 0.5 - y) / up + 0.5)] ^= _CROSSING
            # The cells on the edge too, or a front thinner than the lattice would cover nothing.
            parts = int(max(abs(along), abs(up))) + 1
            for part in range(parts):
                cells[int(y + up * part / parts), int(x + along * part / parts)] |= _ON_EDGE
    # Scan-line fill by the even-odd rule, which leaves the holes out.
    for row in range(len(cells)):
        inside = 0
        for column in range(cells.shape[1]):
            inside ^= cells[row, column] & _CROSSING
            cells[row, column] = inside | (cells[row, column] >= _ON_EDGE)
    return cells, south, west


@kernel
def _columns(row: int, band: float, reach: int) -> int:
    """The reach in columns, which narrow towards the poles."""
    return round(reach / max(math.cos(math.radians(min(abs(row * band), 90.0))), 0.1))


@kernel
def _widened(cells: np.ndarray, south: int, band: float, reach: int) -> np.ndarray:
    """The cells within reach: a dilation, run by run."""
    wide = np.zeros_like(cells)
    for row in range(reach, len(cells) - reach):
        columns, start = _columns(south + row, band, reach), 0
        for column in range(1, cells.shape[1]):
            if cells[row, column] > cells[row, column - 1]:
                start = column
            elif cells[row, column] < cells[row, column - 1]:
                wide[row - reach : row + reach + 1, max(start - columns, 0) : column + columns] = 1
    return wide


@kernel
def _add_runs(
    runs: list[tuple[float, float, int]],
    cells: np.ndarray,
    south: int,
    west: int,
    band: float,
    front: int,
) -> None:
    """Append the runs of a front's cells, cut in two where they cross longitude zero."""
    turn = round(360 / band)
    for row in range(len(cells)):
        base, start, before = float(south + row) * turn, 0, 0
        for column in range(cells.shape[1] + 1):
            here = cells[row, column] if column < cells.shape[1] else 0
            if here > before:
                start = column
            elif here < before:
                first, length = (west + start) % turn, min(column - start, turn)
                runs.append((base + first, base + min(first + length, turn), front))
                if first + length > turn:
                    runs.append((base, base + first + length - turn, front))
            before = here


@kernel
def _sorted(runs: list[tuple[float, float, int]]) -> Runs:
    starts, stops = np.array([run[0] for run in runs]), np.array([run[1] for run in runs])
    order = np.argsort(starts, kind="mergesort")
    return Runs(starts[order], stops[order], np.array([run[2] for run in runs])[order])
