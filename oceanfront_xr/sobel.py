"""The Sobel stencil on the sphere, as a serial kernel that releases the GIL."""

from enum import IntEnum

import numba
import numpy as np

from oceanfront_xr.fields.screen import Screen, passes
from oceanfront_xr.grid import Grid
from oceanfront_xr.grid.metrics import Metrics
from oceanfront_xr.tiling import Index, Tile

Triple = tuple[float, float, float]
Patch = tuple[Triple, Triple, Triple]
Pair = tuple[np.float32, np.float32]
_NAN = np.float32(np.nan)
_ZERO = np.float32(0)
_EIGHTH = np.float32(1 / 8)
_FEWEST_PAIRS = np.float32(4)


class Part(IntEnum):
    MAGNITUDE = 0
    EASTWARD = 1
    NORTHWARD = 2


def filled_sobel(tile: Tile, grid: Grid, screen: Screen, part: Part, output: int) -> None:
    """Write the papers' gradient, in which a missing neighbour takes the centre's value."""
    _sobel(
        tile.values,
        tile.origin,
        (tile.rows.start, tile.rows.stop, tile.columns.start, tile.columns.stop),
        grid.x.size if grid.x.periodic else 0,
        screen.limits(tile.values.dtype),
        *grid.metrics,
        int(part),
        None,
        tile.outputs[output],
        tile.output_origin,
    )


def gap_aware_sobel(scenes: np.ndarray, metrics: Metrics) -> np.ndarray:
    """Gradient magnitudes from the pairs of cells that exist, so a gap's edge is not weakened.

    Away from gaps it equals the filled Sobel.
    """
    magnitude = np.empty(scenes.shape, np.float32)
    window = (0, scenes.shape[1], 0, scenes.shape[2])
    limits = Screen().limits(scenes.dtype)
    _sobel(scenes, (0, 0), window, 0, limits, *metrics, 0, True, magnitude, (0, 0))
    return magnitude


# Indices are unsigned and no view is made per row: either would keep short rows from vectorising.
_index = numba.uintp


@numba.njit(inline="always")
def _rise(to: float, start: float) -> np.float32:
    difference = np.float32(to - start)
    return difference if difference == difference else _ZERO


@numba.njit(inline="always")
def _three(ring: np.ndarray, k: int) -> Triple:
    return ring[_index(k)], ring[_index(k + 1)], ring[_index(k + 2)]


@numba.njit(inline="always")
def _filled(patch: Patch) -> Pair:
    """Differences per cell. The sums are symmetric, so a flip changes no bit."""
    above, (left, centre, right), below = patch
    above_left, above_right = _rise(above[0], centre), _rise(above[2], centre)
    below_left, below_right = _rise(below[0], centre), _rise(below[2], centre)
    along = _rise(right, centre) - _rise(left, centre)
    across = _rise(below[1], centre) - _rise(above[1], centre)
    falling, rising = below_right - above_left, above_right - below_left
    scale = _EIGHTH if centre == centre else _NAN
    return (
        (falling + rising + (along + along)) * scale,
        (falling - rising + (across + across)) * scale,
    )


@numba.njit(inline="always")
def _line(cells: Triple) -> Pair:
    """The rise along three cells, and over how many steps it was seen."""
    first, middle, last = cells
    before, after = middle - first, last - middle
    pairs = np.float32(before == before) + np.float32(after == after)
    return _rise(middle, first) + _rise(last, middle), pairs


@numba.njit(inline="always", error_model="numpy")
def _mean_rise(side: Pair, middle: Pair, other: Pair) -> np.float32:
    # A slope from one or two pairs is mostly noise, so it is shrunk.
    pairs = max(side[1] + other[1] + (middle[1] + middle[1]), _FEWEST_PAIRS)
    return (side[0] + other[0] + (middle[0] + middle[0])) / pairs


@numba.njit(inline="always", error_model="numpy")
def _gap_aware(patch: Patch) -> Pair:
    above, here, below = patch
    dx = _mean_rise(_line(above), _line(here), _line(below))
    dy = _mean_rise(
        _line((above[0], here[0], below[0])),
        _line((above[1], here[1], below[1])),
        _line((above[2], here[2], below[2])),
    )
    return (dx if here[1] == here[1] else _NAN), dy


@numba.njit(inline="always")
def _part(east: np.float32, north: np.float32, part: int) -> np.float32:
    if part == 0:
        return np.sqrt(east * east + north * north)
    return (east if part == 1 else north) + _ZERO * (east + north)


@numba.njit(inline="always")
def _screened(value: float, limits: tuple[float, ...]) -> float | np.float32:
    return value if passes(value, limits) else _NAN


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _sobel(
    scenes: np.ndarray,
    origin: Index,
    window: tuple[int, int, int, int],
    period: int,
    limits: tuple[float, ...],
    by_row: np.ndarray,
    by_column: np.ndarray,
    by_cell: np.ndarray | None,
    part: int,
    gap_aware: bool | None,
    output: np.ndarray,
    output_origin: Index,
) -> None:
    """Arguments that are None drop their branches at compile time, leaving one plain loop."""
    top, bottom, left, right = window
    count, rows, columns = scenes.shape
    width, first = right - left, left - origin[1]
    west, east = first - 1, first + width
    if period:
        west, east = west % period if west < 0 else west, east % period if east >= columns else east
    # The last three rows read, screened, each with its neighbour cell at either end.
    pitch = (width + 17) // 16 * 16
    ring = np.empty(3 * pitch, scenes.dtype)
    above, here, below = 0, pitch, 2 * pitch
    for t in range(count):
        for i in range(top - 2, bottom):
            above, here, below = here, below, above
            row = i + 1 - origin[0]
            if 0 <= row < rows:
                for j in range(width):
                    value = scenes[t, _index(row), _index(first + j)]
                    ring[_index(below + 1 + j)] = _screened(value, limits)
                ring[below] = _screened(scenes[t, row, west], limits) if west >= 0 else _NAN
                beyond = _screened(scenes[t, row, east], limits) if east < columns else _NAN
                ring[below + width + 1] = beyond
            else:
                for j in range(width + 2):
                    ring[_index(below + j)] = _NAN
            if i < top:
                continue
            secant, per_row = (by_row[0, i], by_row[1, i]) if by_cell is None else (_ZERO, _ZERO)
            for j in range(width):
                patch = _three(ring, above + j), _three(ring, here + j), _three(ring, below + j)
                dx, dy = _filled(patch) if gap_aware is None else _gap_aware(patch)
                column = _index(left + j)
                if by_cell is None:
                    eastward, northward = dx * secant * by_column[column], dy * per_row
                else:
                    eastward = dx * by_cell[0, i, column] + dy * by_cell[1, i, column]
                    northward = dx * by_cell[2, i, column] + dy * by_cell[3, i, column]
                target = t, _index(i - output_origin[0]), _index(left - output_origin[1] + j)
                output[target] = _part(eastward, northward, part)
