"""The steps of ``denoising_loops`` for ``Estimator.context``, a band of blocks at a time."""

import numba
import numpy as np
import torch

from oceanfront_xr._kernels.compiling import step
from oceanfront_xr._kernels.lanes import LANES, load, load_patch, load_planes, store, weighted_sum
from oceanfront_xr.networks.architectures import formulas
from oceanfront_xr.networks.architectures.denoising_net import BLOCK, HIDDEN
from oceanfront_xr.networks.architectures.formulas import BLOCK_FEATURES, STATISTICS
from oceanfront_xr.networks.denoising_cells import LEFT

BANDS_KEPT = 8
# A layer takes this many inputs at a time, whatever its width.
_GROUP = 8
# The cells in one set of lanes take shares of their own blocks and of the one on either side.
_NEAR_BLOCKS = LANES // BLOCK + 2
_DISTANCES = abs((np.arange(LANES) + 0.5) / BLOCK + 0.5 - np.arange(_NEAR_BLOCKS)[:, None])
_SHARES = np.maximum(1 - _DISTANCES, 0).astype(np.float32)[None]


def matrix(weight: torch.Tensor, bias: torch.Tensor) -> np.ndarray:
    """A layer's weights, with zeros up to a whole group of columns, and then its bias."""
    whole = torch.nn.functional.pad(weight, (0, -weight.shape[1] % _GROUP))
    return torch.column_stack([whole, bias]).detach().numpy()


@step
def average(sums: np.ndarray, band: int, blocks: int, means: np.ndarray) -> None:
    """Turn the sums down a band's columns into means over its blocks, and start them again."""
    row = numba.uintp(band % BANDS_KEPT)
    for n in range(STATISTICS):
        for block in range(blocks):
            total = np.float32(0)
            for j in range(BLOCK):
                total += sums[0, n, numba.uintp(LEFT + block * BLOCK + j)]
            means[row, n, numba.uintp(LEFT + block)] = total / np.float32(BLOCK * BLOCK)
        for j in range(LEFT, sums.shape[2], LANES):
            store(sums, 0, n, j, 0)


@step
def fill_features(
    means: np.ndarray,
    band: int,
    level: int,
    layer: np.ndarray,
    told: np.ndarray,
    features: np.ndarray,
) -> None:
    """The features after one more layer. Each level has its own planes."""
    width = len(layer)
    for j in range(LEFT, means.shape[2], LANES):
        if level == 0:
            for n in range(STATISTICS):
                around = load_patch(means, band, n, j, 1)
                store(told, 0, n, 0, around[4])
                store(told, 0, STATISTICS + n, 0, formulas.patch_mean(around))
            for n in range(2):
                statistics = load_planes(told, 0, n * STATISTICS, 0, STATISTICS)
                store(told, 0, n * BLOCK_FEATURES, 0, formulas.block_features(statistics))
        else:
            seen = load_patch(means, band, 0, j, 1)
            per_seen = 1 / (formulas.patch_mean(seen) + 1e-6)
            for n in range(width):
                around = load_patch(features, band, (level - 1) * width + n, j, 1)
                nearby = formulas.patch_mean(formulas.times(around, seen)) * per_seen
                store(told, 0, n, 0, around[4])
                store(told, 0, width + n, 0, nearby)
        _linear(layer, told, (0, 0, 0), features, (band, level * width, j))
        for n in range(width):
            found = max(load(features, band, level * width + n, j), 0)
            found = found + load(told, 0, n, 0) if level else found
            store(features, band, level * width + n, j, found)


@step
def fill_context(
    features: np.ndarray, band: int, blocks: int, level: int, layer: np.ndarray, context: np.ndarray
) -> None:
    """What the last ``level`` adds to the hidden layer, interpolated to every column."""
    row, first = numba.uintp(band % BANDS_KEPT), features.shape[1] - HIDDEN
    for j in range(LEFT, features.shape[2], LANES):
        _linear(
            layer, features, (band, first // (level + 1) * level, j), features, (band, first, j)
        )
    shares = load_planes(_SHARES, 0, 0, 0, _NEAR_BLOCKS)
    for n in range(HIDDEN):
        for block in range(0, blocks, LANES // BLOCK):
            total = shares[0] * features[row, first + n, numba.uintp(LEFT + max(block - 1, 0))]
            for k in range(1, _NEAR_BLOCKS):
                beside = numba.uintp(LEFT + min(block + k - 1, blocks - 1))
                total = total + shares[k] * features[row, first + n, beside]
            store(context, band, n, LEFT + block * BLOCK, total)


@step
def _linear(
    layer: np.ndarray,
    inputs: np.ndarray,
    source: tuple[int, int, int],
    outputs: np.ndarray,
    target: tuple[int, int, int],
) -> None:
    """From the planes that start at a row, plane and column, to those that start at another."""
    (i, first, j), bias = target, layer.shape[1] - 1
    for n in range(len(layer)):
        store(outputs, i, first + n, j, layer[n, bias])
    for k in range(0, bias, _GROUP):
        group = load_planes(inputs, source[0], source[1] + k, source[2], _GROUP)
        for n in range(len(layer)):
            total = load(outputs, i, first + n, j) + weighted_sum(layer, n, k, group)
            store(outputs, i, first + n, j, total)
