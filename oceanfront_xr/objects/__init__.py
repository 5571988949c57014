"""Fronts as things: outlines, tracks, positions, and how often and how near they are."""

from oceanfront_xr._io.vectors import read_objects
from oceanfront_xr.objects.associating import association
from oceanfront_xr.objects.coinciding import coincidence
from oceanfront_xr.objects.composites import composite
from oceanfront_xr.objects.exporting import export
from oceanfront_xr.objects.occurrence import frequency
from oceanfront_xr.objects.paths.daily import path
from oceanfront_xr.objects.paths.meanders import along_path, mean_path
from oceanfront_xr.objects.proximity import distance
from oceanfront_xr.objects.sampling import sample
from oceanfront_xr.objects.spells import persistence
from oceanfront_xr.objects.table import objects
from oceanfront_xr.objects.tracking.identity import track
from oceanfront_xr.objects.transects import position

__all__ = [
    "along_path",
    "association",
    "coincidence",
    "composite",
    "distance",
    "export",
    "frequency",
    "mean_path",
    "objects",
    "path",
    "persistence",
    "position",
    "read_objects",
    "sample",
    "track",
]
