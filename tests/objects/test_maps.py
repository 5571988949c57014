"""Position, frequency, persistence and distance."""

import json

import numpy as np
import pytest
import shapely
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from shapes import as_fronts, band, km_between, regular, ridge, rotated

from oceanfront_xr import InputError

LON, LAT = regular()
NORTHWARD = [(122.3, 30.5), (122.3, 33.5)]


def speckled(lon, days, seed=0, level=0.6):
    """Random fronts and gaps, on days that span two years."""
    values = np.random.default_rng(seed).random((days, *lon.shape))
    values[values < 0.2] = np.nan
    fronts = as_fronts([lon.copy(data=day) for day in values], level)
    return fronts.assign_coords(time=xr.date_range("2020-11-20", periods=days, freq="3D"))


@pytest.mark.parametrize("grid", [regular, rotated])
@pytest.mark.parametrize("west", [120, 177.6])
def test_position_is_that_of_the_strongest_front_within_a_fraction_of_a_cell(grid, west):
    lon, lat = grid(west)
    places = np.linspace(32, 32.1, 7)
    fronts = as_fronts([band(lon, lat, y) + band(lon, lat, 31, peak=8) for y in places])
    found = fronts.front.position([(west + 2.3, 30.5), (west + 2.5 - 360, 33.5)])
    crossing = west + 2.3 + 0.2 * (places - 30.5) / 3
    np.testing.assert_allclose(found, km_between(west + 2.3, 30.5, crossing, places), atol=0.7)
    np.testing.assert_allclose(found.front_latitude, places, atol=0.006)
    np.testing.assert_allclose(found.front_longitude % 360, crossing, atol=0.001)


def test_position_is_lazy_and_takes_every_form_of_line(tmp_path, no_compute):
    fronts = as_fronts([band(LON, LAT, y) for y in (31, 32, 33)])
    expected = fronts.front.position(NORTHWARD)
    line = shapely.LineString(NORTHWARD)
    feature = {"type": "Feature", "geometry": line.__geo_interface__, "properties": {}}
    (tmp_path / "line.geojson").write_text(json.dumps(feature))
    with no_compute():
        lazy = fronts.isel(lat=slice(None, None, -1)).chunk(time=2, lat=30).front.position(line)
    xr.testing.assert_allclose(lazy.compute(), expected)
    for form in (feature, tmp_path / "line.geojson"):
        xr.testing.assert_identical(fronts.front.position(form), expected)
    alone = fronts.isel(time=1).front.position(line)
    xr.testing.assert_identical(alone.drop_vars("hopped"), expected[1].drop_vars("hopped"))


def test_position_is_missing_without_a_front_or_where_a_cloud_may_hide_it():
    both = band(LON, LAT, 32.5) + band(LON, LAT, 31.5, peak=7)
    days = [0 * both, both.where(abs(LAT - 32.5) > 0.3), both.where(LAT < 32.45)]
    found = as_fronts([*days, both.where(LAT > 31)]).front.position(NORTHWARD)
    np.testing.assert_allclose(found, [np.nan, np.nan, np.nan, 222.4], atol=1)
    np.testing.assert_allclose(found.observed_share, [1, 0.8, 0.65, 0.83], atol=0.02)


@pytest.mark.parametrize(
    ("transect", "message"),
    [
        ([(32, 122), (33, 123)], "latitude 123"),
        ([(0, 0), (1, 1)], "misses the grid"),
        ([(122, 32)], "no length"),
        ((120, 30, 125, 34), "points"),
        (shapely.box(120, 30, 125, 34), "Polygon"),
        ("absent.geojson", "no such file"),
    ],
)
def test_a_bad_transect_is_explained(transect, message):
    with pytest.raises(InputError, match=message):
        as_fronts(band(LON, LAT, 32)).front.position(transect)


@pytest.mark.slow
def test_a_moving_front_has_its_decadal_trend():
    _, lat = regular(columns=6)
    years = np.arange(240) / 12
    noise = np.random.default_rng(0).normal(0, 0.03, 240)
    fronts = as_fronts(ridge((lat - xr.DataArray(31.5 + 0.02 * years + noise, dims="time")) * 111))
    fronts["time"] = xr.date_range("2000-01-01", periods=240, freq="MS")
    trend = fronts.front.position([(120.1, 30.5), (120.1, 33.5)]).front.decadal_trend()
    assert trend.slope.item() == pytest.approx(22.2, rel=0.05)
    assert "km" in trend.front.summary()


