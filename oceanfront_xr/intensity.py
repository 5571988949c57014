"""Front intensity over time, with what a mean inside a mask hides."""

import re
from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from oceanfront_xr._core.chunks import chunked_if_large
from oceanfront_xr._core.metadata import history, inherited
from oceanfront_xr._core.result import class_names, in_time_order, judged_gradient
from oceanfront_xr._core.scale import TAU, gain
from oceanfront_xr._grid.regions import feature_table, named_regions, region_mask
from oceanfront_xr._kernels.intensity_sums import Area, Sum, front_sums
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import Field

# A change under clouds counts if two steps share this much of the front, and it exceeds its
# sampling error, which is this many tau when they share half.
_LEAST_SHARED = 0.25
_SAMPLING_ERROR = 0.4
_STEP = "only_step"
_COLUMNS = "intensity", "front_area", "mean_gradient", "observed_share", "cloud_effect", "coverage"


def intensity(
    fronts: xr.Dataset, region: Any = None, *, weighted: bool = True, min_observed: float = 0.25
) -> xr.DataArray:
    """The mean gradient inside the front mask, over time.

    Without clouds this is the 3D U-Net paper's definition. A cell under or beside a cloud counts
    as the clearest of the three steps on either side saw it, so that a cloud over a strong front
    does not read as weakening.

    Parameters
    ----------
    fronts
        The result of ``detect``, or any Dataset with a ``front_mask`` and a ``gradient``.
    region
        ``(west, south, east, north)``, a boolean DataArray, a polygon, a GeoJSON file, or the name
        of a front in ``front_class``. A dict of these by name, a list of fronts' names, or a file
        of several features adds a ``region`` dimension.
    weighted
        Weight cells by their area. The paper does not.
    min_observed
        The share of the region's sea that must be observed for a value.

    Returns
    -------
    DataArray
        In the gradient's units and in order of time; NaN without a front. Its coordinates are
        ``front_area`` (km², of the observed sea), ``mean_gradient`` (of all the observed sea),
        ``observed_share`` (of the cells that any step observed), and ``cloud_effect``, the part
        of the change since the last step that comes from seeing other cells (NaN where clouds
        leave the change in doubt).

    Examples
    --------
    >>> from oceanfront_xr.simulation import simulate_coastal_sea
    >>> fronts = simulate_coastal_sea(days=5).front.detect()
    >>> fronts.front.intensity({"north": (0, 30, 8, 34), "south": (0, 26, 8, 30)}).dims
    ('time', 'region')
    """
    return intensity_and_coverage(fronts, region, weighted, min_observed)[0]


def intensity_and_coverage(
    fronts: xr.Dataset, region: Any, weighted: bool = True, min_observed: float = 0.25
) -> tuple[xr.DataArray, xr.Variable]:
    """``intensity``, and the share of the observed sea that is front."""
    fronts, time = in_time_order(fronts, "intensity()")
    if not 0 <= min_observed <= 1:
        raise InputError(f"min_observed is a share from 0 to 1, not {min_observed}.")
    field = judged_gradient(fronts)
    step_dim: Hashable | None = "time" if "time" in field.values.dims else None
    if time is not None and time.ndim:
        step_dim = time.dims[0]
    tau = TAU / gain(field.quantity, float(fronts.attrs.get("scale_km", field.grid.spacing_km)))
    if isinstance(region, str | Path) and not _is_name(region):
        region = feature_table(region)
    regions = None if _is_name(region) else named_regions(region)
    parts = []
    for each in [region] if regions is None else regions.values():
        mask = named_mask(fronts, field, each if _is_name(each) else None)
        sums = region_sums(field, mask, step_dim, None if _is_name(each) else each, weighted)
        parts.append(region_means(*sums, min_observed, tau))
    table = parts[0]
    if regions is not None:
        table = xr.concat(parts, "region").assign_coords(region=list(regions))
        table = table.transpose(..., "region")
    table = table if step_dim else table.isel({_STEP: 0})
    series = _described(table.drop_vars("coverage"), field, fronts, weighted, tau)
    return series, table["coverage"].variable


def _is_name(region: Any) -> bool:
    return isinstance(region, str) and not Path(region).suffix and not Path(region).is_file()


def named_mask(fronts: xr.Dataset, field: Field, name: str | None) -> xr.Variable:
    """The cells of every front, or of the one with this name."""
    mask = chunked_if_large(fronts["front_mask"]).variable
    mask = mask if mask.dtype == bool else mask > 0
    if name is not None:
        names = class_names(fronts["front_class"]) if "front_class" in fronts else {}
        wanted = re.sub(r"[\s_-]+", "_", name.strip().lower())
        number = next((number for number in names if names[number].lower() == wanted), None)
        if number is None:
            known = f"Use one of {list(names.values())}" if names else "Detect with 'china-seas'"
            raise InputError(
                f"There is no region file and no front named {name!r}. {known}, or give a GeoJSON "
                "file or a box."
            )
        mask = mask & (chunked_if_large(fronts["front_class"]).variable == number)
    if not set(mask.dims) <= set(field.values.dims):
        raise InputError(
            f"front_mask has dimensions {mask.dims}; gradient has {field.values.dims}."
        )
    return mask.set_dims(dict(field.values.sizes))


