"""``Estimator.forward`` as loops, which on a CPU are many times faster than torch's passes.

They apply the same formulas, and the tests hold them to it. Each scene is laid out flat, with
missing cells all round, so that a neighbour is always a fixed offset away. The loops vectorise
because indices are unsigned, and because they write to few arrays or at constant offsets.
"""

import numba
import numpy as np
import torch

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.networks.architectures import formulas
from oceanfront_xr.networks.architectures.denoising_net import BLOCK, CONTEXT, HIDDEN, Estimator
from oceanfront_xr.networks.architectures.formulas import CHOICES, CLUES, STATISTICS, STEPS

_index = numba.uintp
_inline = numba.njit(forceinline=True, error_model="numpy", fastmath=True)
_fast = kernel(error_model="numpy", fastmath=True)
_ZERO = np.float32(0)
_MARGIN = 4
# Rows are worked on in runs of at most this many cells, which stay in the fastest cache.
_RUN = 192
_TOLD = CLUES + CONTEXT
# The planes that describe a scene: u and v at four smoothings, a rim's at two, and then these.
_RIM = 8
_SEEN, _NEAR, _COVER, _WIDE_COVER, _STRENGTH, _TWIST, _PRODUCTS, _SQUARES, _PLANES = range(12, 21)
# Those needed only while one scene is being described.
_VALUE, _WEIGHT, _BEND_X, _BEND_Y, _SPARE, _PER_COLUMN, _SHEAR, _PER_ROW, _SCRATCH = range(9)