@pytest.mark.slow
@pytest.mark.parametrize("by", [None, "month", "season", "year"])
def test_frequency_counts_observed_days_only(by, no_compute):
    fronts = speckled(regular(columns=7, rows=5)[0], 40).transpose("lon", "time", "lat")
    fronts["gradient"][0, :, 0] = np.nan
    seen = fronts.front_mask.where(fronts.gradient.notnull())
    strength = fronts.gradient.where(fronts.front_mask)
    if by:
        seen, strength = seen.groupby(f"time.{by}"), strength.groupby(f"time.{by}")
    with no_compute():
        lazy = fronts.chunk(time=7, lat=3).front.frequency(by)
    for found in (fronts.front.frequency(by), lazy.compute()):
        pairs = (found, seen.mean), (found.mean_strength, strength.mean)
        for array, reduce in (*pairs, (found.observed_days, seen.count)):
            expected = reduce("time").reindex_like(array).transpose(*array.dims)
            np.testing.assert_allclose(array, expected, rtol=1e-5)
    few = fronts.front.frequency(by, min_days=9)
    assert (few.isnull() == (few.observed_days < 9)).all()


@pytest.mark.slow
def test_persistence_counts_through_clouds_but_not_through_a_long_absence(no_compute):
    lon = regular(columns=3, rows=3)[0]
    nan = np.nan
    values = [9, 9, nan, 9, 0, 9, nan, nan, nan, 9, 9]
    fronts = as_fronts([0 * lon + value for value in values])
    with no_compute():
        lazy = fronts.chunk(time=3, lon=2).front.persistence(max_gap=2)
    np.testing.assert_array_equal(lazy[:, 2, 2], [1, 2, nan, 3, 0, 1, nan, nan, nan, 1, 2])
    xr.testing.assert_identical(lazy.compute(), fronts.front.persistence(max_gap=2))
    assert fronts.front.persistence()[-1, 0, 0] == 3


@pytest.mark.slow
@given(st.integers(0, 10**6), st.sampled_from([0.7, 0.97, 0.995]), st.integers(0, 3))
def test_distance_is_the_least_great_circle_distance(seed, level, kind):
    lon, lat = [
        regular(0, -90, 36, 18, 10),
        regular(170, 50, 25, 14, 1.5),
        [each[::-1, ::-1] for each in regular(-100, -10, 20, 12, 0.01)],
        rotated(177.5, 60, 16, 0.5),
    ][kind]
    fronts = speckled(lon, 2, seed, level)
    found = fronts.front.distance(sea=fronts.gradient.notnull().any("time"), edges=False)[0]
    observed = fronts.gradient.notnull().values
    apart = km_between(
        lon.values[..., None], lat.values[..., None], lon.values.flat[:], lat.values.flat[:]
    )
    nearest, hidden = (
        apart[..., cells.ravel()].min(axis=-1, initial=np.inf)
        for cells in (fronts.front_mask.values[0], observed[1] & ~observed[0])
    )
    expected = np.where(observed[0] & np.isfinite(nearest), nearest, np.nan)
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    clear = ~np.isclose(nearest, hidden, rtol=1e-4)
    marked = observed[0] & (hidden < nearest)
    np.testing.assert_array_equal(found.unobserved_nearer.values[clear], marked[clear])


def test_clouds_and_the_edge_mark_a_distance_but_land_does_not(no_compute):
    clear = band(LON, LAT, 30.5).where(np.hypot(LON - 121.5, LAT - 31.7) > 0.1)
    fronts = as_fronts([clear, clear.where(np.hypot(LON - 123.5, LAT - 31.7) > 0.1)])
    with no_compute():
        lazy = fronts.chunk(time=1, lat=30).front.distance()
    found = fronts.front.distance()
    xr.testing.assert_identical(lazy.compute(), found)
    places = {"lon": [121.5, 123.5, 124.9], "lat": 31.5, "method": "nearest"}
    assert found.unobserved_nearer.sel(**places).values.tolist() == [[0, 0, 1], [0, 1, 1]]
    single = fronts.isel(time=1).front
    assert single.distance().unobserved_nearer.sel(**places).all()
    xr.testing.assert_identical(single.distance(sea=clear.notnull()), found[1])
