"""The sums behind an intensity series, in one pass over the gradient and the mask."""

from enum import IntEnum

import numpy as np

from oceanfront_xr._kernels.compiling import kernel

# A missing cell is under cloud, not land, if it is observed within this many time steps.
CLOUD_STEPS = 3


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


@kernel(fastmath={"reassoc"}, error_model="numpy")
def accumulate(
    gradient: np.ndarray,
    mask: np.ndarray,
    views: np.ndarray,
    start: tuple[int, ...],
    cells: np.ndarray,
    weighted: bool,
    sums: np.ndarray,
) -> None:
    """Fill ``sums`` (steps x ``Sum``) for the cells from ``start``, whose areas are ``cells``.

    ``mask`` is uint8. Choices are written as products, so that the loops along a row vectorise.
    """
    first, top, left = start
    height, width = cells.shape
    best, looks, on_front = [np.empty(width, np.uint8) for _ in range(3)]
    total = np.empty(width)
    for step in range(len(sums)):
        t = first + step
        last = max(t - 1, 0)
        nearby = range(max(t - CLOUD_STEPS, 0), min(t + CLOUD_STEPS + 1, len(gradient)))
        observed_area = front_area = hidden = sea = sea_weight = front = front_weight = 0.0
        now = now_weight = before = before_weight = stand_in = stand_in_weight = 0.0
        for row in range(height):
            i, areas = top + row, cells[row]
            # A cell is clear if no nearby step saw it better. Beside a cloud its gradient is weak.
            best[:] = 0
            for other in nearby:
                view = views[other, i, left:]
                for j in range(width):
                    best[j] = max(best[j], view[j])
            today, marked, view = gradient[t, i, left:], mask[t, i, left:], views[t, i, left:]
            yesterday, was_marked = gradient[last, i, left:], mask[last, i, left:]
            last_view = views[last, i, left:]
            hidden_here = 0.0
            for j in range(width):
                area = np.float64(areas[j]) if view[j] else 0.0
                clear = (area if weighted else np.float64(area > 0)) if view[j] == best[j] else 0.0
                shared = clear if last_view[j] == best[j] else 0.0
                value = np.float64(abs(today[j])) if view[j] else 0.0
                earlier = np.float64(abs(yesterday[j])) if last_view[j] else 0.0
                is_front, was_front = 1.0 if marked[j] else 0.0, 1.0 if was_marked[j] else 0.0
                observed_area += area
                front_area += area * is_front
                hidden_here += 1.0 if (view[j] < best[j]) & (areas[j] > 0) else 0.0
                sea += clear * value
                sea_weight += clear
                front += clear * is_front * value
                front_weight += clear * is_front
                now += shared * is_front * value
                now_weight += shared * is_front
                before += shared * was_front * earlier
                before_weight += shared * was_front
            hidden += hidden_here
            if not hidden_here:
                continue
            # A hidden cell stands in with its mean over the nearby steps that saw it best.
            looks[:], on_front[:], total[:] = 0, 0, 0
            for other in nearby:
                then, marked = gradient[other, i, left:], mask[other, i, left:]
                its_view = views[other, i, left:]
                for j in range(width):
                    is_best, value = its_view[j] == best[j], abs(then[j])
                    counts = is_best & (marked[j] != 0)
                    looks[j] += is_best
                    on_front[j] += counts
                    total[j] += value if counts & (value > 0) else np.float32(0)
            for j in range(width):
                is_hidden = (view[j] < best[j]) & (areas[j] > 0)
                weight = (
                    (np.float64(areas[j]) if weighted else 1.0) / looks[j] if is_hidden else 0.0
                )
                stand_in += weight * total[j]
                stand_in_weight += weight * on_front[j]
        sums[step, :7] = observed_area, front_area, hidden, sea, sea_weight, front, front_weight
        sums[step, 7:] = now, now_weight, before, before_weight, stand_in, stand_in_weight
