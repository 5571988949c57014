"""The map. Its Bokeh models are updated in place, so another day costs only that day's data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from bokeh import events, palettes

from oceanfront_xr.dashboard.figures import figure, models, plain_label, style_axes
from oceanfront_xr.dashboard.raster import MOST_PIXELS, Box, Raster, extent_of
from oceanfront_xr.dashboard.record import Record
from oceanfront_xr.dashboard.words import is_kelvin, units_text
from oceanfront_xr.grid import Grid

LAND, CLOUD = "#a8a28f", "#eef1f4"
_SELECTED = "#00ffd0"
_MOST_VERTICES = 150_000
_MOST_NAMES = 16
# Keeps kilometres square at any size of window, and the wanted box in view.
_FIT = """
const size = ["inner_width", "inner_height"].map((name) => plot.properties[name])
if (size.some((each) => each.is_unset || !each.get_value())) return
const [width, height] = size.map((each) => each.get_value())
const [west, south, east, north] = wanted.data.box
const [x, y] = [(west + east) / 2, (south + north) / 2]
const shrink = Math.cos(Math.min(Math.abs(y), 80) * Math.PI / 180)
const pixel = Math.max((east - west) * shrink / width, (north - south) / height)
plot.x_range.setv({start: x - pixel * width / shrink / 2, end: x + pixel * width / shrink / 2})
plot.y_range.setv({start: y - pixel * height / 2, end: y + pixel * height / 2})
// A finger on the map should scroll the page until the pan tool is chosen.
if (!plot.seen && matchMedia("(pointer: coarse)").matches) plot.toolbar.active_drag = null
plot.seen = true
"""
_LONGITUDE = """
const turned = ((value + 180) % 360 + 360) % 360 - 180, size = +Math.abs(turned).toFixed(2)
return size + "°" + (size % 180 ? (turned < 0 ? "W" : "E") : "")
"""
_LATITUDE = """
const size = +Math.abs(value).toFixed(2)
return size > 90 ? "" : size + "°" + (size ? (value < 0 ? "S" : "N") : "")
"""
_VALUE = 'return isNaN(value) ? "no data" : value.toPrecision(4) + " " + format_of.tags[0]'


class Canvas:
    """A field in colour over land and cloud, on axes of longitude and latitude."""

    def __init__(self, grid: Grid, land: np.ndarray | None, most: int = MOST_PIXELS) -> None:
        self.grid, self.land, self._most = grid, land, most
        self.extent = self.view = extent_of(grid)
        self.raster = Raster(grid, None, most)
        self._ground, self.image = (models.ColumnDataSource() for _ in range(2))
        self._wanted = models.ColumnDataSource({"box": list(self.extent)})
        self.colours = models.LinearColorMapper(palettes.Viridis256, nan_color=(0, 0, 0, 0))
        self.pan = models.PanTool()
        zoom = models.WheelZoomTool(zoom_on_axis=False, visible=False)
        buttons = models.ZoomInTool(factor=0.4), models.ZoomOutTool(factor=0.4)
        plot = self.plot = figure(
            name="map",
            x_range=self.extent[::2],
            y_range=self.extent[1::2],
            tools=[self.pan, zoom, *buttons, models.ResetTool(description="Whole map")],
            active_scroll=zoom,
            toolbar_location="right",
            sizing_mode="stretch_both",
            reset_policy="event_only",
            outline_line_color=None,
            min_border=4,
            min_border_right=12,
        )
        plot.toolbar.logo, plot.grid.visible = None, False
        style_axes(plot)
        for axis, code in (plot.xaxis, _LONGITUDE), (plot.yaxis, _LATITUDE):
            axis.formatter = models.CustomJSTickFormatter(code=f"const value = tick\n{code}")
            axis.ticker = models.BasicTicker(desired_num_ticks=5, num_minor_ticks=0)
        ground = models.LinearColorMapper([CLOUD, LAND, "#00000000"], low=0, high=2)
        self.add_image(self._ground, ground)
        shown = self.add_image(self.image, self.colours)
        self.bar = models.ColorBar(
            color_mapper=self.colours,
            height=9,
            padding=2,
            title_standoff=3,
            title_text_font_style="normal",
            title_text_font_size="12px",
            major_tick_line_color=None,
        )
        plot.add_layout(self.bar, "below")
        self._units = models.ColumnDataSource(tags=[""])
        formatters = {
            "@image": models.CustomJSHover(args={"format_of": self._units}, code=_VALUE),
            "$x": models.CustomJSHover(code=_LONGITUDE),
            "$y": models.CustomJSHover(code=_LATITUDE),
        }
        tips = [("Value", "@image{custom}"), ("At", "$y{custom} $x{custom}")]
        self.hovers = [
            models.HoverTool(renderers=[shown], tooltips=tips, formatters=formatters, visible=False)
        ]
        plot.add_tools(*self.hovers)
        shared = {"plot": plot, "wanted": self._wanted}
        fit = models.CustomJS(args=shared, code=_FIT)
        for model, name in (plot, "inner_width"), (plot, "inner_height"), (self._wanted, "data"):
            model.js_on_change(name, fit)
        remember = "wanted.data.box = [cb_obj.x0, cb_obj.y0, cb_obj.x1, cb_obj.y1]"
        plot.js_on_event(events.RangesUpdate, models.CustomJS(args=shared, code=remember))
        self._moves = 0
        self.draw_ground()

    def add_image(self, source: Any, colours: Any) -> Any:
        source.data = {key: [] for key in ("image", "x", "y", "dw", "dh")}
        return self.plot.image("image", "x", "y", "dw", "dh", source=source, color_mapper=colours)

    def placed(self, pixels: np.ndarray) -> dict[str, list]:
        box = self.raster.box
        place = {"x": [box.west], "y": [box.south], "dw": [box.width], "dh": [box.height]}
        return {"image": [pixels], **place}

    def draw_ground(self) -> None:
        land = (
            np.zeros(self.raster.outside.shape) if self.land is None else self.raster.of(self.land)
        )
        self._ground.data = self.placed(np.where(self.raster.outside, 2, land).astype(np.uint8))

    def look(self, view: Box | None, move: bool = True) -> None:
        """Sample this box from now on. Without ``move``, the browser is there already."""
        self.view = view if view and view.within(self.extent) else self.extent
        if move:
            # The count makes a return to the same box a change.
            self._moves += 1
            self._wanted.data = {"box": list(self.view), "moves": [self._moves] * 4}
        raster = Raster(self.grid, self.view, self._most)
        if raster.box != self.raster.box:
            self.raster = raster
            self.draw_ground()

    def on_move(self, moved: Callable[[Box | None], None]) -> None:
        """Report each drag and zoom, and None for the whole map."""

        def report(event: Any) -> None:
            moved(Box(event.x0, event.y0, event.x1, event.y1))

        self.plot.on_event(events.RangesUpdate, report)
        self.plot.on_event(events.Reset, lambda event: moved(None))

    def shade(
        self,
        cells: np.ndarray,
        title: str,
        units: str,
        palette: Any = palettes.Viridis256,
        limits: tuple[float, float] | None = None,
    ) -> None:
        """Colour a map. Without limits, the colours span what is in view."""
        pixels = self.raster.of(cells)
        if is_kelvin(units) and title == "SST":
            pixels, units = pixels - np.float32(273.15), "degree_Celsius"
        x, y, view = self.raster.x, self.raster.y, self.view
        in_view = np.ix_((y > view.south) & (y < view.north), (x > view.west) & (x < view.east))
        low, high = limits or round_limits(pixels[in_view])
        self.colours.update(palette=palette, low=low, high=high)
        units = units_text(units)
        self._units.tags = [units]
        self.bar.title = plain_label(f"{title} [{units}]" if units else title)
        self.image.data = self.placed(pixels)


class FrontMap(Canvas):
    """A day of a record, with its fronts, regions and transects."""

    def __init__(self, record: Record) -> None:
        super().__init__(record.grid, record.land)
        self.record, plot = record, self.plot
        self._zones = models.ColumnDataSource()
        veil = [f"#ffffff{alpha:02x}" for alpha in range(256)]
        self.add_image(self._zones, models.LinearColorMapper(veil, low=0, high=255))
        self._unjudged = models.ColumnDataSource(name="unjudged")
        self.add_image(
            self._unjudged, models.LinearColorMapper(["#00000000", "#5d6670d0"], low=0, high=1)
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

    def use(self, record: Record) -> None:
        """Take a later version of the same store."""
        self.record, self.land = record, record.land
        self.draw_ground()

    def show(self, row: int, layer: str, lines: bool = True, zones: bool = False) -> None:
        record = self.record
        name = record.field if layer == "field" and record.field else "gradient"
        cells, units = record.cells(name, row), record.data[name].attrs.get("units", "")
        if name == "gradient":
            self.shade(cells, "Gradient", units, limits=_gradient_limits(record.data))
        else:
            self.shade(cells, field_title(record), units, palettes.Plasma256)
        if record.is_regional:
            unjudged = np.isnan(record.cells("front_probability", row)) & np.isfinite(cells)
            self._unjudged.data = self.placed((self.raster.of(unjudged) == 1).astype(np.uint8))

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
        if not len(chosen):
            return None
        west, south, east, north = shapely.total_bounds(np.asarray(chosen)).tolist()
        turn = self._turned((west + east) / 2) - (west + east) / 2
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
            corner = shape.bounds[0], shape.bounds[3]
            place = shape.coords[-1] if kind == "transect" else corner
            names.append((*place, name, "top_center" if kind == "transect" else "top_left"))
        if "front_class" in fronts:
            for each in fronts.drop_duplicates("front_class").itertuples():
                if isinstance(each.front_class, str) and each.front_class:
                    name = each.front_class.replace("_", " ")
                    names.append((self._turned(each.longitude), each.latitude, name, "top_left"))
        names = names if len(names) <= _MOST_NAMES else []
        self._names.data = {
            key: [each[at] for each in names] for at, key in enumerate(("x", "y", "text", "anchor"))
        }
        if "position" in data:
            x, y = (data[f"front_{name}"].values[row] for name in ("longitude", "latitude"))
            self._crossings.data = {"x": self._turned(x), "y": y}

    def _turned(self, longitude: Any) -> Any:
        return (longitude - self.extent.west) % 360 + self.extent.west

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


def field_title(record: Record) -> str:
    return "SST" if record.field == "sst" else record.field


def round_limits(values: np.ndarray) -> tuple[float, float]:
    """Round numbers about most of the values, so that the scale seldom changes from day to day."""
    sample = values[np.isfinite(values)]
    sample = sample[:: len(sample) // 20_000 + 1]
    if not len(sample):
        return 0.0, 1.0
    low, high = np.percentile(sample, [1, 99]).tolist()
    step = 10 ** math.floor(math.log10((high - low) / 2 or 1))
    low = math.floor(low / step) * step
    return low, max(math.ceil(high / step) * step, low + step)


def _gradient_limits(data: xr.Dataset) -> tuple[float, float] | None:
    """The same on every day, so that a quiet sea looks quiet."""
    values = data["intensity"].values
    return (0, float(f"{2 * np.nanmedian(values):.2g}")) if np.isfinite(values).any() else None
