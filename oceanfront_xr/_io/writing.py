"""Write a Dataset as NetCDF or zarr."""

import warnings
from pathlib import Path

import xarray as xr

from oceanfront_xr._core.blocks import CELLS_AT_ONCE
from oceanfront_xr._io.atomic import replacing


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """Write NetCDF or zarr, by the path's suffix."""
    dataset = _portable(dataset)
    with replacing(path) as temporary:
        if path.suffix.lower() == ".zarr":
            regular = {dim: max(sizes) for dim, sizes in dataset.chunksizes.items()}
            dataset = dataset.chunk(regular) if regular else dataset
            # xarray warns of a store without consolidated metadata, and zarr of one with it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Consolidated metadata")
                dataset.to_zarr(temporary)
        else:
            encoding = {
                name: {"zlib": True, "complevel": 1, "chunksizes": _file_chunks(array)}
                for name, array in dataset.data_vars.items()
                if array.ndim >= 2
            }
            dataset.to_netcdf(temporary, engine="netcdf4", encoding=encoding)


def _portable(dataset: xr.Dataset) -> xr.Dataset:
    """The Dataset with loaded coordinates that keep nothing of the file they came from."""
    dataset = dataset.drop_encoding()
    for name in dataset.coords:
        variable = dataset.variables[name].load()
        variable.attrs = {
            key: value
            for key, value in variable.attrs.items()
            if not key.startswith(("_", "valid_")) and key not in ("bounds", "actual_range")
        }
    return dataset


def _file_chunks(array: xr.DataArray) -> tuple[int, ...]:
    """File chunks that line up with dask's, so that none is compressed twice."""
    sizes = array.shape if array.chunks is None else tuple(map(max, array.chunks))
    room, chunks = CELLS_AT_ONCE, []
    for size in reversed(sizes):
        chunks.append(max(min(size, room), 1))
        room //= chunks[-1]
    return tuple(reversed(chunks))