def logits(
    estimator: Estimator, values: np.ndarray, metric: np.ndarray, trust: float
) -> np.ndarray:
    """For float32 scenes, and a ``metric`` of 3 x rows x columns."""
    is_field, shape = np.float32(estimator.is_field), values.shape[1:]
    # NumPy asks for huge pages and numba does not: faults on small ones took as long as the work.
    cells = (shape[0] + 2 * _MARGIN) * (shape[1] + 2 * _MARGIN)
    planes = np.empty((len(values), _PLANES, cells), np.float32)
    statistics = _describe(values, metric, is_field, planes)
    context = estimator.context(torch.from_numpy(statistics))
    # Bilinear interpolation is done here along the rows, and across them in the loop.
    context = torch.nn.functional.interpolate(
        context.contiguous(), (shape[0] // BLOCK, shape[1]), mode="bilinear"
    )
    weights = (*estimator.hidden.parameters(), *estimator.choices.parameters())
    layers = tuple(each.detach().numpy() for each in weights)
    return _estimate(planes, context.numpy(), *layers, is_field, np.float32(trust))


@_inline
def _start(row: int, columns: int) -> int:
    """Where a row begins in a plane."""
    return (row + _MARGIN) * (columns + 2 * _MARGIN)


@_inline
def _patch(planes: np.ndarray, n: int, k: int, pitch: int, step: int) -> formulas.Patch:
    p, above, below = planes, k - step * pitch, k + step * pitch
    return (
        p[n, _index(above - step)], p[n, _index(above)], p[n, _index(above + step)],
        p[n, _index(k - step)], p[n, _index(k)], p[n, _index(k + step)],
        p[n, _index(below - step)], p[n, _index(below)], p[n, _index(below + step)],
    )  # fmt: skip


@_inline
def _gradients(planes: np.ndarray, k: int) -> formulas.Patch:
    p, at = planes, _index(k)
    return p[0, at], p[1, at], p[2, at], p[3, at], p[4, at], p[5, at], p[6, at], p[7, at]


@_inline
def _rim(planes: np.ndarray, k: int) -> formulas.Patch:
    p, at = planes, _index(k)
    return p[_RIM, at], p[_RIM + 1, at], p[_RIM + 2, at], p[_RIM + 3, at]


@_inline
def _measured(
    planes: np.ndarray, scratch: np.ndarray, k: int, pitch: int, is_field: np.float32
) -> formulas.Patch:
    s, at = scratch, _index(k)
    values, seen = _patch(s, _VALUE, k, pitch, 1), _patch(planes, _SEEN, k, pitch, 1)
    return formulas.measure(
        values, seen, s[_PER_COLUMN, at], s[_SHEAR, at], s[_PER_ROW, at], is_field
    )


@_inline
def _aligned(rows: int) -> np.ndarray:
    """Room for so many runs, starting on a cache line."""
    memory = np.empty(rows * _RUN + 16, np.float32)
    return memory[(64 - np.intp(memory.ctypes.data) % 64) // 4 :]


@kernel
def _describe(
    values: np.ndarray, metric: np.ndarray, is_field: np.float32, planes: np.ndarray
) -> np.ndarray:
    """Fill each scene's planes, and give the means of the statistics over its blocks."""
    count, rows, columns = values.shape
    first, last = _start(0, columns), _start(rows, columns)
    planes[:, :, :first], planes[:, :, last:], planes[:, _SEEN] = 0, 0, 0
    scratch = np.zeros((_SCRATCH, first + last), np.float32)
    statistics = np.empty((count, STATISTICS, rows // BLOCK, columns // BLOCK), np.float32)
    for part in range(3):
        for i in range(rows):
            for j in range(columns):
                scratch[_PER_COLUMN + part, _index(_start(i, columns) + j)] = metric[part, i, j]
    for t in range(count):
        for i in range(rows):
            for j in range(columns):
                value, k = values[t, i, j], _index(_start(i, columns) + j)
                is_seen = abs(value) < formulas.LARGEST
                scratch[_VALUE, k], planes[t, _SEEN, k] = (value if is_seen else _ZERO), is_seen
        _fill_planes(planes[t], scratch, first, last, is_field)
        _average_blocks(planes[t], scratch, statistics[t])
    return statistics


@_fast
def _fill_planes(
    planes: np.ndarray, scratch: np.ndarray, first: int, last: int, is_field: np.float32
) -> None:
    p, s, pitch = planes, scratch, first // _MARGIN
    # Two loops, as one that wrote all six would need more checks for overlap than LLVM will make.
    for k in range(first, last):
        at = _index(k)
        p[0, at], p[1, at], s[_WEIGHT, at] = _measured(p, s, k, pitch, is_field)[:3]
    for k in range(first, last):
        at = _index(k)
        p[_TWIST, at], s[_BEND_X, at], s[_BEND_Y, at] = _measured(p, s, k, pitch, is_field)[3:]
    for k in range(first, last):
        s[_SPARE, _index(k)] = formulas.is_whole(_patch(p, _SEEN, k, pitch, 1))
    for k in range(first, last):
        p[_NEAR, _index(k)] = formulas.nearness(_patch(s, _SPARE, k, pitch, 1), p[_SEEN, _index(k)])
    for k in range(first, last):
        at, near, around = _index(k), _patch(p, _NEAR, k, pitch, 1), _patch(p, _SEEN, k, pitch, 1)
        p[_RIM, at], p[_RIM + 1, at] = formulas.rim_gradient(
            near, around, s[_PER_COLUMN, at], s[_PER_ROW, at], is_field
        )
    _smooth(p, _RIM, STEPS[0], s[_WEIGHT], s[_SPARE], first, last)
    _smooth(p, 0, STEPS[0], s[_WEIGHT], p[_COVER], first, last)
    for k in range(first, last):
        at, rim = _index(k), _rim(p, k)
        s[_SPARE, at] = formulas.shunning_rims(p[_COVER, at], p[_NEAR, at], rim[2], rim[3])
        p[_STRENGTH, at] = formulas.length(p[2, at], p[3, at])
    _smooth(p, 2, STEPS[1], s[_SPARE], p[_WIDE_COVER], first, last)
    _smooth(p, 4, STEPS[2], p[_WIDE_COVER], s[_SPARE], first, last)
    for k in range(first, last):
        at = _index(k)
        p[_PRODUCTS, at], p[_SQUARES, at] = formulas.rim_evidence(_gradients(p, k), _rim(p, k))


@_fast
def _smooth(
    planes: np.ndarray,
    source: int,
    step: int,
    weight: np.ndarray,
    cover: np.ndarray,
    first: int,
    last: int,
) -> None:
    """From the planes ``source`` and the next, into the two after them."""
    p, pitch, weights = planes, first // _MARGIN, weight.reshape(1, -1)
    for k in range(first, last):
        u, v = _patch(p, source, k, pitch, step), _patch(p, source + 1, k, pitch, step)
        at, around = _index(k), _patch(weights, 0, k, pitch, step)
        p[source + 2, at], p[source + 3, at], cover[at] = formulas.smooth(
            u, v, around, p[_SEEN, at]
        )


@_fast
def _average_blocks(planes: np.ndarray, scratch: np.ndarray, means: np.ndarray) -> None:
    columns, sums = means.shape[2] * BLOCK, _aligned(STATISTICS)
    for band in range(means.shape[1]):
        for left in range(0, columns, _RUN):
            cells = min(_RUN, columns - left)
            sums[:] = 0
            for i in range(band * BLOCK, (band + 1) * BLOCK):
                for j in range(cells):
                    k = _start(i, columns) + left + j
                    at, g = _index(k), _gradients(planes, k)
                    evidence = planes[_PRODUCTS, at], planes[_SQUARES, at]
                    rough = planes[_TWIST, at], scratch[_BEND_X, at], scratch[_BEND_Y, at]
                    found = formulas.statistics(
                        g, evidence, rough, scratch[_WEIGHT, at], planes[_SEEN, at]
                    )
                    for n in range(STATISTICS):
                        sums[_index(n * _RUN + j)] += found[n]
            for block in range(cells // BLOCK):
                for n in range(STATISTICS):
                    total = _ZERO
                    for j in range(BLOCK):
                        total += sums[_index(n * _RUN + block * BLOCK + j)]
                    means[n, band, _index(left // BLOCK + block)] = total / np.float32(BLOCK**2)


@_fast
def _estimate(
    planes: np.ndarray,
    context: np.ndarray,
    hidden_weight: np.ndarray,
    hidden_bias: np.ndarray,
    choice_weight: np.ndarray,
    choice_bias: np.ndarray,
    is_field: np.float32,
    trust: np.float32,
) -> np.ndarray:
    count, _, bands, columns = context.shape
    result = np.empty((count, bands * BLOCK, columns), np.float32)
    # After what the network is told comes the ridge along the front, for the logit.
    told, hidden, choices = _aligned(_TOLD + 1), _aligned(HIDDEN), _aligned(CHOICES)
    for t in range(count):
        for i in range(bands * BLOCK):
            place = min(max((i + 0.5) / BLOCK - 0.5, 0), bands - 1)
            band, share = int(place), np.float32(place % 1)
            next_band = min(band + 1, bands - 1)
            for left in range(0, columns, _RUN):
                cells, start = min(_RUN, columns - left), _start(i, columns) + left
                _fill_clues(planes[t], start, cells, columns + 2 * _MARGIN, is_field, told)
                for n in range(CONTEXT):
                    for j in range(cells):
                        near = context[t, n, _index(band), _index(left + j)]
                        far = context[t, n, _index(next_band), _index(left + j)]
                        told[_index((CLUES + n) * _RUN + j)] = near + share * (far - near)
                _linear(hidden_weight, hidden_bias, told, cells, hidden)
                for k in range(HIDDEN * _RUN):
                    hidden[k] = max(hidden[k], _ZERO)
                _linear(choice_weight, choice_bias, hidden, cells, choices)
                _fill_logits(planes[t], start, told, choices, trust, result[t, i, left:][:cells])
    return result


@_fast
def _fill_clues(
    planes: np.ndarray, start: int, cells: int, pitch: int, is_field: np.float32, told: np.ndarray
) -> None:
    p = planes
    for j in range(cells):
        k = start + j
        at, g = _index(k), _gradients(p, k)
        strength, seen = _patch(p, _STRENGTH, k, pitch, 2), _patch(p, _SEEN, k, pitch, 2)
        shape = formulas.ridge(strength, seen, g[4], g[5], is_field)
        products, squares = _patch(p, _PRODUCTS, k, pitch, 2), _patch(p, _SQUARES, k, pitch, 2)
        depth = formulas.rim_depth(products, squares)
        gaps = p[_NEAR, at], p[_COVER, at], p[_WIDE_COVER, at]
        clues = formulas.clues(g, _rim(p, k), shape, gaps, p[_TWIST, at], depth)
        _put_six(clues[:6], told, 0, j)
        _put_six(clues[6:12], told, 6, j)
        _put_six(clues[12:], told, 12, j)
        told[_index(_TOLD * _RUN + j)] = shape[0]


@_inline
def _put_six(values: formulas.Patch, runs: np.ndarray, first: int, j: int) -> None:
    """A longer loop over a tuple is not unrolled, and stops the loop round it vectorising."""
    for n in range(6):
        runs[_index((first + n) * _RUN + j)] = values[n]


@_inline
def _eight(values: np.ndarray, k: int, step: int) -> formulas.Patch:
    v = values
    return (
        v[_index(k)], v[_index(k + step)], v[_index(k + 2 * step)], v[_index(k + 3 * step)],
        v[_index(k + 4 * step)], v[_index(k + 5 * step)],
        v[_index(k + 6 * step)], v[_index(k + 7 * step)],
    )  # fmt: skip


@_inline
def _added(total: np.float32, w: formulas.Patch, x: formulas.Patch) -> np.float32:
    total += w[0] * x[0] + w[1] * x[1] + w[2] * x[2] + w[3] * x[3]
    return total + w[4] * x[4] + w[5] * x[5] + w[6] * x[6] + w[7] * x[7]


@_fast
def _linear(
    weight: np.ndarray, bias: np.ndarray, inputs: np.ndarray, cells: int, outputs: np.ndarray
) -> None:
    """A linear layer on runs, eight inputs at a time: more weights would not stay in registers."""
    count, weights = weight.shape[1], weight.ravel()
    for n in range(len(bias)):
        eight, start = _eight(weights, n * count, 1), bias[n]
        for j in range(cells):
            outputs[_index(n * _RUN + j)] = _added(start, eight, _eight(inputs, j, _RUN))
        for first in range(8, count, 8):
            eight = _eight(weights, n * count + first, 1)
            for j in range(cells):
                at = _index(n * _RUN + j)
                outputs[at] = _added(outputs[at], eight, _eight(inputs, first * _RUN + j, _RUN))


@_fast
def _fill_logits(
    planes: np.ndarray,
    start: int,
    told: np.ndarray,
    choices: np.ndarray,
    trust: np.float32,
    result: np.ndarray,
) -> None:
    for j in range(len(result)):
        k, along = start + j, told[_index(_TOLD * _RUN + j)]
        choice = _eight(choices, j, _RUN)
        result[j] = formulas.logit(_gradients(planes, k), _rim(planes, k), along, choice, trust)
