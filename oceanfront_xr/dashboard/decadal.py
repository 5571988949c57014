"""A decadal trend as a chart and as words."""

import itertools
from typing import Any

import pandas as pd
import xarray as xr

from oceanfront_xr.dashboard.bokeh_style import models
from oceanfront_xr.dashboard.charts import BARE, INK, RISING, add_hover, rendered
from oceanfront_xr.dashboard.data import FrontRecord
from oceanfront_xr.dashboard.markup import html, with_units
from oceanfront_xr.errors import InputError
from oceanfront_xr.trends._stats.estimates import LEAST_MONTHS
from oceanfront_xr.trends.inputs import units_in_a_decade
from oceanfront_xr.trends.summary import cautions, change_month, p_text, verdicts

_QUANTITIES = {"": "Intensity", "front_area_": "Front area", "mean_gradient_": "Mean gradient"}


def decadal_of(record: FrontRecord, region: str) -> tuple[xr.Dataset | None, str]:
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
            units = units_in_a_decade(result[f"{prefix}slope"])
            p_value = p_text(result[f"{prefix}p_value"])
            name = name if quantity else result.attrs["quantity"].capitalize()
            rows.append(row | {"name": name, "units": units, "p": p_value, "adjusted": suffix})
    alpha, change = result.attrs["alpha"], None
    if result["change_p_value"] < alpha:
        change = f"{change_month(result)} ({p_text(result['change_p_value'])})"
    return html("decadal", result.attrs, verdicts(result), rows, change, list(cautions(result)))


def decadal_chart(result: xr.Dataset, height: int = 270) -> Any:
    """Monthly values without their seasons, and the slope within its interval."""
    table = result[["deseasonalised", "smoothed"]].reset_coords(drop=True).to_dataframe()
    table = table.reset_index()
    decades = (table["time"] - table["time"].mean()).dt.days / 3652.425
    level = (table["deseasonalised"] - float(result["slope"]) * decades).median()
    for name in "slope", "slope_low", "slope_high":
        table[name] = level + float(result[name]) * decades
    layers = [
        table.hvplot.line(y="deseasonalised", color="#b8c2cc", line_width=1, **BARE),
        table.hvplot.area(
            y="slope_low", y2="slope_high", stacked=False, color="#0b7a75", alpha=0.25, **BARE
        ).opts(line_alpha=0),
        table.hvplot.line(y="smoothed", color=INK, line_width=1.5, **BARE),
        table.hvplot.line(y="slope", color="#0b7a75", line_width=2, **BARE),
    ]
    label = with_units(result.attrs["quantity"].capitalize(), result.attrs["quantity_units"])
    plot = rendered(layers, label, height, "decadal")
    if result["change_p_value"] < result.attrs["alpha"]:
        point = pd.Timestamp(result["change_point"].values)
        plot.add_layout(
            models.Span(location=point, dimension="height", line_color=RISING, line_dash="dashed")
        )
    add_hover(plot, table, "deseasonalised", [(label, "@deseasonalised{0.00}")])
    return plot
