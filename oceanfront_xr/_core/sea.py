"""Which cells are sea, including those that clouds have hidden on every step so far.

A cell with data is sea. A record that has seen nearly all of these twice has seen its whole sea:
what it still lacks is land, lasting ice or a part that was cut away. Only a younger or cloudier
record needs a mask, which is the file's own or else the bundled one.
"""

import math
from collections.abc import Iterable
from enum import IntEnum
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from oceanfront_xr._core.blocks import Block, Output, Plan, map_blocks, sum_blocks
from oceanfront_xr._core.chunks import chunked_if_large
from oceanfront_xr._core.masks import is_own_mask
from oceanfront_xr._core.result import FILE_MASK, TRAINED_REGION, Result, is_regional
from oceanfront_xr._grid import Grid, find_grid
from oceanfront_xr._grid.coordinates import map_axes
from oceanfront_xr._grid.land import is_land

Window = tuple[slice, slice]
# The share of the observed cells, seen once only, above which the next step would show new ones.
_SEEN_ONCE = 0.02
# Products draw their coasts up to this far, or one cell, from that of the bundled mask.
_SHORE_KM = 12
# With more of its data inland than lakes explain, a sea is not the one that the mask has there.
_MOST_INLAND = 0.05


class Stated(IntEnum):
    """What the coordinate ``file_mask`` says of a cell."""

    UNKNOWN = 0
    WATER = 1
    LAND_OR_ICE = 2


def with_file_mask(values: xr.DataArray, flags: Iterable[tuple[str, xr.Variable]]) -> xr.DataArray:
    """The values with the coordinate ``file_mask``, if any flag is of the kind land or ice.

    It holds their first step, so that no step of a lazy result has to read all the others.
    """
    flags = [(kind, cells) for kind, cells in flags if kind in ("land", "ice")]
    if not flags:
        return values
    others = dict.fromkeys(set(values.dims) - set(map_axes(values)[0]), 0)
    left_out = reduce(or_, (cells.isel(others, missing_dims="ignore") for _, cells in flags))
    rest = Stated.WATER if "land" in dict(flags) else Stated.UNKNOWN
    stated = left_out.astype(np.int8) * np.int8(Stated.LAND_OR_ICE - rest) + np.int8(rest)
    stated.attrs = {
        "long_name": "the input's own mask of land and ice, at its first step",
        "flag_values": np.array(list(Stated), np.int8),
        "flag_meanings": " ".join(each.name.lower() for each in Stated),
    }
    return values.assign_coords({FILE_MASK: stated})


def with_land_of(result: Result, maps: xr.DataArray) -> xr.DataArray:
    """Maps made from a result, with its ``file_mask``, so that their land is not taken for gaps."""
    stated = result.source.coords.variables.get(FILE_MASK)
    if stated is None or set(stated.dims) != set(result.grid.dims):
        return maps
    return maps.assign_coords({FILE_MASK: stated})


def looks_at(observed: Any) -> Any:
    """On how many steps each cell was observed. Any number from 2 means the same."""
    if len(observed) == 1:
        return observed[0].astype(np.uint16)
    return np.minimum(observed.sum(axis=0, dtype=np.uint32), 2).astype(np.uint16)


def looks_in(cube: Any) -> Any:
    """``looks_at`` the finite cells of a record, on all cores; lazy if that is."""
    (looks,) = sum_blocks(_looks_in_block, [cube], [Output(np.uint16, over=(0,))], Plan(), 0)
    return looks


def _looks_in_block(block: Block) -> list[np.ndarray]:
    (values,) = block.own_inputs()
    return [looks_at(np.isfinite(values))[None]]


def whole_sea(
    result: Result,
    looks: Any,
    window: Window = np.s_[:, :],
    *,
    trained_region_only: bool = False,
    or_every_gap: bool = False,
) -> Any:
    """The sea in a window of the grid, from ``looks_at`` it; lazy if that is.

    With ``trained_region_only``, it is the part for which a regional network answers. Where the
    bundled mask does not fit the data, as for a lake, no gap is sea, ``or_every_gap`` is.
    """
    stated = _stated(result, trained_region_only)
    fill = partial(_fill_sea, _Chart(result.grid, window, or_every_gap))
    maps = [] if stated is None else [stated[window]]
    return map_blocks(fill, [looks[None]], [Output(bool)], Plan(whole=2), maps)[0][0]


