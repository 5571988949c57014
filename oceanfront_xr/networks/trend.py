"""Our own trend head: Algorithm 1, allowing for the error of a predicted mask."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri
from scipy.stats import qmc

from oceanfront_xr._core.scale import TAU
from oceanfront_xr.networks.architectures.base import TREND_DAYS
from oceanfront_xr.trends.labels import algorithm_one

_CHANGES_AROUND = TREND_DAYS - 1
# How far a predicted mask's daily change of intensity is from a labelled one's, in K/(100 km).
_ERROR = 0.15
_DRAWS = 256


def strengthening(gradient: np.ndarray, probability: np.ndarray, days: np.ndarray) -> np.ndarray:
    """For each scene, the chance that the rule would call the true front strengthening.

    Intensity is weighted by the front probability, so it does not jump when a piece of the mask
    comes or goes. The rule then votes on copies of the changes with errors added.

    References
    ----------
    Multi-task learning for ocean-front detection and evolutionary trend recognition (2025).
    Remote Sensing 17, 3862. https://doi.org/10.3390/rs17233862
    """
    weight = np.nan_to_num(probability)
    total = weight.sum(axis=(1, 2), dtype=float)
    sums = (weight * np.nan_to_num(gradient)).sum(axis=(1, 2), dtype=float)
    changes = np.diff(sums / np.where(total > 0, total, np.nan), prepend=np.nan)
    changes[1:][np.diff(days) != 1] = np.nan
    around = sliding_window_view(
        np.pad(changes, _CHANGES_AROUND, constant_values=np.nan), 2 * _CHANGES_AROUND + 1
    )
    chances = np.full(len(days), np.nan, np.float32)
    for day in np.flatnonzero(np.isfinite(changes)):
        # A NaN after each copy keeps its runs apart from the next one's.
        copies = np.pad(around[day] + _errors(), ((0, 0), (0, 1)), constant_values=np.nan)
        votes = algorithm_one(copies.ravel(), 2, TAU).reshape(copies.shape)[:, _CHANGES_AROUND]
        chances[day] = (np.sum(votes > 0) + (changes[day] > 0)) / (np.count_nonzero(votes) + 1)
    return chances


@cache
def _errors() -> np.ndarray:
    """The same evenly spread errors for every day, so that no result depends on chunks."""
    points = qmc.Sobol(2 * _CHANGES_AROUND + 1, scramble=False).random(_DRAWS)
    return _ERROR * ndtri(points + 0.5 / _DRAWS)
