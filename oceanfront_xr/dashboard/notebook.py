"""``explore``: the interactive view that suits a result."""

from typing import Any

import numpy as np
import panel as pn
import xarray as xr
from bokeh import events

from oceanfront_xr._core.result import has_fronts
from oceanfront_xr._core.time import find_time
from oceanfront_xr._grid import find_grid
from oceanfront_xr._grid.coordinates import spans_map
from oceanfront_xr.dashboard import charts, parts
from oceanfront_xr.dashboard.canvas import Canvas
from oceanfront_xr.dashboard.maps import FrontMap, field_title
from oceanfront_xr.dashboard.raster import Box
from oceanfront_xr.dashboard.record import Record
from oceanfront_xr.dashboard.words import decadal_html, html, units_text
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import field
from oceanfront_xr.trends.summary import each_series, is_decadal

_MOST_SERIES = 12


def explore(data: xr.DataArray | xr.Dataset, region: Any = None) -> pn.Column:
    """An interactive view for a notebook. Run ``panel.extension()`` there first.

    Fronts, or a store, give the map above the intensity series; a click on the series goes to that
    day. Any other map gets a slider for each further dimension, and a series or a decadal trend
    gets a chart.

    Parameters
    ----------
    region
        For the series of fronts, as in ``intensity``. By default a store's own regions, or else the
        whole map.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> view = explore(simulate_coastal_sea(days=3).front.detect())
    """
    if isinstance(data, xr.Dataset) and data.sizes.get("time") == 0:
        return parts.column(parts.text(html("message", "The data hold no day.")))
    if has_fronts(data):
        return _fronts(data, region)
    if isinstance(data, xr.Dataset) and is_decadal(data):
        return _maps(data["slope"]) if spans_map(data["slope"]) else _decadal(data.compute())
    if isinstance(data, xr.Dataset):
        first = next(iter(data.values()), None)
        is_result = first is not None and ("quantity" in data.attrs or not spans_map(first))
        data = first if is_result and first is not None else field(data)
    return _maps(data) if spans_map(data) else _series(data.compute())


def _along_time(data: Any) -> Any:
    """The data in order along a dimension ``time`` of dates that Bokeh can draw."""
    time = find_time(data)
    if time is None:
        return None
    if not time.ndim:
        data = data.expand_dims(time.name)
    elif time.dims[0] != time.name:
        data = data.swap_dims({time.dims[0]: time.name})
    data = data.rename({time.name: "time"}) if time.name != "time" else data
    if time.dtype.kind == "O":
        data = data.convert_calendar("proleptic_gregorian", align_on="year", use_cftime=False)
    return data if data.indexes["time"].is_monotonic_increasing else data.sortby("time")


def _fronts(fronts: xr.Dataset, region: Any) -> pn.Column:
    data = _along_time(fronts)
    dated = data is not None
    data = data if dated else fronts.expand_dims(time=[np.datetime64(0, "ns")])
    if extra := set(data["gradient"].dims) - {"time", *find_grid(data["gradient"]).dims}:
        raise InputError(f"Select one {' and one '.join(map(str, extra))} to explore, with .sel().")
    if region is not None or "trend_label" not in data:
        data = data.drop_dims("region", errors="ignore")
        series = data.front.intensity(region).compute()
        series = series if "region" in series.dims else series.expand_dims(region=["all"], axis=1)
        labels = series.front.trend_labels()
        own = {name: labels[name].variable for name in ["provisional"]}
        data = data.assign(intensity=series, trend_label=labels.variable).assign_coords(own)
    name = data.attrs.get("field", "sst")
    record = Record(data.assign_attrs(field=name if name in data else ""))
    day_map = FrontMap(record)
    dates = {
        f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00"): i for i, time in enumerate(record.times)
    }
    day = pn.widgets.DiscreteSlider(options=dates, value=len(record) - 1, visible=dated)
    layers = {field_title(record): "field"} if record.field else {}
    layer = pn.widgets.RadioButtonGroup(options=layers | {"Gradient": "gradient"})
    markers: list[Any] = []

    def show(*changes: Any) -> None:
        day_map.show(day.value, layer.value)
        for marker in markers:
            marker.location = record.times[day.value]
        pn.io.push_notebook(view)

    def moved(box: Box | None) -> None:
        day_map.look(box, move=box is None)
        show()

    def tapped(event: Any) -> None:
        day.value = record.nearest(event.x)

    view = parts.column(
        parts.row(day, *[layer] * bool(layers)),
        parts.map_pane(day_map.plot, record.extent, "520px"),
        parts.text(html("map_key", record)),
    )
    for name in record.regions[:_MOST_SERIES] if len(record) > 1 else ():
        table = record.series(name)
        plot = charts.intensity_chart(table, data["intensity"].attrs["units"])
        markers += charts.share_time([plot], *record.times[[0, -1]])
        plot.on_event(events.Tap, tapped)
        words = html("heading", name) * (name != "all")
        words += charts.series_key(table)
        view.extend([parts.text(words), parts.chart(plot)])
    day.param.watch(show, "value")
    layer.param.watch(show, "value")
    day_map.on_move(moved)
    show()
    return view


def _maps(data: xr.DataArray) -> pn.Column:
    grid = find_grid(data)
    canvas = Canvas(grid, None)
    sliders = {
        dim: pn.widgets.DiscreteSlider(
            label=html("plain", dim),
            options={html("plain", str(key)[:19]): i for i, key in enumerate(data[dim].values)},
        )
        for dim in data.dims
        if dim not in grid.dims
    }

    def show(*changes: Any) -> None:
        scene = data.variable.isel({dim: each.value for dim, each in sliders.items()})
        canvas.shade(grid.arrange(scene).values, _name(data), str(data.attrs.get("units", "")))
        pn.io.push_notebook(view)

    def moved(box: Box | None) -> None:
        canvas.look(box, move=box is None)
        show()

    view = parts.column(
        parts.row(*sliders.values()), parts.map_pane(canvas.plot, canvas.extent, "520px")
    )
    for slider in sliders.values():
        slider.param.watch(show, "value")
    canvas.on_move(moved)
    show()
    return view


def _series(data: xr.DataArray) -> pn.Column:
    series = _along_time(data) if data.ndim else None
    if series is None:
        raise InputError("explore() needs a map or a series with dates. Use .front.plot().")
    units, view = units_text(str(series.attrs.get("units", ""))), parts.column()
    for name, one in _each(series.to_dataset(name="shown"), set(series.dims) - {"time"}):
        label = ", ".join(filter(None, [_name(data), name])) + f" [{units}]" * bool(units)
        view.append(parts.chart(charts.line_chart(one["shown"].to_series(), label, height=240)))
    return view


def _decadal(result: xr.Dataset) -> pn.Column:
    view = parts.column()
    for name, one in _each(result, result["slope"].dims):
        view.append(parts.text(html("heading", name)))
        if one["slope"].isnull() or "deseasonalised" not in one:
            view.append(parts.text(html("message", "Too little to judge.")))
        else:
            view.extend([parts.chart(charts.decadal_chart(one)), parts.text(decadal_html(one))])
    return view


def _each(data: xr.Dataset, dims: Any) -> Any:
    if np.prod([data.sizes[dim] for dim in dims]) > _MOST_SERIES:
        raise InputError(f"Select at most {_MOST_SERIES} series to explore, with .sel().")
    return each_series(data, tuple(dims))


def _name(data: xr.DataArray) -> str:
    return str(data.attrs.get("long_name", data.name or "value"))
