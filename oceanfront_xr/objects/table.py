"""``objects``: a row for each front and day."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from oceanfront_xr import fields
from oceanfront_xr._core.blocks import Block, Plan, each_block
from oceanfront_xr._core.metadata import history
from oceanfront_xr._core.quantities import is_gradient, quantity_of
from oceanfront_xr._core.result import Result, class_names, read_result
from oceanfront_xr._core.time import find_time, table_times
from oceanfront_xr._grid import Grid, find_grid
from oceanfront_xr._grid.longitude import wrapped
from oceanfront_xr._kernels.screen import as_floats
from oceanfront_xr.errors import InputError
from oceanfront_xr.objects import shapes
from oceanfront_xr.objects.cells import Cells, fill_holes, find_cells
from oceanfront_xr.objects.centre_lines import centre_lines
from oceanfront_xr.objects.outlines import Paths, measure_zones, trace
from oceanfront_xr.objects.sides import SIDE_KM, check_side, mean_sides

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

WARM_AND_COLD, HIGH_AND_LOW = ("warm_side", "cold_side"), ("high_side", "low_side")
_ZONE = "area_km2", "intensity", "peak_gradient", "warm_side", "cold_side", "unobserved_edge"
_LINE = "length_km", "orientation", "longitude", "latitude"
MEASURES = (*_LINE[2:], "length_km", "width_km", *_ZONE[:3], "orientation", *_ZONE[3:])
# The centre line ignores a hole of up to this many cells of the detection scale.
_SMALL_HOLE = 12
_LONGEST_EDGE_KM = 100


def objects(
    fronts: xr.Dataset,
    field: xr.DataArray | xr.Dataset | None = None,
    *,
    min_length: float = 0.0,
    min_area: float = 0.0,
    side_km: float = SIDE_KM,
) -> "GeoDataFrame":
    """Each day's fronts as a table of outlines, centre lines and measures.

    A front is a set of front cells that touch. One that crosses the antimeridian is one shape,
    whose longitudes run past 180. The table is computed at once, a few maps at a time.

    Parameters
    ----------
    fronts
        The result of ``detect``, or any Dataset with a ``front_mask`` and a ``gradient``.
    field
        The SST that the fronts were found in, for ``warm_side`` and ``cold_side``. Without it they
        are NaN, unless ``fronts`` holds it as a variable.
    min_length, min_area
        Leave out smaller fronts, in km and km².
    side_km
        How far from the centre line the two sides are taken.

    Returns
    -------
    GeoDataFrame
        In EPSG:4326, sorted by ``time`` and ``front`` (from 1 in each scene, largest first).

        - ``geometry``: the outline. ``centre_line``: the gradient's ridge, with its branches.
        - ``longitude``, ``latitude``: the centre line's centre of mass.
        - ``length_km`` of the centre line, ``area_km2``, and ``width_km``, their ratio.
        - ``intensity`` (the area-weighted mean) and ``peak_gradient``, in the gradient's units.
        - ``orientation``: 0 to 180 degrees clockwise from north; 90 runs east-west.
        - ``warm_side``, ``cold_side``: the field at ``side_km`` from the centre line, in its units.
          Unless it is a temperature, they are named ``high_side`` and ``low_side``.
        - ``unobserved_edge``: the share of the outline along land, cloud or the grid's edge.
        - ``front_class``: the name of the most frequent class, if ``fronts`` has classes.
        - ``estimated_share``: the share of its cells that were not observed, from ``nowcast``.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> sst = simulate_coastal_sea(days=2)
    >>> coastal = sst.front.detect().front.objects(sst).iloc[0]
    >>> bool(coastal.length_km > 800 and coastal.warm_side > coastal.cold_side + 2)
    True
    """
    return find_objects(read_result(fronts, "objects()"), field, min_length, min_area, side_km)


def find_objects(
    result: Result, field: Any, min_length: float, min_area: float, side_km: float
) -> "GeoDataFrame":
    import geopandas

    check_side(side_km)
    if not (min_length >= 0 and min_area >= 0):
        raise InputError(
            f"min_length (km) and min_area (km²) are 0 or more, not {min_length} and {min_area}."
        )
    extras = {"field": field_for(result, field), "classes": result.dataset.get("front_class")}
    extras["observed"] = result.observed
    given = {name: array for name, array in extras.items() if array is not None}
    finder = _Finder.of(result, tuple(given), min_length, min_area, side_km)
    blocks = each_block(finder, result.layers(*given.values()), Plan(whole=2))
    found = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    order = np.lexsort((-found["area_km2"].round(1), found["step"]))
    found = {name: column[order] for name, column in found.items()}
    steps = found["step"]
    columns: dict[Hashable, Any] = {"time": table_times(result.time, steps)}
    if result.time is None and result.dim is not None:
        columns[result.dim] = result.dataset[result.dim].values[steps]
    columns["front"] = np.arange(len(steps)) - np.searchsorted(steps, steps) + 1
    if "classes" in given:
        columns["front_class"] = _class_names(given["classes"], found["front_class"])
    columns |= {name: found[name] for name in MEASURES}
    if "observed" in given:
        columns["estimated_share"] = found["estimated_share"]
    for name in ("centre_line", "geometry"):
        columns[name] = geopandas.array.from_shapely(found[name], crs=4326)
    sides = dict(zip(WARM_AND_COLD, side_names(result), strict=True))
    table = geopandas.GeoDataFrame({sides.get(str(n), n): each for n, each in columns.items()})
    table.attrs = {
        "gradient_units": result.quantity.gradient_units,
        "history": history(result.dataset, "objects", min_length=min_length, min_area=min_area),
    }
    return table


def side_names(result: Result) -> tuple[str, str]:
    return WARM_AND_COLD if result.quantity.name == "temperature" else HIGH_AND_LOW


def _class_names(classes: xr.DataArray, numbers: np.ndarray) -> pd.Series:
    names = {0: ""} | class_names(classes)
    return pd.Series([names.get(number, str(number)) for number in numbers.tolist()], dtype=str)


def field_for(result: Result, field: Any) -> xr.DataArray | None:
    """The field on the fronts' cells and dates."""
    fronts, grid = result.dataset, result.grid
    if field is None:
        kept = [
            array
            for array in fronts.data_vars.values()
            if array.dims == fronts["gradient"].dims
            and array.attrs.get("units", "1") != "1"
            and array.dtype.kind == "f"
            and quantity_of(array) == result.quantity
            and not is_gradient(array)
        ]
        return kept[0] if len(kept) == 1 else None
    if not isinstance(field, xr.DataArray | xr.Dataset):
        raise InputError(f"field is the SST that the fronts were found in, not {field!r:.80}.")
    field = fields.field(field)
    if is_gradient(field):
        raise InputError("field is a gradient. Pass the SST itself, or leave it out.")
    try:
        shared = {dim: index for dim, index in fronts.indexes.items() if dim in field.indexes}
        field = field.sel({d: i for d, i in shared.items() if not i.equals(field.indexes[d])})
        time = find_time(field)
        if result.time is not None and time is not None:
            steps = pd.Index(np.atleast_1d(time.values)).get_indexer(result.time.values)
            if (steps < 0).any():
                raise KeyError(result.time.values[steps.argmin()])
            if not np.array_equal(steps, np.arange(time.size)):
                field = field.isel({time.dims[0]: steps})
        its = find_grid(field)
        if its.dims != grid.dims or not np.allclose(its.latitude, grid.latitude, equal_nan=True):
            raise KeyError("the grid")
    except (KeyError, ValueError, pd.errors.InvalidIndexError) as error:
        raise InputError(
            "field does not cover the fronts' cells and dates. Pass the SST that they were found "
            "in, with the same coordinates."
        ) from error
    return field


