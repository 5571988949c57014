"""Labels, predictions and recipes as users bring them, on a small simulated sea."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from seas import sea, turbulence, with_clouds
from shapely.geometry import box, mapping
from typer.testing import CliRunner

from oceanfront_xr import InputError
from oceanfront_xr.cli import app
from oceanfront_xr.networks.checkpoint import Checkpoint
from oceanfront_xr.training import Recipe, evaluate, front_iou, load_recipe, matching, train
from oceanfront_xr.training.data import load_scenes
from oceanfront_xr.training.labelled import open_labelled
from oceanfront_xr.training.preparation import set_up
from oceanfront_xr.training.recipe import Data

pytestmark = pytest.mark.filterwarnings("ignore:.*was trained on")
OURS = {"architecture": "region-net", "widths": [4, 4], "patch": 2}
CLIPS = {"architecture": "unet3d", "width": 4, "clip": 2, "colours": "gray"}
NAMES = {"flag_values": [0, 2, 7], "flag_meanings": "none western eastern"}


@pytest.fixture(autouse=True)
def scenes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sst = sea(turbulence((16, 24, 32), strength=5, grain=4))
    label = (sst.front.gradient() > 6.5) * xr.where(sst.lon < 120.8, 2, 7)
    label.attrs = NAMES
    dataset = xr.Dataset({"sst": sst, "label": label})
    dataset.to_netcdf("labelled.nc")
    sst.to_netcdf("sst.nc")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield dataset
    torch.set_num_threads(before)


def saved(data, name="other.nc"):
    data.to_netcdf(name)
    return name


def opened(files="sst.nc", **data):
    return open_labelled(Data(files=files, **data), Path())


def recipe(network=OURS, data=None, **changes):
    content = {"data": {"files": "labelled.nc"} | (data or {}), "steps": 1, "batch_size": 2}
    return Recipe(**content | ({"network": network} if network else {}) | changes)


def numbers(label):
    return np.searchsorted([0, 2, 7], label.values)


def polygons(*rows, name="fronts.geojson"):
    features = [
        {
            "type": "Feature",
            "properties": {"date": day, "class": kind},
            "geometry": mapping(box(west, 30.2, west + 0.4, 30.6)),
        }
        for day, kind, west in rows
    ]
    Path(name).write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return name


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


def test_no_day_is_split_between_training_and_validation(scenes):
    scenes = scenes.assign_coords(time=pd.date_range("2020-01-01", periods=16, freq="6h"))
    data = Data(files=saved(scenes), validation_every=2, validation_block_days=1)
    training, validation, *_ = load_scenes(data, Path(), with_trend=False)
    assert len(validation.days) == 8 and not set(training.days) & set(validation.days)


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


def test_labels_from_a_regional_network_are_unknown_outside_its_sea(scenes):
    train(recipe(data={"region": "120,30,120.8,32"}), "own")
    found = opened(labels=saved(scenes.sst.front.detect("own")))
    assert found.known[..., :16].all() and not found.known[..., 16:].any()


def test_a_few_labelled_days_of_a_long_record_are_scored_with_their_neighbours(scenes):
    train(recipe(OURS | {"days_around": 2}), "own")
    labels = saved(scenes.label[[1, 9]], "m.nc")
    table = evaluate("own", "sst.nc", labels=labels)
    whole = evaluate(saved(scenes.sst.front.detect("own")), "sst.nc", labels=labels)
    np.testing.assert_allclose(table, whole, atol=1e-3)
    found = open_labelled(Data(files="sst.nc", labels=labels), Path(), days_around=2)
    assert found.dataset.time.dt.day.values.tolist() == [1, 2, 3, 4, 8, 9, 10, 11, 12]


def test_the_limit_on_cells_counts_labelled_days_only(scenes, monkeypatch):
    monkeypatch.setattr(matching, "_MOST_CELLS", 2 * 24 * 32)
    assert len(opened(labels=saved(scenes.label[:2])).label) == 2
    days = [(f"2020-01-0{day}", 1, 120.2) for day in (1, 2, 3)]
    for labels in (saved(scenes.label[:3], "m.nc"), polygons(*days)):
        with pytest.raises(InputError, match="3 scenes of 24 x 32"):
            opened(labels=labels)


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


def test_a_polygon_of_class_0_is_no_front_and_files_may_be_a_pattern():
    polygons(("2020-01-02", 0, 120.2), name="a.geojson")
    polygons(("2020-01-03", 1, 120.2), name="b.geojson")
    found = opened(labels="*.geojson")
    assert found.label.sum(axis=(1, 2)).tolist() == [0, 64]


def test_unresolved_beside_strengthening_is_not_weakening():
    Path("t.csv").write_text("date,trend\n2020-01-02,strengthening\n2020-01-03,Unresolved\n")
    data = Data(files="labelled.nc", trend_labels="t.csv")
    assert load_scenes(data, Path(), with_trend=True).training.trend[:3].tolist() == [0, 1, 0]


def test_a_trend_head_needs_consecutive_days(scenes):
    weekly = scenes.assign_coords(time=pd.date_range("2020-01-01", periods=16, freq="7D"))
    Path("t.csv").write_text("date,trend\n2020-01-08,1\n2020-01-15,-1\n")
    with pytest.raises(InputError, match="consecutive days"):
        train(recipe(CLIPS, {"files": saved(weekly), "trend_labels": "t.csv"}), "own")


def test_a_clone_in_the_current_folder_does_not_replace_the_files(scenes):
    Path("dataset/trainX").mkdir(parents=True)
    assert evaluate(saved(scenes.label), "labelled.nc", start="2020-01-03").iloc[0, 0] == 100


def test_a_single_scene_outside_the_period_is_not_scored(scenes):
    with pytest.raises(InputError, match="No day lies"):
        evaluate("threshold", saved(scenes.isel(time=0)), start="2021-01-01")


def test_a_front_found_where_its_class_is_not_labelled_is_charged_to_that_class(scenes):
    found = scenes.label.where(scenes.label > 0, 9 * (scenes.lat > 31))
    scores = evaluate(saved(found), "labelled.nc").iloc[:, 0]
    assert scores[["iou_western", "iou_eastern", "iou_front_9"]].tolist() == [100, 100, 0]
    assert scores["class_miou"] == pytest.approx((200 + scores["background_iou"]) / 4)


def test_named_fronts_are_matched_by_name(scenes):
    found = xr.where(scenes.label == 2, 7, xr.where(scenes.label == 7, 2, 0))
    found.attrs = NAMES | {"flag_meanings": "none eastern western"}
    assert evaluate(saved(found), "labelled.nc").loc["class_miou"].item() == 100


def test_a_learned_value_that_names_another_front_is_refused(scenes):
    train(recipe(data={"classes": [2]}), "own")
    swapped = scenes.label.assign_attrs(flag_meanings="none eastern western")
    with pytest.raises(InputError, match="Class 2 is western"):
        evaluate("own", "sst.nc", labels=saved(swapped))


def test_an_image_of_0_and_255_is_a_plain_mask(scenes):
    mask = (scenes.label == 2).assign_attrs(NAMES | {"flag_values": [0, 1, 2]})
    for found in (saved(mask, "mask.nc"), saved((mask * 255).astype(np.uint8))):
        assert evaluate(found, "labelled.nc", classes=[2]).iloc[0, 0] == 100


def test_a_file_that_is_no_prediction_or_may_be_the_labels_is_refused(scenes):
    with pytest.raises(InputError, match="probabilities from 0 to 1"):
        evaluate("sst.nc", "labelled.nc")
    with pytest.raises(InputError, match="which of"):
        evaluate(saved(scenes[["label"]].assign(guess=scenes.label * 0)), "labelled.nc")


def test_a_saved_result_scores_as_its_method_does(scenes):
    train(recipe(), "own")
    table = evaluate(["own", saved(scenes.sst.front.detect("own"))], "labelled.nc")
    np.testing.assert_allclose(table.iloc[:, 0], table.iloc[:, 1], atol=1e-3)


def test_the_order_of_methods_does_not_change_their_scores():
    train(recipe(data={"classes": 2, "region": "120,30,121,31"}), "own")
    first, second = (evaluate(["own", "threshold"][::way], "labelled.nc") for way in (1, -1))
    pd.testing.assert_frame_equal(first, second, check_like=True)
    train(recipe(data={"classes": 7}), "east")
    with pytest.raises(InputError, match="differ in their"):
        evaluate(["own", "east"], "labelled.nc")


def test_evaluate_refuses_a_period_that_it_would_ignore():
    with pytest.raises(InputError, match="start, end"):
        evaluate("threshold", "labelled.nc", validation=["2020-01-10", "2020-01-16"])


@pytest.mark.parametrize("network", [OURS, {"architecture": "unet", "width": 4}])
def test_fine_tuning_keeps_the_map_and_the_names_only_where_they_apply(scenes, network):
    train(recipe(network), "own")
    parent = Checkpoint.read(Path("own")).model().network.state_dict()
    moved = scenes.assign_coords(lon=scenes.lon + 40)
    moved["label"] = moved.label.assign_attrs(flag_meanings="none inner outer")
    rounded = scenes.assign_coords(lon=scenes.lon.astype("f4"), lat=scenes.lat.astype("f4"))

    def forgotten(file):
        settings = recipe(None, {"files": file}, start_from="own", seed=1)
        weights = set_up(settings, Path())[1].network.state_dict()
        changed = (name for name in parent if not torch.equal(parent[name], weights[name]))
        return {name.removeprefix("members.0.").split(".")[0] for name in changed}

    assert forgotten(saved(rounded)) == set()
    expected = {"atlas", "naming"} if network is OURS else {"detection"}
    assert forgotten(saved(moved, "moved.nc")) == expected


def test_fine_tuning_keeps_the_names_that_the_labels_share(scenes):
    train(recipe(), "own")
    parent = Checkpoint.read(Path("own")).model().network.state_dict()
    renamed = scenes.assign(label=scenes.label.assign_attrs(flag_meanings="none eastern outer"))
    settings = recipe(None, {"files": saved(renamed)}, start_from="own", seed=1)
    weights = set_up(settings, Path())[1].network.state_dict()
    ours, theirs = (each["members.0.naming.weight"] for each in (weights, parent))
    assert torch.equal(ours[0], theirs[1])
    assert not any(torch.equal(ours[1], row) for row in theirs)


def test_a_cascade_on_other_labels_keeps_its_masks(scenes):
    train(recipe(CLIPS | {"task": "mask"}, cutoff="fit", smallest_front=5), "masks")
    Path("t.csv").write_text("date,trend\n2020-01-02,1\n2020-01-03,-1\n")
    broader = saved(scenes.assign(label=scenes.sst.front.gradient() > 3))
    cascade, data = CLIPS | {"task": "cascade"}, {"files": broader, "trend_labels": "t.csv"}
    train(recipe(cascade, data, start_from="masks"), "cascade")
    first, second = (scenes.sst.front.detect(name) for name in ("masks", "cascade"))
    np.testing.assert_allclose(first.front_probability, second.front_probability, atol=1e-5)
    with pytest.raises(InputError, match="keeps the masks"):
        train(recipe(cascade, data | {"region": "120,30,121,31"}, start_from="masks"), "part")


def test_training_replaces_no_file_unasked_and_never_an_input():
    train(recipe(), "own")
    before = Path("own").read_bytes()
    with pytest.raises(InputError, match="exists"):
        train(recipe(seed=1), "own")
    for output in ("own", "labelled.nc"):
        with pytest.raises(InputError, match="also an input"):
            train(recipe(start_from="own"), output, overwrite=True)
    with pytest.raises(OSError, match="own"):
        train(recipe(), "own/inside", on_step=pytest.fail)
    assert Path("own").read_bytes() == before
    train(recipe(seed=1), "own", overwrite=True)
    assert Path("own").read_bytes() != before


def test_a_run_whose_checkpoint_was_deleted_starts_again():
    settings = recipe(steps=2, checkpoint_every=1)
    with pytest.raises(ZeroDivisionError):
        train(settings, "own", report=lambda _: 1 / 0)
    Path("own").unlink()
    steps = []
    train(settings, "own", on_step=steps.append)
    assert steps == [1, 2]


def test_a_batch_too_small_for_the_network_is_named():
    with pytest.raises(InputError, match="batch_size of at least 2"):
        train(recipe({"architecture": "region-net"}, batch_size=1), "own")


def test_a_recipe_in_another_folder_finds_its_files_and_its_start(scenes, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    train(recipe(), "runs/first.safetensors")
    Path("runs/own.yaml").write_text(
        "data: {files: ~/sst.nc, labels: masks.nc}\nstart_from: first.safetensors\n"
        "steps: 1\nbatch_size: 2\n"
    )
    scenes.label.to_netcdf("runs/masks.nc")
    result = CliRunner().invoke(app, ["train", "runs/own.yaml"], catch_exceptions=False)
    assert "Wrote own.safetensors" in result.output and "set data.validation" in result.output


@pytest.mark.parametrize("day", ["20200105", "2020/1/5", "2020-01-05 12:00:00", "'2020-01-05'"])
def test_a_period_may_be_spelled_in_other_ways(day):
    Path("own.yaml").write_text(f"data:\n  files: a.nc\n  training: [2020-01-01, {day}]\n")
    assert str(load_recipe("own.yaml").data.training[1]) == "2020-01-05"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: {files: a.nc, training: [2015, 2017]}", "Write it as 2020-01-31"),
        ("data: {files: a.nc, training: 2015-01-01}", "first and last day"),
        ("", "data: Field required"),
        ("data: {files: a.nc, classes: [300]}", "255"),
        ("data: {files: a.nc, region: [1, 2, 3]}", "west, south, east and north"),
        ("data: {files: a.nc, classes: 1}\ndata: {files: a.nc}", "line 2 repeats the key 'data'"),
    ],
)
def test_mistakes_in_a_recipe_are_named(text, message):
    Path("own.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe("own.yaml")


def test_choices_may_be_in_any_case():
    upper = recipe({"architecture": "UNet3D", "block": "P3D"}, loss="IoU", cutoff="Fit")
    assert upper == recipe({"architecture": "unet3d", "block": "p3d"}, loss="iou", cutoff="fit")


def turned(scenes):
    rows, columns = np.indices(scenes.sst.shape[1:]) * 0.05
    positions = {"lat": 30 + 0.9 * rows + 0.4 * columns, "lon": 120 + columns - 0.5 * rows}
    scenes = scenes.drop_vars(["lat", "lon"]).rename(lat="j", lon="i")
    return scenes.assign_coords({key: (("j", "i"), each) for key, each in positions.items()})


def test_no_front_is_smeared_beyond_a_curvilinear_grid(scenes):
    found = opened(saved(turned(scenes)))
    assert 0.3 < found.known.mean() < 0.9 and not found.label[~found.known].any()
    assert np.isnan(found.pick(found.field.values)[0][~found.known]).all()


def test_fine_tuning_may_change_the_task_alone():
    model = set_up(recipe({"task": "mask"}, start_from="unet3d"), Path())[1]
    assert not model.network.has_trend


FORMS = {
    "cloudy": lambda d: d.assign(sst=d.sst.copy(data=with_clouds(d.sst.values))),
    "curvilinear": turned,
    "antimeridian": lambda d: d.assign_coords(lon=(d.lon + 239.2) % 360 - 180).sortby("lon"),
    "undated": lambda d: d.drop_vars("time"),
    "single scene": lambda d: d.isel(time=3),
    "one step": lambda d: d.isel(time=[3]),
    "360 days": lambda d: d.assign_coords(
        time=xr.date_range("2020-02-20", periods=16, calendar="360_day", use_cftime=True)
    ),
    "time last": lambda d: d.transpose("lon", "lat", "time").isel(time=slice(None, None, -1)),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_data_trains_and_lines_up_with_its_labels(scenes, form):
    scenes = FORMS[form](scenes)
    label = scenes.sst.front.detect("threshold").front_mask
    file = saved(scenes.assign(label=label))
    train(recipe(data={"files": file}), "own")
    assert scenes.sst.front.detect("own").front_mask.dims == label.dims
    scores = evaluate(["threshold", "own"], file).loc["front_iou"]
    assert scores["threshold"] == 100 and 0 < scores["own"] < 100
