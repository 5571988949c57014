"""``oceanfront train`` and ``oceanfront evaluate`` on a small simulated sea."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
import yaml
from matplotlib import colormaps
from PIL import Image
from safetensors.torch import save_file
from seas import sea, turbulence
from shapely.geometry import box, mapping
from typer.testing import CliRunner

from oceanfront_xr import InputError
from oceanfront_xr.cli import app
from oceanfront_xr.detectors.learned import BUNDLED
from oceanfront_xr.networks.checkpoint import Checkpoint, read_tensors
from oceanfront_xr.training import (
    Recipe,
    evaluate,
    front_iou,
    load_recipe,
    loop,
    open_lsenet_folder,
    train,
)
from oceanfront_xr.training.data import load_scenes
from oceanfront_xr.training.labelled import open_labelled
from oceanfront_xr.training.recipe import Data

DATA = {"files": ["labelled.nc"], "validation": ["2020-01-13", "2020-01-20"]}
RECIPE = {
    "data": {"files": ["labelled.nc"], "validation_block_days": 2},
    "network": {"widths": [8, 8, 8]},
    "augmentation": {"shrink": 0.1, "noise": 0.1, "clouds": 0.1},
    "consistency": 0.1,
    "steps": 120,
    "crop": 32,
    "batch_size": 6,
    "learning_rate": 0.03,
}
WARPS = {"turn": 20, "zoom": 1.2, "bend": 1, "flip": 0.3, "gain": 1.02}
OURS = {"architecture": "region-net", "widths": [8, 8], "patch": 2}
CLIPS = {"architecture": "unet3d", "width": 4, "clip": 4, "colours": "gray"}


def recipe(network=OURS, **changes):
    quick = {"steps": 3, "batch_size": 2, "learning_rate": 0.02}
    return Recipe(**{"data": DATA, "network": network} | quick | changes)


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    """These networks are too small to gain from more, and idle threads spin."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def labelled(tmp_path, monkeypatch):
    """Labels from someone who calls only gradients above 6.5 fronts, and names two sides."""
    monkeypatch.chdir(tmp_path)
    sst = sea(turbulence((20, 40, 48), strength=5))[:, ::-1]
    label = ((sst.front.gradient() > 6.5) * xr.where(sst.lon < 121.2, 2, 7)).astype(np.uint8)
    label.attrs = {"flag_values": [0, 2, 7], "flag_meanings": "none western eastern"}
    dataset = xr.Dataset({"sst": sst, "label": label})
    dataset.to_netcdf("labelled.nc")
    return dataset


def test_a_trained_checkpoint_has_learned_and_works_as_a_method(labelled):
    Path("own.yaml").write_text(yaml.safe_dump(RECIPE))
    assert "validation IoU" in CliRunner().invoke(app, ["train", "own.yaml"]).output
    own, default = (labelled.sst.front.detect(m).front_mask for m in ("own.safetensors", "default"))
    assert front_iou(own, labelled.label) > 75 > front_iou(default, labelled.label)
    assert pd.read_csv("own.curves.csv").step.tolist() == [50, 100, 120]
    assert Image.open("own.curves.png").width > 500


@pytest.mark.parametrize(("step", "strength"), [(0.01, 8), (0.25, 0.3)])
def test_a_checkpoint_carries_its_scale_and_its_labels_strength(tmp_path, step, strength):
    sst = sea(turbulence((6, 48, 48), strength=strength * step / 0.05), step=step)
    label = sst.front.gradient() > strength
    xr.Dataset({"sst": sst, "label": label}).to_netcdf(tmp_path / "labelled.nc")
    train(Recipe(**RECIPE | {"steps": 60}), tmp_path / "own", tmp_path)
    assert front_iou(sst.front.detect(tmp_path / "own").front_mask, label) > 80


