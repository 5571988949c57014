"""What a run takes over from the checkpoint that it starts from."""

import torch

from oceanfront_xr.detectors.learned import find_weights
from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.checkpoint import Checkpoint, Model, Processing
from oceanfront_xr.training.recipe import Recipe, checked

_OF_THE_DATA = ("shape", "classes", "reads_fields")


def processing_of_masks(ours: Processing, theirs: Processing, recipe: Recipe) -> Processing:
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


def parent_of(recipe: Recipe) -> tuple[Model | None, Recipe]:
    """The model that the run starts from, if any, and the recipe with its network filled in."""
    if not recipe.start_from:
        return None, recipe
    parent = Checkpoint.read(find_weights(recipe.start_from, [])).model()
    return parent, _with_network_of(parent, recipe)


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


def can_stand_in(parent: Model, model: Model) -> bool:
    """Whether a regional network answers for the same cells, fronts and task as this model."""
    ours, theirs = model.processing, parent.processing
    return (
        ours.canvas is not None
        and ours.canvas.matches(theirs.canvas)
        and ours.classes == theirs.classes
        and model.settings.get("task") == parent.settings.get("task")
    )


def inherit(model: Model, parent: Model) -> Model:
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
