"""Swaths whose scans overlap: away from nadir, each starts behind the end of the one before."""

import numpy as np

from oceanfront_xr._grid.longitude import wrapped
from oceanfront_xr._grid.metrics import KM_PER_DEGREE, Metrics

# Neighbours that lie closer than this share of the usual distance tell nothing of the slope.
_LEAST_ADVANCE = 0.5
_FEWEST_SCANS = 3


class ScanMetrics(Metrics):
    """Metrics that are NaN where a cell's neighbours in two scans lie in the same place.

    ``steps[k]`` holds each cell's step along the axis ``k``, as east + 1j * north in 100 km, and
    ``usual`` the length of a step within a scan. The scans follow each other along ``axis``.
    """

    steps: np.ndarray
    usual: np.ndarray
    axis: int

    def resampled(
        self, rows: np.ndarray, columns: np.ndarray, row_step: float, column_step: float
    ) -> Metrics:
        """Means of several cells are as far apart as their mean positions."""
        from scipy.ndimage import convolve1d

        axis, wanted, sizes = self.axis, (rows, columns), (row_step, column_step)
        steps = self.steps.take(wanted[1 - axis], axis=2 - axis)
        if (size := abs(sizes[axis])) > 1:
            steps = convolve1d(
                steps, np.convolve(_box(size), _box(2 * size)), axis + 1, mode="reflect"
            )
        steps = steps.take(wanted[axis], axis=axis + 1)
        cells = _inverted(steps, self.usual[np.ix_(rows, columns)], axis)
        per_step = np.array([1 / column_step, 1 / row_step] * 2, np.float32)
        return Metrics(self.rows, self.columns, cells * per_step[:, None, None])


def allowing_for_overlap(metrics: Metrics, latitude: np.ndarray, longitude: np.ndarray) -> Metrics:
    """The metrics as they are, unless the grid's edges turn back on themselves again and again."""
    for axis in (0, 1):
        edges = (np.moveaxis(each, axis, 0)[:, [0, -1]] for each in (latitude, longitude))
        steps = _steps(*edges)
        turns = (steps[1:] * steps[:-1].conj()).real < 0
        # Rounded positions may jitter too, but not at a steady pace.
        paces = [np.diff(np.flatnonzero(edge)[::2]) for edge in turns.T]
        if any(len(each) >= _FEWEST_SCANS - 1 and _is_steady(each) for each in paces):
            return _scan_metrics(metrics, latitude, longitude, axis)
    return metrics


def _is_steady(paces: np.ndarray) -> bool:
    return bool(np.median(paces) > 2 and (paces == np.median(paces)).mean() > 0.5)


def _steps(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Steps along the first axis, as east + 1j * north in 100 km."""
    east = wrapped(np.diff(longitude.astype(float), axis=0)) * np.cos(np.radians(latitude[1:]))
    return ((east + 1j * np.diff(latitude, axis=0)) * (KM_PER_DEGREE / 100)).astype(np.complex64)


def _scan_metrics(
    metrics: Metrics, latitude: np.ndarray, longitude: np.ndarray, axis: int
) -> ScanMetrics:
    assert metrics.cells is not None
    east_x, east_y, north_x, north_y = metrics.cells
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.stack([1j * east_x - north_x, north_y - 1j * east_y])
        steps /= east_x * north_y - east_y * north_x
    lengths = np.abs(_steps(*(np.moveaxis(each, axis, 0) for each in (latitude, longitude))))
    padded = np.pad(lengths, ((2, 1), (0, 0)), "edge")
    usual = np.moveaxis(np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0), 0, axis)
    scans = ScanMetrics(metrics.rows, metrics.columns, _inverted(steps, usual, axis))
    # A cell whose neighbours coincide takes no step.
    scans.steps = np.where(np.isnan(steps) & np.isfinite(latitude), 0, steps)
    scans.usual, scans.axis = usual, axis
    return scans


def _inverted(steps: np.ndarray, usual: np.ndarray, axis: int) -> np.ndarray:
    across, along = steps
    area = along.real * across.imag - along.imag * across.real
    is_apart = np.abs(area) > _LEAST_ADVANCE * usual * np.abs(steps[1 - axis])
    area = np.where(is_apart, area, np.nan)
    return np.stack([across.imag, -along.imag, -across.real, along.real]).astype(np.float32) / area


def _box(width: float) -> np.ndarray:
    """Weights for the mean over so many cells, centred on one."""
    offsets = np.arange(-np.ceil(width / 2), np.ceil(width / 2) + 1)
    return (width / 2 + 0.5 - np.abs(offsets)).clip(0, 1) / width
