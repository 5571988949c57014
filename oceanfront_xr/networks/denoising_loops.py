"""``Estimator.forward`` as loops, which on a CPU are many times faster than torch's passes.

They apply the same formulas, and the tests hold them to it. A scene is read row by row, and each
step follows a few rows behind the one that it needs, so that the work stays in the cache.
"""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from oceanfront_xr._kernels import lanes
from oceanfront_xr._kernels.compiling import kernel, step
from oceanfront_xr._kernels.lanes import (
    LANES,
    any_lane,
    load,
    load_patch,
    load_planes,
    store,
    weighted_sum,
)
from oceanfront_xr.networks import denoising_blocks as blocks
from oceanfront_xr.networks import denoising_cells as cells
from oceanfront_xr.networks.architectures import formulas
from oceanfront_xr.networks.architectures.denoising_net import BLOCK, HIDDEN, Estimator
from oceanfront_xr.networks.architectures.formulas import CHOICES, CLUES, STATISTICS
from oceanfront_xr.networks.denoising_cells import LEFT

_kept = threading.local()


class _Weights(NamedTuple):
    """Layers as ``blocks.matrix`` gives them. The hidden layer's bias comes with the context."""

    first: np.ndarray
    layers: np.ndarray
    of_context: np.ndarray
    of_clues: np.ndarray
    choices: np.ndarray


def logits(
    estimator: Estimator, values: np.ndarray, metric: np.ndarray, trust: float
) -> np.ndarray:
    """For float32 scenes, and a ``metric`` of 3 x rows x columns."""
    weights, (_, rows, columns) = _weights(estimator), values.shape
    metric_rows, result = lanes.empty(1, 3 * rows, columns), lanes.empty(*values.shape)
    metric_rows.reshape(rows, 3, columns)[...] = metric.swapaxes(0, 1)
    rings = _rings(columns, len(weights.first), len(weights.layers))
    numbers = np.float32(estimator.is_field), np.float32(trust)
    _logits(values, metric_rows, *numbers, weights, rings, result)
    return result


def _rings(columns: int, width: int, depth: int) -> tuple[np.ndarray, ...]:
    """A thread keeps its last ones, since faults on fresh memory add half to the time."""
    if getattr(_kept, "sizes", None) != (columns, width, depth):
        across, features = LEFT + columns // BLOCK, width * (depth + 1) + HIDDEN
        _kept.rings = (
            lanes.ring(cells.ROWS_KEPT, cells.PLANES, LEFT + columns),
            lanes.ring(1, STATISTICS, LEFT + columns),
            lanes.ring(blocks.BANDS_KEPT, STATISTICS, across),
            lanes.ring(blocks.BANDS_KEPT, features, across),
            lanes.ring(2, HIDDEN, LEFT + columns),
            lanes.ring(1, 2 * (width + STATISTICS) + HIDDEN, LANES),
        )
        _kept.sizes = columns, width, depth
    return _kept.rings


@lru_cache(maxsize=8)
def _weights(estimator: Estimator) -> _Weights:
    hidden, last = estimator.hidden, estimator.last
    of_clues, of_context = hidden.weight[:, :CLUES], hidden.weight[:, CLUES:]
    return _Weights(
        blocks.matrix(*estimator.first.parameters()),
        np.stack([blocks.matrix(*layer.parameters()) for layer in estimator.layers]),
        # What the context adds to the hidden layer is linear, so once for each block will do.
        blocks.matrix(of_context @ last.weight, of_context @ last.bias + hidden.bias),
        blocks.matrix(of_clues, torch.zeros(HIDDEN)),
        blocks.matrix(*estimator.choices.parameters()),
    )


@kernel(error_model="numpy")
def _logits(
    values: np.ndarray,
    metric: np.ndarray,
    is_field: np.float32,
    trust: np.float32,
    weights: _Weights,
    rings: tuple[np.ndarray, ...],
    result: np.ndarray,
) -> None:
    planes, sums, means, features, context, spare = rings
    count, rows, columns = values.shape
    bands, across, depth = rows // BLOCK, columns // BLOCK, len(weights.layers)
    for t in range(count):
        row = -cells.MARGIN
        for band in range(-1, bands + depth + 2):
            while row < (band + 1) * BLOCK + cells.BEHIND:
                cells.read(values[t], row, planes)
                cells.describe(planes, row, rows, metric, is_field, sums)
                row += 1
            blocks.average(sums, band, across, means)
            # Each layer looks one band ahead.
            for level in range(depth + 1):
                if 0 <= band - 1 - level < bands:
                    layer = weights.layers[level - 1] if level else weights.first
                    blocks.fill_features(means, band - 1 - level, level, layer, spare, features)
            ready = band - 1 - depth
            if 0 <= ready < bands:
                blocks.fill_context(features, ready, across, depth, weights.of_context, context)
            middle = ready * BLOCK + BLOCK // 2
            for i in range(max(middle - BLOCK, 0), min(middle, rows)):
                _estimate(planes, i, context, weights, is_field, trust, spare, result[t : t + 1])


@step
def _estimate(
    p: np.ndarray,
    i: int,
    context: np.ndarray,
    weights: _Weights,
    is_field: np.float32,
    trust: np.float32,
    spare: np.ndarray,
    result: np.ndarray,
) -> None:
    """A row's logits. What runs over its end is covered by the next row's."""
    place = min(max((i + 0.5) / BLOCK - 0.5, 0), result.shape[1] // BLOCK - 1)
    band, share = int(place), np.float32(place % 1)
    for j in range(LEFT, p.shape[2], LANES):
        seen = load_patch(p, i, cells.SEEN, j, 2)
        if not any_lane(seen[4]):
            store(result, 0, i, j - LEFT, 0)
            continue
        g, rim = load_planes(p, i, 0, j, 8), load_planes(p, i, cells.RIM, j, 4)
        shape = formulas.ridge(load_patch(p, i, cells.STRENGTH, j, 2), seen, g[4], g[5], is_field)
        depth = formulas.rim_depth(
            load_patch(p, i, cells.PRODUCTS, j, 2), load_patch(p, i, cells.SQUARES, j, 2)
        )
        gaps, twist = load_planes(p, i, cells.NEAR, j, 3), load(p, i, cells.TWIST, j)
        clues = formulas.clues(g, rim, shape, gaps, twist, depth)
        for n in range(HIDDEN):
            near, far = load(context, band, n, j), load(context, band + 1, n, j)
            unit = near + share * (far - near) + weighted_sum(weights.of_clues, n, 0, clues)
            store(spare, 0, n, 0, max(unit, 0))
        units = load_planes(spare, 0, 0, 0, HIDDEN)
        for n in range(CHOICES):
            choice = weighted_sum(weights.choices, n, 0, units) + weights.choices[n, HIDDEN]
            store(spare, 0, n, 0, choice)
        # Read again: kept since above, they would crowd the clues out of the registers.
        g, rim = load_planes(p, i, 0, j, 8), load_planes(p, i, cells.RIM, j, 4)
        logit = formulas.logit(g, rim, shape[0], load_planes(spare, 0, 0, 0, CHOICES), trust)
        store(result, 0, i, j - LEFT, logit)
