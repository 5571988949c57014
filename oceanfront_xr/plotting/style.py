"""The labels, colours and axes that all figures share."""

import textwrap
from typing import Any, NamedTuple

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

LONGITUDE, LATITUDE = "longitude [°E]", "latitude [°N]"
# The colour bar's place beside a map, in shares of the map.
BESIDE_MAP = 1.03, 0, 0.03, 1


class ColourChoice(NamedTuple):
    """The user's choices, which take the place of a map's own."""

    cmap: Any = None
    vmin: float | None = None
    vmax: float | None = None


def diverging(values: np.ndarray) -> dict[str, Any]:
    """Colours for slopes: white is no change."""
    top = np.nanpercentile(np.abs(values), 99) if np.isfinite(values).any() else 0
    return {"cmap": "RdBu_r", "vmin": -(top or 1), "vmax": top or 1}


def axis_label(data: xr.DataArray, width: int = 60) -> str:
    """The long name over the units, which do not repeat a "per decade" in the name."""
    name = str(data.attrs.get("long_name", data.name or ""))
    units = str(data.attrs.get("units", "1")).replace("km2", "km²")
    units = units.removesuffix("/(10 year)") if "per decade" in name else units
    name = textwrap.fill(name, width)
    return name if units == "1" else f"{name}\n[{units}]"


def time_axis(time: xr.DataArray) -> np.ndarray:
    """Dates that matplotlib can draw: other calendars become years with a fraction."""
    return time.dt.decimal_year.values if time.dtype.kind == "O" else time.values


def format_dates(ax: Axes, time: np.ndarray) -> None:
    if time.dtype.kind == "M":
        ax.xaxis.set_major_formatter(
            matplotlib.dates.ConciseDateFormatter(ax.xaxis.get_major_locator())
        )


def stacked_axes(count: int, height: float, *, sharex: bool = False) -> list[Axes]:
    """The panels of a new figure, one above another. The figure's height is in inches."""
    figure = plt.figure(figsize=(9, height), layout="constrained")
    return list(figure.subplots(count, sharex=sharex, squeeze=False)[:, 0])
