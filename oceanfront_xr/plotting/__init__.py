"""Figures for print."""

from oceanfront_xr.plotting.figure import plot, save_figure

__all__ = ["plot", "save_figure"]
