"""The sums behind an intensity series, in one pass over the gradient and the mask."""

from enum import IntEnum
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import dask
import dask.array as da
import numba
import numpy as np

from oceanfront_xr._core.blocks import (
    Halo,
    Index,
    even_parts,
    run_on_threads,
    with_fewer_chunks,
    with_halo,
)
from oceanfront_xr._grid.metrics import Metrics
from oceanfront_xr._kernels.compiling import kernel

# A missing cell is under cloud, not land, if it is observed within this many time steps.
CLOUD_STEPS = 3
_CELLS_PER_TASK = 2**20
SumsAndSeen = tuple[np.ndarray, np.ndarray]


class Sum(IntEnum):
    """Areas in km², and pairs of a weighted sum of gradients and its sum of weights.

    A cell is hidden if a nearby step saw more of it and its neighbours. SEA and FRONT leave hidden
    cells out, and STAND_IN is their fronts as the best nearby steps saw them. NOW and BEFORE are
    the fronts of this step and of the one before it, on the cells that neither has hidden.
    """

    OBSERVED_AREA = 0
    FRONT_AREA = 1
    HIDDEN_CELLS = 2
    SEA = 3
    SEA_WEIGHT = 4
    FRONT = 5
    FRONT_WEIGHT = 6
    NOW = 7
    NOW_WEIGHT = 8
    BEFORE = 9
    BEFORE_WEIGHT = 10
    STAND_IN = 11
    STAND_IN_WEIGHT = 12


class Area(NamedTuple):
    """The cells to sum: a window of the grid from ``origin``, and those ``inside`` it, or all."""

    metrics: Metrics
    origin: tuple[int, int]
    inside: np.ndarray | None
    periodic: bool
    weighted: bool

    def of(self, rows: range, columns: range) -> np.ndarray:
        """Cell areas in a part of the window, zero outside the region."""
        top, left = self.origin
        area = self.metrics.area(
            slice(top + rows.start, top + rows.stop),
            slice(left + columns.start, left + columns.stop),
        )
        if self.inside is None:
            return area
        return area * self.inside[rows.start : rows.stop, columns.start : columns.stop]


