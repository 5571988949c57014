"""Write a Dataset as NetCDF or zarr."""

import warnings
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import xarray as xr

from oceanfront_xr._core.blocks import CELLS_AT_ONCE
from oceanfront_xr._core.time import find_time
from oceanfront_xr._io.atomic import replacing
from oceanfront_xr._io.conventions import conforming


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """Write NetCDF or zarr, by the path's suffix."""
    dataset = conforming(dataset)
    with replacing(path) as temporary:
        if path.suffix.lower() == ".zarr":
            regular = {dim: max(sizes) for dim, sizes in dataset.chunksizes.items()}
            dataset = dataset.chunk(regular) if regular else dataset
            # xarray warns of a store without consolidated metadata, and zarr of one with it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Consolidated metadata")
                dataset.to_zarr(temporary)
        else:
            _write_netcdf(dataset, temporary)


def _write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    encoding: dict[Hashable, dict[str, Any]] = {
        name: {"zlib": True, "complevel": 1, "chunksizes": _file_chunks(array)}
        for name, array in dataset.data_vars.items()
        if array.ndim >= 2
    }
    for name, index in dataset.indexes.items():
        # CF's axes are numbers without gaps, so names are stored as characters.
        encoding[name] = (
            {"dtype": "S1"} if index.inferred_type == "string" else {"_FillValue": None}
        )
    # Only as the record dimension may time come before regions, or a swath's rows and columns.
    time = find_time(dataset)
    records = () if time is None else time.dims
    dataset.to_netcdf(path, engine="netcdf4", encoding=encoding, unlimited_dims=records)


def _file_chunks(array: xr.DataArray) -> tuple[int, ...]:
    """File chunks that line up with dask's, so that none is compressed twice."""
    sizes = array.shape if array.chunks is None else tuple(map(max, array.chunks))
    room, chunks = CELLS_AT_ONCE, []
    for size in reversed(sizes):
        chunks.append(max(min(size, room), 1))
        room //= chunks[-1]
    return tuple(reversed(chunks))
