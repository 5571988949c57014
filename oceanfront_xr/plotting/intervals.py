"""Estimates within their intervals: those of ``association`` and ``regress``."""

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
    names, columns = (
        list(map(str, table.index)),
        ["effect_km", "effect_low", "effect_high", "p_value"],
    )
    ax = draw_intervals(ax, names, *table[columns].to_numpy(float).T)
    ax.set(xlabel="nearer to fronts than by chance [km]", title="Association with fronts")
    return cast(Figure, ax.figure)


def draw_intervals(
    ax: Axes | None,
    names: list[str],
    estimate: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    p_value: np.ndarray,
) -> Axes:
    """A row for each name, from the top down, with its p-value on the right."""
    ax = ax or stacked_axes(1, 1.4 + 0.28 * len(names))[0]
    rows, colours = np.arange(len(names)), ["black" if name == "all" else "C0" for name in names]
    ax.hlines(rows, low, high, colors=colours)
    ax.scatter(estimate, rows, c=colours, zorder=3)
    ax.axvline(0, color="0.4", linewidth=0.8)
    ax.set_yticks(rows, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(rows, ["too few values" if np.isnan(p) else p_text(p) for p in p_value])
    beside.tick_params(length=0)
    ax.grid(axis="x", alpha=0.3)
    return ax
