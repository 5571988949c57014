"""Each fault of the simulated instrument has the size that it is given."""

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from seas import sea, turbulence

from oceanfront_xr import InputError
from oceanfront_xr.simulation import Instrument, observe

FLAT = sea(np.full((30, 64, 64), 20.0))


def error(**faults):
    return observe(FLAT, Instrument(**faults)) - FLAT


def test_a_perfect_instrument_changes_nothing():
    sst = sea(turbulence((2, 20, 30))).transpose("lon", "time", "lat")
    xr.testing.assert_identical(observe(sst, Instrument()), sst)


@pytest.mark.parametrize("fault", ["noise", "stripes", "bias"])
def test_errors_have_their_standard_deviation(fault):
    assert float(error(**{fault: 0.2}).std()) == pytest.approx(0.2, rel=0.05)


def test_errors_have_their_shapes():
    def likeness(maps):
        return float(xr.corr(maps, maps.shift(lon=1)))

    assert abs(likeness(error(noise=0.2))) < 0.02
    assert likeness(error(noise=0.2, noise_length=1)) == pytest.approx(np.exp(-1 / 4), abs=0.02)
    assert (error(stripes=0.2).std("lon") < 1e-6).all()
    assert all(len(np.unique(day)) == 2 for day in error(seams=1).values)
    steps = observe(FLAT, Instrument(noise=1, packing=0.25)) * 4
    assert (steps == steps.round()).all()


def test_blur_damps_a_wave_as_a_gaussian_does_and_keeps_the_coast():
    wave = sea(20 + np.sin(np.arange(96) * 2 * np.pi / 16) * np.ones((40, 1)))
    wave[:5] = np.nan
    seen = observe(wave, Instrument(blur=2))
    assert float(seen[:, 20:-20].max()) - 20 == pytest.approx(np.exp(-(np.pi**2) / 32), abs=0.01)
    assert (seen.isnull() == wave.isnull()).all()


def test_clouds_hide_their_share_and_partly_last():
    cloudy = observe(sea(np.full((300, 32, 32), 20.0)), Instrument(clouds=0.4)).isnull() * 1.0
    assert float(cloudy.mean()) == pytest.approx(0.4, abs=0.06)
    assert 0.15 < xr.corr(cloudy, cloudy.shift(time=1)) < 0.5


def test_a_rim_cools_the_two_cells_beside_a_given_cloud_and_none_beside_land():
    cloudy = (FLAT.lon > FLAT.lon[40]) & (FLAT.lat > FLAT.lat[20])
    cooling = FLAT - observe(FLAT.where(FLAT.lon > FLAT.lon[5]), Instrument(rim=1), cloudy=cloudy)
    distance = ndimage.distance_transform_edt(~cloudy.transpose("lat", "lon").values)
    first, second = (cooling.values[:, distance == cells] for cells in (1, 2))
    assert np.isnan(cooling.values[:, distance == 0]).all()
    assert 0.9 < first.max() <= 1
    assert second.mean() == pytest.approx(first.mean() / 2, rel=0.1)
    assert np.nanmax(np.abs(cooling.values[:, distance >= 3])) == 0


def test_mistakes_are_named():
    with pytest.raises(InputError, match="clouds must be from 0 to 1"):
        Instrument(clouds=40)
    with pytest.raises(InputError, match="field's own cells"):
        observe(FLAT, Instrument(), cloudy=FLAT[:, 1:] > 0)
