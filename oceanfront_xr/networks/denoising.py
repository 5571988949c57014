"""Front logits from a ``DenoisingNet``, for a batch of scenes."""

import math
from typing import NamedTuple

import numba
import numpy as np
import torch

from oceanfront_xr._core.scale import BEST_THRESHOLD
from oceanfront_xr._grid.metrics import Metrics
from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr._kernels.small_pieces import drop_small
from oceanfront_xr.networks import denoising_loops
from oceanfront_xr.networks.architectures.denoising_net import (
    LIKELIEST_SPECK,
    POSSIBLE,
    DenoisingNet,
    without_specks,
)
from oceanfront_xr.networks.inference import fetch, running, send


class Judgement(NamedTuple):
    """What follows from the scale (see ``_core.scale``), and the checkpoint's ``cutoff``."""

    gain: float
    trust: float
    smallest_front: int
    cutoff: float


def front_logits(
    network: DenoisingNet, scenes: np.ndarray, metrics: Metrics | None, how: Judgement, device: str
) -> np.ndarray:
    """For a field and its ``metrics``, or without them for a gradient. A front's are above 0.

    It is always in float32, as its layers are too small to gain from less. Missing cells are NaN.
    """
    estimator = network.of_gradients if metrics is None else network.of_fields
    metric = square_metric(metrics, scenes.shape[1:])
    metric *= np.float32(how.gain / BEST_THRESHOLD)
    scenes = np.ascontiguousarray(scenes, np.float32)
    cutoff = math.log(how.cutoff / (1 - how.cutoff))
    if device == "cpu":
        logits = denoising_loops.logits(estimator, scenes, metric, how.trust)
        _settle(logits, scenes, np.float32(cutoff), how.smallest_front)
        return logits
    with running(device, reduced=False):
        values = send(scenes, device)
        found = estimator(values, send(metric, device), how.trust) - cutoff
        return fetch(without_specks(found.where(values.isfinite(), torch.nan), how.smallest_front))


def square_metric(metrics: Metrics | None, shape: tuple[int, ...]) -> np.ndarray:
    """The ``metric`` of ``FieldInputs``, per 100 km: two axes at right angles, near the grid's."""
    metric = np.zeros((3, *shape), np.float32)
    if metrics is None:
        metric[0] = metric[2] = 1
    elif metrics.cells is None:
        np.multiply(np.abs(metrics.rows[0, :, None]), np.abs(metrics.columns), out=metric[0])
        metric[2] = np.abs(metrics.rows[1, :, None])
    else:
        # Turned so that a difference between rows adds to the second axis alone.
        east_x, east_y, north_x, north_y = metrics.cells
        metric[2] = np.sqrt(east_y * east_y + north_y * north_y)
        metric[0] = np.abs(east_x * north_y - east_y * north_x) / metric[2]
        metric[1] = (east_x * east_y + north_x * north_y) / metric[2]
        np.nan_to_num(metric, copy=False, posinf=0, neginf=0)
    return metric


@kernel
def _settle(logits: np.ndarray, seen: np.ndarray, cutoff: np.float32, smallest: int) -> None:
    """Move the ``cutoff`` to 0, make missing cells NaN, and do as ``without_specks`` does."""
    scenes, rows, columns = logits.shape
    large = np.zeros((1, rows + 2, columns + 2), np.bool_)
    possible, speck = np.float32(POSSIBLE), np.float32(LIKELIEST_SPECK)
    for t in range(scenes):
        for i in range(rows):
            for j in range(columns):
                logits[t, i, j] += (seen[t, i, j] - seen[t, i, j]) - cutoff
                large[0, numba.uintp(i + 1), numba.uintp(j + 1)] = logits[t, i, j] > possible
        drop_small(large, smallest)
        for i in range(rows):
            for j in range(columns):
                logit, is_large = logits[t, i, j], large[0, numba.uintp(i + 1), numba.uintp(j + 1)]
                logits[t, i, j] = speck - logit if (logit > 0) > is_large else logit
