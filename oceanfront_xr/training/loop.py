"""The training loop."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from oceanfront_xr.networks.checkpoint import ARCHITECTURES, save_checkpoint
from oceanfront_xr.networks.inference import choose_device, mixed_precision, predict
from oceanfront_xr.networks.threshold_net import ThresholdNet
from oceanfront_xr.scale import GRADIENT_FLOOR
from oceanfront_xr.training.augmentation import Crops, hidden
from oceanfront_xr.training.data import Scenes, load_scenes
from oceanfront_xr.training.losses import disagreement, front_loss
from oceanfront_xr.training.metrics import front_iou
from oceanfront_xr.training.recipe import Recipe


class Progress(NamedTuple):
    """The mean loss since the last checkpoint, and the IoU (NaN without validation days)."""

    step: int
    loss: float
    validation_iou: float

    def __str__(self) -> str:
        score = (
            "" if np.isnan(self.validation_iou) else f", validation IoU {self.validation_iou:.2f}"
        )
        return f"step {self.step}: loss {self.loss:.4f}{score}"


def train(
    recipe: Recipe,
    checkpoint: Path,
    data_folder: Path = Path(),
    device: str = "auto",
    report: Callable[[Progress], None] | None = None,
) -> list[Progress]:
    """Train a network, writing ``checkpoint`` as it goes; ``detect(method=checkpoint)`` uses it.

    The recipe's file names are relative to ``data_folder``. ``report`` is called at each
    checkpoint.
    """
    device = choose_device(device)
    training, validation = load_scenes(recipe.data, data_folder)
    crops = Crops(training, recipe.crop, recipe.augmentation, recipe.seed)
    settings = recipe.network.model_dump(exclude={"architecture"})
    torch.manual_seed(recipe.seed)
    network = ARCHITECTURES[recipe.network.architecture](**settings)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=recipe.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, recipe.learning_rate, total_steps=recipe.steps, pct_start=0.1
    )

    # The shrunk crops are shown again, cut to a small scene, and must get the same answer: context
    # helps on fields as smooth as the labelled ones, but on sharper ones it only adds caprice.
    twins = round(recipe.batch_size * recipe.augmentation.shrink)
    progress, losses = [], []
    for step in range(1, recipe.steps + 1):
        gradient, front, weight = (
            each.to(device) for each in crops.batch(recipe.batch_size, twins)
        )
        box, inner = (tensor.to(device) for tensor in crops.cuts(twins))
        with mixed_precision(device):
            both = network.train()(torch.cat([gradient, hidden(gradient[:twins], ~box)]))
        logits, cut_logits = both.split([recipe.batch_size, twins])
        loss = front_loss(logits, front, weight) + recipe.consistency * disagreement(
            logits[:twins], cut_logits, inner & gradient[:twins].isfinite()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % recipe.checkpoint_every == 0 or step == recipe.steps:
            save_checkpoint(network, recipe.network.architecture, settings, checkpoint)
            score = _validate(network.eval(), validation, device)
            progress.append(Progress(step, float(np.mean(losses)), score))
            losses.clear()
            if report is not None:
                report(progress[-1])
    return progress


def _validate(network: ThresholdNet, scenes: Scenes, device: str) -> float:
    _, rows, columns = scenes.gradient.shape
    padding = (0, 0), (0, -rows % network.stride), (0, -columns % network.stride)
    found = scenes.gradient >= GRADIENT_FLOOR
    for day, gradient in enumerate(scenes.gradient):
        padded = np.pad(gradient[None], padding, constant_values=np.nan)
        found[day] &= predict(network, padded, device)[0, :rows, :columns] > 0.5
    return front_iou(found, scenes.front, scenes.counted)
