"""The 3D U-Net paper's scaling of a gradient, and its colour image."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from oceanfront_xr._core.blocks import CELLS_IN_CACHE, even_parts, run_on_threads
from oceanfront_xr._core.metadata import history
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import prepare
from oceanfront_xr.gradient import from_magnitude, label_gradient


def normalize(data: xr.DataArray | xr.Dataset, vmin: float = 0, vmax: float = 20) -> xr.DataArray:
    """The gradient scaled to 0-1 between fixed bounds, and clipped there.

    The bounds, in the gradient's units, stay in the attributes, so ``detect`` can undo the scaling.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> float(simulate_coastal_sea(days=2).front.gradient().front.normalize(vmax=5).max())
    1.0
    """
    if not vmin < vmax:
        raise InputError(f"vmin ({vmin}) must be less than vmax ({vmax}).")
    field = prepare(data)
    (scaled,) = from_magnitude(field, partial(_scale, float(vmin), float(vmax)))
    label_gradient(scaled, field).attrs |= {
        "long_name": f"normalized {scaled.attrs['long_name']}",
        "units": "1",
        "normalized_range": [float(vmin), float(vmax)],
        "history": history(scaled, "normalize", vmin=vmin, vmax=vmax),
    }
    return scaled


def heatmap(data: xr.DataArray | xr.Dataset, cmap: str = "jet") -> xr.DataArray:
    """The normalized gradient as a uint8 image with a last dimension ``rgb``; white is no data.

    Input that is not normalized yet gets ``normalize``'s default bounds.

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> simulate_coastal_sea(days=2).front.gradient().front.heatmap().dims
    ('time', 'lat', 'lon', 'rgb')
    """
    from matplotlib import colormaps

    if cmap not in colormaps:
        raise InputError(f"Unknown colour map {cmap!r}. Use a matplotlib name such as 'viridis'.")
    colours = colormaps[cmap].with_extremes(bad="white")
    is_scaled = isinstance(data, xr.DataArray) and "normalized_range" in data.attrs
    scaled = data if is_scaled else normalize(data)
    image = xr.apply_ufunc(
        partial(_coloured, colours),
        scaled,
        output_core_dims=[["rgb"]],
        dask="parallelized",
        output_dtypes=[np.uint8],
        dask_gufunc_kwargs={"output_sizes": {"rgb": 3}},
    )
    image.attrs = {
        "long_name": "gradient heatmap",
        "history": history(scaled, "heatmap", cmap=cmap),
    }
    return image.rename("heatmap").assign_coords(rgb=["red", "green", "blue"])


def _scale(vmin: float, vmax: float, gradient: np.ndarray) -> None:
    gradient -= vmin
    gradient /= vmax - vmin
    gradient.clip(0, 1, out=gradient)


def _coloured(colours: Callable[..., np.ndarray], scaled: np.ndarray) -> np.ndarray:
    cells, image = scaled.ravel(), np.empty((scaled.size, 4), np.uint8)

    def colour(part: range) -> None:
        image[part.start : part.stop] = colours(cells[part.start : part.stop], bytes=True)

    colours(0)  # A colour map fills its table on first use, which threads must not race to do.
    run_on_threads(colour, even_parts(range(len(cells)), CELLS_IN_CACHE))
    return image.reshape(*scaled.shape, 4)[..., :3]
