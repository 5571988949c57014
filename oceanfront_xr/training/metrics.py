"""Scores of a front mask against labels."""

import numpy as np
from numpy.typing import ArrayLike


def front_iou(found: ArrayLike, labelled: ArrayLike, counted: ArrayLike = True) -> float:
    """Intersection over union of the front cells in percent, pooled over all scenes.

    Only ``counted`` cells enter it. It is NaN if neither mask has a front there.

    Examples
    --------
    >>> front_iou([True, True, False], [True, False, False])
    50.0
    """
    both = np.count_nonzero(np.logical_and(np.logical_and(found, labelled), counted))
    either = np.count_nonzero(np.logical_and(np.logical_or(found, labelled), counted))
    return float(100 * both / either) if either else np.nan
