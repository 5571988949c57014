"""What the science needs of a result survives xarray's operations and a round trip to a file."""

import numpy as np
import pytest
import xarray as xr

from oceanfront_xr import InputError
from oceanfront_xr.simulation import simulate_coastal_sea

REBUILDS = {
    "variables": lambda fronts: xr.Dataset({name: fronts[name] for name in fronts}),
    "two variables": lambda fronts: fronts[["front_mask", "gradient"]],
    "no attributes": lambda fronts: fronts[["front_mask", "gradient"]].drop_attrs(),
    "file": lambda fronts: xr.open_dataset(fronts.to_netcdf()).load().drop_attrs(deep=False),
}


@pytest.fixture(scope="module")
def regional():
    """A simulated sea stretched over the China seas, and beyond them."""
    sea = simulate_coastal_sea(days=2).interpolate_na("lon", "nearest", fill_value="extrapolate")
    sst = (2 * sea).assign_coords(lon=117 + 2 * sea.lon, lat=22 + 2.5 * (sea.lat - 26))
    return sst.assign_attrs(sea.attrs)[:, ::-1].front.detect("china-seas")


@pytest.mark.slow
@pytest.mark.parametrize("rebuild", REBUILDS.values(), ids=REBUILDS)
def test_cells_that_a_network_never_looked_at_stay_unobserved(regional, rebuild):
    looked_at = regional.front_probability.notnull().all("time")
    assert 0.2 < looked_at.mean() < 0.8
    rebuilt = rebuild(regional)
    np.testing.assert_array_equal(rebuilt.front.frequency().notnull(), looked_at)
    xr.testing.assert_equal(rebuilt.front.intensity(), regional.front.intensity())
    xr.testing.assert_equal(rebuilt.front.distance(), regional.front.distance())


@pytest.mark.slow
def test_a_result_without_the_coordinate_is_read_by_its_probability_or_refused(regional):
    plain = regional.drop_vars("trained_region")
    xr.testing.assert_equal(plain.drop_attrs().front.frequency(), regional.front.frequency())
    with pytest.raises(InputError, match="front_probability"):
        plain[["front_mask", "gradient"]].front.frequency()


@pytest.mark.parametrize("rebuild", REBUILDS.values(), ids=REBUILDS)
def test_the_scale_of_detection_still_sets_tau(rebuild):
    fronts = simulate_coastal_sea(days=2).front.detect("belkin-oreilly", scale=25)
    expected = 0.5 / (25 / 5.56) ** 0.22
    assert rebuild(fronts).front.intensity().default_tau == pytest.approx(expected, rel=1e-3)


def test_fronts_of_several_scales_are_refused_and_a_new_detection_has_its_own():
    sst = simulate_coastal_sea(days=2)
    days = [day.front.detect("canny", scale=km) for day, km in zip(sst, (12, 25), strict=True)]
    with pytest.raises(InputError, match="several scales"):
        xr.concat(days, "time", coords="different", compat="equals").front.intensity()
    assert "scale_km" not in days[0].gradient.front.detect("threshold").coords
