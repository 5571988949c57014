"""A day's map with its fronts, regions and transects."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from bokeh import palettes

from oceanfront_xr._core.quantities import standard_units
from oceanfront_xr._grid.boxes import Box
from oceanfront_xr._grid.longitude import east_of
from oceanfront_xr.dashboard.bokeh_style import models
from oceanfront_xr.dashboard.data import FrontRecord
from oceanfront_xr.dashboard.map.field_map import FieldMap

_SELECTED = "#00ffd0"
_MOST_VERTICES = 150_000
_MOST_NAMES = 16


class FrontMap(FieldMap):
    """A day of a record, with its fronts, regions and transects."""

    def __init__(self, record: FrontRecord) -> None:
        super().__init__(record.grid, record.land)
        self.record, plot = record, self.plot
        self._zones = models.ColumnDataSource()
        veil = [f"#ffffff{alpha:02x}" for alpha in range(256)]
        self.add_image(self._zones, models.LinearColorMapper(veil, low=0, high=255))
        self._left_out = models.ColumnDataSource(name="unjudged")
        self.add_image(
            self._left_out, models.LinearColorMapper(["#00000000", "#5d6670d0"], low=0, high=1)
        )
        self._outlines, self._lines, self._selected, self._box = (
            models.ColumnDataSource({"x": [], "y": []}, name=name)
            for name in ("outlines", "lines", "selected", "box")
        )
        dashed = {"source": self._outlines, "line_width": 1.2}
        plot.line("x", "y", color="#10202c", alpha=0.55, **dashed)
        plot.line("x", "y", color="white", line_dash=[4, 4], **dashed)
        for source, colour, width in (
            (self._lines, "white", 1.4),
            (self._selected, _SELECTED, 3),
            (self._box, "#9dff3c", 2),
        ):
            style = {"source": source, "line_join": "round", "line_cap": "round"}
            plot.line("x", "y", color="#10202c", alpha=0.7, line_width=width + 1.6, **style)
            plot.line("x", "y", color=colour, line_width=width, **style)
        self._crossings = models.ColumnDataSource({"x": [], "y": []})
        plot.scatter("x", "y", source=self._crossings, size=8, color="#10202c", fill_color="white")
        # A short front would be lost on a wide map.
        self._ring = models.ColumnDataSource({"x": [], "y": []}, name="ring")
        for colour, width in ("#10202c", 4), (_SELECTED, 2):
            style = {"fill_color": None, "line_color": colour, "line_width": width}
            plot.scatter("x", "y", source=self._ring, size=34, **style)
        self._names = models.ColumnDataSource({"x": [], "y": [], "text": [], "anchor": []})
        plot.text(
            source=self._names,
            anchor="anchor",
            text_font_size="11px",
            text_color="white",
            background_fill_color="#10202c",
            background_fill_alpha=0.65,
            padding=2,
        )
        self.box_tool = models.BoxSelectTool(renderers=[], description="Draw a box for its series")

    def use(self, record: FrontRecord) -> None:
        """Take a later version of the same store."""
        self.record, self.land = record, record.land
        self.draw_ground()

    def show(self, row: int, layer: str, lines: bool = True, zones: bool = False) -> None:
        record = self.record
        name = record.field if layer == "field" and record.field else "gradient"
        pixels = self.raster.of(record.cells(name, row))
        units = record.data[name].attrs.get("units", "")
        if name == "gradient":
            self.shade(pixels, "Gradient", units, limits=_gradient_limits(record.data))
        else:
            if standard_units(record.data[name]) == "K":
                pixels, units = pixels - np.float32(273.15), "degree_Celsius"
            self.shade(pixels, field_title(record), units, palettes.Plasma256)
        if record.is_regional:
            left_out = np.isfinite(pixels) & (self.raster.of(record.answered(row)) == 0)
            self._left_out.data = self.placed(left_out.astype(np.uint8))

        fronts = record.fronts(row) if lines and self.raster.stride == 1 else pd.DataFrame()
        path = self._path(fronts.get("centre_line", []))
        too_many = lines and (self.raster.stride > 1 or len(path["x"]) > _MOST_VERTICES)
        self._lines.data = self._path([]) if too_many else path
        if zones or too_many:
            share = np.sqrt(self.raster.share(record.cells("front_mask", row)))
            self._zones.data = self.placed((share * (80 if zones else 170)).astype(np.uint8))
        else:
            self._zones.data = {key: [] for key in self._zones.data}
        self._annotate(row, fronts)

    def highlight(self, row: int, front: str) -> Box | None:
        """Mark a front. Returns its bounds, if it lies out of view."""
        fronts = self.record.fronts(row) if front else pd.DataFrame()
        chosen = fronts["centre_line"][front_names(fronts) == front] if len(fronts) else []
        self._selected.data = self._path(chosen)
        self._ring.data = {"x": [], "y": []}
        if not len(chosen):
            return None
        west, south, east, north = shapely.total_bounds(np.asarray(chosen)).tolist()
        turn = self._turned((west + east) / 2) - (west + east) / 2
        if max(east - west, north - south) < self.view.width / 30:
            self._ring.data = {"x": [(west + east) / 2 + turn], "y": [(south + north) / 2]}
        bounds = Box(west + turn - 1, south - 1, east + turn + 1, north + 1)
        return None if bounds.within(self.view) else bounds

    def show_box(self, box: Box | None) -> None:
        self._box.data = self._path([shapely.box(*box).boundary] if box else [])

    def _annotate(self, row: int, fronts: pd.DataFrame) -> None:
        data, outlines = self.record.data, self.record.outlines
        shapes = [each if each.area == 0 else each.boundary for each in outlines["geometry"]]
        self._outlines.data = self._path(shapes)
        names = []
        for name, kind, shape in outlines.itertuples(index=False):
            if kind == "transect":
                names.append((*shape.coords[-1], name, "top_center"))
                continue
            # Above the region where there is room, or the name would hide a small one.
            west, north = max(shape.bounds[0], self.extent.west), shape.bounds[3]
            has_room = north < self.extent.north - self.extent.height / 12
            anchor = "bottom_left" if has_room else "top_left"
            names.append((west, min(north, self.extent.north), name, anchor))
        if "front_class" in fronts:
            for each in fronts.drop_duplicates("front_class").itertuples():
                if isinstance(each.front_class, str) and each.front_class:
                    name = each.front_class.replace("_", " ")
                    names.append((self._turned(each.longitude), each.latitude, name, "top_left"))
        names = names if len(names) <= _MOST_NAMES else []
        self._names.data = pd.DataFrame(names, columns=list(self._names.data)).to_dict("list")
        if "position" in data:
            x, y = (data[f"front_{name}"].values[row] for name in ("longitude", "latitude"))
            self._crossings.data = {"x": self._turned(x), "y": y}

    def _turned(self, longitude: Any) -> Any:
        return east_of(longitude, self.extent.west)

    def _path(self, shapes: Any) -> dict[str, np.ndarray]:
        """The lines that are in the image, as one line with gaps."""
        parts, box = shapely.get_parts(np.asarray(shapes, object)), self.raster.box
        west, south, east, north = shapely.bounds(parts).T
        points = [np.empty((0, 2))]
        # A line may lie a turn away from this map's longitudes, or on both of its edges.
        for turn in -360, 0, 360:
            near = (east + turn >= box.west) & (west + turn <= box.east)
            near &= (north >= box.south) & (south <= box.north)
            own, part = shapely.get_coordinates(parts[near], return_index=True)
            starts = np.flatnonzero(np.diff(part, prepend=-1))
            points.append(np.insert(own + np.array([turn, 0]), starts, np.nan, axis=0))
        x, y = np.concatenate(points).astype(np.float32).T.copy()
        if self.grid.x.periodic:
            x[(x < self.extent.west) | (x > self.extent.east)] = np.nan
        return {"x": x, "y": y}


def front_names(fronts: pd.DataFrame) -> pd.Series:
    return fronts["track_id" if "track_id" in fronts else "front"].astype(str)


def field_title(record: FrontRecord) -> str:
    return "SST" if record.field == "sst" else record.field


def _gradient_limits(data: xr.Dataset) -> tuple[float, float] | None:
    """The same on every day, so that a quiet sea looks quiet."""
    values = data["intensity"].values
    return (0, float(f"{2 * np.nanmedian(values):.2g}")) if np.isfinite(values).any() else None
