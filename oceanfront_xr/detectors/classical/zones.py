"""Lines grow into zones by the gradient-ratio rule of the 3D U-Net paper."""

from typing import Self

import numba
import numpy as np
from pydantic import Field

from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr.detectors.classical.detector import Scale
from oceanfront_xr.detectors.classical.options import Options

_index = numba.uintp
# The way to a line cell is one integer, whose order is that of distance: its square, then the
# rows and the columns to go, 7 bits each.
_BITS = 7
_CENTRE = 2 ** (_BITS - 1)
_MAX_GROWTH, _MAX_COARSE_GROWTH = 16, 3


class Growth(Options):
    ratio: float = Field(0.5, ge=0, le=1)
    max_growth: int | None = Field(None, ge=0, lt=_CENTRE - 1)

    def at(self, scale: Scale) -> Self:
        """With a cap that keeps its km on a coarser grid, where a weak line would flood a sea."""
        cells = max(round(_MAX_GROWTH * scale.fineness), _MAX_COARSE_GROWTH)
        return self.with_defaults({"max_growth": cells})

    def grow(self, lines: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """A cell joins its nearest line cell if the gradient holds up all the way between them.

        The paper (section 2.2.2) dilates along any path inside a line's Voronoi cell. Straight
        paths with a cap keep the reach finite.

        References
        ----------
        Multi-Task Learning for Ocean-Front Detection and Evolutionary Trend Recognition (2025).
            Remote Sensing 17, 3862. doi:10.3390/rs17233862
        """
        assert self.max_growth is not None
        return _grow(lines, strength, np.float32(self.ratio), self.max_growth)


@kernel
def _ways_to_lines(lines: np.ndarray, radius: int) -> np.ndarray:
    """For one scene, the way to the nearest line cell, exact within ``radius``."""
    height, width = lines.shape
    pitch, too_far = width + radius, radius + 1
    in_column = np.full(height * pitch + 2 * radius, too_far**2 << 2 * _BITS, np.int32)
    # The distance transform is separable. First the nearest line cell in each column, from the
    # south and from the north.
    for direction in (1, -1):
        since = np.full(width, too_far, np.int32)
        for i in range(height) if direction == 1 else range(height - 1, -1, -1):
            for j in range(width):
                rows = 0 if lines[_index(i), j] else min(since[j] + 1, too_far)
                since[j] = rows
                way = np.int32((rows * rows << 2 * _BITS) + (_CENTRE - direction * rows << _BITS))
                cell = _index(radius + i * pitch + j)
                in_column[cell] = min(in_column[cell], way)
    # Then the best of the columns within reach.
    ways = np.full(height * pitch, np.iinfo(np.int32).max, np.int32)
    for columns in range(-radius, radius + 1):
        cost = np.int32((columns * columns << 2 * _BITS) + _CENTRE + columns)
        shifted = in_column[radius + columns :]
        for k in range(len(ways)):
            ways[k] = min(ways[k], np.int32(shifted[k] + cost))
    return ways.reshape(height, pitch)


@kernel(error_model="numpy")
def _grow(lines: np.ndarray, strength: np.ndarray, ratio: np.float32, radius: int) -> np.ndarray:
    zones = lines.copy()
    for t in range(len(lines)):
        ways = _ways_to_lines(lines[t], radius)
        for i in range(lines.shape[1]):
            for j in range(lines.shape[2]):
                way = ways[i, j]
                if not 0 < way >> 2 * _BITS <= radius * radius:
                    continue
                # The Voronoi cell: the nearest line cell sets this cell's threshold.
                up, along = (way >> _BITS) % 2**_BITS - _CENTRE, way % 2**_BITS - _CENTRE
                least = ratio * strength[t, i + up, j + along]
                if not strength[t, i, j] >= least:
                    continue
                # The gradient-ratio rule holds on the whole way, so a zone cannot jump a trough.
                length = max(abs(up), abs(along))
                for step in range(1, length):
                    row, column = i + round(up * step / length), j + round(along * step / length)
                    if not strength[t, row, column] >= least:
                        break
                else:
                    zones[t, i, j] = True
    return zones
