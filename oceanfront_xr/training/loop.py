"""The training loop."""

import math
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from oceanfront_xr._io.atomic import check_output
from oceanfront_xr.detectors.learned import find_weights
from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.architectures.base import Network, RegionalNetwork
from oceanfront_xr.networks.inference import choose_device
from oceanfront_xr.training.courses import course
from oceanfront_xr.training.curves import write_curves
from oceanfront_xr.training.recipe import Recipe
from oceanfront_xr.training.resume import RunState, state_path

_WARM_UP = 0.1
_OUR_RATE, _GENTLE_RATE = 6e-3, 1e-3


class Progress(NamedTuple):
    """The mean loss since the last checkpoint, and the validation's scores (NaN without one).

    ``selection`` is what chooses the best checkpoint: the IoU, or for the 3D U-Net the paper's J.
    Step 0, which has no loss, is the network that fine-tuning starts from.
    """

    step: int
    loss: float
    validation_iou: float
    trend_accuracy: float = math.nan
    selection: float = math.nan

    def __str__(self) -> str:
        forms = "loss {:.4f}", "validation IoU {:.2f}", "trend accuracy {:.2f}"
        values = zip(forms, (self.loss, self.validation_iou, self.trend_accuracy), strict=True)
        shown = (form.format(value) for form, value in values if not math.isnan(value))
        return f"step {self.step}: {', '.join(shown)}"


def kept(history: list[Progress], recipe: Recipe) -> Progress:
    """The entry whose weights the checkpoint holds.

    Step 0 is never kept: its score does not show the parts of the network that start at random.
    """
    trained = [each for each in reversed(history) if each.step]
    if recipe.keep == "last":
        return trained[0]
    return max(trained, key=lambda each: np.nan_to_num(each.selection, nan=-1))


def train(
    recipe: Recipe,
    checkpoint: Path | str,
    data_folder: Path | str = Path(),
    device: str = "auto",
    report: Callable[[Progress], None] | None = None,
    on_step: Callable[[int], None] | None = None,
    overwrite: bool = False,
) -> list[Progress]:
    """Train a network, writing ``checkpoint`` as it goes; ``detect(method=checkpoint)`` uses it.

    A run that was stopped continues from its last checkpoint when it is started again. The curves
    are written beside the checkpoint, as CSV and PNG.

    Parameters
    ----------
    data_folder
        What the recipe's file names are relative to.
    report, on_step
        Called at each checkpoint, and with the number of each step.
    overwrite
        Start again, replacing a finished checkpoint or an unfinished run.

    Returns
    -------
    list of Progress
        ``step``, ``loss``, ``validation_iou`` and ``trend_accuracy`` at each checkpoint. With
        ``start_from`` and validation days, step 0 comes first: the scores before any training.
    """
    checkpoint, device = Path(checkpoint).expanduser(), choose_device(device)
    state = state_path(checkpoint)
    _check_output(checkpoint, recipe, Path(data_folder), overwrite or state.exists())
    recipe, model, objective, validate, has_validation, identity = course(
        recipe, Path(data_folder), device
    )
    network, (loss, random, learners, largest_gradient) = model.network, objective
    parameters = [each for each in learners.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay, fused=True)
    run = RunState(identity, learners, optimizer, random)
    # Without its best checkpoint so far, a run could end with none.
    continues = state.exists() and checkpoint.exists() and not overwrite
    done = run.restore(state) if continues else []
    history = [Progress(*entry) for entry in done]
    report = report or (lambda _: None)
    if recipe.start_from and has_validation and not history:
        _, scores = validate()
        history.append(Progress(0, math.nan, *scores))
        report(history[0])
    _resume_learning(network, recipe)

    losses = []
    for step in range(history[-1].step + 1 if history else 1, recipe.steps + 1):
        optimizer.param_groups[0] |= _schedule(recipe, step)
        optimizer.zero_grad()
        # Batches keep their shape, so it pays to let cuDNN search for its fastest kernels.
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            latest = loss()
            latest.backward()
        losses.append(latest.detach())
        if largest_gradient is not None:
            torch.nn.utils.clip_grad_norm_(parameters, largest_gradient)
        optimizer.step()
        if on_step is not None:
            on_step(step)
        if step % recipe.checkpoint_interval and step < recipe.steps:
            continue
        mean_loss = torch.stack(losses).mean().item()
        losses.clear()
        if not math.isfinite(mean_loss):
            raise InputError(f"The loss was {mean_loss} by step {step}. Lower the learning_rate.")
        calibrated, scores = validate()
        _resume_learning(network, recipe)
        history.append(Progress(step, mean_loss, *scores))
        if kept(history, recipe).step == step:
            calibrated.save(checkpoint, recipe.half_precision)
        run.save(state, history)
        write_curves(history, checkpoint)
        report(history[-1])
    state.unlink()
    start, end = history[0], kept(history, recipe)
    if start.step == 0 and start.selection > end.selection:
        warnings.warn(
            f"Fine-tuning did not improve on {recipe.start_from}: the validation score went from "
            f"{start.selection:.2f} to {end.selection:.2f}. Try more steps, more labelled days or "
            "a lower learning_rate.",
            stacklevel=2,
        )
    return history


def _check_output(checkpoint: Path, recipe: Recipe, folder: Path, may_replace: bool) -> None:
    inputs = [find_weights(recipe.start_from, [])] if recipe.start_from else []
    inputs += [folder / file for file in (*recipe.data.files, *recipe.data.labels)]
    inputs = [path for path in inputs if path.is_file()]
    check_output(checkpoint, inputs, may_replace, (checkpoint.suffix.lower(),))
    # A folder that cannot be written must not come to light only at the first checkpoint.
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=checkpoint.parent).close()


def _resume_learning(network: Network, recipe: Recipe) -> None:
    """A fine-tuned network for any sea keeps its BatchNorm statistics.

    Those of one region's crops, padding included, would undo more than a short run can learn. A
    regional network does need its new region's.
    """
    network.train()
    if recipe.start_from and not isinstance(network, RegionalNetwork):
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.eval()


def _schedule(recipe: Recipe, step: int) -> dict[str, object]:
    """One cycle: the rate rises and falls along cosines, and the momentum does the opposite.

    References
    ----------
    Smith, L. N. and Topin, N. (2017). Super-convergence: very fast training of neural networks
    using large learning rates. https://arxiv.org/abs/1708.07120
    """
    is_ours = recipe.network.architecture in ("denoising-net", "threshold-net", "region-net")
    peak = recipe.learning_rate or (
        _OUR_RATE if is_ours and not recipe.start_from else _GENTLE_RATE
    )
    done = step / (recipe.steps + 1)
    phase = 1 - done / _WARM_UP if done < _WARM_UP else (done - _WARM_UP) / (1 - _WARM_UP)
    height = (1 + math.cos(math.pi * phase)) / 2
    least = 1 / 25 if done < _WARM_UP else 0
    return {"lr": peak * (least + (1 - least) * height), "betas": (0.95 - 0.1 * height, 0.999)}
