"""Arrays that are still on disk: chunk the large ones, so that none is read whole."""

import dask
import numpy as np
import xarray as xr

_LARGEST_READ_WHOLE = 256 * 2**20
_CHUNK_SIZE = "32MiB"


def chunked_if_large(array: xr.DataArray) -> xr.DataArray:
    """An array that is still on disk and too large to read whole, as a dask array."""
    if array.chunks is not None or array.variable._in_memory or array.nbytes < _LARGEST_READ_WHOLE:
        return array
    return _chunk_maps(array)


def chunk_dataset(dataset: xr.Dataset) -> xr.Dataset:
    """The Dataset with every map that is not yet a dask array made one."""
    return dataset.assign(
        {
            name: _chunk_maps(array).variable
            for name, array in dataset.data_vars.items()
            if array.ndim >= 2 and array.chunks is None and array.dtype.kind in "fiu"
        }
    )


def _chunk_maps(array: xr.DataArray) -> xr.DataArray:
    """Chunk along the leading dimensions first, so that maps stay whole where they fit."""
    scene_bytes = array.dtype.itemsize * int(np.prod(array.shape[-2:]))
    whole_maps = scene_bytes <= dask.utils.parse_bytes(_CHUNK_SIZE)
    chunks = dict.fromkeys(array.dims[:-2], "auto" if whole_maps else 1)
    chunks |= dict.fromkeys(array.dims[-2:], -1 if whole_maps else "auto")
    with dask.config.set({"array.chunk-size": _CHUNK_SIZE}):
        return array.copy(deep=False, data=array.variable.chunk(chunks).data)
