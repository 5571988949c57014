"""From a recipe to an untrained or pretrained model and its data, with every check made first."""

from pathlib import Path

import numpy as np
import torch

from oceanfront_xr._core.scale import GRADIENT_FLOOR
from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.architectures.base import RegionalNetwork
from oceanfront_xr.networks.checkpoint import Model, build
from oceanfront_xr.training.data.splits import Splits, load_splits
from oceanfront_xr.training.fine_tuning import inherit, parent_of, processing_of_masks
from oceanfront_xr.training.recipe import Recipe

_LONGEST_SIDE = 2048
_NAME_THEIR_FRONTS = ("region-net", "unet", "lsenet")


def set_up(recipe: Recipe, folder: Path) -> tuple[Recipe, Model, Splits, Model | None]:
    """The recipe with its network filled in, the model, its data, and what it starts from."""
    parent, recipe = parent_of(recipe)
    architecture, task = recipe.network.architecture, getattr(recipe.network, "task", "mask")
    splits = load_splits(recipe.data, folder, task != "mask", must_validate=parent is not None)
    training, validation, processing, labelled = splits
    if architecture not in _NAME_THEIR_FRONTS and len(processing.classes) > 1:
        chosen = processing.classes if recipe.data.classes else ()
        processing = processing._replace(
            classes=((1, "front"),), learned=tuple(value for value, _ in chosen)
        )
        training, validation = (each._replace(label=each.label.clip(max=1)) for each in splits[:2])
    else:
        processing = processing._replace(learned=tuple(recipe.data.classes))

    settings = recipe.network.model_dump(exclude={"architecture"})
    if architecture == "denoising-net":
        # What learns from gradients alone must be given gradients afterwards.
        could_read = parent is None or parent.settings.get("reads_fields", True)
        settings["reads_fields"] = could_read and not labelled.field.is_gradient
        processing = processing._replace(canvas=None, floor=0)
    elif architecture == "threshold-net":
        processing = processing._replace(canvas=None, floor=GRADIENT_FLOOR)
    else:
        settings |= {"shape": training.gradient.shape[1:], "classes": len(processing.classes)}
    if recipe.scale is not None:
        processing = processing._replace(scale_km=recipe.scale)
    if task == "trend":
        processing = processing._replace(trend_from="head")
    processing = processing._replace(smallest_front=recipe.smallest_front)
    if task == "cascade" and parent is not None:
        processing = processing_of_masks(processing, parent.processing, recipe)
        factor = np.float32(processing.sensitivity / splits.processing.sensitivity)
        for scenes in (training, validation):
            scenes.gradient[...] *= factor
    torch.manual_seed(recipe.seed)
    model = Model(build(architecture, settings), architecture, settings, processing)
    _check_data(model, splits, with_trend=task != "mask")
    _check_batch(model, recipe)
    if parent is not None:
        model = inherit(model, parent)
    if isinstance(model.network, RegionalNetwork):
        model.network.observed.copy_(torch.from_numpy(np.isfinite(training.gradient).any(axis=0)))
        model.network.judged.copy_(torch.from_numpy(training.counted.any(axis=0)))
    return recipe, model, splits._replace(training=training, validation=validation), parent


def _check_data(model: Model, splits: Splits, with_trend: bool) -> None:
    network, days = model.network, splits.training.days
    if (network.needs_season or network.days_around) and splits.labelled.time is None:
        raise InputError(
            f"{model.architecture} needs dates, one for each scene. Add a time coordinate."
        )
    if network.days_around and len(np.unique(days)) < len(days):
        raise InputError(f"{model.architecture} looks at adjacent days. Keep one scene a day.")
    shape = splits.training.gradient.shape[1:]
    if isinstance(network, RegionalNetwork) and max(shape) > _LONGEST_SIDE:
        raise InputError(
            f"{model.architecture} sees its region whole, and {shape} cells are over its limit of "
            f"{_LONGEST_SIDE} a side. Set data.region, coarsen the data, or use threshold-net."
        )
    if with_trend and not {-1, 1} <= set(splits.training.trend[1:][np.diff(days) == 1]):
        raise InputError(
            "The training days need both strengthening and weakening labels, which take masks on "
            "consecutive days. Add days, give data.trend_labels, or set network.task to mask."
        )


def _check_batch(model: Model, recipe: Recipe) -> None:
    """BatchNorm needs two values at the coarsest level."""
    network, members = model.network, model.settings.get("members", 1)
    if model.architecture == "region-net" and recipe.batch_size < 2 * members:
        side = min(max(model.settings["shape"]), recipe.crop or _LONGEST_SIDE)
        if side <= network.stride:
            raise InputError(
                f"Samples of {side} cells a side need a batch_size of at least {2 * members}."
            )
