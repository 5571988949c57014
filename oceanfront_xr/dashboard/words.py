"""The HTML of the monitor and the report. Jinja escapes every name and attribute in it."""

import itertools
import math
import re
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import xarray as xr

from oceanfront_xr._core.quantities import standard_units
from oceanfront_xr._core.time import spans
from oceanfront_xr.dashboard.raster import Box
from oceanfront_xr.dashboard.record import Record
from oceanfront_xr.errors import InputError
from oceanfront_xr.trends._stats.estimates import LEAST_MONTHS
from oceanfront_xr.trends.summary import change_month, p_text

_SPARK_STEPS = 30
_QUANTITIES = {"": "Intensity", "front_area_": "Front area", "mean_gradient_": "Mean gradient"}


def scale_of(units: str) -> str:
    """``K`` or ``degC`` for any of their spellings."""
    return standard_units(xr.DataArray(0, attrs={"units": units}))


def units_text(units: str) -> str:
    """Units as people write them."""
    if scale_of(units) == "degC":
        return "°C"
    return {"1": "", "km2": "km²"}.get(units, units.replace("/(100 km)", "/100 km"))


def number(value: float | None, sign: str = "", like: float | None = None) -> str:
    """Three digits of the value, or as many decimals as ``like`` would get."""
    if value is None or not math.isfinite(value):
        return "n/a"
    size = abs(value if like is None else like) or 1
    decimals = min(max(2 - math.floor(math.log10(size)), 0), 6)
    return f"{value:{sign}z,.{decimals}f}".replace("-", "\u2212")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def box_text(box: Box) -> str:
    """A box's edges as the map's axes name them."""

    def degrees(value: float, sides: str) -> str:
        return f"{abs(value):g}°{sides[value < 0]}"

    west, east = (degrees(180 - (180 - edge) % 360, "EW") for edge in (box.west, box.east))
    return f"{west} to {east}, {degrees(box.south, 'NS')} to {degrees(box.north, 'NS')}"


def without_folders(text: str) -> str:
    """A report is sent on, so it names files without their places on this machine."""
    return re.sub(r"""(?<![^\s'"(])/(?:[^/:'"\n]*[^/\s]/|/)+""", "", text)


def sparkline(record: Record, region: str, row: int) -> str:
    """An SVG path of the latest intensities, in a box of 100 by 30."""
    steps = slice(max(row + 1 - _SPARK_STEPS, 0), row + 1)
    values = record.data["intensity"].values[steps, record.regions.index(region)]
    if np.isfinite(values).sum() < 2:
        return ""
    days = (record.times[steps] - record.times[steps][0]).total_seconds().to_numpy()
    low, high = np.nanmin(values), np.nanmax(values)
    points = zip(100 * days / days[-1], 28 - 26 * (values - low) / (high - low or 1), strict=True)
    joined = np.r_[False, np.isfinite(values[:-1])] & (
        np.diff(days, prepend=0) < 1.5 * np.median(np.diff(days))
    )
    return " ".join(
        f"{'L' if joins else 'M'}{x:.1f} {y:.1f}h0"
        for (x, y), joins in zip(points, joined, strict=True)
        if np.isfinite(y)
    )


def gauge(state: Any) -> dict[str, float]:
    """Where the season's range and the day's value lie along a bar, in percent."""
    marks = {name: getattr(state, f"season_{name}") for name in ("low", "median", "high")}
    width = marks["high"] - marks["low"] or 1
    marks["today"] = state.intensity
    return {
        name: round(float(np.clip(25 + 50 * (value - marks["low"]) / width, 2, 98)), 1)
        for name, value in marks.items()
    }


def decadal_of(record: Record, region: str) -> tuple[xr.Dataset | None, str]:
    """A region's decadal analysis and its HTML, or None and what the record lacks."""
    try:
        result = record.decadal(region)
    except InputError:
        first, last = record.times[[0, -1]].to_period("M")
        months = (last - first).n + 1
        ready = (first + LEAST_MONTHS - 1).strftime("%B %Y")
        return None, html("too_short", months, LEAST_MONTHS, ready)
    return result, decadal_html(result)


def decadal_html(result: xr.Dataset) -> str:
    rows = []
    for suffix, (quantity, name) in itertools.product(("", "adjusted_"), _QUANTITIES.items()):
        prefix = quantity + suffix
        if f"{prefix}slope" in result and result[f"{prefix}slope"].notnull():
            keys = "slope", "slope_low", "slope_high", "relative_slope"
            row: dict[str, Any] = {key: float(result[prefix + key]) for key in keys}
            units = result[f"{prefix}slope"].attrs["units"].removesuffix("/(10 year)")
            p_value = p_text(result[f"{prefix}p_value"])
            name = name if quantity else result.attrs["quantity"].capitalize()
            rows.append(row | {"name": name, "units": units, "p": p_value, "adjusted": suffix})
    alpha, change = result.attrs["alpha"], None
    if result["change_p_value"] < alpha:
        change = f"{change_month(result)} ({p_text(result['change_p_value'])})"
    cautions = re.findall(r"^Caution.*(?:\n(?!Caution).+)*", result.front.summary(), re.MULTILINE)
    model = result["best_model"].item()
    return html("decadal", result.attrs, model, rows, change, cautions)


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("oceanfront_xr.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
TEMPLATES.filters.update(units=units_text, number=number, counted=counted, spans=spans)
TEMPLATES.filters.update(without_folders=without_folders)
TEMPLATES.globals.update(sparkline=sparkline, gauge=gauge, isna=pd.isna)


def html(part: str, *arguments: Any, **named: Any) -> str:
    """One of the macros in ``parts.html``."""
    return str(getattr(TEMPLATES.get_template("parts.html").module, part)(*arguments, **named))


def asset(name: str) -> str:
    assert TEMPLATES.loader is not None
    return TEMPLATES.loader.get_source(TEMPLATES, name)[0]
