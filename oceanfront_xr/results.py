"""Reading ``detect``'s result: the cells that its method judged, and the names of its fronts."""

import numpy as np
import xarray as xr

from oceanfront_xr.fields import Field, prepare

# The attribute of a result whose network judges one region only.
TRAINED_REGION = "trained_region"


def judged_gradient(fronts: xr.Dataset) -> Field:
    """The gradient, missing where a regional network or a user's mask gives no answer."""
    answer = fronts["front_mask"]
    if TRAINED_REGION in fronts.attrs:
        answer = fronts.get("front_probability", answer)
    if answer.dtype.kind == "f" and set(answer.dims) <= set(fronts["gradient"].dims):
        gradient = fronts["gradient"]
        judged = gradient.variable.where(answer.variable.notnull())
        fronts = fronts.assign(gradient=gradient.copy(deep=False, data=judged.data))
    return prepare(fronts, "gradient", "gradient")


def class_names(classes: xr.DataArray) -> dict[int, str]:
    """The classes of front by number, from the CF flags. 0 is the background."""
    names = str(classes.attrs.get("flag_meanings", "")).split()
    numbers = np.atleast_1d(classes.attrs.get("flag_values", range(len(names)))).tolist()
    return {int(number): name for number, name in zip(numbers, names, strict=False) if number}
