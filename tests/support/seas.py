"""Small simulated seas with known answers."""

import numpy as np
import xarray as xr
from scipy import ndimage

KM_PER_DEGREE = 6371 * np.pi / 180


def sea(values, south=30.025, west=120.025, step=0.05, name="sst", units="degC"):
    """Values, of two dimensions or of three with daily time first, on a regular grid."""
    values = np.asarray(values)
    coords = {
        "lat": south + step * np.arange(values.shape[-2]),
        "lon": west + step * np.arange(values.shape[-1]),
    }
    if values.ndim == 3:
        coords = {"time": xr.date_range("2020-01-01", periods=len(values))} | coords
    return xr.DataArray(values, coords, list(coords), name, {"units": units} if units else {})


def turbulence(shape, seed=0, grain=6, strength=3.5):
    """Smooth random SST, periodic, whose gradient at 0.05 degree is about this many K/(100 km)."""
    white = np.random.default_rng(seed).standard_normal(shape)
    smooth = ndimage.gaussian_filter(white, grain, mode="wrap", axes=(-2, -1))
    return (20 + smooth / smooth.std() * grain * strength * 0.055).astype(np.float32)


def with_clouds(values, seed=1):
    cloud = ndimage.gaussian_filter(
        np.random.default_rng(seed).random(values.shape), 4, axes=(-2, -1)
    )
    return np.where(cloud > np.quantile(cloud, 0.8), np.nan, values)


def zonal_front(rows=80, columns=80, jump=4.0, width=4.0):
    """A tanh step of ``jump`` kelvin along the middle row, ``width`` cells wide."""
    profile = 20 + jump / 2 * np.tanh((np.arange(rows) - rows // 2) / width)
    return np.repeat(profile[:, None], columns, axis=1)


def curvilinear(values, latitude, longitude):
    coords = {"lat": (("j", "i"), latitude), "lon": (("j", "i"), longitude)}
    return xr.DataArray(values, coords, ("j", "i"), "sst", {"units": "degC"})


def assert_same_fronts(found, expected):
    """Equal but for float32 rounding, which may tip a cell that lies on the threshold."""
    np.testing.assert_allclose(found.gradient, expected.gradient, atol=2e-3, rtol=1e-4)
    differences = np.abs(found.front_probability.values - expected.front_probability.values)
    assert (differences > 0.005).mean() < 2e-4
    assert expected.front_mask.values.sum() > 100
    assert (found.front_mask.values != expected.front_mask.values).mean() < 2e-4


def packed(values):
    """Rounded to 0.01 K, as products are, which makes many neighbours equal."""
    return np.round(values.astype(float), 2)


def mask(sst, method, **options):
    return sst.front.detect(method, **options).front_mask
