"""The simulated ocean and instrument, as labelled arrays."""

import numpy as np
import xarray as xr

from oceanfront_xr._core.result import FILE_MASK
from oceanfront_xr._core.sea import with_file_mask
from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import prepare
from oceanfront_xr.simulation.coastal import as_product
from oceanfront_xr.simulation.instrument import Instrument

_SMALLEST_SIDE, _LARGEST_SIDE = 32, 512
_MOST_CELLS = 2**28


def simulate_ocean(
    days: int = 30, *, size: int = 160, start: str = "2020-01-01", seed: int = 0
) -> xr.DataArray:
    """Simulated, noise-free daily SST of a turbulent sea; it is no real place.

    Eddies and filaments stir the temperature. The seed also decides whether there is a jet, a coast
    with upwelling, and tidal fronts. At the default size, 30 days take about a second.

    Parameters
    ----------
    days, start
        The length of the record, and its first date.
    size
        How many cells of 0.05 degree make a side, from 32 to 512. The sea lies on the equator,
        where they are square, but its currents are those of middle latitudes.

    Examples
    --------
    >>> dict(simulate_ocean(days=3, size=48).sizes)
    {'time': 3, 'lat': 48, 'lon': 48}
    """
    if not _SMALLEST_SIDE <= size <= _LARGEST_SIDE:
        raise InputError(f"size must be {_SMALLEST_SIDE} to {_LARGEST_SIDE} cells, not {size}.")
    most = _MOST_CELLS // size**2
    if not 1 <= days <= most:
        raise InputError(f"At this size, days must be from 1 to {most}, not {days}.")
    # It needs torch, which the rest of this package can do without.
    from oceanfront_xr.simulation.ocean import run_ocean

    dates = np.datetime64(start, "ns") + np.arange(days) * np.timedelta64(1, "D")
    sst, land = run_ocean(np.random.default_rng(seed), days, size)
    sst[:, land] = np.nan
    product = as_product(sst, dates, south=-0.05 * (size // 2))
    # No chart has this land, so without a mask it would pass for cloud.
    return with_file_mask(product, [("land", xr.Variable(("lat", "lon"), land))])


def observe(
    truth: xr.DataArray,
    instrument: Instrument,
    *,
    cloudy: xr.DataArray | None = None,
    seed: int = 0,
) -> xr.DataArray:
    """A clean field, simulated or real, as a simulated instrument would see it.

    Parameters
    ----------
    truth
        It is read into memory. What is missing in it stays missing, and gets no cold rim. With
        clouds, the coordinate ``file_mask`` marks the cells that it always lacks as land.
    cloudy
        True where there is cloud, on the same grid: real masks in place of simulated ones.
    seed
        Another seed gives other noise and other clouds.

    Examples
    --------
    >>> truth = simulate_ocean(days=3, size=48)
    >>> seen = observe(truth, Instrument(noise=0.2, clouds=0.4))
    >>> round(float((seen - truth).std()), 1)
    0.2
    """
    grid = prepare(truth).grid
    maps = truth.transpose(..., grid.y.dim, grid.x.dim)
    scenes = maps.values.reshape(-1, *maps.shape[-2:])
    hidden = None
    if cloudy is not None:
        try:
            cloudy = xr.align(cloudy, maps, join="exact")[0].broadcast_like(maps)
            hidden = cloudy.transpose(*maps.dims).values.astype(bool).reshape(scenes.shape)
        except ValueError as error:
            raise InputError(
                f"cloudy must have the field's own cells and days ({error}). Use "
                "cloudy.reindex_like(truth, method='nearest')."
            ) from error
    seen = instrument.see(scenes, np.random.default_rng(seed), hidden)
    product = maps.copy(data=seen.reshape(maps.shape)).drop_encoding().transpose(*truth.dims)
    if FILE_MASK in truth.coords or np.array_equal(np.isnan(seen), np.isnan(scenes)):
        return product
    # Only here is it known which gaps are the new clouds.
    land = xr.Variable(maps.dims[-2:], np.isnan(scenes).all(axis=0))
    return with_file_mask(product, [("land", land)])
