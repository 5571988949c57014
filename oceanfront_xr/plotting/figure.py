"""``plot``: the figure that suits a result."""

from pathlib import Path
from typing import Any, cast

import matplotlib.pyplot as plt
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from oceanfront_xr._core.path_tables import is_mean_path, is_path_table
from oceanfront_xr._grid.coordinates import spans_map
from oceanfront_xr._io.atomic import replacing
from oceanfront_xr.errors import InputError
from oceanfront_xr.plotting.charts import plot_series
from oceanfront_xr.plotting.decadal import plot_climatology, plot_decadal, plot_regression
from oceanfront_xr.plotting.fronts import plot_objects
from oceanfront_xr.plotting.maps import plot_map
from oceanfront_xr.plotting.paths import plot_along_path, plot_mean_path, plot_paths
from oceanfront_xr.plotting.style import ColourChoice
from oceanfront_xr.trends.regression import is_regression
from oceanfront_xr.trends.summary import is_decadal

_COINCIDING = ["#e8eef4", "#e69f00", "#009e73", "black"]


def plot(
    data: xr.DataArray | xr.Dataset | pd.DataFrame,
    time: Any = None,
    *,
    objects: pd.DataFrame | None = None,
    ax: Axes | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Figure:
    """Draw any result: a map, a series, trend labels, a decadal trend or a climatology.

    Tables have no accessor: draw objects or tracks with ``oceanfront_xr.plotting.plot(table)``.
    Tracks are shown through the whole record, unless a time is given.

    Parameters
    ----------
    time
        For a map, the date to show, or the index of its time step. By default the latest.
    objects
        A result of ``objects`` or ``track``, whose centre lines are drawn on a scene.
    ax
        Draw into these axes instead of a new figure.
    cmap, vmin, vmax
        For a map of cells, the colour map and its ends, as in matplotlib.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> figure = simulate_coastal_sea(days=3).front.detect().front.plot("2020-01-02")
    >>> figure.axes[0].get_title()
    'Fronts, 2020-01-02'
    """
    colours = ColourChoice(cmap, vmin, vmax)
    if colours != ColourChoice() and not _is_map(data):
        raise InputError("cmap, vmin and vmax are for a map of cells, and this is none.")
    # Names come from users' files, and a $ in one must not start a formula.
    with plt.rc_context({"text.parse_math": False}):
        if is_path_table(data):
            return plot_paths(cast(pd.DataFrame, data), time, ax)
        if is_mean_path(data):
            return plot_mean_path(cast(pd.DataFrame, data), ax)
        if isinstance(data, xr.Dataset) and "path_longitude" in data.coords:
            return plot_along_path(data, ax)
        if isinstance(data, pd.DataFrame):
            return plot_objects(data, time, ax)
        if isinstance(data, xr.Dataset) and is_decadal(data):
            return plot_decadal(data, ax, colours)
        if isinstance(data, xr.Dataset) and is_regression(data):
            return plot_regression(data, ax, colours)
        if isinstance(data, xr.Dataset) and "strengthening_share" in data:
            return plot_climatology(data, ax)
        if isinstance(data, xr.Dataset) and "chance_share" in data:
            key = "fronts: 1 in the first, 2 in the second, 3 in both"
            data = (data["first"] + 2 * data["second"]).rename("coincidence")
            data.attrs = {"long_name": key, "units": "1"}
            colours = ColourChoice(cmap or ListedColormap(_COINCIDING), -0.5, 3.5)
        if isinstance(data, xr.Dataset) and "count" in data and "quantity" in data.attrs:
            # A textbook test: its first variable is its statistic.
            data = next(iter(data.values()))
        if isinstance(data, xr.Dataset) or spans_map(data):
            return plot_map(data, time, ax, objects, colours)
        if data.name == "trend_grade":
            data = data.drop_vars("provisional")
        return plot_series(data, ax)


def _is_map(data: Any) -> bool:
    arrays = data.values() if isinstance(data, xr.Dataset) else [data]
    return any(isinstance(array, xr.DataArray) and spans_map(array) for array in arrays)


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a figure as PNG, PDF or SVG, by the path's suffix, and close it."""
    path = Path(path).expanduser()
    # In a vector file only a map's cells are pixels. Journals refuse matplotlib's Type 3 fonts.
    dpi = 150 if path.suffix.lower() == ".png" else 300
    with replacing(path) as temporary, plt.rc_context({"pdf.fonttype": 42}):
        figure.savefig(temporary, dpi=dpi, bbox_inches="tight")
    plt.close(figure)