def front_sums(gradient: Any, mask: Any, area: Area) -> tuple[Any, Any]:
    """Every ``Sum``, as (..., time, sum), and the area that any step observed, as (...).

    The arrays are (..., time, rows, columns), and both NumPy or both dask.
    """
    if isinstance(gradient, da.Array):
        return _lazy_sums(gradient, mask, area)
    steps, rows, columns = map(range, gradient.shape[-3:])
    bands = even_parts(rows, _CELLS_PER_TASK // len(columns))
    parts = even_parts(steps, max(_CELLS_PER_TASK // (len(rows) * len(columns)), 16))
    done = run_on_threads(partial(_sum_part, gradient, mask, area), list(product(parts, bands)))
    sums, seen = zip(*(_join(done[band :: len(bands)]) for band in range(len(bands))), strict=True)
    seas = run_on_threads(
        lambda band: _sum_area(seen[band], area, (bands[band], columns)), range(len(bands))
    )
    return sum(sums), sum(seas)


def _lazy_sums(gradient: da.Array, mask: da.Array, area: Area) -> tuple[da.Array, da.Array]:
    ndim = gradient.ndim
    signed = da.map_blocks(_signed, gradient, mask.rechunk(gradient.chunks), dtype=np.float32)
    depths = (0,) * (ndim - 3) + (CLOUD_STEPS, 1, 1)
    blocks, halo = with_halo(with_fewer_chunks(signed), depths, area.periodic)
    shared = dask.delayed(area, pure=True, traverse=False)
    meta = np.empty((0,) * ndim)
    results = da.map_blocks(_sum_block, blocks, shared, halo, meta=meta)
    # Joined in pairs, blocks are worked through in order. After any wider join dask hops about the
    # record, and holds every neighbour that it computed for a halo on the way.
    records = da.reduction(
        results, _join, _join, ndim - 3, True, float, split_every=2, concatenate=False, meta=meta
    )
    *lead, steps, rows, columns = halo.chunks
    parts = (1,) * len(rows), (1,) * len(columns)
    sums = records.map_blocks(
        _sums_of,
        new_axis=ndim,
        chunks=(*lead, (sum(steps),), *parts, (len(Sum),)),
        meta=meta[..., None],
    )
    sea = records.map_blocks(_sea_of, shared, halo, chunks=(*lead, (1,), *parts), meta=meta)
    return sums.sum(axis=(-3, -2)), sea.sum(axis=(-3, -2, -1))


def _join(parts: list[SumsAndSeen] | SumsAndSeen, **_: Any) -> SumsAndSeen:
    """Consecutive stretches of time as one."""
    sums, seen = zip(*(parts if isinstance(parts, list) else [parts]), strict=True)
    return np.concatenate(sums, axis=-2), np.any(seen, axis=0)


def _sums_of(record: SumsAndSeen) -> np.ndarray:
    return record[0][..., None, None, :]


def _sea_of(record: SumsAndSeen, area: Area, halo: Halo, block_id: Index = ()) -> np.ndarray:
    return _sum_area(record[1], area, halo.locate(block_id)[1][-2:])[..., None, None, None]


def _signed(gradient: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The gradient with a minus sign on fronts, so that one array needs a halo, not two."""
    return _with_sign(np.ascontiguousarray(gradient, np.float32), np.ascontiguousarray(mask))


@kernel
def _with_sign(gradient: np.ndarray, mask: np.ndarray) -> np.ndarray:
    values, on_front = gradient.ravel(), mask.ravel()
    signed = np.empty_like(values)
    for i in range(len(values)):
        signed[i] = -abs(values[i]) if on_front[i] else abs(values[i])
    return signed.reshape(gradient.shape)


def _sum_area(seen: np.ndarray, area: Area, own: tuple[range, ...]) -> np.ndarray:
    return (seen * area.of(*own)).sum(axis=(-2, -1), dtype=np.float64)


def _sum_part(
    gradient: np.ndarray, mask: np.ndarray, area: Area, part: tuple[range, range]
) -> SumsAndSeen:
    steps, rows = part
    first, top = max(steps.start - CLOUD_STEPS, 0), max(rows.start - 1, 0)
    held = np.s_[..., first : steps.stop + CLOUD_STEPS, top : rows.stop + 1, :]
    own = steps, rows, range(gradient.shape[-1])
    return _sum_own(_signed(gradient[held], mask[held]), (first, top, 0), own, area, area.periodic)


def _sum_block(signed: np.ndarray, area: Area, halo: Halo, block_id: Index = ()) -> SumsAndSeen:
    origin, own = halo.locate(block_id)
    wraps = area.periodic and halo.depths[-1] == 0
    return _sum_own(signed, origin[-3:], own[-3:], area, wraps)


def _sum_own(
    signed: np.ndarray, origin: Index, own: tuple[range, ...], area: Area, wraps: bool
) -> SumsAndSeen:
    """The sums of a block's own steps and cells, and which of those cells any step observed."""
    steps, rows, columns = own
    cells = area.of(rows, columns)
    start = tuple(part.start - at for part, at in zip(own, origin, strict=True))
    inner = tuple(slice(at, at + len(part)) for at, part in zip(start, own, strict=True))
    sums = np.zeros((*signed.shape[:-3], len(steps), len(Sum)))
    seen = np.empty((*signed.shape[:-3], *cells.shape), bool)
    for member in np.ndindex(signed.shape[:-3]):
        series = np.ascontiguousarray(signed[member])
        views = _views(series, wraps)
        _accumulate(series, views, start, cells, area.weighted, sums[member])
        seen[member] = views[inner].max(axis=0, initial=0)
    return sums, seen


@kernel
def _views(signed: np.ndarray, wraps: bool) -> np.ndarray:
    """How well each cell was seen: how many of its 3 x 3 were observed, or 0 if it was not."""
    count, rows, columns = signed.shape
    views = np.empty(signed.shape, np.uint8)
    seen = np.zeros((rows + 2, columns + 2), np.uint8)
    for t in range(count):
        for i in range(rows):
            row, values = seen[i + 1, 1:], signed[t, i]
            for j in range(columns):
                row[j] = np.isfinite(values[j])
            if wraps:
                seen[i + 1, 0], row[columns] = row[columns - 1], row[0]
        for i in range(rows):
            above, here, below, view = seen[i], seen[i + 1], seen[i + 2], views[t, i]
            for j in range(columns):
                sides = above[j] + here[j] + below[j] + above[j + 2] + here[j + 2] + below[j + 2]
                view[j] = here[j + 1] * (sides + above[j + 1] + below[j + 1] + 1)
    return views


@numba.njit(inline="always")
def _on_front(signed: float) -> float:
    return 1.0 if np.copysign(1.0, signed) < 0 else 0.0


@kernel(fastmath={"reassoc"}, error_model="numpy")
def _accumulate(
    signed: np.ndarray,
    views: np.ndarray,
    start: Index,
    cells: np.ndarray,
    weighted: bool,
    sums: np.ndarray,
) -> None:
    first, top, left = start
    height, width = cells.shape
    best, looks, on_front = [np.empty(width, np.uint8) for _ in range(3)]
    total = np.empty(width)
    for step in range(len(sums)):
        t = first + step
        last = max(t - 1, 0)
        nearby = range(max(t - CLOUD_STEPS, 0), min(t + CLOUD_STEPS + 1, len(signed)))
        observed_area = front_area = hidden = sea = sea_weight = front = front_weight = 0.0
        now = now_weight = before = before_weight = stand_in = stand_in_weight = 0.0
        for row in range(height):
            i, areas = top + row, cells[row]
            best[:] = 0
            for other in nearby:
                view = views[other, i, left:]
                for j in range(width):
                    best[j] = max(best[j], view[j])
            today, view = signed[t, i, left:], views[t, i, left:]
            yesterday, last_view = signed[last, i, left:], views[last, i, left:]
            hidden_here = 0.0
            for j in range(width):
                area = np.float64(areas[j]) if view[j] else 0.0
                clear = (area if weighted else np.float64(area > 0)) if view[j] == best[j] else 0.0
                shared = clear if last_view[j] == best[j] else 0.0
                value = np.float64(abs(today[j])) if view[j] else 0.0
                earlier = np.float64(abs(yesterday[j])) if last_view[j] else 0.0
                is_front, was_front = _on_front(today[j]), _on_front(yesterday[j])
                observed_area += area
                front_area += area * is_front
                hidden_here += 1.0 if (view[j] < best[j]) & (areas[j] > 0) else 0.0
                sea += clear * value
                sea_weight += clear
                front += clear * is_front * value
                front_weight += clear * is_front
                now += shared * is_front * value
                now_weight += shared * is_front
                before += shared * was_front * earlier
                before_weight += shared * was_front
            hidden += hidden_here
            if not hidden_here:
                continue
            looks[:], on_front[:], total[:] = 0, 0, 0
            for other in nearby:
                then, its_view = signed[other, i, left:], views[other, i, left:]
                for j in range(width):
                    is_best = its_view[j] == best[j]
                    looks[j] += is_best
                    on_front[j] += is_best & (np.copysign(np.float32(1), then[j]) < 0)
                    total[j] -= then[j] if is_best & (then[j] < 0) else np.float32(0)
            for j in range(width):
                is_hidden = (view[j] < best[j]) & (areas[j] > 0)
                weight = (
                    (np.float64(areas[j]) if weighted else 1.0) / looks[j] if is_hidden else 0.0
                )
                stand_in += weight * total[j]
                stand_in_weight += weight * on_front[j]
        sums[step, :7] = observed_area, front_area, hidden, sea, sea_weight, front, front_weight
        sums[step, 7:] = now, now_weight, before, before_weight, stand_in, stand_in_weight
