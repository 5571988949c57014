"""Where the data lie. Axes, spacing and longitudes are known here and nowhere else."""

from oceanfront_xr._grid.geometry import KM_PER_DEGREE, Axis, Grid, find_grid

__all__ = ["KM_PER_DEGREE", "Axis", "Grid", "find_grid"]