@dataclass(frozen=True)
class _Finder:
    """Measures blocks of scenes, each turned to run north and east from longitude zero.

    So ties fall the same way whatever the input's order and longitude convention.
    """

    grid: Grid
    latitude: np.ndarray
    longitude: np.ndarray
    area: np.ndarray
    scale: float
    extras: tuple[str, ...]
    min_length: float
    min_area: float
    side_km: float

    @classmethod
    def of(cls, result: Result, extras: tuple[str, ...], *limits: float) -> "_Finder":
        grid = result.grid
        latitude, longitude, area = (
            _upright(each, grid)
            for each in (
                grid.latitude.astype(float),
                wrapped(grid.longitude.astype(float)),
                grid.metrics.area(slice(None), slice(None)),
            )
        )
        scale = max(result.scale_km / grid.spacing_km, 1.0)
        return cls(grid, latitude, longitude, area, scale, extras, *limits)

    def __call__(self, block: Block) -> dict[str, np.ndarray]:
        parts = [
            self._scene(gradient, mask, **dict(zip(self.extras, extras, strict=True)))
            for gradient, mask, *extras in (
                [_upright(each, self.grid) for each in maps]
                for maps in zip(*block.own_inputs(), strict=True)
            )
        ]
        counts = [len(part[0]) for part in parts]
        measures, too_wide = (np.concatenate([part[n] for part in parts]) for n in (0, 1))
        rings, lines = (_joined([part[n] for part in parts], counts) for n in (2, 3))
        found = dict(
            zip((*_ZONE, *_LINE, "front_class", "estimated_share"), measures.T, strict=True)
        )
        found["front_class"] = found["front_class"].astype(int)
        found["step"] = block.own[0].start + np.repeat(np.arange(len(parts)), counts)
        found["width_km"] = found["area_km2"] / found["length_km"]
        kept = (found["length_km"] >= self.min_length) & (found["area_km2"] >= self.min_area)
        found = {name: column[kept] for name, column in found.items()}
        if not kept.any():
            return found | dict.fromkeys(("geometry", "centre_line"), np.empty(0, object))
        may_fold = self.grid.metrics.cells is not None
        found["geometry"] = shapes.polygons(_only(rings, kept), too_wide[kept], may_fold)
        found["centre_line"] = shapes.linestrings(_only(lines, kept), too_wide[kept])
        return found

    def _scene(
        self,
        gradient: np.ndarray,
        mask: np.ndarray,
        field: np.ndarray | None = None,
        classes: np.ndarray | None = None,
        observed: np.ndarray | None = None,
    ) -> tuple[Any, ...]:
        gradient, periodic = gradient.astype(np.float32, copy=False), bool(self.grid.x.periodic)
        cells = find_cells(gradient, mask, periodic)
        if not cells.front_count:
            nothing = Paths(np.empty((0, 2)), np.zeros(1, int), np.empty(0, int))
            return np.empty((0, len(_ZONE + _LINE) + 2)), np.empty(0, bool), nothing, nothing
        zones = measure_zones(cells, gradient, self.area)
        main_class = np.zeros(cells.front_count) if classes is None else _main_class(cells, classes)
        estimated = np.zeros(cells.front_count) if observed is None else _share(cells, ~observed)
        longest_edge = max(int(_LONGEST_EDGE_KM / self.grid.x.spacing_km), 1)
        longest_edge = longest_edge if self.grid.metrics.cells is None else 1
        rings, holes = trace(cells, longest_edge, _SMALL_HOLE * self.scale**2)
        lines = centre_lines(
            fill_holes(cells, holes) if len(holes) else cells, gradient, self.scale
        )
        positions = (np.broadcast_to(each, mask.shape) for each in (self.latitude, self.longitude))
        latitude, longitude = positions
        sides = np.full((2, cells.front_count), np.nan)
        if field is not None:
            # Only where the method looked, which leaves out land that has values.
            seen = np.where(np.isfinite(gradient), as_floats(field), np.nan)
            sides[:] = mean_sides(
                lines, cells.front_count, seen, latitude, longitude, periodic, float(self.side_km)
            )
        zones = np.insert(zones, [3, 3], sides.T, axis=1)
        rings, lines = (shapes.on_earth(p, latitude, longitude, periodic) for p in (rings, lines))
        too_wide = shapes.align(rings, lines, cells.front_count)
        measures = np.column_stack(
            [zones, *shapes.measure_lines(lines, cells.front_count), main_class, estimated]
        )
        return measures, too_wide, rings, lines


