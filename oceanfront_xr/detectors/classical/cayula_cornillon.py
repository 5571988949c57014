"""Cayula and Cornillon (1992): the boundary between two compact water masses in a window."""

from typing import Any

import numba
import numpy as np
from pydantic import Field

from oceanfront_xr.detectors.classical.detector import Detector, Found, Scale
from oceanfront_xr.detectors.classical.filters import median
from oceanfront_xr.detectors.classical.scenes import Scenes
from oceanfront_xr.detectors.lattice import Window

_WINDOW, _SMALLEST_WINDOW = 32, 16
_BIN_KELVIN, _STEP_KELVIN = 0.1, 0.4
# The paper's criterion, 0.76, is this much above what a plain ramp scores in a whole window.
_LEAD_OVER_A_RAMP = 0.01
_MOST_BINS = 1024
_RAMP_BINS = 128


class CayulaCornillon(Detector):
    form = "lines"

    window: int | None = Field(None, ge=4, le=256)
    stride: int | None = Field(None, ge=1, le=256)
    median: bool = True
    bin_width: float | None = Field(None, gt=0)
    min_valid: float = Field(0.65, ge=0, le=1)
    min_separation: float = Field(0.76, ge=0, le=1)
    min_class_share: float = Field(0.25, ge=0, le=0.5)
    min_class_cohesion: float = Field(0.90, ge=0, le=1)
    min_cohesion: float = Field(0.92, ge=0, le=1)
    min_step: float | None = Field(None, ge=0)
    reject_ramps: bool = True

    def defaults(self, scale: Scale) -> dict[str, Any]:
        same_width = 2 * round(_WINDOW * scale.fineness / 2)
        window = self.window or max(same_width, _SMALLEST_WINDOW)
        return {
            "window": window,
            "stride": window // 2,
            "bin_width": _BIN_KELVIN / scale.step_gain,
            "min_step": _STEP_KELVIN / scale.step_gain,
        }

    def least_step(self, km: float) -> float:
        return self.bin_width or 0

    def reach(self) -> int:
        assert self.window is not None
        return self.window + 1

    def find(self, scenes: Scenes) -> Found:
        values = median(scenes.values) if self.median else scenes.values
        frame = scenes.frame
        lines = _boundaries(
            values,
            self._windows(frame.y),
            self._windows(frame.x),
            max(float(scenes.counts(self.bin_width)), 1.0),
            (self.min_valid, self.min_separation, self.min_class_share),
            (self.min_class_cohesion, self.min_cohesion),
            float(scenes.counts(self.min_step)),
            self.reject_ramps,
        )
        return Found(lines, scenes.gradient(values))

    def _windows(self, stretch: Window) -> np.ndarray:
        """Starts and stops, fixed to the Earth; a window over the grid's edge is moved inside."""
        assert self.window is not None and self.stride is not None
        inside = np.flatnonzero((stretch.to_lattice.indices >= 0).any(axis=1))
        first, end = inside[0], inside[-1] + 1
        size = min(self.window, end - first)
        fixed = np.arange(-stretch.start % self.stride - self.stride, end, self.stride)
        starts = np.unique(np.append(fixed, end).clip(first, end - size))
        return np.stack([starts, starts + size], axis=1)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _best_split(
    values: np.ndarray, width: float, sums: np.ndarray
) -> tuple[float, float, float, float]:
    """Otsu's split of values from zero up: its share of the variance, the smaller class's share,
    the step between the classes' means, and the value at which the upper class starts.
    """
    top = values.max()
    width = max(width, top / (_MOST_BINS - 1))
    bins, per_width = int(top / width) + 2, 1 / width
    sums[:bins] = 0
    total = squares = 0.0
    for value in values:
        place = numba.uintp((value + 0.25) * per_width)
        sums[place, 0] += 1
        sums[place, 1] += value
        total += value
        squares += value * value
    count = len(values)
    best = (0.0, 0.0, 0.0, 0.0)
    variance = squares / count - (total / count) ** 2
    below = below_total = 0.0
    for place in range(bins):
        below += sums[place, 0]
        below_total += sums[place, 1]
        if 0 < below < count:
            step = (total - below_total) / (count - below) - below_total / below
            share = below / count
            separation = share * (1 - share) * step * step / variance
            if separation > best[0]:
                best = (separation, min(share, 1 - share), step, (place + 1) * width - 0.25)
    return best


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _ramp_separation(
    window: np.ndarray, lowest: float, ramp: np.ndarray, sums: np.ndarray
) -> float:
    """What the window's best plane scores on the same cells. A gap can split a ramp in two."""
    n = y = x = yy = xx = xy = v = vy = vx = 0.0
    for i in range(window.shape[0]):
        for j in range(window.shape[1]):
            value = np.float64(window[i, j]) - lowest
            if value == value:
                n, y, x, yy, xx, xy = n + 1, y + i, x + j, yy + i * i, xx + j * j, xy + i * j
                v, vy, vx = v + value, vy + value * i, vx + value * j
    yy, xx, xy, vy, vx = (
        n * yy - y * y,
        n * xx - x * x,
        n * xy - x * y,
        n * vy - v * y,
        n * vx - v * x,
    )
    north, east = vy * xx - vx * xy, vx * yy - vy * xy
    span = abs(north) * window.shape[0] + abs(east) * window.shape[1]
    if not span > 0:
        return 0.0
    north, east = north * _RAMP_BINS / span, east * _RAMP_BINS / span
    corner = min(north * window.shape[0], 0) + min(east * window.shape[1], 0)
    count = 0
    for i in range(window.shape[0]):
        for j in range(window.shape[1]):
            ramp[count] = north * i + east * j - corner
            count += window[i, j] == window[i, j]
    return _best_split(ramp[:count], 1.0, sums)[0]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _cohesion(window: np.ndarray, split: float) -> tuple[float, float]:
    """The share of neighbours in a cell's own class: for the looser class, and for both."""
    low = high = mixed = 0
    for di, dj in ((0, 1), (1, 0)):
        for i in range(window.shape[0] - di):
            for j in range(window.shape[1] - dj):
                a, b = window[i, j], window[numba.uintp(i + di), numba.uintp(j + dj)]
                low += (a < split) & (b < split)
                high += (a >= split) & (b >= split)
                mixed += ((a < split) & (b >= split)) | ((a >= split) & (b < split))
    looser = 2 * min(low, high)
    return looser / (looser + mixed), (low + high) / (low + high + mixed)


