"""Detection by a network, tile by tile."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from oceanfront_xr.detectors import lattice
from oceanfront_xr.fields import Field
from oceanfront_xr.fields.screen import Screen
from oceanfront_xr.grid import Grid
from oceanfront_xr.networks.inference import choose_device, predict, shared_network
from oceanfront_xr.scale import GRADIENT_FLOOR
from oceanfront_xr.sobel import Part, filled_sobel, scene_gradients
from oceanfront_xr.tiling import Kernel, Tile, map_tiles

# In lattice cells. A CPU is fastest on batches that stay in cache, a GPU on large ones.
_TILE_SIDE = 1024
_CPU_BATCH = 2**18
_GPU_BATCH = 2**23
_LARGEST_TILE_SIDE = 4096


@dataclass(frozen=True)
class _NetworkTiles:
    """Fills a tile's mask, gradient and probability. It holds no weights, so it travels light."""

    grid: Grid
    screen: Screen
    is_gradient: bool
    steps: tuple[float, float]
    gain: float
    trust: float
    weights: Path
    digest: str
    device: str

    def __call__(self, tile: Tile) -> None:
        mask, gradient, probability = map(tile.output, range(3))
        if self.is_gradient:
            gradient[...] = tile.own_values()
        else:
            filled_sobel(tile, self.grid, self.screen, Part.MAGNITUDE, output=1)
        found = self._probability(tile)
        # An observed cell that the lattice could not judge has no front; a missing one stays NaN.
        np.add(np.fmax(found, 0, out=found), gradient * 0, out=probability)
        np.greater(probability, 0.5, out=mask)

    def _probability(self, tile: Tile) -> np.ndarray:
        device = choose_device(self.device)
        network = shared_network(self.weights, self.digest, device)
        y, x = (
            lattice.window(axis, wanted, range(at, at + size), step, network.stride, network.reach)
            for axis, wanted, at, size, step in zip(
                (self.grid.y, self.grid.x),
                (tile.rows, tile.columns),
                tile.origin,
                tile.values.shape[1:],
                self.steps,
                strict=True,
            )
        )
        strength = lattice.to_lattice(tile.values, self.screen, y, x)
        if not self.is_gradient:
            steps = y.step * self.grid.y.direction, x.step * self.grid.x.direction
            metrics = self.grid.metrics.resampled(y.nearest, x.nearest, *steps)
            strength = scene_gradients(strength, metrics)
        strength *= self.gain
        strong = strength >= GRADIENT_FLOOR
        if not strong.any():
            return np.zeros((len(strength), len(tile.rows), len(tile.columns)), np.float32)
        probability = predict(network, strength, device, self.trust)
        probability *= strong
        probability += strength * 0
        return lattice.to_grid(probability, y, x)


def detect_with_network(
    field: Field, weights: Path, steps: tuple[float, float], gain: float, trust: float, device: str
) -> tuple[list[xr.DataArray], str]:
    """The mask, gradient and probability, and the SHA-256 of the weights."""
    digest = hashlib.sha256(weights.read_bytes()).hexdigest()
    here = choose_device(device)
    network = shared_network(weights, digest, here)
    rows, columns = (min(round(_TILE_SIDE * step), _LARGEST_TILE_SIDE) for step in steps)
    kernel = Kernel(
        _NetworkTiles(
            field.grid, field.screen, field.is_gradient, steps, gain, trust, weights, digest, device
        ),
        dtypes=(np.bool_, np.float32, np.float32),
        halo=(
            lattice.halo(steps[0], network.stride, network.reach),
            lattice.halo(steps[1], network.stride, network.reach),
        ),
        tile_shape=(rows, columns),
        cells_per_tile=_CPU_BATCH if here == "cpu" else _GPU_BATCH,
    )
    return map_tiles(kernel, field.values, field.grid), digest