def _upright(array: np.ndarray, grid: Grid) -> np.ndarray:
    if grid.x.periodic and grid.metrics.cells is None and grid.x.seam % grid.x.size:
        array = np.roll(array, -grid.x.seam, axis=1)
    return np.require(array[:: grid.y.direction, :: grid.x.direction], requirements=["C", "W"])


def _share(cells: Cells, marked: np.ndarray) -> np.ndarray:
    return np.bincount(cells.fronts, marked[cells.rows, cells.columns]) / np.bincount(cells.fronts)


def _main_class(cells: Cells, classes: np.ndarray) -> np.ndarray:
    numbers = np.nan_to_num(classes[cells.rows, cells.columns]).astype(np.int64)
    present, which = np.unique(np.r_[0, numbers], return_inverse=True)
    votes = np.bincount(
        cells.fronts * np.int64(len(present)) + which[1:],
        numbers != 0,
        cells.front_count * len(present),
    )
    return present[votes.reshape(cells.front_count, -1).argmax(axis=1)]


def _joined(scenes: list[Paths], counts: list[int]) -> Paths:
    """The paths of several scenes, with their fronts numbered through."""
    lengths = np.concatenate([np.diff(paths.starts) for paths in scenes])
    firsts = np.cumsum([0, *counts])
    fronts = [paths.fronts + first for paths, first in zip(scenes, firsts, strict=False)]
    points = np.concatenate([paths.points for paths in scenes])
    return Paths(points, np.r_[0, lengths.cumsum()], np.concatenate(fronts))


def _only(paths: Paths, kept: np.ndarray) -> Paths:
    """The paths of the kept fronts, which are numbered anew."""
    if kept.all():
        return paths
    chosen, lengths = kept[paths.fronts], np.diff(paths.starts)
    fronts = (kept.cumsum() - 1)[paths.fronts[chosen]]
    return Paths(paths.points[chosen.repeat(lengths)], np.r_[0, lengths[chosen].cumsum()], fronts)
