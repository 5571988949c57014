"""The steps of ``denoising_loops`` that describe each cell, in a ring of rows and planes."""

import numba
import numpy as np

from oceanfront_xr._kernels.compiling import step
from oceanfront_xr._kernels.lanes import LANES, any_lane, load, load_patch, load_planes, store
from oceanfront_xr.networks.architectures import formulas
from oceanfront_xr.networks.architectures.formulas import STATISTICS, STEPS

# The planes: u and v at four smoothings, a rim's at two, and then these.
RIM = 8
NEAR, _COVER, _WIDE_COVER, PRODUCTS, SQUARES, STRENGTH = range(12, 18)
_WEIGHT, TWIST, _BEND_X, _BEND_Y, _WHOLE, _SHUNNING, _VALUE, SEEN, PLANES = range(18, 27)
# Rows start this far into a plane. The zeros before them also end the plane before.
LEFT = LANES
# So many rows of zeros lie before and after a scene.
MARGIN = max(STEPS)
# From the row being read to the last that is fully described.
BEHIND = 3 + sum(STEPS)
# Enough to wait for the context, which looks five blocks ahead.
ROWS_KEPT = 64


@step
def read(scene: np.ndarray, i: int, p: np.ndarray) -> None:
    """Where no lane is seen, every plane is 0 and the other steps have nothing to do."""
    rows, columns = scene.shape
    if i >= rows + MARGIN:
        return
    row, inside = numba.uintp(i % ROWS_KEPT), 0 <= i < rows
    for j in range(columns if inside else 0):
        value, k = scene[numba.uintp(i), j], numba.uintp(LEFT + j)
        is_seen = abs(value) < formulas.LARGEST
        p[row, _VALUE, k], p[row, SEEN, k] = (value if is_seen else np.float32(0)), is_seen
    for j in range(LEFT, p.shape[2], LANES):
        if not (inside and any_lane(load(p, i, SEEN, j))):
            for plane in range(PLANES):
                store(p, i, plane, j, 0)


@step
def describe(
    p: np.ndarray,
    newest: int,
    rows: int,
    metric: np.ndarray,
    is_field: np.float32,
    sums: np.ndarray,
) -> None:
    """Take each step on the row whose neighbours are ready for it, now that ``newest`` is read."""
    i = newest - 1
    if 0 <= i < rows:
        _measure(p, i, metric, is_field)
    i -= 1
    if 0 <= i < rows:
        for j in range(LEFT, p.shape[2], LANES):
            near = formulas.nearness(load_patch(p, i, _WHOLE, j, 1), load(p, i, SEEN, j))
            store(p, i, NEAR, j, near)
    i -= 1
    if 0 <= i < rows:
        _find_rims(p, i, metric, is_field)
    i -= STEPS[0]
    if 0 <= i < rows:
        _smooth(p, i, RIM, STEPS[0], _WEIGHT, _COVER)
        _smooth(p, i, 0, STEPS[0], _WEIGHT, _COVER)
        for j in range(LEFT, p.shape[2], LANES):
            rim_u, rim_v, near, cover = load_planes(p, i, RIM + 2, j, 4)
            store(p, i, _SHUNNING, j, formulas.shunning_rims(cover, near, rim_u, rim_v))
            store(p, i, STRENGTH, j, formulas.length(load(p, i, 2, j), load(p, i, 3, j)))
    i -= STEPS[1]
    if 0 <= i < rows:
        _smooth(p, i, 2, STEPS[1], _SHUNNING, _WIDE_COVER)
    i -= STEPS[2]
    if 0 <= i < rows:
        # The last cover is not needed, and goes over a plane that has served.
        _smooth(p, i, 4, STEPS[2], _WIDE_COVER, _WHOLE)
        _add_statistics(p, i, sums)


@step
def _measure(p: np.ndarray, i: int, metric: np.ndarray, is_field: np.float32) -> None:
    for j in range(LEFT, p.shape[2], LANES):
        seen = load_patch(p, i, SEEN, j, 1)
        if any_lane(seen[4]):
            values, m = load_patch(p, i, _VALUE, j, 1), load_planes(metric, 0, 3 * i, j - LEFT, 3)
            found = formulas.measure(values, seen, m[0], m[1], m[2], is_field)
            store(p, i, 0, j, found[:2])
            store(p, i, _WEIGHT, j, found[2:])
            store(p, i, _WHOLE, j, formulas.is_whole(seen))


@step
def _find_rims(p: np.ndarray, i: int, metric: np.ndarray, is_field: np.float32) -> None:
    for j in range(LEFT, p.shape[2], LANES):
        near = load_patch(p, i, NEAR, j, 1)
        if any_lane(formulas.patch_mean(near)):
            seen, m = load_patch(p, i, SEEN, j, 1), load_planes(metric, 0, 3 * i, j - LEFT, 3)
            store(p, i, RIM, j, formulas.rim_gradient(near, seen, m[0], m[2], is_field))
        else:
            store(p, i, RIM, j, 0)
            store(p, i, RIM + 1, j, 0)


@step
def _smooth(p: np.ndarray, i: int, source: int, apart: int, weight: int, cover: int) -> None:
    """From the plane ``source`` and the next, into the two after them."""
    for j in range(LEFT, p.shape[2], LANES):
        seen = load(p, i, SEEN, j)
        if any_lane(seen):
            u, v = load_patch(p, i, source, j, apart), load_patch(p, i, source + 1, j, apart)
            found = formulas.smooth(u, v, load_patch(p, i, weight, j, apart), seen)
            store(p, i, source + 2, j, found[:2])
            store(p, i, cover, j, found[2])


@step
def _add_statistics(p: np.ndarray, i: int, sums: np.ndarray) -> None:
    for j in range(LEFT, p.shape[2], LANES):
        seen = load(p, i, SEEN, j)
        if any_lane(seen):
            g = load_planes(p, i, 0, j, 8)
            evidence = formulas.rim_evidence(g, load_planes(p, i, RIM, j, 4))
            store(p, i, PRODUCTS, j, evidence)
            rough, weight = load_planes(p, i, TWIST, j, 3), load(p, i, _WEIGHT, j)
            statistics = formulas.statistics(g, evidence, rough, weight, seen)
            for n in range(STATISTICS):
                store(sums, 0, n, j, load(sums, 0, n, j) + statistics[n])
