"""A tile on the lattice, as the classical kernels read it, and their masks back on the grid.

Scenes have a margin of missing cells, so a kernel can run over a whole batch as one flat array,
in which the cell to the north is ``pitch`` places on, without a test for edges.
"""

from typing import NamedTuple

import numpy as np

from oceanfront_xr._core.tiles import Tile
from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr._kernels.screen import Screen
from oceanfront_xr._kernels.sobel import scene_gradients
from oceanfront_xr.detectors import lattice

# A half that no mean of a few whole numbers equals, so that rounding errors tip nothing.
HALF = 0.49871


class CountingFrame(lattice.Frame):
    """A frame that reads whole numbers, and carries masks back."""

    def counts(self, values: np.ndarray, screen: Screen, per_unit: float) -> np.ndarray:
        """The values on the lattice as whole numbers of ``1 / per_unit``, in float32.

        Detectors compare neighbours, which in packed data are often equal. Whole numbers keep
        them equal, in kelvin as in Celsius.
        """
        if not self.averages:
            return _rounded(self.to_lattice(values, screen), per_unit, _SINGLE)
        values, frame = self.gather(values, screen)
        means = frame.to_lattice(_rounded(values, per_unit, _DOUBLE), Screen())
        return _rounded(means, 1.0, _SINGLE)

    def zones_on_grid(self, zones: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The tile's mask. Lattice cells where ``values`` are missing have no say in it."""
        if not self.averages:
            return self.to_grid(zones)
        # Adding the values times zero copies their gaps.
        return self.to_grid(zones + values * 0) > HALF

    def lines_on_grid(self, lines: np.ndarray, tile: Tile) -> np.ndarray:
        """The tile's mask, with lines one cell wide on a finer grid too."""
        if not self.averages:
            return self.to_grid(lines)
        mask = np.zeros((len(lines), len(tile.rows), len(tile.columns)), np.bool_)
        _draw(lines, self.y.cells - tile.rows.start, self.x.cells - tile.columns.start, mask)
        return mask


class Counts(NamedTuple):
    """``values`` are scenes x rows (northward) x columns (eastward), in counts."""

    values: np.ndarray
    counts_per_unit: float
    is_gradient: bool
    frame: CountingFrame

    def gradient(self, values: np.ndarray) -> np.ndarray:
        """The filled Sobel magnitude of a filtered copy of the values, in counts per 100 km."""
        return scene_gradients(values, self.frame.metrics())

    def counts(self, amount: float | None) -> np.float32:
        """An option in the field's units, as counts."""
        assert amount is not None
        return np.float32(min(amount * self.counts_per_unit, 1e30))


_SINGLE, _DOUBLE = np.empty(0, np.float32), np.empty(0, np.float64)


@kernel
def _rounded(values: np.ndarray, factor: float, like: np.ndarray) -> np.ndarray:
    flat = values.ravel()
    rounded = np.empty(flat.size, like.dtype)
    for k in range(flat.size):
        rounded[k] = np.floor(flat[k] * factor + HALF)
    return rounded.reshape(values.shape)


@kernel
def _draw(lines: np.ndarray, rows: np.ndarray, columns: np.ndarray, mask: np.ndarray) -> None:
    """Join the centres of neighbouring line cells, which lie at these rows and columns."""
    for t in range(len(lines)):
        for i in range(len(rows) - 1):
            for j in range(1, len(columns) - 1):
                if not lines[t, i, j]:
                    continue
                for di, dj in ((0, 0), (0, 1), (1, 0), (1, 1), (1, -1)):
                    # A diagonal beside two straight joins would draw a triangle.
                    round_a_corner = di and dj and (lines[t, i + 1, j] or lines[t, i, j + dj])
                    if round_a_corner or not lines[t, i + di, j + dj]:
                        continue
                    up, along = rows[i + di] - rows[i], columns[j + dj] - columns[j]
                    length = max(abs(up), abs(along), 1)
                    for step in range(length + 1):
                        row = rows[i] + round(up * step / length)
                        column = columns[j] + round(along * step / length)
                        if 0 <= row < mask.shape[1] and 0 <= column < mask.shape[2]:
                            mask[t, row, column] = True