def land_of(observed_days: xr.DataArray) -> xr.Variable:
    """The cells that are not sea, from a map of how many steps observed each."""
    grid = find_grid(observed_days)
    stated = [observed_days[FILE_MASK]] if FILE_MASK in observed_days.coords else []
    maps = [grid.arrange(each.variable).values for each in (observed_days, *stated)]
    sea = _sea(_Chart(grid, np.s_[:, :], or_every_gap=False), *maps)
    return grid.restore(xr.Variable(grid.dims, ~sea), observed_days).variable


def uncovered_sea(land: xr.DataArray) -> np.ndarray:
    """The part of a store's ``land`` that is really sea, such as one beyond a model's edge.

    The cells are in the order of ``Grid.arrange``.
    """
    grid = find_grid(land)
    gaps = never_seen = grid.arrange(land.variable).values
    if FILE_MASK in land.coords:
        gaps = gaps & (grid.arrange(land[FILE_MASK].variable).values != Stated.LAND_OR_ICE)
    return _at_sea(_Chart(grid, np.s_[:, :], or_every_gap=False), ~never_seen, gaps)


def _stated(result: Result, trained_region_only: bool) -> Any:
    """What the result itself says of each cell, as ``Stated``, if it says anything."""
    fronts, grid = result.dataset, result.grid
    stated, outside = fronts.variables.get(FILE_MASK), []
    mask = fronts["front_mask"]
    if is_own_mask(mask) and mask.dtype.kind in "fO":
        # ``detect`` marks no cloud in its mask, so these gaps were cut with ``where``.
        outside.append(chunked_if_large(mask).variable.isnull())
    if trained_region_only and is_regional(fronts):
        outside.append(fronts.variables.get(TRAINED_REGION, xr.Variable((), 0)) != 1)
    for cells in outside:
        cells = cells.all([dim for dim in cells.dims if dim not in grid.dims])
        stated = cells * np.int8(Stated.LAND_OR_ICE) + (np.int8(0) if stated is None else stated)
    if stated is None:
        return None
    # Results that were joined may have brought one each.
    stated = stated.isel({dim: 0 for dim in stated.dims if dim not in grid.dims})
    return grid.arrange(stated.set_dims({dim: fronts.sizes[dim] for dim in grid.dims})).data


class _Chart(NamedTuple):
    """How to use the bundled mask."""

    grid: Grid
    window: Window
    or_every_gap: bool


def _fill_sea(chart: _Chart, block: Block) -> None:
    (looks,), (sea,) = block.own_inputs(), block.own_outputs()
    for series in np.ndindex(looks.shape[:-2]):
        sea[series] = _sea(chart, looks[series], *block.maps)


def _sea(chart: _Chart, looks: np.ndarray, stated: Any = None) -> np.ndarray:
    seen = looks > 0
    count = np.count_nonzero(seen)
    if count == seen.size or np.count_nonzero(looks == 1) < _SEEN_ONCE * count:
        return seen
    if stated is None:
        return seen | _at_sea(chart, seen, ~seen)
    sea, unknown = seen | (stated == Stated.WATER), ~seen & (stated < Stated.WATER)
    return sea | _at_sea(chart, seen, unknown) if unknown.any() else sea


def _at_sea(chart: _Chart, seen: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The gaps that lie at sea by the bundled mask, unless they only hug the shore."""
    grid, window, or_every_gap = chart
    land, shore = is_land(grid), math.ceil(_SHORE_KM / grid.spacing_km)
    most = _MOST_INLAND * np.count_nonzero(seen)
    # The first count is quick, and settles it for nearly every real sea.
    if np.count_nonzero(seen & land[window]) > most and (
        np.count_nonzero(seen & ~_grown(~land, shore)[window]) > most
    ):
        if grid.metrics.cells is not None:
            gaps = gaps & np.isfinite(grid.latitude[window])
        return gaps if or_every_gap else np.zeros_like(gaps)
    offshore = gaps & ~_grown(land, shore)[window]
    if not offshore.any():
        return offshore
    return _grown(offshore, shore + 1) & gaps & ~land[window]


def _grown(cells: np.ndarray, reach: int) -> np.ndarray:
    """The cells with all within so many rows and columns of them.

    Shifts that double are much quicker than SciPy's filters.
    """
    cells = cells.copy()
    for view in cells, cells.T:
        done = 0
        while done < reach:
            shift = min(done + 1, reach - done)
            view[shift:] |= view[:-shift]
            view[:-shift] |= view[shift:]
            done += shift
    return cells
