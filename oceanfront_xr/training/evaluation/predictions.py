"""What a method found on the labelled scenes, from ``detect`` or from a file of masks."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from oceanfront_xr._core.result import answered, class_names
from oceanfront_xr._io.datasets import SUFFIXES, open_dataset
from oceanfront_xr.detectors import detect
from oceanfront_xr.errors import InputError
from oceanfront_xr.training.data.labelled import Labelled, maps_of
from oceanfront_xr.training.data.matching import matched_to_all

_OURS = ("front_class", "front_mask", "front_probability")
_TRENDS = {"trend_probability": "", "head_trend_probability": "head_"}
_JUST_OVER_HALF = np.nextafter(np.float32(0.5), np.float32(1))


class Prediction(NamedTuple):
    """A front is a probability over a half. ``values`` are its classes, if the method has any.

    ``names`` are those of the classes by value, and ``trends`` probabilities by their prefix.
    ``gradient`` is the field's, if the method gave it.
    """

    probability: np.ndarray
    values: np.ndarray | None
    names: dict[int, str]
    trends: dict[str, np.ndarray]
    gradient: np.ndarray | None = None


def is_mask_file(path: Path) -> bool:
    return path.suffix.lower() in {*SUFFIXES, ".zarr"}


def detected(
    method: Path | str, labelled: Labelled, variable: str | None, device: str
) -> Prediction:
    fronts = detect(labelled.dataset, method, variable=variable, device=device)
    chance = fronts.get("front_probability", fronts["front_mask"]).variable.astype(np.float32)
    fronts = fronts.assign(front_probability=chance.where(answered(fronts)))
    # The gradient stays whole, so that a method cannot choose the cells that it is scored on.
    wanted = "front_probability", "gradient", "front_class", *_TRENDS
    keys = [key for key in wanted if key in fronts]
    arrays = dict(zip(keys, labelled.pick(*(fronts[key] for key in keys)), strict=True))
    return Prediction(
        arrays["front_probability"],
        arrays.get("front_class"),
        class_names(fronts["front_class"]) if "front_class" in fronts else {},
        {prefix: arrays[key] for key, prefix in _TRENDS.items() if key in arrays},
        arrays["gradient"],
    )


def read_predictions(path: Path, labelled: Labelled) -> Prediction:
    """A result of ``detect``, or a file's only map: a mask, classes or probabilities."""
    maps = maps_of(open_dataset(path))
    keys = [key for key in _OURS if key in maps] or [key for key in maps if key != "annotated"]
    if len(keys) != 1 and not set(keys) & set(_OURS):
        raise InputError(
            f"Cannot tell which of {keys} in {path} is the prediction. Name it one of {_OURS}, or "
            "save it alone. The method comes first, and the labelled files after it."
        )

    def read(masks: xr.DataArray) -> np.ndarray:
        scenes = labelled.field.grid, labelled.canvas, labelled.time, len(labelled.steps)
        return np.nan_to_num(matched_to_all(masks, *scenes)).clip(min=0)

    masks = read(maps[keys[0]])
    marks = np.unique(masks[masks > 0]).astype(float)
    if (marks % 1).any():
        if marks[-1] > 1 + 1e-3:
            raise InputError(
                f"{keys[0]!r} in {path} runs to {marks[-1]:g}, but a prediction holds whole "
                "numbers for fronts, or probabilities from 0 to 1."
            )
        return Prediction(masks.astype(np.float32), None, {}, {})
    probability = (masks > 0).astype(np.float32)
    if "front_probability" in keys[1:]:
        # The mask decides, as it may have been edited or cut at another level.
        chance = read(maps["front_probability"]).astype(np.float32)
        probability = np.where(masks, chance.clip(min=_JUST_OVER_HALF), chance.clip(max=0.5))
    names = class_names(maps[keys[0]])
    # A plain mask is 1 or, from an image, 255, and may carry the names of the classes it was made
    # from. Larger numbers are those of objects.
    is_named = len(names) > 1 and names.keys() >= set(marks) and maps[keys[0]].dtype != bool
    if (marks.tolist() in ([1], [255]) and not is_named) or (marks > 255).any():
        return Prediction(probability, None, {}, {})
    return Prediction(probability, masks.astype(np.uint8), names, {})
