"""Cells outside a regional network's region are unobserved sea, in every result."""

import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr
from shapes import as_fronts, band, regular

LON, LAT = regular()
INSIDE = LON < 122


@pytest.fixture(params=[None, {"time": 1}])
def fronts(request, tmp_path):
    whole = as_fronts([band(LON, LAT, 31)] * 2)
    probability = whole.front_mask.astype(np.float32).where(INSIDE)
    regional = whole.assign(front_mask=probability > 0.5, front_probability=probability)
    regional.assign_attrs(trained_region=[120, 30, 122, 34]).to_netcdf(tmp_path / "fronts.nc")
    with xr.open_dataset(tmp_path / "fronts.nc", chunks=request.param) as reopened:
        yield reopened


def test_maps_and_geotiffs_have_no_data_there(fronts, tmp_path):
    np.testing.assert_array_equal(fronts.front.frequency().notnull(), INSIDE)
    fronts.front.export(tmp_path / "mask.tif")
    found = rioxarray.open_rasterio(tmp_path / "mask.tif", masked=True)[0, ::-1]
    np.testing.assert_array_equal(found.notnull(), INSIDE)


def test_a_front_may_be_nearer_there(fronts):
    points = pd.DataFrame({"date": "2020-01-02", "lon": [121.9, 121, 123], "lat": [32, 31.5, 31]})
    sampled = fronts.front.sample(points)
    assert sampled.front_status.tolist() == ["ok", "ok", "unobserved"]
    assert sampled.unobserved_nearer[:2].tolist() == [True, False]
    marked = fronts.front.distance().unobserved_nearer
    assert marked.sel(lon=121.9, lat=32, method="nearest").all()
    assert not marked.sel(lon=121, lat=31.5, method="nearest").any()


def test_the_figure_shows_the_region_alone(fronts):
    ax = fronts.front.plot().axes[0]
    assert ax.get_xlim() == pytest.approx((120, 122.1))
    assert ax.images[0].get_array().count() == INSIDE.sum()