@numba.njit(cache=True, nogil=True)
def _mark(window: np.ndarray, split: float, lines: np.ndarray) -> None:
    """Mark the cells of the lower class that have a neighbour in the upper one."""
    for di, dj in ((0, 1), (1, 0)):
        for i in range(window.shape[0] - di):
            for j in range(window.shape[1] - dj):
                other = numba.uintp(i + di), numba.uintp(j + dj)
                a, b = window[i, j], window[other]
                if (a < split) & (b >= split):
                    lines[i, j] = True
                elif (a >= split) & (b < split):
                    lines[other] = True


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _boundaries(
    scenes: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    bin_width: float,
    least_shares: tuple[float, float, float],
    least_cohesion: tuple[float, float],
    min_step: float,
    reject_ramps: bool,
) -> np.ndarray:
    min_valid, min_separation, min_class_share = least_shares
    lines = np.zeros(scenes.shape, np.bool_)
    values = np.empty((rows[0, 1] - rows[0, 0]) * (columns[0, 1] - columns[0, 0]) + 1)
    sums = np.empty((_MOST_BINS + 2, 2))
    for t in range(len(scenes)):
        for south, north in rows:
            for west, east in columns:
                window = scenes[t, south:north, west:east]
                count, lowest = 0, np.inf
                for i in range(window.shape[0]):
                    for j in range(window.shape[1]):
                        value = window[i, j]
                        values[numba.uintp(count)] = value
                        count += value == value
                        lowest = value if value < lowest else lowest
                if count < max(min_valid * window.size, 2):
                    continue
                # Bins start at the lowest value, so that an offset such as 273.15 moves nothing.
                for k in range(count):
                    values[k] -= lowest
                separation, share, step, split = _best_split(values[:count], bin_width, sums)
                if separation < min_separation or share < min_class_share or step < min_step:
                    continue
                looser, overall = _cohesion(window, lowest + split)
                if looser < least_cohesion[0] or overall < least_cohesion[1]:
                    continue
                if reject_ramps:
                    ramp = _ramp_separation(window, lowest, values, sums)
                    if separation < ramp + _LEAD_OVER_A_RAMP:
                        continue
                _mark(window, lowest + split, lines[t, south:north, west:east])
    return lines
