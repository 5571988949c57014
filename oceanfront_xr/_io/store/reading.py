"""Read a store: its whole days, where each came from, and its regions."""

import json
import math
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from oceanfront_xr._core.time import as_times
from oceanfront_xr._io.store.journal import read_manifest
from oceanfront_xr._io.store.snapshot import Snapshot

if TYPE_CHECKING:
    import geopandas

_CELLS_PER_CHUNK = 2**23


def open_store(path: str | PathLike[str], chunks: Any = None) -> xr.Dataset:
    """A store's whole days as they are now, whatever a run does meanwhile.

    Parameters
    ----------
    path
        The folder that ``oceanfront run`` writes.
    chunks
        By default a map is read when it is used. ``{}`` gives dask arrays of whole maps, and
        any other value goes to ``Dataset.chunk``.

    Returns
    -------
    Dataset
        The field and the variables of ``detect``, ``land``, each region's ``intensity`` and
        ``trend_label``, and each transect's ``position``. Times are midnight UTC. A store without
        a day gives an empty ``time`` and nothing else.

    Examples
    --------
    >>> from oceanfront_xr.operations.example import example_store
    >>> store = open_store(example_store())
    >>> store.intensity.dims, store.front_mask.dims
    (('time', 'region'), ('time', 'lat', 'lon'))
    """
    dataset = as_dataset(Snapshot(path))
    if chunks is None or not dataset.data_vars:
        return dataset
    if chunks == {}:
        chunks = {"time": max(_CELLS_PER_CHUNK // math.prod(dataset["land"].shape), 1)}
    maps = [name for name, array in dataset.data_vars.items() if array.ndim > 2]
    return dataset.assign(dataset[maps].chunk(chunks).data_vars)


def as_dataset(snapshot: Snapshot) -> xr.Dataset:
    names = [name for name in snapshot.arrays if "/" not in name]
    variables = {
        name: snapshot.variable(name) for name in names if name not in ("time", "complete")
    }
    attrs = dict(snapshot.manifest.get("attrs", {}))
    coordinates = {name: variables.pop(name) for name in attrs.pop("coordinates", "").split()}
    coordinates["time"] = xr.Variable("time", as_times(snapshot.days), {"standard_name": "time"})
    if variables:
        variables["land"] = variables["observed_days"] == 0
        variables["land"].attrs = {"long_name": "cell that no stored day observed"}
    return xr.Dataset(variables, coordinates, attrs)


def store_version(path: str | PathLike[str]) -> str:
    """A token that changes whenever the store does. It costs one small read.

    Examples
    --------
    >>> from oceanfront_xr.operations.example import example_store
    >>> store_version(example_store()) == store_version(example_store())
    True
    """
    manifest = read_manifest(Path(path).expanduser())
    return f"{manifest['generation']}-{manifest.get('committed', '')}"


def provenance(path: str | PathLike[str]) -> pd.DataFrame:
    """Where each stored day came from.

    Returns
    -------
    DataFrame
        By ``time``: ``source`` (file or address, without credentials), ``source_time`` (its time
        stamp), ``preliminary`` (the provider may still replace it), ``revision`` (how often its
        values changed), ``processed`` (UTC) and ``software``.

    Examples
    --------
    >>> from oceanfront_xr.operations.example import example_store
    >>> provenance(example_store()).revision.max().item()
    0
    """
    return provenance_table(Snapshot(path))


def provenance_table(snapshot: Snapshot) -> pd.DataFrame:
    def column(name: str, dtype: Any) -> np.ndarray:
        return snapshot.tables.get(f"provenance/{name}", np.empty(0, int)).astype(dtype)

    dtypes = {
        "source": object,
        "source_time": "datetime64[s]",
        "preliminary": bool,
        "revision": int,
        "processed": "datetime64[s]",
        "software": object,
    }
    index = pd.Index(as_times(snapshot.days), name="time")
    return pd.DataFrame({name: column(name, dtype) for name, dtype in dtypes.items()}, index)


def outlines(store: xr.Dataset) -> "geopandas.GeoDataFrame":
    """The regions and transects of an open store, to draw on its maps.

    Returns
    -------
    GeoDataFrame
        ``name``, ``kind`` (``region`` or ``transect``) and ``geometry``, with longitudes in the
        store's own convention. The whole map and the classes of a network have no row.

    Examples
    --------
    >>> from oceanfront_xr.operations.example import example_store
    >>> outlines(open_store(example_store())).kind.tolist()
    ['region', 'transect']
    """
    import geopandas
    import shapely

    from oceanfront_xr._grid import find_grid

    rows = []
    for kind in ("region", "transect"):
        for name, given in json.loads(store.attrs.get(f"{kind}s", "{}")).items():
            if kind == "transect":
                longitudes, latitudes = np.transpose(given)
                shape = shapely.linestrings(np.unwrap(longitudes, period=360), latitudes)
            elif isinstance(given, list):
                west, south, east, north = given
                shape = shapely.box(west, south, east if east >= west else east + 360, north)
            elif isinstance(given, dict):
                shape = shapely.geometry.shape(given)
            else:
                continue
            middle = np.nanmean(find_grid(store["gradient"]).longitude)
            turns = round((middle - shape.centroid.x) / 360)
            rows.append((name, kind, shapely.affinity.translate(shape, 360 * turns)))
    return geopandas.GeoDataFrame(rows, columns=["name", "kind", "geometry"], crs=4326)
