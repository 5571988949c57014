"""The training loop."""

import math
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from oceanfront_xr.detectors.learned import find_weights
from oceanfront_xr.errors import InputError
from oceanfront_xr.networks.inference import choose_device, to_device
from oceanfront_xr.training.curves import write_curves
from oceanfront_xr.training.data import Scenes
from oceanfront_xr.training.objectives import objective
from oceanfront_xr.training.preparation import set_up
from oceanfront_xr.training.recipe import Recipe
from oceanfront_xr.training.resume import Run, state_path
from oceanfront_xr.training.validation import validate
from oceanfront_xr.writing import check_output

_WARM_UP = 0.1
_OUR_RATE, _GENTLE_RATE = 6e-3, 1e-3


class Progress(NamedTuple):
    """The mean loss since the last checkpoint, and the validation's scores (NaN without one).

    ``selection`` is what chooses the best checkpoint: the IoU, or for the 3D U-Net the paper's J.
    """

    step: int
    loss: float
    validation_iou: float
    trend_accuracy: float = math.nan
    selection: float = math.nan

    def __str__(self) -> str:
        scores = {"validation IoU": self.validation_iou, "trend accuracy": self.trend_accuracy}
        shown = (f", {name} {score:.2f}" for name, score in scores.items() if not math.isnan(score))
        return f"step {self.step}: loss {self.loss:.4f}{''.join(shown)}"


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
    """
    checkpoint, device = Path(checkpoint).expanduser(), choose_device(device)
    state = state_path(checkpoint)
    _check_output(checkpoint, recipe, Path(data_folder), overwrite or state.exists())
    recipe, model, training, validation = set_up(recipe, Path(data_folder))
    network = to_device(model.network, device)
    loss, random, learners = objective(network, training, recipe, device)
    parameters = [each for each in learners.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay, fused=True)
    run = Run(_identity(recipe, training), learners, optimizer, random)
    # Without its best checkpoint so far, a run could end with none.
    continues = state.exists() and checkpoint.exists() and not overwrite
    done = run.restore(state) if continues else []
    history = [Progress(*entry) for entry in done]

    losses = []
    for step in range(history[-1].step + 1 if history else 1, recipe.steps + 1):
        optimizer.param_groups[0] |= _schedule(recipe, step)
        optimizer.zero_grad()
        # Batches keep their shape, so it pays to let cuDNN search for its fastest kernels.
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            losses.append((latest := loss()).detach())
            latest.backward()
        optimizer.step()
        if on_step is not None:
            on_step(step)
        if step % recipe.checkpoint_every and step < recipe.steps:
            continue
        mean_loss = torch.stack(losses).mean().item()
        losses.clear()
        if not math.isfinite(mean_loss):
            raise InputError(f"The loss was {mean_loss} by step {step}. Lower the learning_rate.")
        network.eval()
        calibrated, scores = validate(model, recipe, training, validation, device)
        network.train()
        progress = Progress(step, mean_loss, *scores)
        if recipe.keep == "last" or not any(p.selection > progress.selection for p in history):
            calibrated.save(checkpoint, recipe.half_precision)
        history.append(progress)
        run.save(state, history)
        write_curves(history, checkpoint)
        if report is not None:
            report(progress)
    state.unlink()
    return history


def _check_output(checkpoint: Path, recipe: Recipe, folder: Path, may_replace: bool) -> None:
    inputs = [find_weights(recipe.start_from, [])] if recipe.start_from else []
    inputs += [folder / file for file in (*recipe.data.files, *recipe.data.labels)]
    inputs = [path for path in inputs if path.is_file()]
    check_output(checkpoint, inputs, may_replace, (checkpoint.suffix.lower(),))
    # A folder that cannot be written must not come to light only at the first checkpoint.
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=checkpoint.parent).close()


def _schedule(recipe: Recipe, step: int) -> dict[str, object]:
    """One cycle: the rate rises and falls along cosines, and the momentum does the opposite."""
    is_ours = recipe.network.architecture in ("threshold-net", "region-net")
    peak = recipe.learning_rate or (
        _OUR_RATE if is_ours and not recipe.start_from else _GENTLE_RATE
    )
    done = step / (recipe.steps + 1)
    phase = 1 - done / _WARM_UP if done < _WARM_UP else (done - _WARM_UP) / (1 - _WARM_UP)
    height = (1 + math.cos(math.pi * phase)) / 2
    least = 1 / 25 if done < _WARM_UP else 0
    return {"lr": peak * (least + (1 - least) * height), "betas": (0.95 - 0.1 * height, 0.999)}


def _identity(recipe: Recipe, scenes: Scenes) -> str:
    checksum = 0
    for array in scenes:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return f"{recipe.model_dump_json()} {checksum}"
