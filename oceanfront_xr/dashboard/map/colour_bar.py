"""Colour scales on the page: where each value lies on one, and what its bar says."""

import math
from functools import cache
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.colors import to_hex
from matplotlib.ticker import LogLocator, MaxNLocator

from oceanfront_xr.dashboard.markup import html
from oceanfront_xr.plotting.colours import ColourScale, colour_scale

_SPACINGS: dict[str, Any] = {"linear": np.positive, "root": np.sqrt, "log": np.log10}
_SAMPLE, _MOST_TICKS = 20_000, 8


def steady_scale(like: xr.DataArray, values: np.ndarray) -> ColourScale:
    """The figures' scale for these values, with round ends that seldom change from day to day."""
    sample = values[np.isfinite(values)]
    scale = colour_scale(like, sample[:: len(sample) // _SAMPLE + 1])
    if scale.spacing == "log":
        ends = LogLocator(subs=(1, 2, 5), numticks=99).tick_values(scale.vmin, scale.vmax)
        low = max(end for end in ends if end <= scale.vmin)
        return scale._replace(vmin=low, vmax=min(end for end in ends if end >= scale.vmax))
    if scale.vmin in (0, -scale.vmax):
        return scale
    step = 10 ** math.floor(math.log10((scale.vmax - scale.vmin) / 5))
    return scale._replace(
        vmin=math.floor(scale.vmin / step) * step, vmax=math.ceil(scale.vmax / step) * step
    )


def along(scale: ColourScale, values: np.ndarray) -> np.ndarray:
    """Where values lie along a scale: 0 and 1 at its ends, and beyond them if they are clipped."""
    spaced = _SPACINGS[scale.spacing]
    low, high = float(spaced(scale.vmin)), float(spaced(scale.vmax))
    with np.errstate(divide="ignore", invalid="ignore"):
        return (spaced(values) - low) / (high - low)


@cache
def palette(name: str) -> list[str]:
    return [to_hex(colour) for colour in matplotlib.colormaps[name](np.linspace(0, 1, 256))]


def colour_bar(scale: ColourScale, title: str, places: np.ndarray) -> str:
    """The bar's HTML. An end is pointed if any of these places along it lie beyond that end."""
    ends, colours = (scale.vmin, scale.vmax), palette(scale.cmap)
    if scale.spacing == "log":
        is_short = scale.vmax / scale.vmin <= 10 ** (_MOST_TICKS / 3)
        ticks = LogLocator(subs=(1, 2, 5) if is_short else (1,), numticks=99).tick_values(*ends)
    else:
        ticks = MaxNLocator(_MOST_TICKS - 1, steps=[1, 2, 5, 10]).tick_values(*ends)
    marks = {
        f"{tick:zg}".replace("-", "\u2212"): round(100 * place, 1)
        for tick, place in zip(ticks, along(scale, np.asarray(ticks)).tolist(), strict=True)
        if -1e-6 < place < 1 + 1e-6
    }
    below, above = bool((places < -1e-6).any()), bool((places > 1 + 1e-6).any())
    return html("map.colour_bar", title, colours[::15], marks, below, above)
