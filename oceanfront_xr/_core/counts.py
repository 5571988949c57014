"""Unpack 8-bit and 16-bit counts in one pass, by looking up each in a table of them all."""

from functools import partial

import dask.array as da
import numpy as np
import xarray as xr

from oceanfront_xr._core.blocks import Block, Output, Plan, map_blocks
from oceanfront_xr._core.chunks import CELLS_PER_TASK
from oceanfront_xr._kernels.compiling import kernel


def decoded(variable: xr.DataArray) -> xr.DataArray:
    """What ``xarray.decode_cf`` gives, which takes four passes on one core."""
    dataset, dtype = variable.to_dataset(name="packed"), variable.dtype
    is_held = variable.variable._in_memory or isinstance(variable.variable._data, da.Array)
    if dtype.kind in "iu" and dtype.itemsize <= 2 and is_held and variable.size >= CELLS_PER_TASK:
        counts = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)
        dataset["table"] = xr.Variable("every count", counts, variable.attrs, variable.encoding)
    dataset = xr.decode_cf(dataset)
    values = dataset["packed"]
    if "table" in dataset.data_vars and values.dtype.kind == "f":
        fill = partial(_fill_block, dataset.variables["table"].values)
        (values.data,) = map_blocks(fill, [variable.data], [Output(values.dtype)], Plan())
    values.name = variable.name
    return values


def _fill_block(table: np.ndarray, block: Block) -> None:
    (counts,), (values,) = block.own_inputs(), block.own_outputs()
    _look_up(table, counts.ravel().view(f"u{counts.itemsize}"), values.reshape(-1))


@kernel
def _look_up(table: np.ndarray, counts: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(counts)):
        values[i] = table[counts[i]]
