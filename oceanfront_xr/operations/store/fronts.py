"""Stored days as a result in memory, for the series and the tracks."""

import math
from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr._core.chunks import CELLS_AT_ONCE, even_parts
from oceanfront_xr._core.result import is_regional
from oceanfront_xr._core.time import as_times
from oceanfront_xr._io.store.reading import with_method_coordinates
from oceanfront_xr.operations.store.writer import Writer


def fronts_of(writer: Writer, rows: range, *more: str) -> xr.Dataset:
    """The masks and gradients of consecutive stored days, in memory."""
    variables = {}
    for name in dict.fromkeys(("front_mask", "gradient", answer_name(writer), *more)):
        array = writer.arrays[name]
        cube = np.empty((len(rows), *array.shape), array.dtype)
        for step, row in enumerate(rows):
            writer.scene(name, row, cube[step : step + 1])
        variables[name] = xr.Variable(("time", *array.dims), cube, array.attrs)
    coordinates: dict[str, Any] = {name: writer.variable(name) for name in writer.manifest.grid}
    coordinates["time"] = as_times(writer.days[rows.start : rows.stop])
    fronts = xr.Dataset(variables, coordinates, writer.manifest.attrs)
    return with_method_coordinates(fronts, writer)


def in_parts(writer: Writer, rows: range) -> list[range]:
    """Stretches of stored days that are small enough to hold at once."""
    return even_parts(rows, max(CELLS_AT_ONCE // math.prod(writer.arrays["gradient"].shape), 4))


def answer_name(writer: Writer) -> str:
    """The map that is NaN wherever the method gave no answer."""
    is_partial = is_regional(xr.Dataset(attrs=writer.manifest.attrs))
    return "front_probability" if is_partial else "gradient"
