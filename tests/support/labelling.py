"""Small recipes and labelled files, for the tests of training."""

import json
from pathlib import Path

import numpy as np
from shapely.geometry import box, mapping

from oceanfront_xr.training import (
    Recipe,
)
from oceanfront_xr.training.data.labelled import open_labelled
from oceanfront_xr.training.recipe import Data

OURS = {"architecture": "region-net", "widths": [4, 4], "patch": 2}
CLIPS = {"architecture": "unet3d", "width": 4, "clip": 2, "colours": "gray"}
NAMES = {"flag_values": [0, 2, 7], "flag_meanings": "none western eastern"}
WIDER = {"architecture": "region-net", "widths": [8, 8], "patch": 2}
LONGER_CLIPS = {"architecture": "unet3d", "width": 4, "clip": 4, "colours": "gray"}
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
RECIPES = Path(__file__).parents[2] / "training"


def saved(data, name="other.nc"):
    data.to_netcdf(name)
    return name


def opened(files="sst.nc", **data):
    return open_labelled(Data(files=files, **data), Path())


def recipe(network=OURS, data=None, **changes):
    content = {"data": {"files": "labelled.nc"} | (data or {}), "steps": 1, "batch_size": 2}
    return Recipe(**content | ({"network": network} if network else {}) | changes)


def held_out_recipe(network=WIDER, **changes):
    quick = {"steps": 3, "batch_size": 2, "learning_rate": 0.02}
    return Recipe(**{"data": DATA, "network": network} | quick | changes)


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


def turned(scenes):
    rows, columns = np.indices(scenes.sst.shape[1:]) * 0.05
    positions = {"lat": 30 + 0.9 * rows + 0.4 * columns, "lon": 120 + columns - 0.5 * rows}
    scenes = scenes.drop_vars(["lat", "lon"]).rename(lat="j", lon="i")
    return scenes.assign_coords({key: (("j", "i"), each) for key, each in positions.items()})


def with_properties(*properties):
    shapes = [mapping(box(120.5 + k, 30.5, 121 + k, 31)) for k in (0, 1, 0)]
    features = [
        {"type": "Feature", "properties": p, "geometry": s}
        for p, s in zip(properties, shapes, strict=False)
    ]
    Path("fronts.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    return Data(files="labelled.nc", labels="fronts.geojson", variable="sst")
