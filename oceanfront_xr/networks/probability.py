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
from oceanfront_xr.networks.cutoff import apply_cutoff
from oceanfront_xr.networks.inference import fetch, running, send

# Unsigned indices need no check for negative ones, which lets the loops be vectorised.
_index = numba.uintp
_f = np.float32


def front_probability(
    model: Model, gradient: np.ndarray, gain: float, trust: float, device: str, reduced: bool
) -> np.ndarray:
    """For float32 gradients times ``gain``: zero under the floor, and NaN where they are."""
    network, floor = model.network, model.processing.floor
    assert isinstance(network, ThresholdNet)
    if not np.fmax.reduce(gradient, axis=None) * _f(gain) >= floor:
        # No cell reaches the floor, so the network need not run. NaN stays NaN.
        return gradient * 0
    with running(device, reduced):
        if device == "cpu":
            shares = network.shares(torch.from_numpy(_image(gradient, _f(gain)))).numpy()
            constants = gain, floor, *threshold_range(trust), network.sharpness.item()
            logits = torch.from_numpy(_logits(gradient, shares, np.array(constants, np.float32)))
        else:
            strength = send(gradient, device) * gain
            logits = network(Inputs(strength[:, None], trust=trust)).front[:, 0]
            # Under the floor this is minus infinity, and NaN where the gradient is.
            logits = logits.where(strength >= floor, strength - math.inf)
        probability = fetch(logits.sigmoid_())
    apply_cutoff(probability, model.processing.cutoff)
    return probability


@kernel
def _image(gradient: np.ndarray, gain: np.float32) -> np.ndarray:
    """The two channels that ``ThresholdNet.shares`` takes."""
    image = np.empty((*gradient.shape, 2), np.float32)
    cells, channels = gradient.ravel(), image.ravel()
    for i in range(len(cells)):
        strength = cells[i] * gain
        observed = not np.isnan(strength)
        shown = min(strength, _f(STRONGEST_SEEN)) * _f(INPUT_SCALE)
        channels[_index(2 * i)] = shown if observed else _f(0)
        channels[_index(2 * i + 1)] = _f(1) if observed else _f(0)
    return image


@kernel
def _logits(gradient: np.ndarray, shares: np.ndarray, constants: np.ndarray) -> np.ndarray:
    gain, floor, low, high, sharpness = constants
    logits = np.empty_like(gradient)
    width = gradient.shape[2]
    cells, patches, results = gradient.ravel(), shares.ravel(), logits.ravel()
    for band in range(len(cells) // (PATCH * width)):
        start = band * PATCH * width
        # Spread each patch's shares over its cells, in a band of rows that stays in cache.
        for patch in range(width // PATCH):
            for i in range(PATCH):
                for j in range(PATCH):
                    share = patches[_index(start + (patch * PATCH + i) * PATCH + j)]
                    results[_index(start + i * width + patch * PATCH + j)] = share
        # Each share gives a threshold, and the logit is how far the gradient lies above it.
        for cell in range(PATCH * width):
            strength = cells[_index(start + cell)] * gain
            threshold = results[_index(start + cell)] * (high - low) + low
            logit = (strength - threshold) * sharpness
            results[_index(start + cell)] = _f(-np.inf) if strength < floor else logit
    return logits
