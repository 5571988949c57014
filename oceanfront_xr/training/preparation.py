"""From a recipe to an untrained or pretrained model and its data, with every check made first."""

from pathlib import Path

import numpy as np
import torch

from oceanfront_xr._core.scale import GRADIENT_FLOOR
from oceanfront_xr.detectors.learned import find_weights
from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.architectures.base import RegionalNetwork
from oceanfront_xr.networks.checkpoint import Checkpoint, Model, Processing, build
from oceanfront_xr.training.data import Scenes, Splits, load_scenes
from oceanfront_xr.training.recipe import Recipe, checked

_LONGEST_SIDE = 2048
_NAME_THEIR_FRONTS = ("region-net", "unet", "lsenet")
_OF_THE_DATA = ("shape", "classes")


def set_up(recipe: Recipe, folder: Path) -> tuple[Recipe, Model, Scenes, Scenes]:
    """The recipe with its network filled in, the model, and the two splits."""
    parent = None
    if recipe.start_from:
        parent = Checkpoint.read(find_weights(recipe.start_from, [])).model()
        recipe = _with_network_of(parent, recipe)
    architecture, task = recipe.network.architecture, getattr(recipe.network, "task", "mask")
    splits = load_scenes(recipe.data, folder, with_trend=task != "mask")
    training, validation, processing, _ = splits
    if architecture not in _NAME_THEIR_FRONTS and len(processing.classes) > 1:
        chosen = processing.classes if recipe.data.classes else ()
        processing = processing._replace(
            classes=((1, "front"),), learned=tuple(value for value, _ in chosen)
        )
        training, validation = (each._replace(label=each.label.clip(max=1)) for each in splits[:2])
    else:
        processing = processing._replace(learned=tuple(recipe.data.classes))

    settings = recipe.network.model_dump(exclude={"architecture"})
    if architecture == "threshold-net":
        processing = processing._replace(canvas=None, floor=GRADIENT_FLOOR)
    else:
        settings |= {"shape": training.gradient.shape[1:], "classes": len(processing.classes)}
    if task == "trend":
        processing = processing._replace(trend_from="head")
    processing = processing._replace(smallest_front=recipe.smallest_front)
    if task == "cascade" and parent is not None:
        processing = _as_for_masks(processing, parent.processing, recipe)
        factor = np.float32(processing.sensitivity / splits.processing.sensitivity)
        for scenes in (training, validation):
            scenes.gradient[...] *= factor
    torch.manual_seed(recipe.seed)
    model = Model(build(architecture, settings), architecture, settings, processing)
    _check_data(model, splits, with_trend=task != "mask")
    _check_batch(model, recipe)
    if parent is not None:
        model = _inherit(model, parent)
    if isinstance(model.network, RegionalNetwork):
        model.network.observed.copy_(torch.from_numpy(np.isfinite(training.gradient).any(axis=0)))
        model.network.judged.copy_(torch.from_numpy(training.counted.any(axis=0)))
    return recipe, model, training, validation


def _as_for_masks(ours: Processing, theirs: Processing, recipe: Recipe) -> Processing:
    """A cascade must treat the scenes as its mask network did, to get the same masks."""
    assert ours.canvas is not None and theirs.canvas is not None
    if not ours.canvas.matches(theirs.canvas):
        raise InputError(
            f"A cascade keeps the masks of {recipe.start_from}, made for {theirs.canvas.shape} "
            f"cells over {theirs.canvas.bounds}, but the data have {ours.canvas.shape} over "
            f"{ours.canvas.bounds}. Set data.region, or train the masks on these data first."
        )
    smallest = (ours if "smallest_front" in recipe.model_fields_set else theirs).smallest_front
    return ours._replace(
        sensitivity=theirs.sensitivity, floor=theirs.floor, smallest_front=smallest
    )


def _with_network_of(parent: Model, recipe: Recipe) -> Recipe:
    theirs = {key: value for key, value in parent.settings.items() if key not in _OF_THE_DATA}
    theirs["architecture"] = parent.architecture
    ours = recipe.network.model_dump(mode="json", exclude_unset=True)
    is_cascade = ours.get("task") == "cascade"
    if is_cascade and theirs.get("task") not in ("mask", "cascade"):
        raise InputError(
            f"A cascade starts from a unet3d with task: mask, which {recipe.start_from} is not."
        )
    differing = [
        key for key in ours if ours[key] != theirs.get(key) and key not in ("task", "head")
    ]
    if differing:
        raise InputError(
            f"network.{differing[0]} is {ours[differing[0]]}, but {theirs.get(differing[0])} in "
            f"{recipe.start_from}. Leave `network` out to take that of start_from."
        )
    content = recipe.model_dump(exclude_unset=True) | {"network": theirs | ours}
    return checked(Recipe, content, f"The recipe does not suit {recipe.start_from}.")


def _check_data(model: Model, splits: Splits, with_trend: bool) -> None:
    network, days = model.network, splits.training.days
    if (network.needs_season or network.days_around) and not splits.is_dated:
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


def _inherit(model: Model, parent: Model) -> Model:
    """Copy the weights that still apply: not a map of another place, nor names of other fronts."""
    weights = parent.network.state_dict()
    if model.settings.get("task") == "cascade" and parent.settings["task"] == "mask":
        weights = {f"detector.{name}": tensor for name, tensor in weights.items()}
        weights["detector_cutoff"] = torch.tensor(parent.processing.cutoff)
    ours, theirs = model.processing, parent.processing
    stale = set() if ours.canvas and ours.canvas.matches(theirs.canvas) else {"atlas"}
    if ours.classes != theirs.classes and len(theirs.classes) > 1:
        stale |= {"naming", "detection"}
    own = model.network.state_dict()
    kept = {
        name: tensor
        for name, tensor in weights.items()
        if name in own and own[name].shape == tensor.shape and stale.isdisjoint(name.split("."))
    }
    if "naming" in stale:
        # The labels of a part of the region hold some of its fronts, each of which is a row here.
        rows = {name: row for row, (_, name) in enumerate(theirs.classes)}
        for key in (key for key in own if "naming" in key.split(".")):
            kept[key] = own[key].clone()
            for row, (_, name) in enumerate(ours.classes):
                if name in rows:
                    kept[key][row] = weights[key][rows[name]]
    model.network.load_state_dict(kept, strict=False)
    return model
