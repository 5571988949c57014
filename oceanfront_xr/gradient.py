"""The horizontal gradient of a field, on the field's own grid."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from oceanfront_xr._core.blocks import Kernel, Tile, map_tiles
from oceanfront_xr._core.metadata import history, inherited
from oceanfront_xr._grid.coordinates import grid_mapping
from oceanfront_xr._kernels.sobel import Part, filled_sobel
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import Field, Reading, prepare

_CELLS_PER_TILE = 2**20


def gradient(
    data: xr.DataArray | xr.Dataset, variable: Hashable | None = None, *, components: bool = False
) -> xr.DataArray | xr.Dataset:
    """The filled Sobel gradient, in K/(100 km) for temperatures.

    A missing neighbour (land, cloud, beyond the edge) takes the centre's value, which weakens the
    gradient there: cut a region with a margin and crop afterwards. A global grid wraps in
    longitude. A gradient is never differentiated again; it comes back in these units.

    Parameters
    ----------
    variable
        The Dataset's variable to use; see ``field``.
    components
        Also give ``eastward_gradient``, ``northward_gradient`` and ``direction`` (towards higher
        values, in degrees clockwise from north; NaN where the field is flat).

    Returns
    -------
    DataArray, or a Dataset with ``components``
        float32, NaN where the field is missing.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> simulate_coastal_sea(days=2).front.gradient().attrs["units"]
    'K/(100 km)'
    """
    if not components:
        return gradient_magnitude(prepare(data, variable))
    field = prepare(data, variable)
    if field.is_gradient:
        raise InputError("A gradient's magnitude has no components. Pass the field itself.")

    magnitude, east, north = _in_tiles(field, _fill_parts, (np.float32,) * len(Part))
    units = field.quantity.gradient_units
    direction = (xr.ufuncs.degrees(xr.ufuncs.arctan2(east, north)) % 360).where(magnitude > 0)
    return xr.Dataset(
        {
            "gradient": label_gradient(magnitude, field),
            "eastward_gradient": east.assign_attrs(long_name="eastward gradient", units=units),
            "northward_gradient": north.assign_attrs(long_name="northward gradient", units=units),
            "direction": direction.assign_attrs(
                long_name="direction of increase, clockwise from north", units="degree"
            ),
        }
    )


def gradient_magnitude(field: Field) -> xr.DataArray:
    if field.is_gradient:
        return label_gradient(field.values.astype(np.float32), field)
    return label_gradient(_in_tiles(field, fill_magnitude, (np.float32,))[0], field)


def from_magnitude(field: Field, finish: Callable[..., Any], *dtypes: type) -> list[xr.DataArray]:
    """The magnitude and arrays of these types, once ``finish`` has written into them.

    It gets them a tile at a time, on all cores and while they are in cache.
    """
    return _in_tiles(field, partial(_fill_and_finish, finish=finish), (np.float32, *dtypes))


def fill_magnitude(tile: Tile, reading: Reading, output: int = 0) -> None:
    if reading.is_gradient:
        tile.output(output)[...] = tile.own_values()
    else:
        filled_sobel(tile, reading.grid, reading.screen, Part.MAGNITUDE, output)


def label_gradient(magnitude: xr.DataArray, field: Field) -> xr.DataArray:
    """Give a new array of gradients its name and attributes, and nothing of the input's packing."""
    attrs: dict[str, Any] = {
        "long_name": f"magnitude of the {field.quantity.name} gradient",
        "units": field.quantity.gradient_units,
        "quantity": field.quantity.name,
        "history": history(field.source, "gradient"),
        **grid_mapping(field.source),
        **inherited(field.source),
    }
    if "flags_applied" in field.source.attrs:
        attrs["flags_applied"] = field.source.attrs["flags_applied"]
    magnitude.name, magnitude.attrs, magnitude.encoding = "gradient", attrs, {}
    return magnitude


def _in_tiles(
    field: Field, fill: Callable[..., None], dtypes: tuple[type, ...]
) -> list[xr.DataArray]:
    width, halo = field.grid.x.size, 0 if field.is_gradient else 1
    kernel = Kernel(
        partial(fill, reading=field.reading),
        dtypes,
        halo=(halo, halo),
        tile_shape=(_CELLS_PER_TILE // width, width),
        cells_per_tile=_CELLS_PER_TILE,
    )
    return map_tiles(kernel, field.values, field.grid)


def _fill_parts(tile: Tile, reading: Reading) -> None:
    for part in Part:
        filled_sobel(tile, reading.grid, reading.screen, part, output=part)


def _fill_and_finish(tile: Tile, reading: Reading, finish: Callable[..., Any]) -> None:
    fill_magnitude(tile, reading)
    finish(*map(tile.output, range(len(tile.outputs))))
