"""The format of a store's tracks, and reading them. Each file holds a stretch of days."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numcodecs import blosc

from oceanfront_xr._core.time import as_days
from oceanfront_xr._io.store.layout import BOOKKEEPING
from oceanfront_xr._io.store.snapshot import Snapshot

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

FOLDER = f"{BOOKKEEPING}/tracks/"


def read_tracks(snapshot: Snapshot, first: int | None, last: int | None) -> "GeoDataFrame":
    import geopandas

    state, tables = snapshot.manifest.tracks, []
    if state:
        low = -np.inf if first is None else first
        high = state.until - 1 if last is None else min(last, state.until - 1)
        starts = sorted(map(first_day_of, track_files(snapshot)))
        wanted = [day for day in starts if low - state.days_per_file < day <= high]
        tables = [decode(snapshot.read(file_of(day))) for day in wanted or starts[:1]]
    if not tables:
        columns = {"time": np.empty(0, "datetime64[ns]"), "track_id": np.empty(0, str)}
        return geopandas.GeoDataFrame(columns, geometry=[], crs=4326)
    table = pd.concat(tables, ignore_index=True)
    days = as_days(table["time"].to_numpy())
    return table[(days >= low) & (days <= high)].reset_index(drop=True)


def track_files(snapshot: Snapshot) -> list[str]:
    return [key for key in snapshot.manifest.files if key.startswith(FOLDER)]


def file_of(first_day: int) -> str:
    return f"{FOLDER}{first_day}.npz.blosc"


def first_day_of(key: str) -> int:
    return int(key.removeprefix(FOLDER).partition(".")[0])


def encode(table: "GeoDataFrame") -> bytes:
    """The columns as NumPy arrays. A geometry is its joined WKB, and the end of each."""
    import shapely

    arrays: dict[str, Any] = {}
    for name, column in table.items():
        if column.dtype == "geometry":
            shapes = [each or b"" for each in shapely.to_wkb(np.asarray(column.values))]
            arrays[name] = np.frombuffer(b"".join(shapes), np.uint8)
            arrays[f"{name}:ends"] = np.cumsum([len(each) for each in shapes])
        else:
            arrays[name] = column.to_numpy(str if column.dtype.kind == "O" else None)
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return blosc.compress(buffer.getvalue(), b"lz4", 5, blosc.NOSHUFFLE)


def decode(content: bytes) -> "GeoDataFrame":
    import geopandas

    columns = dict(np.load(io.BytesIO(blosc.decompress(content))))
    for name in [name for name in columns if f"{name}:ends" in columns]:
        joined, ends = columns[name].tobytes(), columns.pop(f"{name}:ends").tolist()
        limits = zip([0, *ends], ends, strict=False)
        shapes = [joined[start:stop] or None for start, stop in limits]
        columns[name] = geopandas.array.from_wkb(np.array(shapes, object), crs=4326)
    return geopandas.GeoDataFrame(columns)
