"""Front probabilities from a ``ThresholdNet``, for a batch of scenes.

On a CPU, torch's passes over the cells before and after the convolutions would take as long as the
convolutions do. So there they are two loops, which the tests hold to ``ThresholdNet.forward``.
"""

import math

import numba
import numpy as np
import torch

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.networks.architectures.base import STRONGEST_SEEN, Inputs
from oceanfront_xr.networks.architectures.threshold_net import (
    INPUT_SCALE,
    PATCH,
    ThresholdNet,
    threshold_range,
)
from oceanfront_xr.networks.checkpoint import Model
from oceanfront_xr.networks.inference import running

_index = numba.uintp
_f = np.float32


def front_probability(
    model: Model, gradient: np.ndarray, gain: float, trust: float, device: str, reduced: bool
) -> np.ndarray:
    """For float32 gradients times ``gain``: zero under the floor, and NaN where they are."""
    network, floor, cutoff = model.network, model.processing.floor, model.processing.cutoff
    assert isinstance(network, ThresholdNet)
    if not np.fmax.reduce(gradient, axis=None) * _f(gain) >= floor:
        return gradient * 0
    offset = math.log(cutoff / (1 - cutoff))
    with running(device, reduced):
        if device == "cpu":
            shares = network.shares(torch.from_numpy(_image(gradient, _f(gain)))).numpy()
            constants = gain, floor, *threshold_range(trust), network.sharpness.item(), offset
            logits = torch.from_numpy(_logits(gradient, shares, np.array(constants, np.float32)))
        else:
            strength = torch.from_numpy(gradient).to(device) * gain
            logits = network(Inputs(strength[:, None], trust=trust)).front[:, 0] - offset
            logits = logits.where(strength >= floor, strength - math.inf)
        return logits.sigmoid_().cpu().numpy()


@kernel
def _image(gradient: np.ndarray, gain: np.float32) -> np.ndarray:
    image = np.empty((*gradient.shape, 2), np.float32)
    cells, channels = gradient.ravel(), image.ravel()
    for i in range(len(cells)):
        strength = cells[i] * gain
        observed = strength == strength
        shown = min(strength, _f(STRONGEST_SEEN)) * _f(INPUT_SCALE)
        channels[_index(2 * i)] = shown if observed else _f(0)
        channels[_index(2 * i + 1)] = _f(1) if observed else _f(0)
    return image


@kernel
def _logits(gradient: np.ndarray, shares: np.ndarray, constants: np.ndarray) -> np.ndarray:
    gain, floor, low, high, sharpness, offset = constants
    logits = np.empty_like(gradient)
    width = gradient.shape[2]
    cells, patches, results = gradient.ravel(), shares.ravel(), logits.ravel()
    for band in range(len(cells) // (PATCH * width)):
        start = band * PATCH * width
        for patch in range(width // PATCH):
            for i in range(PATCH):
                for j in range(PATCH):
                    share = patches[_index(start + (patch * PATCH + i) * PATCH + j)]
                    results[_index(start + i * width + patch * PATCH + j)] = share
        for cell in range(PATCH * width):
            strength = cells[_index(start + cell)] * gain
            threshold = results[_index(start + cell)] * (high - low) + low
            logit = (strength - threshold) * sharpness - offset
            results[_index(start + cell)] = _f(-np.inf) if strength < floor else logit
    return logits
