"""Where and when the data lie. Axes, spacing and calendars are known here and nowhere else."""

from oceanfront_xr.grid.geometry import KM_PER_DEGREE, Axis, Grid, find_grid
from oceanfront_xr.grid.time import checked_time, elapsed_days, find_time

__all__ = [
    "KM_PER_DEGREE",
    "Axis",
    "Grid",
    "checked_time",
    "elapsed_days",
    "find_grid",
    "find_time",
]
