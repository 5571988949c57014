"""``detect``: choose the method and describe its result."""

import math
import warnings
from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import xarray as xr

from oceanfront_xr.detectors.learned import BUNDLED, by_network, find_weights
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import Field, prepare
from oceanfront_xr.fields.preparation import InputKind
from oceanfront_xr.gradient import gradient_magnitude, label_gradient
from oceanfront_xr.grid.coordinates import grid_mapping
from oceanfront_xr.metadata import history
from oceanfront_xr.scale import (
    BEST_THRESHOLD,
    gain,
)


def detect(
    data: xr.DataArray | xr.Dataset,
    method: str | PathLike[str] = "default",
    *,
    variable: Hashable | None = None,
    input: InputKind = "auto",
    scale: float | None = None,
    sensitivity: float = 1.0,
    threshold: float | None = None,
    device: str = "auto",
    precision: Literal["auto", "float32"] = "auto",
) -> xr.Dataset:
    """Find fronts in a field, or in its gradient, one scene at a time.

    Parameters
    ----------
    method
        ``"default"`` (the bundled network), ``"threshold"``, or the path of a checkpoint.
    variable
        The Dataset's variable to use; see ``field``.
    input
        ``"gradient"`` or ``"field"``, where the units do not tell which the data are.
    scale
        The size in km of the cells that a network sees; by default 5.56 (0.05 degree). A finer
        grid is averaged to it, and a coarser one is used as it is.
    sensitivity
        Gradients count as this many times stronger: 2 finds fronts that are half as strong.
    threshold
        For ``method="threshold"``, in the gradient's units. By default 4.425 K/(100 km) at
        0.05 degree, following the grid and the sensitivity.
    device
        ``"auto"`` (a GPU if there is one), ``"cpu"`` or any torch device.
    precision
        ``"auto"`` runs the network in bfloat16 where the device has it, which is faster and
        agrees with ``"float32"`` at an IoU above 99.

    Returns
    -------
    Dataset
        On the input's grid: ``front_mask`` (False where there is no data), ``gradient`` and, from
        a network, ``front_probability`` (both NaN there).

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> list(simulate_coastal_sea(days=2).front.detect())
    ['front_mask', 'gradient', 'front_probability']
    """
    if not 0 < sensitivity < math.inf:
        raise InputError(f"sensitivity must be above 0, not {sensitivity}. The default is 1.")
    if method == "threshold":
        if scale is not None:
            raise InputError("method='threshold' has no scale. Coarsen the field first instead.")
        field = prepare(data, variable, input)
        variables, parameters = _by_threshold(field, threshold, sensitivity)
    else:
        weights = find_weights(method, ["threshold"])
        if threshold is not None:
            raise InputError("threshold is for method='threshold'. For a network, set sensitivity.")
        field = prepare(data, variable, input)
        variables, parameters = by_network(field, weights, scale, sensitivity, device, precision)

    if not field.quantity.calibrated and sensitivity == 1 and threshold is None:
        warnings.warn(
            f"The usual strength of fronts in {field.quantity.name!r} is unknown, so one unit "
            f"({field.quantity.units}) counts as one kelvin. Set sensitivity= to the kelvins "
            "that one unit is worth.",
            stacklevel=2,
        )
    mask = variables["front_mask"]
    mask.attrs = {"long_name": "front mask", "units": "1", **grid_mapping(field.source)}
    variables["gradient"] = label_gradient(variables["gradient"], field)
    name = str(method) if method in (*BUNDLED, "threshold") else Path(method).name
    parameters = {"method": name, "sensitivity": sensitivity} | parameters
    attrs = {
        "Conventions": "CF-1.11",
        "title": f"Fronts in {field.quantity.name}",
        **parameters,
        "history": history(field.source, "detect", method=name, sensitivity=sensitivity),
    }
    return xr.Dataset({key: array.variable for key, array in variables.items()}, mask.coords, attrs)


def _by_threshold(
    field: Field, threshold: float | None, sensitivity: float
) -> tuple[dict[str, xr.DataArray], dict[str, Any]]:
    if threshold is None:
        threshold = BEST_THRESHOLD / (sensitivity * gain(field.quantity, field.grid.spacing_km))
    elif not 0 <= threshold < math.inf:
        raise InputError(f"threshold must be a gradient of 0 or more, not {threshold}.")
    gradient = gradient_magnitude(field)
    return {"front_mask": gradient >= float(threshold), "gradient": gradient}, {
        "threshold": threshold
    }
