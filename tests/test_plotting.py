import numpy as np
import pytest
import xarray as xr
from seas import sea, zonal_front

from oceanfront_xr import InputError


@pytest.fixture(scope="module")
def fronts():
    values = np.array([zonal_front(jump=jump) for jump in (4, 5, 6)])
    values[:, :, :10] = np.nan
    return sea(values, west=178.025)[:, ::-1].front.detect()


def test_the_outline_lies_on_the_front_and_not_along_the_coast(fronts):
    wrapped = fronts.assign_coords(lon=(fronts.lon + 180) % 360 - 180)
    ax = wrapped.front.plot().axes[0]
    assert ax.get_title() == "Fronts, 2020-01-03"
    assert ax.get_xlim() == pytest.approx((178, 182))
    distance = np.abs(ax.collections[-1].get_paths()[0].vertices[:, 1] - 32.025)
    assert 0.1 < distance.min() < distance.max() < 0.4


def test_a_series_is_drawn_with_its_companions_in_any_calendar(fronts):
    days = xr.date_range("2000-02-28", periods=3, calendar="360_day")
    regions = {"costs $5 or $6^": (178, 30, 180, 34), "east": (180, 30, 182, 34)}
    series = fronts.assign_coords(time=days).front.intensity(regions)
    figure = series.front.plot()
    figure.canvas.draw()
    assert len(figure.axes) == 3
    np.testing.assert_array_equal(figure.axes[1].lines[1].get_ydata(), series.front_area[:, 1])
    assert series.front.trend_labels().front.plot().axes[0].get_legend()


def test_fields_gradients_masks_and_heatmaps_are_maps(fronts):
    gradient = fronts.gradient
    for data in (sea(zonal_front()), gradient, fronts.front_mask, gradient.front.heatmap()):
        assert data.front.plot().axes[0].get_ylim() == pytest.approx((30, 34))


def test_an_absent_date_names_those_that_exist(fronts):
    with pytest.raises(InputError, match="2020-01-01 to 2020-01-03"):
        fronts.front.plot("2021-01-01")
    with pytest.raises(InputError, match="no scene"):
        fronts.isel(time=0).front.plot("2021-01-01")
