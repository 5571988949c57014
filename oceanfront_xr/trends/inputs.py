"""What every trend function starts from: the array, its time axis, and its series as rows."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from oceanfront_xr._core.blocks import even_parts, run_on_threads
from oceanfront_xr._core.chunks import chunked_if_large
from oceanfront_xr._core.metadata import inherited
from oceanfront_xr._core.result import has_fronts, judged_gradient
from oceanfront_xr._grid.coordinates import spans_map
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import field
from oceanfront_xr.fields.variable import choose_variable

_VALUES_PER_TASK = 2**17
_CHUNK_SIZE = "32MiB"
_LONGEST_NAME = 60


def choose_series(data: xr.DataArray | xr.Dataset, variable: Hashable | None) -> xr.DataArray:
    """The array whose trend is wanted: a Dataset's intensity, else its gradient, else its field."""
    if isinstance(data, xr.Dataset):
        dataset = data
        if variable is None:
            variable = next((name for name in ("intensity", "gradient") if name in dataset), None)
        # An intensity's companions, such as front_area, are coordinates.
        data = (
            dataset[variable] if variable in dataset.coords else choose_variable(dataset, variable)
        )
        if variable == "front_mask" and has_fronts(dataset):
            mask = chunked_if_large(data) > 0
            data = mask.astype(np.float32).where(judged_gradient(dataset).values.variable.notnull())
            data.attrs = {"long_name": "front frequency"}
        elif spans_map(data):
            data = field(dataset, data.name)
        data = data.assign_attrs(inherited(dataset) | data.attrs)
    elif variable not in (None, data.name):
        raise InputError(f"variable= chooses from a Dataset, but this is the array {data.name!r}.")
    if data.dtype.kind not in "fiub":
        raise InputError(f"A trend needs numbers, not {data.dtype}. Convert: data.astype(float).")
    if data.size == 0:
        raise InputError(f"There are no values: the sizes are {dict(data.sizes)}. Select more.")
    return chunked_if_large(data)


def map_series(
    function: Callable[..., np.ndarray], arrays: Sequence[xr.Variable], width: int
) -> Any:
    """Apply a function from float64 series x steps to series x ``width``, lazily for dask.

    The arrays have the same dimensions, with time last. Returns a bare array.
    """
    blocks = [array.data for array in arrays]
    if not any(isinstance(block, da.Array) for block in blocks):
        return _on_block(*blocks, function=function, width=width, run=run_on_threads)
    first = da.asarray(blocks[0])
    if len(first.chunks[-1]) > 1:
        whole_series = dict.fromkeys(range(first.ndim - 1), "auto") | {first.ndim - 1: -1}
        first = first.rechunk(whole_series, block_size_limit=_CHUNK_SIZE)  # type: ignore[arg-type]
    return da.map_blocks(
        _on_block,
        *(da.asarray(block).rechunk(first.chunks) for block in [first, *blocks[1:]]),
        function=function,
        width=width,
        chunks=(*first.chunks[:-1], (width,)),
        meta=np.empty((0,) * first.ndim),
    )


def _on_block(
    *blocks: np.ndarray, function: Callable[..., np.ndarray], width: int, run: Any = map
) -> np.ndarray:
    rows = [block.reshape(-1, block.shape[-1]) for block in blocks]
    result = np.empty((len(rows[0]), width))

    def fill(part: range) -> None:
        some = slice(part.start, part.stop)
        result[some] = function(*(np.array(each[some], np.float64, order="C") for each in rows))

    list(run(fill, even_parts(range(len(result)), _VALUES_PER_TASK // rows[0].shape[1])))
    return result.reshape(*blocks[0].shape[:-1], width)


def take(table: np.ndarray, index: xr.Variable, missing: Any) -> xr.Variable:
    """The table's entries at indices held as floats, and ``missing`` at a NaN."""
    table = np.append(table, np.array([missing], None if table.dtype.kind in "iu" else table.dtype))
    return xr.apply_ufunc(
        _take, index, kwargs={"table": table}, dask="parallelized", output_dtypes=[table.dtype]
    )


def _take(index: np.ndarray, table: np.ndarray) -> np.ndarray:
    return np.asarray(table[np.nan_to_num(index, nan=-1).astype(np.int64)], table.dtype)


def timeless_coordinates(data: xr.DataArray, dim: Hashable) -> dict[Hashable, xr.Variable]:
    """The coordinates that outlast a reduction over time."""
    return {name: each for name, each in data.coords.variables.items() if dim not in each.dims}


def naming(data: xr.DataArray) -> dict[str, str]:
    """Attributes that say what was analysed."""
    name = "values" if data.name is None else data.name
    long_name = str(data.attrs.get("long_name", ""))
    return {
        "quantity": long_name if 0 < len(long_name) <= _LONGEST_NAME else str(name),
        "quantity_units": str(data.attrs.get("units", "1")),
    }


def rate_units(units: str, period: str) -> str:
    """Units per day, year or decade, as UDUNITS reads them."""
    return f"{units}/{'(10 year)' if period == 'decade' else period}"


def check_alpha(alpha: float) -> None:
    if not 0 < alpha <= 0.5:
        raise InputError(f"alpha is the chance of a false alarm, such as 0.05, not {alpha}.")
