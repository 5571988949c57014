"""Bring a store's paths up to date, by tracing only the stretches of days that changed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oceanfront_xr._core.result import read_result
from oceanfront_xr._core.time import as_times
from oceanfront_xr._io.store.manifest import PathsState
from oceanfront_xr._io.store.path_files import FOLDER, Stretch, stretches
from oceanfront_xr._io.store.track_files import encode
from oceanfront_xr.errors import InputError
from oceanfront_xr.objects.paths.daily import as_table, tracer_for
from oceanfront_xr.objects.paths.tracing import MEMORY, Tracer
from oceanfront_xr.operations.store.fronts import fronts_of, in_parts
from oceanfront_xr.operations.store.writer import Writer

# Raise this when path() changes its columns or their meaning: stores then trace anew.
_VERSION = 1


def tracers_of(writer: Writer, gates: dict[str, Any]) -> dict[str, Tracer]:
    """A tracer for each path. Gates that do not suit the store are refused."""
    tracers = {}
    for name, (start, end) in gates.items():
        try:
            example = read_result(fronts_of(writer, range(1)), "A path")
            tracers[name] = tracer_for(example, start, end)
        except InputError as error:
            raise InputError(f"In the path {name!r}: {error}") from None
    return tracers


def update_paths(
    writer: Writer, gates: dict[str, Any] | None, progress: Callable[[str, int, int], None]
) -> None:
    """Keep the paths between these gates, or given None, those that the store has."""
    state = writer.manifest.paths
    if gates is None:
        gates = state.gates if state else {}
    if not ((gates or state) and len(writer.days)):
        return
    tracers = tracers_of(writer, gates)
    writer.record_paths(PathsState(version=_VERSION, memory=MEMORY, gates=gates) if gates else None)
    wanted = {each.key: (name, each) for name in gates for each in stretches(writer, name)}
    for key in writer.manifest.files:
        if key.startswith(FOLDER) and key not in wanted:
            writer.write(key, None)
    missing = [each for key, each in wanted.items() if key not in writer.manifest.files]
    for done, (name, stretch) in enumerate(missing, 1):
        writer.write(stretch.key, _traced(writer, tracers[name], stretch))
        writer.commit(arrays=False)
        progress("Paths", done, len(missing))
    writer.commit(arrays=False)


def _traced(writer: Writer, tracer: Tracer, stretch: Stretch) -> bytes:
    fields = [name for name in [writer.manifest.attrs["field"]] if name in writer.arrays]
    parts = []
    for part in in_parts(writer, stretch.needed):
        fronts = fronts_of(writer, part, *fields)
        cubes = read_result(fronts, "A path").layers(*(fronts[name] for name in fields))
        parts.append(tracer.maps([tracer.corridor.cut(cube) for cube in cubes]))
    maps = [np.concatenate(each) for each in zip(*parts, strict=True)]
    days, first = writer.days[stretch.needed], stretch.rows.start - stretch.needed.start
    times = as_times(days[first:]).astype("datetime64[ms]")
    return encode(as_table(times, tracer.rows(maps, days.astype(float), first)))