def region_sums(
    field: Field, mask: xr.Variable, step_dim: Hashable | None, region: Any, weighted: bool
) -> tuple[xr.Variable, xr.Variable]:
    """A region's sums, as (..., time, sum), and the area of its sea."""
    grid = field.grid
    window, inside = (slice(0, None), slice(0, None)), None
    if region is not None:
        inside = region_mask(region, grid, field.values)
        window = _extent(inside.any(axis=1), False), _extent(inside.any(axis=0), grid.x.periodic)
        inside = inside[window]
    wraps = grid.x.periodic and window[1] == slice(0, None)
    area = Area(grid.metrics, (window[0].start, window[1].start), inside, wraps, weighted)

    steps = step_dim or _STEP
    cubes = [grid.arrange(array)[(..., *window)] for array in (field.values.variable, mask)]
    cubes = [cube if step_dim else cube.set_dims((steps, *cube.dims)) for cube in cubes]
    cubes = [cube.transpose(..., steps, *grid.dims) for cube in cubes]
    arrays = [cube.data for cube in cubes]
    if any(isinstance(array, da.Array) for array in arrays):
        arrays = [da.asarray(array) for array in arrays]
    sums, sea_area = front_sums(arrays[0], arrays[1], area)

    dims = cubes[0].dims[:-2]
    return xr.Variable((*dims, "sum"), sums), xr.Variable(dims[:-1], sea_area)


def _extent(used: Any, periodic: bool) -> slice:
    """The indices in use and one more each side, where a cloud may lie."""
    first, last = np.flatnonzero(used)[[0, -1]].tolist()
    if periodic and (first == 0 or last == len(used) - 1):
        return slice(0, None)
    return slice(max(first - 1, 0), last + 2)


def region_means(
    sums: xr.Variable, sea_area: xr.Variable, min_observed: float, tau: float
) -> xr.Dataset:
    """The intensity, its companions, and ``coverage``, the share of the seen sea that is front."""
    # One task for all: on dask, building a graph of each operation takes longer than the sums.
    table = xr.apply_ufunc(
        partial(_means, min_observed=min_observed, tau=tau),
        sums,
        sea_area,
        input_core_dims=[sums.dims[-2:], []],
        output_core_dims=[[sums.dims[-2], "column"]],
        dask="parallelized",
        output_dtypes=[np.float64],
        dask_gufunc_kwargs={"output_sizes": {"column": len(_COLUMNS)}},
    )
    return xr.Dataset({name: table[..., column] for column, name in enumerate(_COLUMNS)})


def _means(sums: np.ndarray, sea_area: np.ndarray, min_observed: float, tau: float) -> np.ndarray:
    def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        return top / np.where(bottom > 0, bottom, np.nan)

    total = np.moveaxis(sums, -1, 0)
    last = np.s_[..., np.maximum(np.arange(total.shape[-1]) - 1, 0)]
    # Rounded, so that a whole sea is exactly 1 in whatever order its cells were added.
    observed_share = ratio(total[Sum.OBSERVED_AREA], np.expand_dims(sea_area, -1))
    observed_share = np.nan_to_num(observed_share).round(9)
    enough = (observed_share >= min_observed) & (observed_share > 0)
    whole_weight = total[Sum.FRONT_WEIGHT] + total[Sum.STAND_IN_WEIGHT]
    mean = ratio(total[Sum.FRONT] + total[Sum.STAND_IN], whole_weight)
    mean = np.where(enough & (total[Sum.FRONT_AREA] > 0), mean, np.nan)

    change = ratio(total[Sum.NOW], total[Sum.NOW_WEIGHT]) - ratio(
        total[Sum.BEFORE], total[Sum.BEFORE_WEIGHT]
    )
    shared = ratio(total[Sum.NOW_WEIGHT], whole_weight)
    # As for any sample of a finite population, the error falls to zero as the share nears one.
    is_clear = change**2 * shared >= (_SAMPLING_ERROR * tau) ** 2 * (1 - shared)
    cloud_effect = np.where(
        is_clear & (shared >= _LEAST_SHARED), mean - mean[last] - change, np.nan
    )
    hidden = total[Sum.HIDDEN_CELLS]
    front_area = np.where(enough, total[Sum.FRONT_AREA], np.nan)
    columns = {
        "intensity": mean,
        "front_area": front_area,
        "mean_gradient": np.where(enough, ratio(total[Sum.SEA], total[Sum.SEA_WEIGHT]), np.nan),
        "observed_share": observed_share,
        "cloud_effect": np.where((hidden == 0) & (hidden[last] == 0), 0.0, cloud_effect),
        "coverage": ratio(front_area, total[Sum.OBSERVED_AREA]),
    }
    return np.stack([columns[name] for name in _COLUMNS], axis=-1)


def _described(
    table: xr.Dataset, field: Field, fronts: xr.Dataset, weighted: bool, tau: float
) -> xr.DataArray:
    units, grid = field.quantity.gradient_units, field.grid
    companions = {
        "front_area": ("area of the fronts", "km2"),
        "mean_gradient": ("sea's mean gradient", units),
        "observed_share": ("share of the sea that was observed", "1"),
        "cloud_effect": ("part of the change since the last step that is due to clouds", units),
    }
    for name, (long_name, its_units) in companions.items():
        table[name].attrs = {"long_name": long_name, "units": its_units}
    off_map = {
        name: coordinate
        for name, coordinate in field.source.coords.variables.items()
        if not set(coordinate.dims) & set(grid.dims) and name not in table.variables
    }
    series = table.set_coords(list(companions)).assign_coords(off_map)["intensity"]
    series.attrs = {
        "long_name": "front intensity",
        "units": units,
        "quantity": field.quantity.name,
        "cell_methods": "area: mean",
        "default_tau": tau,
        **inherited(field.source),
        "history": history(fronts, "intensity", weighted=weighted),
    }
    return series
