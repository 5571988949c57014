"""Detection by a network, tile by tile."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
import xarray as xr

from oceanfront_xr._core.tiles import Tile, Tiling, map_tiles
from oceanfront_xr._kernels.compiling import kernel
from oceanfront_xr._kernels.sobel import scene_gradients
from oceanfront_xr.detectors.lattice import Frame, halo
from oceanfront_xr.fields import Field, Reading
from oceanfront_xr.gradient import fill_magnitude
from oceanfront_xr.networks.architectures.denoising_net import DenoisingNet
from oceanfront_xr.networks.checkpoint import Checkpoint, Model
from oceanfront_xr.networks.cutoff import sigmoid
from oceanfront_xr.networks.denoising import Judgement, front_logits
from oceanfront_xr.networks.inference import choose_device, shared_model
from oceanfront_xr.networks.probability import front_probability

# In lattice cells. A CPU is fastest on batches that stay in cache, a GPU on large ones.
_TILE_SIDE = 1024
_CPU_BATCH = 2**19
_GPU_BATCH = 2**23
_LARGEST_TILE_SIDE = 4096
# A finer grid shrinks on its way to the network, so its batches may be this many times larger.
_MOST_AVERAGED = 2


class NetworkRun(NamedTuple):
    """The first four follow from the scale: see ``_core.scale``."""

    steps: tuple[float, float]
    gain: float
    trust: float
    smallest_front: int
    device: str
    reduced_precision: bool


@dataclass(frozen=True)
class _NetworkTiles:
    """Fills a tile's mask, gradient and probability."""

    reading: Reading
    checkpoint: Checkpoint
    settings: NetworkRun

    def __call__(self, tile: Tile) -> None:
        device = choose_device(self.settings.device)
        model = shared_model(self.checkpoint, device)
        network, (grid, screen, _) = model.network, self.reading
        frame = Frame.of(tile, grid, self.settings.steps, network.reach, stride=network.stride)
        seen = frame.to_lattice(tile.values, screen)
        estimate = self._denoised if isinstance(network, DenoisingNet) else self._thresholded
        found = estimate(model, seen, frame, device)
        fill_magnitude(tile, self.reading, output=1)
        _store(found, *tile.corner(tile.output_origin), *tile.outputs)

    def _denoised(self, model: Model, seen: np.ndarray, frame: Frame, device: str) -> np.ndarray:
        network, cutoff = model.network, model.processing.cutoff
        assert isinstance(network, DenoisingNet)
        _, gain, trust, smallest_front, _, _ = self.settings
        metrics = None if self.reading.is_gradient else frame.metrics()
        if metrics is not None and not network.reads_fields:
            seen, metrics = scene_gradients(seen, metrics), None
        how = Judgement(gain, trust, smallest_front, cutoff)
        # Logits interpolate to a smooth outline on a finer grid; sure probabilities would not.
        return sigmoid(frame.to_grid(front_logits(network, seen, metrics, how, device)))

    def _thresholded(self, model: Model, seen: np.ndarray, frame: Frame, device: str) -> np.ndarray:
        _, gain, trust, _, _, reduced = self.settings
        seen = seen if self.reading.is_gradient else scene_gradients(seen, frame.metrics())
        seen = seen.astype(np.float32, copy=False)
        found = front_probability(model, seen, gain, trust, device, reduced)
        return np.ascontiguousarray(frame.to_grid(found))


def detect_in_tiles(
    field: Field, checkpoint: Checkpoint, settings: NetworkRun
) -> list[xr.DataArray]:
    """The mask, gradient and probability."""
    here, steps = choose_device(settings.device), settings.steps
    network = shared_model(checkpoint, here).network
    rows, columns = (min(round(_TILE_SIDE * step), _LARGEST_TILE_SIDE) for step in steps)
    # A short grid gets longer tiles, and so fewer halos.
    columns = max(columns, rows * columns // field.grid.y.size)
    batch = _CPU_BATCH if here == "cpu" else _GPU_BATCH
    if isinstance(network, DenoisingNet) and here != "cpu":
        # Its ``forward`` holds several times as many maps of full size.
        batch //= 2
    tiling = Tiling(
        _NetworkTiles(field.reading, checkpoint, settings),
        dtypes=(np.bool_, np.float32, np.float32),
        halo=halo(steps, network.reach, network.stride),
        tile_shape=(rows, columns),
        cells_per_tile=round(batch * min(math.prod(steps), _MOST_AVERAGED)),
    )
    return map_tiles(tiling, field.grid, field.values)


@kernel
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
                answer = found[t, i, j] if found[t, i, j] > 0 else np.float32(0)
                probability[cell] = answer + (gradient[cell] - gradient[cell])
                mask[cell] = probability[cell] > 0.5
