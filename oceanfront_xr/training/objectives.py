"""What one step minimises: a random batch, the network's answer to it, and the recipe's losses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from oceanfront_xr._core.scale import BEST_THRESHOLD, SMALLEST_FRONT
from oceanfront_xr._grid.metrics import Metrics
from oceanfront_xr._kernels.sobel import scene_gradients
from oceanfront_xr.networks.architectures.base import Inputs, RegionalNetwork
from oceanfront_xr.networks.architectures.denoising_net import POSSIBLE, FieldInputs
from oceanfront_xr.networks.checkpoint import Model
from oceanfront_xr.networks.inference import mixed_precision
from oceanfront_xr.training import losses
from oceanfront_xr.training.data.rescaling import rescaled
from oceanfront_xr.training.data.splits import Split, Splits
from oceanfront_xr.training.habits import Habits
from oceanfront_xr.training.recipe import Recipe
from oceanfront_xr.training.sampling.crops import Crops
from oceanfront_xr.training.sampling.views import Views
from oceanfront_xr.training.truth import large_pieces

_MASK_LOSSES = {
    "iou": losses.front_loss,
    "cross-entropy": losses.cross_entropy,
    "balanced-dice": losses.balanced_dice,
}
_USUAL_LOSS = {
    "denoising-net": "iou",
    "threshold-net": "iou",
    "region-net": "iou",
    "unet3d": "balanced-dice",
}
_SQNET_FRONT_WEIGHT = 3.0
_CROP, DENOISING_CROP = 128, 64
# One sample of a field in so many is shown a second time, as a gradient's magnitude.
ALSO_AS_GRADIENT = 6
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


def objective(model: Model, splits: Splits, recipe: Recipe, device: str) -> Objective:
    network, architecture = model.network, model.architecture
    kind = recipe.loss or _USUAL_LOSS.get(architecture, "cross-entropy")
    usual_weight = _SQNET_FRONT_WEIGHT if architecture == "sqnet" else 1.0
    front_weight = recipe.augmentation.front_weight or usual_weight
    if isinstance(network, RegionalNetwork):
        return _for_one_region(network, splits.training, recipe, device, kind, front_weight)
    return _for_any_sea(model, splits, recipe, device, kind, front_weight)


def _for_any_sea(
    model: Model, splits: Splits, recipe: Recipe, device: str, kind: str, front_weight: float
) -> Objective:
    network, scenes = model.network, rescaled(splits, model)
    is_denoising = model.architecture == "denoising-net"
    side = recipe.crop or (DENOISING_CROP if is_denoising else _CROP)
    recency = splits.training.recency(recipe.augmentation.half_life)
    crops = Crops(scenes, recency, side, recipe.augmentation, front_weight, recipe.seed)
    # The shrunk crops are shown again, cut to a small scene, and must get the same answer: context
    # helps on fields as smooth as the labelled ones, but on sharper ones it only adds caprice.
    size, twins = recipe.batch_size, round(recipe.batch_size * recipe.augmentation.shrink)

    def answer(values: torch.Tensor, aspect: torch.Tensor | None = None) -> torch.Tensor:
        if aspect is None:
            with mixed_precision(device, not is_denoising):
                return network(Inputs(values[:, None], trust=scenes.trust)).front[:, 0]
        metric = torch.stack([aspect, torch.zeros_like(aspect), torch.ones_like(aspect)])
        return network(FieldInputs(values, metric / BEST_THRESHOLD, scenes.trust)).front[:, 0]

    def loss() -> torch.Tensor:
        values, front, weight, *aspect = (each.to(device) for each in crops.batch(size, twins))
        box, inner = (tensor.to(device) for tensor in crops.cuts(twins))
        shown = torch.cat([values, crops.hidden(values[:twins], ~box)])
        both = answer(shown, *(torch.cat([each, each[:twins]]) for each in aspect))
        logits, cut_logits = both.split([size, twins])
        if scenes.smallest_front > 1:
            # Detection drops specks, so the network need not grow timid to be rid of them.
            found, observed = logits.detach().cpu().numpy(), values.isfinite().cpu().numpy()
            is_speck = torch.from_numpy(specks(found, observed, scenes.smallest_front))
            weight = weight * ~is_speck.to(device)
        total = _MASK_LOSSES[kind](
            logits, front, weight
        ) + recipe.consistency * losses.disagreement(
            logits[:twins], cut_logits, inner & values[:twins].isfinite()
        )
        if not aspect:
            return total
        few = np.s_[::ALSO_AS_GRADIENT]
        logits = answer(_magnitudes(values[few], aspect[0][few]))
        return total + _MASK_LOSSES[kind](logits, front[few], weight[few]) / ALSO_AS_GRADIENT

    return Objective(loss, crops.random, network, DENOISING_GRADIENT if is_denoising else None)


def specks(logits: np.ndarray, observed: np.ndarray, smallest: int = SMALLEST_FRONT) -> np.ndarray:
    """The marked cells that detection drops, as their piece is too small."""
    return (logits > 0) & ~large_pieces((logits > POSSIBLE) & observed, smallest)


def _magnitudes(fields: torch.Tensor, aspects: torch.Tensor) -> torch.Tensor:
    ones, gradients = np.ones(fields.shape[1], np.float32), []
    for field, aspect in zip(fields.cpu().numpy(), aspects.cpu().numpy(), strict=True):
        metrics = Metrics(np.stack([aspect.max(axis=1), ones]), ones, None)
        gradients.append(scene_gradients(field[None], metrics))
    return torch.from_numpy(np.concatenate(gradients)).to(fields.device)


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
