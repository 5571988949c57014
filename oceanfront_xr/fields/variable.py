"""Choose the variable to analyse, and its surface level."""

import re
from collections.abc import Hashable

import numpy as np
import xarray as xr

from oceanfront_xr._core.quantities import KNOWN, TEMPERATURE, is_gradient, quantity_of, words
from oceanfront_xr._grid.coordinates import spans_map
from oceanfront_xr.errors import InputError

_ANOMALY = re.compile(r"\b(anom\w*|ssta|deviation|difference|tendency|trend)\b")
_SIDE_PRODUCT = re.compile(
    r"\b(err\w*|uncertainty|std\w*|standard deviation|variance|bias|sses|count|dtime|dt analysis"
    r"|amplitude|cool skin|bottom\w*|floor|air|t2m|d2m|dewpoint|2 metre|ice|soil|climatolog\w*"
    r"|anc|ancillary|mask|flags?|quality|qual|probability|bnds|bounds)\b"
)
_SURFACE = re.compile(r"\b(sst|tos|sea surface|sss|sos)\b")
_USUAL_NAME = re.compile(r"sst|analysed sst|sea surface temperature|tos|thetao|temp|chlor a|chl")
_VERTICAL = re.compile(
    r"depth\w*|k|nz|z[lt]?|zlev|z_\w+|lev(el)?s?|olevel|s_rho|sigma|layer|altitude|st_ocean|pres(sure)?",
    re.IGNORECASE,
)


def choose_variable(dataset: xr.Dataset, name: Hashable | None) -> xr.DataArray:
    """The named variable, or the one that a user who names none must mean."""
    if name is not None:
        if name not in dataset.data_vars:
            raise InputError(
                f"There is no variable {name!r}. Choose one of {list(dataset.data_vars)}."
            )
        return dataset[name]
    arrays = [array for array in dataset.data_vars.values() if array.dtype.kind in "fiu"]
    candidates = (
        [array for array in arrays if array.ndim >= 2 and spans_map(array)]
        or [array for array in arrays if array.ndim >= 2]
        or arrays
    )
    if not candidates:
        raise InputError(
            f"The Dataset has no numeric variable to analyse (it has {list(dataset.data_vars)})."
        )
    ranks = [_rank(array) for array in candidates]
    best = [array for array, rank in zip(candidates, ranks, strict=True) if rank == min(ranks)]
    if len(best) > 1:
        names = [array.name for array in best]
        raise InputError(
            f"Any of {names} could be the field to analyse. Name one: variable={names[0]!r} "
            f"(--variable {names[0]} on the command line)."
        )
    return best[0]


def is_anomaly(variable: xr.DataArray) -> bool:
    return bool(_ANOMALY.search(words(variable, "standard_name", "long_name")))


def _rank(variable: xr.DataArray) -> tuple[int, ...]:
    """Lower is better: a field before its by-products, and temperature before other fields."""
    description = words(variable, "standard_name", "long_name")
    quantity = quantity_of(variable)
    flags = {"flag_values", "flag_masks"} & variable.attrs.keys()
    gradient = is_gradient(variable)
    recognised = quantity in KNOWN and (
        gradient or "units" in variable.attrs or bool(re.search(KNOWN[quantity], description))
    )
    # Long names are prose: "SST under ice, bias corrected" must not lose to salinity.
    by_product = bool(flags or _SIDE_PRODUCT.search(words(variable, "standard_name")))
    by_product |= "ancillary" in description
    return (
        by_product,
        is_anomaly(variable),
        list(KNOWN).index(quantity) if recognised else len(KNOWN),
        bool(_SIDE_PRODUCT.search(description)),
        gradient,
        not _SURFACE.search(description),
        not (quantity is TEMPERATURE and "sea_" in variable.attrs.get("standard_name", "")),
        not _USUAL_NAME.fullmatch(words(variable)),
    )


def surface_level(data: xr.DataArray) -> dict[Hashable, int]:
    """The index of the surface along each vertical dimension."""
    levels = {}
    for dim in data.dims:
        coordinate = data.coords.variables.get(dim)
        attrs = {} if coordinate is None else coordinate.attrs
        if not (
            _VERTICAL.fullmatch(str(dim))
            or "Z" in (attrs.get("axis"), attrs.get("cartesian_axis"))
            or attrs.get("standard_name") == "depth"
            or "positive" in attrs
        ):
            continue
        if coordinate is None:
            levels[dim] = -1 if dim == "s_rho" else 0
        elif str(attrs.get("positive")).lower() == "up" or dim == "s_rho":
            levels[dim] = int(np.argmax(coordinate.values))
        else:
            levels[dim] = int(np.argmin(np.abs(coordinate.values)))
    return levels
