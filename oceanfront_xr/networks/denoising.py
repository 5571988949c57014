"""Front logits from a ``DenoisingNet``, for a batch of scenes."""

import numpy as np
import torch

from oceanfront_xr._core.scale import BEST_THRESHOLD
from oceanfront_xr._grid.metrics import Metrics
from oceanfront_xr.networks import denoising_loops
from oceanfront_xr.networks.architectures.denoising_net import DenoisingNet
from oceanfront_xr.networks.inference import running


def front_logits(
    network: DenoisingNet,
    scenes: np.ndarray,
    metrics: Metrics | None,
    gain: float,
    trust: float,
    device: str,
) -> np.ndarray:
    """For a field and its ``metrics``, or without them for a gradient, times ``gain``.

    It is always in float32, as its layers are too small to gain from less. The logit of a
    missing cell means nothing.
    """
    estimator = network.of_gradients if metrics is None else network.of_fields
    metric = square_metric(metrics, scenes.shape[1:]) * np.float32(gain / BEST_THRESHOLD)
    scenes = np.ascontiguousarray(scenes, np.float32)
    with running(device, reduced=False):
        if device == "cpu":
            return denoising_loops.logits(estimator, scenes, metric, trust)
        there = (torch.from_numpy(each).to(device) for each in (scenes, metric))
        return estimator(*there, trust).cpu().numpy()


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
