"""What the loop needs to train one recipe: from labelled scenes, or from the simulation."""

import math
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from oceanfront_xr._core.scale import SMALLEST_FRONT
from oceanfront_xr.networks.checkpoint import Model, Processing, build
from oceanfront_xr.networks.inference import to_device
from oceanfront_xr.training.evaluation.validation import validate
from oceanfront_xr.training.fine_tuning import parent_of
from oceanfront_xr.training.from_gaps import HiddenDays
from oceanfront_xr.training.from_truth import SimulatedTruth
from oceanfront_xr.training.objectives import Objective, objective
from oceanfront_xr.training.preparation import set_up
from oceanfront_xr.training.recipe import Recipe


class Course(NamedTuple):
    """``validate`` gives the model to save, and the scores of ``Progress``: NaN unless
    ``has_validation``. ``identity`` changes with the recipe and with the data.
    """

    recipe: Recipe
    model: Model
    objective: Objective
    validate: Callable[[], tuple[Model, tuple[float, float, float]]]
    has_validation: bool
    identity: str


def course(recipe: Recipe, folder: Path, device: str) -> Course:
    if recipe.data.simulated_seas or parent_of(recipe)[1].network.architecture == "nowcast-net":
        return _without_labels(recipe, folder, device)
    recipe, model, training, validation = set_up(recipe, folder)
    checksum = 0
    for array in training:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return Course(
        recipe,
        model,
        objective(to_device(model.network, device), training, recipe, device),
        partial(validate, model, recipe, training, validation, device),
        len(validation.days) > 0,
        f"{recipe.model_dump_json()} {checksum}",
    )


def _without_labels(recipe: Recipe, folder: Path, device: str) -> Course:
    parent, recipe = parent_of(recipe)
    architecture = recipe.network.architecture
    settings = recipe.network.model_dump(exclude={"architecture"})
    torch.manual_seed(recipe.seed)
    network = build(architecture, settings)
    if parent is not None:
        network.load_state_dict(parent.network.state_dict())
    processing = Processing(floor=0, smallest_front=SMALLEST_FRONT)
    model = Model(to_device(network, device), architecture, settings, processing)
    if architecture == "nowcast-net":
        days = HiddenDays(network, recipe, folder, device)
        identity = f"{recipe.model_dump_json()} {days.checksum}"
        return Course(
            recipe, model, days.objective(), lambda: (model, days.held_out_scores()), True, identity
        )
    truth = SimulatedTruth(network, recipe, device)

    def validated() -> tuple[Model, tuple[float, float, float]]:
        iou = truth.held_out_iou()
        return model, (iou, math.nan, iou)

    return Course(recipe, model, truth.objective(), validated, True, recipe.model_dump_json())
