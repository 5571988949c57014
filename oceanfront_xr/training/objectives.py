"""What one step minimises: a random batch, the network's answer to it, and the recipe's losses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from oceanfront_xr.networks.architectures.base import Inputs, Network, RegionalNetwork
from oceanfront_xr.networks.inference import mixed_precision
from oceanfront_xr.training import losses
from oceanfront_xr.training.data.splits import Split
from oceanfront_xr.training.habits import Habits
from oceanfront_xr.training.recipe import Recipe
from oceanfront_xr.training.sampling.crops import Crops, hidden
from oceanfront_xr.training.sampling.views import Views

_MASK_LOSSES = {
    "iou": losses.front_loss,
    "cross-entropy": losses.cross_entropy,
    "balanced-dice": losses.balanced_dice,
}
_USUAL_LOSS = {"threshold-net": "iou", "region-net": "iou", "unet3d": "balanced-dice"}
_SQNET_FRONT_WEIGHT = 3.0
_CROP = 128
# A denoising-net that is sure and wrong has a far steeper loss than any other mistake gives.
DENOISING_GRADIENT = 0.1


class Objective(NamedTuple):
    """``loss`` draws a new batch on each call, from ``random`` alone. It trains ``learners``.

    A step's gradient is scaled down to a norm of ``largest_gradient``, if there is one.
    """

    loss: Callable[[], torch.Tensor]
    random: np.random.Generator
    learners: torch.nn.Module
    largest_gradient: float | None = None


def objective(network: Network, scenes: Split, recipe: Recipe, device: str) -> Objective:
    architecture = recipe.network.architecture
    kind = recipe.loss or _USUAL_LOSS.get(architecture, "cross-entropy")
    usual_weight = _SQNET_FRONT_WEIGHT if architecture == "sqnet" else 1.0
    front_weight = recipe.augmentation.front_weight or usual_weight
    if isinstance(network, RegionalNetwork):
        return _for_one_region(network, scenes, recipe, device, kind, front_weight)
    return _for_any_sea(network, scenes, recipe, device, kind, front_weight)


def _for_any_sea(
    network: Network, scenes: Split, recipe: Recipe, device: str, kind: str, front_weight: float
) -> Objective:
    crops = Crops(scenes, recipe.crop or _CROP, recipe.augmentation, front_weight, recipe.seed)
    # The shrunk crops are shown again, cut to a small scene, and must get the same answer: context
    # helps on fields as smooth as the labelled ones, but on sharper ones it only adds caprice.
    size, twins = recipe.batch_size, round(recipe.batch_size * recipe.augmentation.shrink)

    def loss() -> torch.Tensor:
        gradient, front, weight = (each.to(device) for each in crops.batch(size, twins))
        box, inner = (tensor.to(device) for tensor in crops.cuts(twins))
        with mixed_precision(device):
            both = network(Inputs(torch.cat([gradient, hidden(gradient[:twins], ~box)])[:, None]))
        logits, cut_logits = both.front[:, 0].split([size, twins])
        return _MASK_LOSSES[kind](logits, front, weight) + recipe.consistency * losses.disagreement(
            logits[:twins], cut_logits, inner & gradient[:twins].isfinite()
        )

    is_denoising = recipe.network.architecture == "denoising-net"
    return Objective(loss, crops.random, network, DENOISING_GRADIENT if is_denoising else None)


def _for_one_region(
    network: RegionalNetwork,
    scenes: Split,
    recipe: Recipe,
    device: str,
    kind: str,
    front_weight: float,
) -> Objective:
    views = Views(scenes, network, recipe, device)
    learners, habits = torch.nn.ModuleList([network]), None
    if recipe.habit_days:
        habits = Habits(scenes, recipe.habit_days).to(device)
        learners.append(habits)
    rising_share = float(np.sum(scenes.trend > 0)) / max(float(np.sum(scenes.trend != 0)), 1)

    def loss() -> torch.Tensor:
        inputs, (label, counted, trend, cells) = views.batch()
        with mixed_precision(device):
            outputs = network(inputs)
        if habits is not None:
            outputs = outputs._replace(front=outputs.front + habits(cells, views.label.shape[1:]))
        terms = []
        if outputs.front is not None and outputs.front.requires_grad:
            front = (label > 0).float()
            weight = counted * (1 + (front_weight - 1) * front)
            terms.append(_MASK_LOSSES[kind](outputs.front, front, weight))
        if outputs.classes is not None:
            step = label.shape[-1] // outputs.classes.shape[-1]
            centres = np.s_[:, 0, step // 2 :: step, step // 2 :: step]
            if kind == "iou":
                logits, known = outputs.front[centres], counted[centres]
                terms.append(losses.class_loss(logits, outputs.classes, label[centres], known))
            else:
                terms.append(losses.class_cross_entropy(outputs.classes, label[centres]))
        if outputs.trend is not None:
            terms.append(losses.trend_loss(outputs.trend, trend, rising_share))
        return sum(terms[1:], terms[0])

    return Objective(loss, views.random, learners)
