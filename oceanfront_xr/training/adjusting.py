"""The scale and the sensitivity at which a network for any sea best fits the labels, untrained."""

from functools import cache

import numpy as np

from oceanfront_xr._core.scale import REFERENCE_KM, effective_scale, smallest_front
from oceanfront_xr.networks.checkpoint import Model
from oceanfront_xr.training.data.splits import Splits
from oceanfront_xr.training.evaluation.validation import Trial

# Two numbers need few scenes: those with the most front cells, up to these limits.
_MOST_SCENES, _MOST_CELLS = 8, 2**21
# Other scales are half an octave apart, and leave a scene at least so many cells a side.
_OTHER_SCALES, _FEWEST_CELLS = 2 ** (np.r_[-8:0, 1:5] / 2), 8
# In points of IoU. For less, the start keeps its scale.
_WORTH_A_SCALE = 1.0
# The sensitivity is sought in powers of this, in ever shorter strides.
_NOTCH, _STRIDES = 1.02, (16, 8, 4, 2, 1)


def adjusted(start: Model, splits: Splits, scale: float | None, device: str) -> Model:
    """The start with the settings that suit the training scenes. A given ``scale`` is kept."""
    training, own = splits.training, start.processing
    fronts = ((training.label > 0) & training.counted).sum(axis=(1, 2))
    count = np.clip(_MOST_CELLS // training.label[0].size, 1, _MOST_SCENES)
    trial = Trial(splits.labelled, training.take(np.sort(np.argsort(-fronts)[:count])), device)
    trial.load()

    def changed(scale_km: float, notches: int) -> Model:
        smallest = smallest_front(scale_km * REFERENCE_KM / own.scale_km, own.smallest_front)
        sensitivity = float(f"{own.sensitivity * _NOTCH**notches:.4g}")
        return start._replace(
            processing=own._replace(
                scale_km=scale_km, sensitivity=sensitivity, smallest_front=smallest
            )
        )

    @cache
    def iou(scale_km: float, notches: int) -> float:
        return trial.score(changed(scale_km, notches))[1][0]

    def climbed(scale_km: float, *guesses: int) -> tuple[float, int]:
        best = max(guesses, key=lambda notches: iou(scale_km, notches))
        for stride in _STRIDES:
            for move in (stride, -stride):
                while iou(scale_km, best + move) > iou(scale_km, best):
                    best += move
        return scale_km, best

    # Labels may be so much weaker or stronger that nothing near the start's sensitivity differs.
    far = round(np.log(splits.processing.sensitivity / own.sensitivity) / np.log(_NOTCH))
    first = best = climbed(scale or own.scale_km, 0, far)
    for scales in () if scale else _other_scales(trial, own.scale_km):
        latest = first
        for scale_km in scales:
            before, latest = latest, climbed(scale_km, latest[1], far)
            if iou(*latest) <= iou(*before):
                break
            if iou(*latest) > max(iou(*best), iou(*first) + _WORTH_A_SCALE):
                best = latest
    return changed(*best)


def _other_scales(trial: Trial, own: float) -> tuple[list[float], list[float]]:
    """The finer and the coarser scales that differ on this grid, each from the nearest."""
    grid = trial.field.grid
    seen = effective_scale(grid, own)
    # Averaging magnitudes does not cancel their noise, so a gradient is tried only as it is.
    largest = grid.spacing_km * min(trial.canvas.shape) / _FEWEST_CELLS
    wanted = [1e-3] if trial.field.is_gradient else np.minimum(seen * _OTHER_SCALES, 1000).tolist()
    scales = sorted({round(effective_scale(grid, each), 3) for each in wanted if each <= largest})
    return [each for each in scales[::-1] if each < seen - 0.01], [
        each for each in scales if each > seen + 0.01
    ]
