"""Fronts as things: outlines, tracks, positions, and how often and how near they are."""

from oceanfront_xr.objects.climate import frequency
from oceanfront_xr.objects.table import objects
from oceanfront_xr.objects.tracking import track
from oceanfront_xr.objects.transects import position

__all__ = ["frequency", "objects", "position", "track"]
