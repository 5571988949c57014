"""The labels, legends and axes that all figures share."""

import re
import textwrap
from typing import Any

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from oceanfront_xr._core.units import plain_units

# A letter's mean width, as a share of the font's size.
_LETTER = 0.56


def axis_label(data: xr.DataArray, width: int = 60) -> str:
    """The long name over the units, which do not repeat a "per decade" in the name."""
    name = str(data.attrs.get("long_name", data.name or "")).replace("magnitude of the ", "")
    units = plain_units(str(data.attrs.get("units", "1")))
    if re.search(r"per (day|year|decade)$", units):
        name = re.sub(r",? per (day|year|decade)", "", name)
    name = textwrap.fill(name, width)
    return f"{name}\n[{units}]" if units else name


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def room(ax: Axes) -> tuple[float, float]:
    """The inches that the axes may take, across and up."""
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    return box.width / ax.figure.dpi, box.height / ax.figure.dpi


def wrapped_to(text: str, inches: float, points: float = 10) -> str:
    """The text in lines that fit, when written at this size."""
    letters = max(int(72 * inches / (_LETTER * points)), 12)
    lines = text.split("\n")
    return "\n".join(textwrap.fill(line, letters, break_on_hyphens=False) for line in lines)


def legend_columns(labels: list[str], inches: float) -> int:
    """How many columns of a legend in small type fit in this width."""
    for count in range(len(labels), 1, -1):
        columns = np.array_split([len(label) for label in labels], count)
        if sum(4 + _LETTER * column.max() for column in columns) * 8.4 <= 72 * inches:
            return count
    return 1


def legend_below(ax: Axes, keys: dict[str, Artist], inches: float, **more: Any) -> None:
    """A legend under the axes and their ticks' labels, where it hides nothing."""
    ax.legend(
        list(keys.values()),
        list(keys),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=2.4,
        ncols=legend_columns(list(keys), inches),
        columnspacing=1.2,
        fontsize="small",
        frameon=False,
        **more,
    )


def time_axis(time: xr.DataArray) -> np.ndarray:
    """Dates that matplotlib can draw: other calendars become years with a fraction."""
    return time.dt.decimal_year.values if time.dtype.kind == "O" else time.values


def format_dates(ax: Axes, time: np.ndarray) -> None:
    if time.dtype.kind == "M":
        locator = matplotlib.dates.AutoDateLocator(minticks=3, maxticks=9)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))
    elif time.dtype.kind == "f":
        ax.ticklabel_format(axis="x", useOffset=False)


def stacked_axes(count: int, height: float, *, sharex: bool = False) -> list[Axes]:
    """The panels of a new figure, one above another. The figure's height is in inches."""
    figure = plt.figure(figsize=(8, height), layout="constrained")
    return list(figure.subplots(count, sharex=sharex, squeeze=False)[:, 0])
