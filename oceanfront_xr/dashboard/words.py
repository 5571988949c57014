"""The HTML of the monitor and the report. Jinja escapes every name and attribute in it."""

import datetime
import math
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import xarray as xr

from oceanfront_xr.dashboard.record import Record
from oceanfront_xr.errors import InputError
from oceanfront_xr.trends.estimates import LEAST_MONTHS
from oceanfront_xr.trends.summary import change_month, p_text

LABELS = {1: "strengthening", 0: "unresolved", -1: "weakening"}
_SPARK_STEPS = 30
_QUANTITIES = {"": "Intensity", "front_area_": "Front area", "mean_gradient_": "Mean gradient"}


def is_kelvin(units: str) -> bool:
    return units.lower() in ("k", "kelvin", "kelvins", "degk", "degree_kelvin", "degrees_k")


def units_text(units: str) -> str:
    """Units as people write them."""
    bare = units.lower().replace("_", "").replace(" ", "").replace("degrees", "degree")
    if bare in ("celsius", "degreecelsius", "degreec", "degc"):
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


def runs(dates: list[datetime.date]) -> list[str]:
    """Consecutive dates as spans, newest first."""
    days = np.array(dates, "datetime64[D]")
    parts = np.split(days, np.flatnonzero(np.diff(days).astype(int) > 1) + 1) if dates else []
    return [f"{each[0]}" + f" to {each[-1]}" * (len(each) > 1) for each in reversed(parts)]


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
    for prefix, name in _QUANTITIES.items():
        if f"{prefix}slope" in result and result[f"{prefix}slope"].notnull():
            keys = "slope", "slope_low", "slope_high", "relative_slope"
            row: dict[str, Any] = {key: float(result[prefix + key]) for key in keys}
            units = result[f"{prefix}slope"].attrs["units"].removesuffix("/(10 year)")
            p_value = p_text(result[f"{prefix}p_value"])
            name = name if prefix else result.attrs["quantity"].capitalize()
            rows.append(row | {"name": name, "units": units, "p": p_value})
    alpha, change = result.attrs["alpha"], None
    if result["change_p_value"] < alpha:
        change = f"{change_month(result)} ({p_text(result['change_p_value'])})"
    cautions = [line for line in result.front.summary().splitlines() if line.startswith("Caution")]
    model = result["best_model"].item()
    return html("decadal", result.attrs, model, rows, change, cautions)


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("oceanfront_xr.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
TEMPLATES.filters.update(units=units_text, number=number, counted=counted, runs=runs)
TEMPLATES.globals.update(sparkline=sparkline, gauge=gauge, isna=pd.isna)


def html(part: str, *arguments: Any, **named: Any) -> str:
    """One of the macros in ``parts.html``."""
    return str(getattr(TEMPLATES.get_template("parts.html").module, part)(*arguments, **named))


def asset(name: str) -> str:
    assert TEMPLATES.loader is not None
    return TEMPLATES.loader.get_source(TEMPLATES, name)[0]
