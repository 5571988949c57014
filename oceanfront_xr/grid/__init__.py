"""Where and when the data lie. Axes, spacing and calendars are known here and nowhere else."""

from oceanfront_xr.grid.geometry import KM_PER_DEGREE, Axis, Grid, find_grid
from oceanfront_xr.grid.time import elapsed_days, find_time, require_time

__all__ = [
    "KM_PER_DEGREE",
    "Axis",
    "Grid",
    "elapsed_days",
    "find_grid",
    "find_time",
    "require_time",
]
