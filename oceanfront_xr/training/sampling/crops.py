"""Random crops, changed to look like the grids, noise and clouds that users bring."""

import numpy as np
import torch
from scipy import ndimage

from oceanfront_xr.training.data.rescaling import Rescaled
from oceanfront_xr.training.recipe import Augmentation

# Crops without a front teach little, so most are drawn again.
_KEEP_EMPTY = 0.3
# Detection pads a scene with missing cells up to the network's stride.
_LONGEST_OVERHANG = 16
# Crops that are not shrunk get noise and clouds this much less often.
_SPOIL_LABELLED = 0.1
_STRONGEST_NOISE = 2.5  # K/(100 km) per component; 0.1 K of white noise gives 0.8 at 0.05 degree.
# White noise of deviation 1 gives each component of the Sobel gradient this one.
_SOBEL_OF_NOISE = 12**0.5 / 8


class Crops:
    """Draws batches of (values, front, weight) tensors, and for a field also its aspect."""

    def __init__(
        self,
        scenes: Rescaled,
        recency: np.ndarray,
        side: int,
        settings: Augmentation,
        front_weight: float,
        seed: int,
    ) -> None:
        self.is_field = scenes.aspect is not None
        self.layers = [each for each in scenes[:4] if isinstance(each, np.ndarray)]
        self.side, self.settings, self.front_weight = side, settings, front_weight
        self.random = np.random.default_rng(seed)
        self.recency = recency / recency.sum()
        # Textures are made once and cropped at random, which is far quicker than one per crop.
        white = self.random.standard_normal((4, 4 * side, 4 * side), np.float32)
        self.noises = [_gradient_noise(white[0], grain) for grain in (0, 0.8, 1.5)]
        if self.is_field:
            self.noises = [white[:1] / _SOBEL_OF_NOISE]
        cloud = sum(
            size * ndimage.gaussian_filter(layer, size) * size**0.6
            for layer, size in zip(white[1:], (1.5, 5, 15), strict=True)
        )
        self.cloud = (cloud / np.std(cloud))[None]

    def batch(self, size: int, shrunk: int) -> tuple[torch.Tensor, ...]:
        """A batch whose first ``shrunk`` crops have narrower fronts than the labelled scenes."""
        least, most = np.log(self.settings.shrink_factors)
        factors = [
            *np.exp(self.random.uniform(least, most, shrunk)).tolist(),
            *[1.0] * (size - shrunk),
        ]
        return tuple(torch.from_numpy(np.stack(list(map(self._crop, factors)), axis=1)))

    def cuts(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Random small boxes in a crop, as masks, with and without their rims."""
        sides = self.random.integers(self.side // 4, self.side * 5 // 8, (2, count, 1))
        starts = self.random.integers(self.side - sides + 1)
        cells = np.arange(self.side)

        def boxes(rim: int) -> torch.Tensor:
            rows, columns = (cells >= starts + rim) & (cells < starts + sides - rim)
            return torch.from_numpy(rows[:, :, None] & columns[:, None, :])

        return boxes(0), boxes(2)

    def hidden(self, values: torch.Tensor, gap: torch.Tensor) -> torch.Tensor:
        """Crops with a gap cut out. A gradient weakens beside it, as the filled Sobel does."""
        if not self.is_field:
            padded = torch.nn.functional.pad(gap.float(), (1, 1, 1, 1))
            rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
            values = values * (1 - (rows[:, :, :-2] + rows[:, :, 1:-1] + rows[:, :, 2:]) / 8)
        return values.masked_fill(gap, torch.nan)

    def _crop(self, shrink: float) -> np.ndarray:
        chance, settings = self.random.random, self.settings
        as_labelled = shrink == 1
        crop = self._window(round(self.side * shrink), recent=as_labelled)
        while not crop[1].any() and chance() > _KEEP_EMPTY:
            crop = self._window(round(self.side * shrink), recent=as_labelled)
        crop = self._placed(crop if as_labelled else _shrunk(crop, shrink))
        if self.is_field:
            # Its gradients stay as strong. The network that reads it knows no direction.
            crop[0] /= shrink
        elif not as_labelled:
            crop = np.flip(crop, tuple(axis for axis in (1, 2) if chance() < 0.5))
            crop = crop.swapaxes(1, 2) if chance() < 0.5 else crop
        often = _SPOIL_LABELLED if as_labelled else 1
        values, front, weight = crop[:3]
        if chance() < often * settings.noise:
            noise = self._texture(self.noises[self.random.integers(len(self.noises))])
            noise = noise * (_STRONGEST_NOISE * chance())
            values += noise[0]
            if not self.is_field:
                values[...] = np.hypot(values, noise[1])
        if chance() < often * settings.clouds:
            cloud = torch.from_numpy(self._texture(self.cloud) > self.random.uniform(-0.3, 1.5))
            values[...] = self.hidden(torch.from_numpy(values[None].copy()), cloud)[0].numpy()
        weight *= np.isfinite(values)
        if as_labelled:
            weight *= 1 + (self.front_weight - 1) * front
        return crop

    def _window(self, side: int, recent: bool) -> np.ndarray:
        """A window of a random scene, cut short where it overhangs the scene's edge."""
        count, *shape = self.layers[0].shape
        spare = np.maximum(np.array(shape) - side, 0)
        # Edges are drawn more often than the middle, to be seen as much.
        corner = self.random.integers(-side // 4, spare + side // 4 + 1)
        overhang = self.random.integers(_LONGEST_OVERHANG)
        top, left = corner.clip(-overhang, spare + overhang)
        scene = self.random.choice(count, p=self.recency if recent else None)
        index = scene, slice(max(top, 0), top + side), slice(max(left, 0), left + side)
        return np.array([array[index] for array in self.layers], np.float32)

    def _placed(self, crop: np.ndarray) -> np.ndarray:
        """A crop at a random place in a full-sized one, the rest of which is missing."""
        rows, columns = np.minimum(crop.shape[1:], self.side)
        if crop.shape[1:] == (self.side, self.side):
            return crop
        full = np.zeros((len(crop), self.side, self.side), np.float32)
        full[0] = np.nan
        top, left = self.random.integers([self.side - rows + 1, self.side - columns + 1])
        full[:, top : top + rows, left : left + columns] = crop[:, :rows, :columns]
        return full

    def _texture(self, texture: np.ndarray) -> np.ndarray:
        top, left = self.random.integers(3 * self.side, size=2)
        return texture[:, top : top + self.side, left : left + self.side]


def _gradient_noise(white: np.ndarray, grain: float) -> np.ndarray:
    """Both components of the gradient of noise with this grain, each of deviation 1."""
    noise = np.stack(
        [ndimage.sobel(ndimage.gaussian_filter(white, grain), axis) for axis in (0, 1)]
    )
    return noise / noise.std()


def _shrunk(crop: np.ndarray, factor: float) -> np.ndarray:
    """Area means over the observed cells: fronts as strong as before, but narrower."""
    observed = np.isfinite(crop[:1])
    layers = torch.from_numpy(np.concatenate([np.where(observed, crop, 0), observed]))
    rows, columns = (max(round(length / factor), 1) for length in crop.shape[1:])
    means = torch.nn.functional.adaptive_avg_pool2d(layers, (rows, columns)).numpy()
    shrunk = means[:-1] / np.maximum(means[-1], 1e-6)
    shrunk[0, means[-1] < 0.5] = np.nan
    return shrunk
