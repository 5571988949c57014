"""Bring a store's tracks up to date, from the first day that changed."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from oceanfront_xr._core.time import as_days, usual_step
from oceanfront_xr._io.store.manifest import TracksState
from oceanfront_xr._io.store.track_files import (
    encode,
    file_of,
    first_day_of,
    read_tracks,
    track_files,
)
from oceanfront_xr.objects import track
from oceanfront_xr.operations.store.fronts import fronts_of, in_parts
from oceanfront_xr.operations.store.writer import Writer

# Raise this when track() changes its columns or their meaning: stores then track anew.
_VERSION = 3
_STEPS_REMEMBERED = 8
_CELLS_PER_FILE = 2**21
_MOST_DAYS_PER_FILE = 64


def update_tracks(writer: Writer, wanted: bool, progress: Callable[[str, int, int], None]) -> None:
    days, cells = writer.days, math.prod(writer.arrays["gradient"].shape)
    # As track() has it for the whole record. A part of the record may suggest another.
    step = max(usual_step(days), 1.0)
    state = writer.manifest.tracks
    if state and not (wanted and (state.version, state.step) == (_VERSION, step)):
        writer.drop_tracks()
        state = None
        writer.commit(arrays=False)
    if not (wanted and len(days)):
        return
    per_file = min(max(_CELLS_PER_FILE // cells, 1), _MOST_DAYS_PER_FILE)
    if state is None:
        state = TracksState(version=_VERSION, step=step, days_per_file=per_file, until=int(days[0]))
    per_file, memory = state.days_per_file, math.ceil(_STEPS_REMEMBERED * step)
    rows = range(int(writer.rows(state.until)), len(days))
    field = writer.manifest.attrs["field"]
    more = [name for name in (field, "front_class") if name in writer.arrays]
    for part in in_parts(writer, rows) if rows else ():
        # The last labels of the earlier rows may change, so their files are written again.
        recent = int(days[max(part.start - 1, 0)]) - memory
        first_file = recent // per_file * per_file
        earlier = read_tracks(writer, first_file, None)
        is_recent = as_days(earlier["time"].to_numpy()) >= recent
        fronts = fronts_of(writer, part, *more)
        after = earlier[is_recent] if is_recent.any() else None
        table = track(fronts, fronts[field] if field else None, after=after, step=step)
        if not is_recent.all():
            table = pd.concat([earlier[~is_recent], table], ignore_index=True)
        files = as_days(table["time"].to_numpy()) // per_file * per_file
        until = int(days[part.stop - 1]) + 1
        # Files outside the record are those of days that were forgotten.
        for key in track_files(writer):
            if not days[0] - per_file < first_day_of(key) <= days[-1]:
                writer.write(key, None)
        for start in range(first_file, until, per_file):
            own = slice(*np.searchsorted(files, [start, start + 1]))
            writer.write(file_of(start), encode(table.iloc[own]) if files[own].size else None)
        writer.record_tracks(state.model_copy(update={"until": until}))
        writer.commit(arrays=False)
        progress("Tracks", part.stop - rows.start, len(rows))
