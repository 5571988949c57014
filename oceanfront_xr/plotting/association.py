"""The table of ``association``."""

from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oceanfront_xr.errors import InputError
from oceanfront_xr.plotting.style import stacked_axes
from oceanfront_xr.trends.summary import p_text

_MOST_TRACKS = 60


def is_association(data: Any) -> bool:
    return isinstance(data, pd.DataFrame) and {"effect_km", "effect_low", "p_value"} <= set(data)


def plot_association(table: pd.DataFrame, ax: Axes | None) -> Figure:
    """How much nearer to fronts than chance each track keeps, within its interval."""
    if len(table) > _MOST_TRACKS:
        raise InputError(f"Select at most {_MOST_TRACKS} of the {len(table)} rows to plot.")
    ax = ax or stacked_axes(1, 1.4 + 0.28 * len(table))[0]
    rows, colours = np.arange(len(table)), np.where(table.index == "all", "black", "C0").tolist()
    ax.hlines(rows, table["effect_low"], table["effect_high"], colors=colours)
    ax.scatter(table["effect_km"], rows, c=colours, zorder=3)
    ax.axvline(0, color="0.4", linewidth=0.8)
    ax.set_yticks(rows, [str(name) for name in table.index])
    ax.set_ylim(len(table) - 0.4, -0.6)
    verdicts = ["too few points" if np.isnan(p) else p_text(p) for p in table["p_value"]]
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(rows, verdicts)
    beside.tick_params(length=0)
    ax.set(xlabel="nearer to fronts than by chance [km]", title="Association with fronts")
    ax.grid(axis="x", alpha=0.3)
    return cast(Figure, ax.figure)
