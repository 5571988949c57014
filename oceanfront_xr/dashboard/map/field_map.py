"""A map's frame. Its Bokeh models are updated in place, so another day costs only its data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh import events, palettes

from oceanfront_xr._grid import Grid
from oceanfront_xr._grid.boxes import Box
from oceanfront_xr.dashboard.bokeh_style import figure, models, plain_label, style_axes
from oceanfront_xr.dashboard.map.raster import MOST_PIXELS, Raster
from oceanfront_xr.dashboard.markup import units_text, with_units

LAND, CLOUD = "#a8a28f", "#eef1f4"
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
_VALUE = 'return value.toPrecision(4) + " " + format_of.tags[0]'
_HAS_VALUE = "export default (args, tool, {value}) => !isNaN(value)"


class FieldMap:
    """A field in colour over land and cloud, on axes of longitude and latitude."""

    def __init__(self, grid: Grid, land: np.ndarray | None, most: int = MOST_PIXELS) -> None:
        self.grid, self.land, self._most = grid, land, most
        self.extent = self.view = Box.around(grid)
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
        self.hover = models.HoverTool(
            renderers=[shown],
            tooltips=tips,
            formatters=formatters,
            filters={"@image": models.CustomJS(code=_HAS_VALUE)},
            visible=False,
        )
        plot.add_tools(self.hover)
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
        land = 0 if self.land is None else self.raster.of(self.land)
        ground = np.where(self.raster.nearest.outside, 2, land)
        self._ground.data = self.placed(ground.astype(np.uint8))

    def fit(self, tallest: str) -> Any:
        """The plot, in a frame that has the map's shape as far as the screen allows."""
        shape = f"{min(max(self.extent.aspect * 0.92, 0.75), 2):.2f}"
        styles = {"aspect-ratio": shape, "width": "100%", "height": "auto", "flex": "none"}
        styles |= {"max-height": f"max({tallest}, 300px)", "min-height": "260px"}
        # Else the least height would set a least width too.
        styles |= {"min-width": "0", "max-width": "100%"}
        self.plot.update(sizing_mode="stretch_width", height=None, styles=styles)
        return self.plot

    def look(self, view: Box | None, move: bool = True) -> None:
        """Sample this box from now on. Without ``move``, the browser is there already."""
        self.view = view if view is not None and view.within(self.extent) else self.extent
        if move:
            # The count makes a return to the same box a change.
            self._moves += 1
            self._wanted.data = {"box": list(self.view), "moves": [self._moves] * 4}
        raster = Raster(self.grid, self.view, self._most)
        if raster.box != self.raster.box:
            self.raster = raster
            self.draw_ground()

    def on_move(self, moved: Callable[[Box | None], None]) -> None:
        """Follow each drag and zoom, and report its box, or None for the whole map."""

        def follow(event: Any) -> None:
            is_reset = isinstance(event, events.Reset)
            box = None if is_reset else Box(event.x0, event.y0, event.x1, event.y1)
            self.look(box, move=is_reset)
            moved(box)

        self.plot.on_event(events.RangesUpdate, follow)
        self.plot.on_event(events.Reset, follow)

    def shade(
        self,
        pixels: np.ndarray,
        title: str,
        units: str,
        palette: Any = palettes.Viridis256,
        limits: tuple[float, float] | None = None,
    ) -> None:
        """Colour the raster's pixels. Without limits, the colours span what is in view."""
        x, y, view = self.raster.x, self.raster.y, self.view
        in_view = np.ix_((y > view.south) & (y < view.north), (x > view.west) & (x < view.east))
        low, high = limits or round_limits(pixels[in_view])
        self.colours.update(palette=palette, low=low, high=high)
        self._units.tags = [units_text(units)]
        self.bar.title = plain_label(with_units(title, units))
        self.image.data = self.placed(pixels)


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
