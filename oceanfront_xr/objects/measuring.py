"""The columns of ``objects`` for blocks of scenes, made a group of fronts at a time."""

from dataclasses import dataclass

import numpy as np

from oceanfront_xr._core.blocks import Block
from oceanfront_xr._core.result import Result
from oceanfront_xr._core.runtime import in_background
from oceanfront_xr._grid.longitude import wrapped
from oceanfront_xr._kernels.screen import as_floats
from oceanfront_xr.objects import shapes
from oceanfront_xr.objects.cells import Cells, around_of, cells_of, fill_holes
from oceanfront_xr.objects.centre_lines import centre_lines
from oceanfront_xr.objects.labelling import Group, Scenes, find_fronts
from oceanfront_xr.objects.outlines import Areas, measure_zones, trace
from oceanfront_xr.objects.sides import mean_sides

Columns = dict[str, np.ndarray]
# The centre line ignores a hole of up to this many cells of the detection scale.
_SMALL_HOLE = 12
_LONGEST_EDGE_KM = 100


@dataclass(frozen=True)
class Measurer:
    """Measures blocks of the gradient, the mask and the ``extras``.

    ``rows`` and ``columns`` are as in ``Scenes``, and the positions are in their order.
    """

    rows: np.ndarray
    columns: np.ndarray
    periodic: bool
    latitude: np.ndarray
    longitude: np.ndarray
    areas: Areas
    is_curvilinear: bool
    longest_edge: int
    scale: float
    extras: tuple[str, ...]
    min_length: float
    min_area: float
    side_km: float

    @classmethod
    def of(cls, result: Result, extras: tuple[str, ...], *limits: float) -> "Measurer":
        grid, metrics = result.grid, result.grid.metrics
        is_curvilinear, periodic = metrics.cells is not None, bool(grid.x.periodic)
        rows, columns = (np.arange(axis.size, dtype=np.uint32) for axis in (grid.y, grid.x))
        if periodic and not is_curvilinear:
            columns = np.roll(columns, -grid.x.seam)
        rows, columns = rows[:: grid.y.direction].copy(), columns[:: grid.x.direction].copy()
        latitude, longitude = (
            each[rows][:, columns].copy()
            if is_curvilinear
            else each.ravel()[order].reshape(each.shape)
            for each, order in (
                (grid.latitude.astype(float), rows),
                (wrapped(grid.longitude.astype(float)), columns),
            )
        )
        area_columns: np.ndarray = columns
        if not is_curvilinear:
            # Columns of one width share their areas, so that no map of them is needed.
            widths, which = np.unique(metrics.columns, return_inverse=True)
            metrics, area_columns = metrics._replace(columns=widths), which[columns]
        areas = Areas(
            np.ascontiguousarray(metrics.area(slice(None), slice(None))),
            area_columns.astype(np.uint32),
        )
        longest_edge = 1 if is_curvilinear else max(int(_LONGEST_EDGE_KM / grid.x.spacing_km), 1)
        scale = float(max(result.scale_km / grid.spacing_km, 1))
        geometry = rows, columns, periodic, latitude, longitude, areas, is_curvilinear
        return cls(*geometry, longest_edge, scale, extras, *limits)

    def __call__(self, block: Block) -> list[Columns]:
        """The columns of each group of fronts, in order."""
        gradient, mask, *more = block.own_inputs()
        extras = dict(zip(self.extras, more, strict=True))
        if "field" in extras:
            extras["field"] = _read_only(as_floats(extras["field"]))
        gradient, mask = (
            _read_only(np.ascontiguousarray(*each))
            for each in ((gradient, np.float32), (mask, bool))
        )
        scenes = Scenes(gradient, mask, self.rows, self.columns, self.periodic)
        groups = find_fronts(scenes)
        # This thread takes the largest group, so that it can share that one's work out too.
        largest = max(groups, key=lambda group: len(group.runs), default=None)
        waiting = [
            None if group is largest else in_background(self._group, group, scenes, extras)
            for group in groups
        ]
        own = self._group(largest, scenes, extras) if largest else {}
        found = (own if result is None else result() for result in waiting)
        return [each | {"step": each["step"] + block.own[0].start} for each in found]

    def _group(self, group: Group, scenes: Scenes, extras: Columns) -> Columns:
        cells = cells_of(group, scenes)
        around, steps = around_of(cells), cells.steps
        found = {"step": steps} | measure_zones(cells, around, scenes, self.areas)
        found |= _from_extras(cells, scenes, extras)
        rings, holes = trace(cells, around, self.longest_edge, _SMALL_HOLE * self.scale**2)
        shape = scenes.mask.shape[1:]
        positions = np.broadcast_to(self.latitude, shape), np.broadcast_to(self.longitude, shape)
        rings = shapes.on_earth(rings, *positions, self.periodic)
        middles = np.full(len(steps), np.nan)
        too_wide = shapes.align(rings, middles)
        outline = in_background(shapes.polygons, rings, too_wide, self.is_curvilinear)

        cells = fill_holes(cells, holes, scenes)
        lines = centre_lines(cells, scenes, self.scale)
        del cells
        found["warm_side"], found["cold_side"] = (
            mean_sides(lines, steps, extras["field"], scenes, *positions, self.side_km)
            if "field" in extras
            else np.full((2, len(steps)), np.nan)
        )
        lines = shapes.on_earth(lines, *positions, self.periodic)
        shapes.align(lines, middles)
        found |= shapes.measure_lines(lines, len(steps))
        found["width_km"] = found["area_km2"] / found["length_km"]
        found["centre_line"], found["geometry"] = shapes.linestrings(lines, too_wide), outline()
        kept = (found["length_km"] >= self.min_length) & (found["area_km2"] >= self.min_area)
        return {name: column[kept] for name, column in found.items()}


def _read_only(array: np.ndarray) -> np.ndarray:
    """Some inputs are read-only. Numba would compile every kernel once more for the others."""
    view = array.view()
    view.flags.writeable = False
    return view


def _from_extras(cells: Cells, scenes: Scenes, extras: Columns) -> Columns:
    found = {}
    if "classes" in extras:
        found["front_class"] = _main_class(cells, _at_cells(extras["classes"], cells, scenes))
    if "observed" in extras:
        estimated = np.bincount(cells.fronts[1:], ~_at_cells(extras["observed"], cells, scenes))
        found["estimated_share"] = estimated / np.diff(cells.firsts)
    return found


def _at_cells(cube: np.ndarray, cells: Cells, scenes: Scenes) -> np.ndarray:
    steps = cells.steps[cells.fronts[1:]]
    return cube[steps, scenes.rows[cells.rows[1:]], scenes.columns[cells.columns[1:]]]


def _main_class(cells: Cells, classes: np.ndarray) -> np.ndarray:
    numbers, count = np.nan_to_num(classes).astype(np.int64), len(cells.steps)
    present, which = np.unique(np.r_[0, numbers], return_inverse=True)
    votes = np.bincount(
        cells.fronts[1:] * np.int64(len(present)) + which[1:], numbers != 0, count * len(present)
    )
    return present[votes.reshape(count, -1).argmax(axis=1)]