@pytest.mark.parametrize(
    ("network", "augmentation", "more"),
    [
        (
            OURS | {"members": 2, "season": True, "days_around": 1},
            {"splice": 0.5, "absent_days": 0.3},
            {"habit_days": 6},
        ),
        ({"architecture": "sqnet", "widths": [4, 4, 4]}, {"tint": 0.02}, {"crop": 32}),
        ({"architecture": "lsenet", "width": 4}, {}, {"crop": 32}),
        ({"architecture": "unet", "width": 4, "colours": "viridis"}, {}, {"crop": 32}),
        (CLIPS | {"block": "c3d", "head": "e2", "vmax": 12}, {}, {"loss": "iou", "batch_size": 1}),
    ],
    ids=lambda value: value.get("architecture", ""),
)
def test_every_architecture_learns_and_validates_as_it_detects(
    labelled, network, augmentation, more
):
    settings = {"steps": 70, "checkpoint_every": 70, "batch_size": 4, "cutoff": "fit"} | more
    history = train(recipe(network, augmentation=WARPS | augmentation, **settings), "own")
    scores = evaluate("own", "labelled.nc", start="2020-01-13")["own"]
    assert scores["front_iou"] == pytest.approx(history[-1].validation_iou, abs=0.3)
    assert scores["front_iou"] > 65


def test_named_fronts_keep_their_values_and_names(labelled):
    train(recipe(steps=80, batch_size=4), "own")
    fronts = labelled.front.detect("own", variable="sst")
    assert fronts.front_class.flag_meanings == "background western eastern"
    both = fronts.front_mask & (labelled.label > 0)
    assert (fronts.front_class == labelled.label).where(both).mean() > 0.9


def test_a_cascade_keeps_its_masks_and_feels_their_growth(labelled):
    train(recipe(CLIPS | {"task": "mask"}, steps=20, cutoff="fit"), "masks")
    cascade = {"architecture": "unet3d", "task": "cascade", "head": "e1"}
    train(recipe(cascade, start_from="masks"), "cascade")
    first, second = (labelled.sst.front.detect(name) for name in ("masks", "cascade"))
    np.testing.assert_allclose(first.front_probability, second.front_probability, atol=1e-5)
    assert "trend" in second and "trend" not in first
    labelled.assign(label=labelled.label > 0).to_netcdf("plain.nc")
    scores = evaluate("cascade", "plain.nc", start="2020-01-13", mask_growth=[0, 3])["cascade"]
    assert scores["grown_+0_trend_accuracy"] == scores["head_trend_accuracy"]
    with pytest.raises(InputError, match="cascade"):
        evaluate("masks", "plain.nc", mask_growth=[1])


def test_the_papers_head_learns_a_trend(tmp_path):
    level = 1 + 0.2 * np.sin(np.arange(40) * 0.9)
    sst = sea(20 + (turbulence((24, 24), strength=6) - 20) * level[:, None, None])
    label = (sst[0].front.gradient() > 5).drop_vars("time").broadcast_like(sst)
    xr.Dataset({"sst": sst, "label": label}).to_netcdf(tmp_path / "labelled.nc")
    network = CLIPS | {"task": "trend", "head": "e1", "width": 8}
    history = train(recipe(network, steps=60, learning_rate=0.003), tmp_path / "own", tmp_path)
    assert history[-1].trend_accuracy > 85
    assert history[-1].selection == history[-1].trend_accuracy / 2


@pytest.mark.filterwarnings("ignore:Fine-tuning did not improve")
@pytest.mark.parametrize("bundled", ["default", "china-seas"])
def test_fine_tuning_starts_from_a_bundled_model_in_another_region(labelled, bundled):
    data = Data(**DATA | {"classes": [2, 7]})
    train(Recipe(data=data, start_from=bundled, steps=1, batch_size=3, learning_rate=1e-6), "own")
    ours, theirs = (
        Checkpoint.read(p).model().network.state_dict() for p in (Path("own"), BUNDLED[bundled])
    )
    kernels = [name for name in ours if ours[name].ndim == 4 and name.endswith("0.weight")]
    assert kernels
    for name in kernels:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-4)
    assert labelled.sst.front.detect("own").front_mask.any()


