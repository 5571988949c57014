"""What a true front is."""

import numpy as np
from scipy import ndimage

from oceanfront_xr._core.scale import SMALLEST_FRONT

# Cells of one scene that touch by a side or a corner.
NEIGHBOURS = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


def large_pieces(masks: np.ndarray, smallest: int = SMALLEST_FRONT) -> np.ndarray:
    """Scenes x rows x columns, without the pieces that are too small to be fronts."""
    pieces, _ = ndimage.label(masks, NEIGHBOURS)
    return masks & (np.bincount(pieces.ravel()) >= smallest)[pieces]
