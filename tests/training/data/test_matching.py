"""Masks are matched to scenes by place and by date."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from labelling import DATA, numbers, opened, polygons, saved, turned
from seas import sea, turbulence

from oceanfront_xr import InputError
from oceanfront_xr.training.data import matching
from oceanfront_xr.training.data.labelled import open_labelled
from oceanfront_xr.training.recipe import Data


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_masks_in_another_calendar_are_matched_by_date(scenes, calendar):
    time = xr.date_range("2020-01-01", periods=16, calendar=calendar, use_cftime=True)
    found = opened(saved(scenes.sst.assign_coords(time=time)), labels=saved(scenes.label, "m.nc"))
    assert found.steps.tolist() == list(range(16))
    np.testing.assert_array_equal(found.label, numbers(scenes.label))


def test_with_several_scenes_a_day_a_mask_goes_with_its_own_scene(scenes):
    scenes = scenes.assign_coords(time=pd.date_range("2020-01-01", periods=16, freq="12h"))
    field, noon = saved(scenes.sst), scenes.label[1::2]
    found = opened(field, labels=saved(noon, "m.nc"))
    np.testing.assert_array_equal(found.pick(found.dataset.sst)[0], scenes.sst[1::2])
    unclear = noon.assign_coords(time=noon.time + np.timedelta64(1, "h"))
    for labels in (saved(unclear, "unclear.nc"), polygons(("2020-01-02", 1, 120.2))):
        with pytest.raises(InputError, match="several scenes"):
            opened(field, labels=labels)


def test_dimensions_of_length_one_keep_the_dates_and_longer_ones_are_refused(scenes):
    masks = scenes.label[:2:-1].expand_dims(band=1)
    found = opened(saved(scenes.sst.expand_dims(member=1)), labels=saved(masks, "m.nc"))
    np.testing.assert_array_equal(found.label, numbers(scenes.label[3:]))
    with pytest.raises(InputError, match="one series"):
        opened(saved(scenes.expand_dims(member=2), "members.nc"))


def test_masks_from_the_same_corner_at_another_spacing_are_refused(scenes):
    masks = scenes.label.assign_coords(lon=120.025 + 0.1 * np.arange(32))
    with pytest.raises(InputError, match="another grid"):
        opened(labels=saved(masks))


def test_global_masks_may_have_another_longitude_convention():
    sst = sea(turbulence((2, 6, 500)), west=0.36, step=0.72)
    label = (sst > 20).rename("label")
    masks = label.assign_coords(lon=((sst.lon + 180) % 360 - 180).astype("f4")).sortby("lon")
    found = opened(saved(sst), labels=saved(masks, "m.nc"))
    np.testing.assert_array_equal(found.label, found.pick(label)[0])


def test_the_limit_on_cells_counts_labelled_days_only(scenes, monkeypatch):
    monkeypatch.setattr(matching, "_MOST_CELLS", 2 * 24 * 32)
    assert len(opened(labels=saved(scenes.label[:2])).label) == 2
    days = [(f"2020-01-0{day}", 1, 120.2) for day in (1, 2, 3)]
    for labels in (saved(scenes.label[:3], "m.nc"), polygons(*days)):
        with pytest.raises(InputError, match="3 scenes of 24 x 32"):
            opened(labels=labels)


def test_no_front_is_smeared_beyond_a_curvilinear_grid(scenes):
    found = opened(saved(turned(scenes)))
    assert 0.3 < found.known.mean() < 0.9 and not found.label[~found.known].any()
    assert np.isnan(found.pick(found.field.values)[0][~found.known]).all()


def test_masks_in_files_of_their_own_are_matched_by_place_and_day(labelled):
    masks = labelled.label[:2:-1, ::-1].rename(lat="latitude", lon="longitude").rename("mask")
    masks = masks.assign_coords(time=masks.time + np.timedelta64(12, "h"))
    masks.transpose("longitude", "time", "latitude").to_dataset().to_zarr(
        "masks.zarr", consolidated=False
    )
    labelled.sst.to_netcdf("sst.nc")
    found = open_labelled(Data(files="sst.nc", labels="masks.zarr"), Path())
    np.testing.assert_array_equal(found.label, open_labelled(Data(**DATA), Path()).label[3:])
    assert found.dataset.sizes["time"] == 17
    np.testing.assert_array_equal(found.pick(found.dataset.sst)[0], labelled.sst[3:, ::-1])
