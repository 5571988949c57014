"""All that linking needs of a scene's geometries, as plain arrays.

A scene's sketch depends on no other scene, so any worker can make it.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from oceanfront_xr._core.blocks import run_on_threads
from oceanfront_xr._core.time import milliseconds
from oceanfront_xr._grid import KM_PER_DEGREE
from oceanfront_xr.objects.outlines import Paths
from oceanfront_xr.objects.shapes import paths_of
from oceanfront_xr.objects.tracking.drift import Segments, segments_of
from oceanfront_xr.objects.tracking.footprints import Runs, footprints

REACH_KM = 20.0
ROWS_PER_TASK = 500
_TASKS_AT_ONCE = 16
_REACH_IN_CELLS = 3


class Sketch(NamedTuple):
    """One scene's fronts: the cells that they cover and have within reach, and their centre lines.

    ``time`` is in milliseconds, and ``sizes`` has the number of cells that each front covers.
    """

    time: int
    own: Runs
    near: Runs
    sizes: np.ndarray
    lines: Segments


def sketches_of(
    table: pd.DataFrame, spacing_km: float, reach: float = REACH_KM
) -> Iterator[Sketch]:
    """A sketch for each time in a table of ``objects`` or ``track``, made a few at a time.

    ``spacing_km`` is that of the grid which the fronts were found on.
    """
    clock, lattice = milliseconds(table["time"].values), _lattice(spacing_km, reach)
    outlines, centre_lines = (
        np.asarray(table[name].values) for name in ("geometry", "centre_line")
    )

    def sketch(scenes: list[range]) -> list[Sketch]:
        offset, stop = scenes[0].start, scenes[-1].stop
        rings, lines = paths_of(outlines[offset:stop]), paths_of(centre_lines[offset:stop])
        made = []
        for rows in scenes:
            fronts = range(rows.start - offset, rows.stop - offset)
            own, near = footprints(_of_fronts(rings, fronts), *lattice)
            sizes = np.bincount(own.fronts, own.stops - own.starts, len(rows))
            segments = segments_of(_of_fronts(lines, fronts), len(rows))
            made.append(Sketch(clock[rows.start], own, near, sizes, segments))
        return made

    groups = defaultdict(list)
    for start, stop in pairwise([*np.unique(clock, return_index=True)[1].tolist(), len(clock)]):
        groups[start // ROWS_PER_TASK].append(range(start, stop))
    tasks = list(groups.values())
    for first in range(0, len(tasks), _TASKS_AT_ONCE):
        for made in run_on_threads(sketch, tasks[first : first + _TASKS_AT_ONCE]):
            yield from made


def _lattice(spacing_km: float, reach_km: float) -> tuple[float, int]:
    """The size in degrees of the cells on which outlines are compared, and the reach in cells."""
    km = max(float(f"{spacing_km:.3g}"), reach_km / _REACH_IN_CELLS)
    # A whole number of cells goes round the Earth, so that the lattice has no seam.
    return 360 / round(360 * KM_PER_DEGREE / km), max(round(reach_km / km), 1)


def _of_fronts(paths: Paths, fronts: range) -> Paths:
    """The paths of these fronts, which are numbered from 0."""
    first, stop = np.searchsorted(paths.fronts, (fronts.start, fronts.stop))
    return Paths(
        paths.points, paths.starts[first : stop + 1], paths.fronts[first:stop] - fronts.start
    )
