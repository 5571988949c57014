"""Labels as users bring them."""

import numpy as np
import pytest
import xarray as xr
from labelling import NAMES, opened, polygons, recipe, saved
from seas import with_clouds
from typer.testing import CliRunner

from oceanfront_xr import InputError
from oceanfront_xr.cli import app
from oceanfront_xr.training import front_iou, train


@pytest.mark.parametrize("kind", ["masks", "polygons"])
def test_annotated_cells_beside_the_field_apply_on_their_own_days(scenes, kind):
    annotated = (scenes.time.dt.day != 9).broadcast_like(scenes.sst)
    labels = polygons(("2020-01-04", 1, 120.2), ("2020-01-09", 1, 120.2))
    labels = saved(scenes.label[[3, 8]], "m.nc") if kind == "masks" else labels
    found = opened(saved(scenes[["sst"]].assign(annotated=annotated)), labels=labels)
    assert found.annotated.mean(axis=(1, 2)).tolist() == [1, 0]


def test_labels_called_mask_leave_the_land_mask_of_the_field_alone(scenes):
    land = xr.where(scenes.lon < 120.3, 2, 1).broadcast_like(scenes.sst)
    land.attrs = {"flag_masks": [1, 2], "flag_meanings": "water land"}
    masks = saved(scenes.label.rename("mask"), "m.nc")
    found = opened(saved(scenes[["sst"]].assign(mask=land)), labels=masks, label="mask")
    assert found.field.values[..., :6].isnull().all()


@pytest.mark.parametrize("labels", [[], "other.nc"])
def test_labels_called_mask_beside_the_field_are_no_land_mask(scenes, labels):
    file = saved(scenes[["sst"]].assign(mask=scenes.label > 0))
    assert opened(file, labels=labels, label="mask").field.values.notnull().all()


@pytest.mark.parametrize("suffix", ["nc", "geojson"])
def test_what_detect_wrote_serves_as_labels(scenes, suffix):
    command = ["detect", "sst.nc", "--method", "belkin-oreilly", "-o", f"fronts.{suffix}"]
    CliRunner().invoke(app, command, catch_exceptions=False)
    found = opened(labels=f"fronts.{suffix}")
    assert len(found.classes) == 1
    assert front_iou(found.label, scenes.sst.front.detect("belkin-oreilly").front_mask) > 95


@pytest.mark.parametrize("dropped", [[], ["front_probability"], ["gradient"]])
@pytest.mark.slow
def test_labels_from_a_regional_network_are_unknown_outside_its_sea(scenes, dropped):
    train(recipe(data={"region": "120,30,120.8,32"}), "own")
    found = opened(labels=saved(scenes.sst.front.detect("own").drop_vars(dropped)))
    assert found.known[..., :16].all() and not found.known[..., 16:].any()


def test_masks_without_a_background_are_refused(scenes):
    for labels in (saved(scenes.label.where(scenes.label > 0)), "sst.nc"):
        with pytest.raises(InputError, match="every cell"):
            opened(labels=labels)


@pytest.mark.parametrize("fill", [255, 9999, 9.969209968386869e36])
def test_a_fill_value_is_not_taken_for_a_front(scenes, fill):
    with pytest.raises(InputError, match="missing value"):
        opened(labels=saved(scenes.label.where(scenes.lat < 31, fill)))


def test_negative_labels_are_unknown_unless_they_are_the_background(scenes):
    assert opened(labels=saved(scenes.label.where(scenes.lat < 30.6, -999))).known.mean() == 0.5
    assert opened(labels=saved(2 * (scenes.label > 0) - 1, "signs.nc")).known.all()


def test_a_named_class_may_be_absent_from_the_period(scenes):
    labels = saved(scenes.label.where(scenes.label != 7, 0).assign_attrs(NAMES))
    assert opened(labels=labels, classes=[2, 7]).classes == ((2, "western"), (7, "eastern"))


@pytest.mark.parametrize("method", ["threshold", "default"])
def test_labels_from_any_method_are_unknown_under_its_clouds(scenes, method):
    fronts = scenes.sst.copy(data=with_clouds(scenes.sst.values)).front.detect(method)
    assert fronts.gradient.isnull().any()
    np.testing.assert_array_equal(opened(labels=saved(fronts)).known, fronts.gradient.notnull())
