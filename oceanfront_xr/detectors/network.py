"""Detection by a network, tile by tile."""

from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
import xarray as xr

from oceanfront_xr.detectors import lattice
from oceanfront_xr.fields import Field
from oceanfront_xr.fields.screen import Screen
from oceanfront_xr.grid import Grid
from oceanfront_xr.networks.checkpoint import Checkpoint
from oceanfront_xr.networks.inference import choose_device, predict, shared_network
from oceanfront_xr.scale import GRADIENT_FLOOR
from oceanfront_xr.sobel import Part, filled_sobel, scene_gradients
from oceanfront_xr.tiling import Kernel, Tile, map_tiles

# In lattice cells. A CPU is fastest on batches that stay in cache, a GPU on large ones.
_TILE_SIDE = 1024
_CPU_BATCH = 2**19
_GPU_BATCH = 2**23
_LARGEST_TILE_SIDE = 4096


@dataclass(frozen=True)
class Settings:
    """``steps``, ``gain`` and ``trust`` follow from the scale: see ``oceanfront_xr.scale``."""

    steps: tuple[float, float]
    gain: float
    trust: float
    device: str
    reduced_precision: bool


@dataclass(frozen=True)
class _NetworkTiles:
    """Fills a tile's mask, gradient and probability."""

    grid: Grid
    screen: Screen
    is_gradient: bool
    checkpoint: Checkpoint
    settings: Settings

    def __call__(self, tile: Tile) -> None:
        if self.is_gradient:
            tile.output(1)[...] = tile.own_values()
        else:
            filled_sobel(tile, self.grid, self.screen, Part.MAGNITUDE, output=1)
        _store(self._probability(tile), *tile.corner(tile.output_origin), *tile.outputs)

    def _probability(self, tile: Tile) -> np.ndarray:
        settings = self.settings
        device = choose_device(settings.device)
        network = shared_network(self.checkpoint, device)
        y, x = (
            lattice.window(axis, wanted, range(at, at + size), step, network.stride, network.reach)
            for axis, wanted, at, size, step in zip(
                (self.grid.y, self.grid.x),
                (tile.rows, tile.columns),
                tile.origin,
                tile.values.shape[1:],
                settings.steps,
                strict=True,
            )
        )
        strength = lattice.to_lattice(tile.values, self.screen, y, x)
        if not self.is_gradient:
            steps = y.step * self.grid.y.direction, x.step * self.grid.x.direction
            metrics = self.grid.metrics.resampled(y.nearest, x.nearest, *steps)
            strength = scene_gradients(strength, metrics)
        strength = strength.astype(np.float32, copy=False)
        strength *= settings.gain
        if not (strength >= GRADIENT_FLOOR).any():
            return np.zeros((len(strength), len(tile.rows), len(tile.columns)), np.float32)
        probability = predict(network, strength, device, settings.trust, settings.reduced_precision)
        _apply_floor(probability.ravel(), strength.ravel(), GRADIENT_FLOOR)
        return lattice.to_grid(probability, y, x)


def detect_with_network(
    field: Field, weights: Path, settings: Settings
) -> tuple[list[xr.DataArray], str]:
    """The mask, gradient and probability, and the SHA-256 of the weights."""
    checkpoint = Checkpoint.read(weights)
    here, steps = choose_device(settings.device), settings.steps
    network = shared_network(checkpoint, here)
    rows, columns = (min(round(_TILE_SIDE * step), _LARGEST_TILE_SIDE) for step in steps)
    kernel = Kernel(
        _NetworkTiles(field.grid, field.screen, field.is_gradient, checkpoint, settings),
        dtypes=(np.bool_, np.float32, np.float32),
        halo=(
            lattice.halo(steps[0], network.stride, network.reach),
            lattice.halo(steps[1], network.stride, network.reach),
        ),
        tile_shape=(rows, columns),
        cells_per_tile=_CPU_BATCH if here == "cpu" else _GPU_BATCH,
    )
    return map_tiles(kernel, field.values, field.grid), checkpoint.sha256


@numba.njit(cache=True, nogil=True)
def _apply_floor(probability: np.ndarray, strength: np.ndarray, floor: float) -> None:
    """Zero under the floor, and NaN where the strength is."""
    for i in range(len(probability)):
        probability[i] = probability[i] if strength[i] >= floor else strength[i] - strength[i]


@numba.njit(cache=True, nogil=True)
def _store(
    found: np.ndarray,
    top: int,
    left: int,
    mask: np.ndarray,
    gradient: np.ndarray,
    probability: np.ndarray,
) -> None:
    """An observed cell that the lattice could not judge has no front; a missing one stays NaN."""
    scenes, rows, columns = found.shape
    for t in range(scenes):
        for i in range(rows):
            for j in range(columns):
                cell = t, top + i, numba.uintp(left + j)
                judged = found[t, i, j] if found[t, i, j] > 0 else np.float32(0)
                probability[cell] = judged + (gradient[cell] - gradient[cell])
                mask[cell] = probability[cell] > 0.5