def test_fine_tuning_starts_at_its_networks_score_and_keeps_its_statistics(labelled):
    labelled.assign(label=labelled.sst.front.gradient() > 4).to_netcdf("usual.nc")
    data = DATA | {"files": "usual.nc"}
    history = train(Recipe(data=data, start_from="default", steps=10, crop=48), "own")
    scores = evaluate(["default", "own"], "usual.nc", start="2020-01-13").loc["front_iou"]
    assert [each.step for each in history] == [0, 10]
    assert [each.validation_iou for each in history] == pytest.approx(scores[:2].tolist(), abs=1)
    assert scores["own"] > scores["default"]
    ours, theirs = (read_tensors(p.read_bytes())[0] for p in (Path("own"), BUNDLED["default"]))
    statistics = [name for name in ours if "running" in name]
    assert statistics and all(torch.equal(ours[name], theirs[name].float()) for name in statistics)


def test_fine_tuning_that_does_harm_says_so_and_keeps_a_trained_step(labelled, monkeypatch):
    scores = iter([90, 80, 70])
    monkeypatch.setattr(loop, "validate", lambda model, *_: (model, (next(scores),) * 3))
    content = {"data": DATA, "start_from": "default", "steps": 2, "checkpoint_every": 1, "crop": 32}
    Path("own.yaml").write_text(yaml.safe_dump(content))
    with pytest.warns(UserWarning, match="from 90.00 to 80.00"):
        assert "from step 1," in CliRunner().invoke(app, ["train", "own.yaml"]).output


@pytest.mark.filterwarnings("ignore:Fine-tuning did not improve")
@pytest.mark.parametrize(
    "changes",
    [
        RECIPE,
        {"augmentation": WARPS, "habit_days": 5},
        {"network": {}, "start_from": "default", "crop": 32},
    ],
)
def test_a_stopped_run_continues_to_the_same_bytes(labelled, changes):
    settings = recipe(**changes | {"steps": 9, "checkpoint_every": 3})

    def stop(step):
        if step == 8:
            raise KeyboardInterrupt

    train(settings, "whole")
    with pytest.raises(KeyboardInterrupt):
        train(settings, "parts", on_step=stop)
    with pytest.raises(InputError, match="another recipe"):
        train(settings.model_copy(update={"seed": 1}), "parts")
    steps = []
    train(settings, "parts", on_step=steps.append)
    assert steps == [7, 8, 9]
    assert Path("parts").read_bytes() == Path("whole").read_bytes()
    assert not Path("parts.resume").exists()


