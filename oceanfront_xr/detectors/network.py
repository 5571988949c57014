"""Detection by a network, tile by tile."""

from dataclasses import dataclass

import numba
import numpy as np
import xarray as xr

from oceanfront_xr.detectors import lattice
from oceanfront_xr.fields import Field
from oceanfront_xr.fields.screen import Screen
from oceanfront_xr.grid import Grid
from oceanfront_xr.networks.checkpoint import Checkpoint
from oceanfront_xr.networks.inference import choose_device, predict, shared_model, with_cutoff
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
        network, *_, processing = shared_model(self.checkpoint, device)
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
        if not (strength >= processing.floor).any():
            return np.zeros((len(strength), len(tile.rows), len(tile.columns)), np.float32)
        reduced = settings.reduced_precision
        front = predict(network, strength[:, None], device, reduced, trust=settings.trust).front
        assert front is not None
        probability = with_cutoff(front[:, 0], processing.cutoff)
        apply_floor(probability.ravel(), strength.ravel(), processing.floor)
        return lattice.to_grid(probability, y, x)


def detect_in_tiles(field: Field, checkpoint: Checkpoint, settings: Settings) -> list[xr.DataArray]:
    """The mask, gradient and probability."""
    here, steps = choose_device(settings.device), settings.steps
    network = shared_model(checkpoint, here).network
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
    return map_tiles(kernel, field.values, field.grid)


@numba.njit(cache=True, nogil=True)
def apply_floor(probability: np.ndarray, strength: np.ndarray, floor: float) -> None:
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
