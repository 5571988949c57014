"""The sums behind an intensity series, in one pass over the gradient and the mask."""

from enum import IntEnum

import numpy as np

from oceanfront_xr._kernels.compiling import kernel

# A missing cell is under cloud, not land, if it is observed within this many time steps.
CLOUD_STEPS = 3
_STRETCH = 4096


class Sum(IntEnum):
    """Areas in km², and pairs of a weighted sum of gradients and its sum of weights.

    A cell is hidden if a nearby step saw more of it and its neighbours. SEA and FRONT leave hidden
    cells out, and STAND_IN is their fronts as the best nearby steps saw them. NOW and BEFORE are
    the fronts of this step and of the one before it, on the cells that neither has hidden.
    """

    OBSERVED_AREA = 0
    FRONT_AREA = 1
    HIDDEN_CELLS = 2
    SEA = 3
    SEA_WEIGHT = 4
    FRONT = 5
    FRONT_WEIGHT = 6
    NOW = 7
    NOW_WEIGHT = 8
    BEFORE = 9
    BEFORE_WEIGHT = 10
    STAND_IN = 11
    STAND_IN_WEIGHT = 12


@kernel
def how_well_seen(gradient: np.ndarray, wraps: bool) -> np.ndarray:
    """How well each cell was seen: how many of its 3 x 3 were observed, or 0 if it was not."""
    count, rows, columns = gradient.shape
    views = np.empty(gradient.shape, np.uint8)
    seen = np.zeros((rows + 2, columns + 2), np.uint8)
    for t in range(count):
        for i in range(rows):
            row, values = seen[i + 1, 1:], gradient[t, i]
            for j in range(columns):
                row[j] = np.isfinite(values[j])
            if wraps:
                seen[i + 1, 0], row[columns] = row[columns - 1], row[0]
        for i in range(rows):
            above, here, below, view = seen[i], seen[i + 1], seen[i + 2], views[t, i]
            for j in range(columns):
                sides = above[j] + here[j] + below[j] + above[j + 2] + here[j + 2] + below[j + 2]
                view[j] = here[j + 1] * (sides + above[j + 1] + below[j + 1] + 1)
    return views


@kernel
def accumulate(
    gradient: np.ndarray,
    mask: np.ndarray,
    views: np.ndarray,
    start: tuple[int, int],
    areas: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill ``sums`` (steps x ``Sum``) from the step and cell ``start``, for cells of these areas.

    Each map is one long row, and ``mask`` is uint8. A stretch of it stays in cache between steps.
    """
    first, first_cell = start
    best = np.empty(_STRETCH, np.uint8)
    for done in range(0, len(areas), _STRETCH):
        area, weight = areas[done : done + _STRETCH], weights[done : done + _STRETCH]
        cells = slice(first_cell + done, first_cell + done + len(area))
        for step in range(len(sums)):
            t = first + step
            nearby = range(max(t - CLOUD_STEPS, 0), min(t + CLOUD_STEPS + 1, len(gradient)))
            # A cell is clear if no nearby step saw it better. Beside a cloud its gradient is weak.
            best[:] = 0
            for other in nearby:
                view = views[other, cells]
                for j in range(len(view)):
                    best[j] = max(best[j], view[j])
            if _add_clear(gradient, mask, views, t, cells, best, area, weight, sums[step]):
                _add_stand_ins(gradient, mask, views, t, nearby, cells, best, weight, sums[step])


@kernel(fastmath={"reassoc"})
def _add_clear(
    gradient: np.ndarray,
    mask: np.ndarray,
    views: np.ndarray,
    t: int,
    cells: slice,
    best: np.ndarray,
    areas: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> bool:
    """Add what step ``t`` saw of a stretch, and say whether any cell of it was hidden."""
    last = max(t - 1, 0)
    today, marked, view = gradient[t, cells], mask[t, cells], views[t, cells]
    yesterday, was_marked, last_view = gradient[last, cells], mask[last, cells], views[last, cells]
    observed_area = front_area = hidden = sea = sea_weight = front = front_weight = 0.0
    now = now_weight = before = before_weight = 0.0
    for j in range(len(areas)):
        # Everything is read before any choice is made, so that the loop vectorises.
        area, weight, value, earlier = areas[j], weights[j], abs(today[j]), abs(yesterday[j])
        seen, last_seen, most = view[j], last_view[j], best[j]
        is_front, was_front = marked[j] != 0, was_marked[j] != 0
        is_clear = (seen == most) & (seen > 0)
        is_shared = is_clear & (last_seen == most)
        observed_area += area if seen else 0.0
        front_area += area if (seen > 0) & is_front else 0.0
        hidden += 1.0 if (seen < most) & (area > 0) else 0.0
        sea += weight * value if is_clear else 0.0
        sea_weight += weight if is_clear else 0.0
        front += weight * value if is_clear & is_front else 0.0
        front_weight += weight if is_clear & is_front else 0.0
        now += weight * value if is_shared & is_front else 0.0
        now_weight += weight if is_shared & is_front else 0.0
        before += weight * earlier if is_shared & was_front else 0.0
        before_weight += weight if is_shared & was_front else 0.0
    fronts = front, front_weight, now, now_weight, before, before_weight
    for n, part in enumerate((observed_area, front_area, hidden, sea, sea_weight, *fronts)):
        sums[n] += part
    return hidden > 0


@kernel(fastmath={"reassoc"}, error_model="numpy")
def _add_stand_ins(
    gradient: np.ndarray,
    mask: np.ndarray,
    views: np.ndarray,
    t: int,
    nearby: range,
    cells: slice,
    best: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A hidden cell stands in with its mean over the nearby steps that saw it best."""
    size = len(weights)
    looks, on_front = np.zeros(size, np.uint8), np.zeros(size, np.uint8)
    total = np.zeros(size, np.float32)
    for other in nearby:
        if other == t:
            continue
        then, marked, view = gradient[other, cells], mask[other, cells], views[other, cells]
        for j in range(size):
            looks[j] += view[j] == best[j]
            on_front[j] += (view[j] == best[j]) & (marked[j] != 0)
        for j in range(size):
            value = abs(then[j])
            counts = (view[j] == best[j]) & (marked[j] != 0) & (value > 0)
            total[j] += value if counts else np.float32(0)
    view, stand_in, stand_in_weight = views[t, cells], 0.0, 0.0
    for j in range(size):
        share, strength, is_hidden = weights[j] / looks[j], total[j], view[j] < best[j]
        stand_in += share * strength if is_hidden else 0.0
        share *= on_front[j]
        stand_in_weight += share if is_hidden else 0.0
    sums[Sum.STAND_IN.value] += stand_in
    sums[Sum.STAND_IN_WEIGHT.value] += stand_in_weight
