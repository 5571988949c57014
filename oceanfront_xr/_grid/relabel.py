"""Give new values an array's coordinates, quickly."""

import xarray as xr


def with_variable(like: xr.DataArray, variable: xr.Variable) -> xr.DataArray:
    """The variable, which has the array's dimensions, with its name and its coordinates.

    ``like.copy`` would rebuild every index, which takes longer than the gradient of a small map.
    Indexes never change, so they are shared.
    """
    coords = {name: each.copy(deep=False) for name, each in like._coords.items()}
    return like._replace(variable, coords, indexes=dict(like._indexes))
