"""Fronts as things: outlines, tracks, positions, and how often and how near they are."""

from oceanfront_xr.exporting import export
from oceanfront_xr.objects.climate import frequency, persistence
from oceanfront_xr.objects.files import read_objects
from oceanfront_xr.objects.proximity import distance
from oceanfront_xr.objects.sampling import sample
from oceanfront_xr.objects.table import objects
from oceanfront_xr.objects.tracking import track
from oceanfront_xr.objects.transects import position

__all__ = [
    "distance",
    "export",
    "frequency",
    "objects",
    "persistence",
    "position",
    "read_objects",
    "sample",
    "track",
]