def test_the_command_continues_after_a_kill(labelled):
    settings = recipe(steps=150, checkpoint_every=50).model_dump(mode="json", exclude_unset=True)
    Path("own.yaml").write_text(yaml.safe_dump(settings))
    command = [Path(sys.executable).with_name("oceanfront"), "train", "own.yaml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("step 50")
        process.kill()
    output = CliRunner().invoke(app, ["train", "own.yaml"]).output
    assert "Continuing" in output and "step 50:" not in output
    assert pd.read_csv("own.curves.csv").step.tolist() == [50, 100, 150]


@pytest.mark.parametrize(("keep", "kept"), [("best", 1), ("last", 2)])
def test_the_best_checkpoint_is_kept(labelled, monkeypatch, keep, kept):
    scores, written = iter([70, 80, 75]), []
    monkeypatch.setattr(loop, "validate", lambda model, *_: (model, (next(scores),) * 3))
    settings = recipe(checkpoint_every=1, keep=keep)
    train(settings, "own", report=lambda _: written.append(Path("own").read_bytes()))
    assert written.index(Path("own").read_bytes()) == kept


def test_seeds_get_a_mean_and_a_spread_and_months_a_column(labelled):
    for seed in (1, 2):
        train(recipe(seed=seed), f"own-{seed}.safetensors")
    arguments = ["evaluate", "own-*.safetensors", "labelled.nc", "--start", "2020-01-13"]
    assert CliRunner().invoke(app, [*arguments, "-o", "scores.csv"]).exit_code == 0
    _, first, second, mean, sd = pd.read_csv("scores.csv").iloc[0]
    assert first != second
    assert (mean, sd) == pytest.approx(((first + second) / 2, abs(first - second) / 2**0.5), 1e-3)

    labelled.assign_coords(time=labelled.time + np.timedelta64(20, "D")).to_netcdf("later.nc")
    table = evaluate("threshold", "later.nc", by="month")
    assert list(table) == ["all", 1, 2]
    february = evaluate("threshold", "later.nc", start="2020-02-01")["threshold"]
    pd.testing.assert_series_equal(table[2], february, check_names=False)
    with pytest.warns(UserWarning, match="12 of these 20 days"):
        evaluate("own-1.safetensors", "labelled.nc")


def test_the_command_compares_methods_and_gives_them_no_mean(labelled):
    def run(*arguments):
        return CliRunner().invoke(app, ["evaluate", *arguments], catch_exceptions=False).output

    assert run("default", "threshold", "labelled.nc").split()[:3] == [
        "default",
        "threshold",
        "front_iou",
    ]
    for seed in (1, 2):
        Path(f"{seed}.safetensors").write_bytes(BUNDLED["default"].read_bytes())
    assert run("1.safetensors", "2.safetensors", "labelled.nc").split()[2:4] == ["mean", "sd"]
    with pytest.raises(InputError, match="one at a time"):
        run("default", "threshold", "labelled.nc", "--by-month")
    with pytest.raises(InputError, match="labelled files after"):
        run("default", "threshold")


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


def polygons(*properties):
    shapes = [mapping(box(120.5 + k, 30.5, 121 + k, 31)) for k in (0, 1, 0)]
    features = [
        {"type": "Feature", "properties": p, "geometry": s}
        for p, s in zip(properties, shapes, strict=False)
    ]
    Path("fronts.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    return Data(files="labelled.nc", labels="fronts.geojson", variable="sst")


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d", "%d %B %Y", "%Y-%m-%dT12:00Z"])
def test_polygons_label_their_days_and_no_others(labelled, form):
    first, second = (pd.Timestamp(2020, 1, day).strftime(form) for day in (3, 15))
    data = polygons(
        {"Date": first, "Name": "Shelf break"},
        {"Date": first, "Name": "plume"},
        {"Date": second, "Name": "shelf break "},
    )
    found = open_labelled(data, Path())
    assert found.classes == ((1, "plume"), (2, "shelf_break"))
    assert found.time.dt.day.values.tolist() == [3, 15]
    expected = np.zeros((2, 40, 48))
    expected[:, 10:20, 10:20], expected[0, 10:20, 30:40] = 2, 1
    np.testing.assert_array_equal(found.label, expected)


@pytest.mark.parametrize(
    "table",
    [
        "date,trend\n2020-01-02,1\n2020-01-13,-1\n",
        "My labels\n\nTrend;Day\nWeakening;13.01.2020\n\nSTRENGTHENING;02.01.2020\n",
        "date,trend\n2020-01-02,1\n2020-01-13,0\n",
    ],
)
def test_trend_labels_come_from_a_table(labelled, table):
    Path("trend.csv").write_text(table)
    splits = load_scenes(Data(**DATA, trend_labels="trend.csv"), Path(), with_trend=True)
    assert splits.training.trend.tolist() == [0, 1] + [0] * 10
    assert splits.validation.trend.tolist() == [-1] + [0] * 7


def test_the_lsenet_folder_gives_the_labelled_files(data, tmp_path):
    days = xr.open_dataset(data / "labelled" / "china_seas_2016.nc").isel(time=slice(0, 360, 30))
    for folder in ("trainX", "trainY"):
        (tmp_path / "dataset" / folder).mkdir(parents=True)
    for day in (days.isel(time=index) for index in range(12)):
        name = day.time.dt.strftime("%Y%m%d.png").item()
        levels = np.rint(day.gradient.fillna(12.75).values / 0.05).astype(np.uint8)
        Image.fromarray(colormaps["jet"](levels, bytes=True)).save(
            tmp_path / "dataset/trainX" / name
        )
        Image.fromarray(day.label.values).save(tmp_path / "dataset/trainY" / name)
    found = open_lsenet_folder(str(tmp_path))
    xr.testing.assert_allclose(found.astype(float), days.astype(float))
    assert found.label.flag_meanings == days.label.flag_meanings
    bundled = load_recipe(Path(__file__).parents[2] / "training" / "china-seas-quick.yaml")
    assert open_labelled(bundled.data, tmp_path).label.shape == (12, 340, 260)


def test_the_committed_recipes_are_valid_and_leave_the_test_year_alone():
    folder = Path(__file__).parents[2] / "training"
    assert all((folder / f"{name}.yaml").exists() for name in BUNDLED)
    assert all(load_recipe(path).data.training[1].year < 2018 for path in folder.rglob("*.yaml"))


def spoil(labelled, kind):
    changes = {}
    if kind == "grid":
        labelled.label.assign_coords(lon=labelled.lon + 0.5).to_netcdf("masks.nc")
        changes = {"data": DATA | {"labels": "masks.nc", "variable": "sst"}}
    elif kind == "dimensions":
        other = labelled.label[:, ::2, ::2].rename(lat="latitude", lon="longitude")
        labelled.assign(label=other).to_netcdf("labelled.nc")
    elif kind == "days":
        labelled.label.assign_coords(time=labelled.time + np.timedelta64(99, "D")).to_netcdf(
            "masks.nc"
        )
        changes = {"data": DATA | {"labels": "masks.nc", "variable": "sst"}}
    elif kind == "empty":
        labelled.assign(label=labelled.label * 0).to_netcdf("labelled.nc")
    elif kind == "empty in training":
        labelled.assign(label=labelled.label * (labelled.time.dt.day > 12)).to_netcdf("labelled.nc")
    elif kind == "undated polygons":
        changes = {"data": polygons({"name": "plume"}).model_dump(mode="json")}
    elif kind == "damaged":
        Path("start").write_bytes(BUNDLED["default"].read_bytes()[:-100])
        changes = {"start_from": "start"}
    return changes


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("grid", "another grid"),
        ("dimensions", "another grid"),
        ("days", "no day in common"),
        ("empty", "mark no front"),
        ("empty in training", "no front on the training days"),
        ("undated polygons", "needs a property 'date'"),
        ("damaged", "damaged"),
        ({"stpes": 5}, "stpes"),
        ({"data": DATA | {"training": ["2020-01-01", "2020-01-14"]}}, "overlap from 2020-01-13"),
        ({"data": DATA | {"validation": ["2019-01-01", "2021-01-01"]}}, "leaves none"),
        ({"data": DATA | {"validation": ["2021-01-01", "2021-02-01"]}}, "No day lies in"),
        ({"data": DATA | {"classes": [3]}}, r"class \[3\]"),
        ({"data": DATA | {"label": "mask"}}, "no variable 'mask'"),
        ({"augmentation": {"clouds": 0.5}}, "clouds cannot be used with region-net"),
        ({"network": CLIPS | {"task": "cascade"}}, "needs start_from"),
        ({"start_from": "sqnet"}, "Leave `network` out"),
    ],
)
def test_mistakes_are_named_before_training(labelled, fault, message):
    changes = spoil(labelled, fault) if isinstance(fault, str) else fault
    Path("own.yaml").write_text(yaml.safe_dump({"data": DATA, "network": OURS} | changes))
    with pytest.raises(InputError, match=message):
        train(load_recipe("own.yaml"), "own", on_step=pytest.fail)
    assert not Path("own").exists()


def test_a_checkpoint_of_format_1_opens_and_one_of_a_later_format_is_refused(tmp_path):
    tensors, header = read_tensors(BUNDLED["default"].read_bytes())
    first = {key: header[key] for key in ("architecture", "settings")} | {"format_version": 1}
    save_file(tensors, tmp_path / "first", {"oceanfront_xr": json.dumps(first)})
    Checkpoint.read(tmp_path / "first").model().save(tmp_path / "second")
    sst = sea(turbulence((64, 64)))
    found = [sst.front.detect(m) for m in (tmp_path / "first", tmp_path / "second", "default")]
    xr.testing.assert_equal(found[0], found[1])
    xr.testing.assert_equal(found[0], found[2])
    save_file({}, tmp_path / "later", {"oceanfront_xr": '{"format_version": 99}'})
    with pytest.raises(InputError, match="Upgrade"):
        Checkpoint.read(tmp_path / "later").model()
