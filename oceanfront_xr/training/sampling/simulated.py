"""Samples from the simulation: a cut of a sea, what was seen of it, and its true gradient."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from oceanfront_xr._core.scale import BEST_THRESHOLD, REFERENCE_KM
from oceanfront_xr.simulation.instrument import Instrument
from oceanfront_xr.simulation.ocean import run_ocean
from oceanfront_xr.simulation.patterns import distance_along, fractal, log_uniform

_SIDE = 160
_SCENES_A_SEA, _DAYS_APART = 6, 4


class Sample(NamedTuple):
    """``seen`` is NaN where missing. ``strength`` is the true gradient, in thresholds.

    ``metric`` takes differences per column and per row to that unit.
    """

    seen: np.ndarray
    metric: np.ndarray
    strength: np.ndarray


def simulate_sea(seed: int, number: int) -> torch.Tensor:
    """Scenes x (temperature, land) x rows x columns."""
    random = np.random.default_rng([seed, number])
    sst, land = run_ocean(random, _SCENES_A_SEA * _DAYS_APART, _SIDE, _DAYS_APART)
    return torch.from_numpy(np.array([[scene - scene.mean(), land] for scene in sst]))


def draw_batch(seas: torch.Tensor, size: int, side: int, random: np.random.Generator) -> Sample:
    samples = [_draw_sample(seas, side, random) for _ in range(size)]
    return Sample(*map(np.stack, zip(*samples, strict=True)))


def _draw_sample(seas: torch.Tensor, side: int, random: np.random.Generator) -> Sample:
    # Cells narrow towards the poles.
    narrowing = log_uniform(random, 1, 1.5 if random.random() < 0.85 else 3)
    sst, land = _cut(seas[random.integers(len(seas))], side + 2, narrowing, random)
    is_smooth = random.random() < 0.5
    if is_smooth:
        # The truth of a model or an analysis is smoother than the sea.
        sst = ndimage.gaussian_filter(sst, log_uniform(random, 0.4, 2.5))
    elif random.random() < 0.3:
        # Models overshoot beside their fronts, and a coarse grid is rougher than the sea.
        sst = sst + 1.5 * random.random() * (sst - ndimage.gaussian_filter(sst, 0.8))
    metric = np.array([narrowing, 1], np.float32) * 100 / (REFERENCE_KM * BEST_THRESHOLD)
    level = log_uniform(random, 0.25, 1.6) if random.random() < 0.92 else 0.25 * random.random()
    sst = sst * np.float32(level / (_strength(sst, metric).mean() + 1e-6))
    if random.random() < 0.4:
        land |= _more_land(random, land.shape)
    if land.any() and random.random() < 0.75:
        sst += _shallows(random, land)
    if not is_smooth:
        # Structure too fine for the simulation, which a clean field may well hold.
        sst += 0.06 * random.random() * fractal(random, sst.shape, random.uniform(0.3, 1.2), 8)
    strength = _strength(sst, metric)
    sst, land = sst[1:-1, 1:-1], land[1:-1, 1:-1]
    seen = _instrument(random).see(sst[None], random)[0]
    seen[land] = np.nan
    return Sample(seen, metric, np.where(land, 0, strength))


def _strength(sst: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Sobel's gradient, without the outermost cells."""
    east, north = ndimage.sobel(sst, 1) * metric[0], ndimage.sobel(sst, 0) * metric[1]
    return np.hypot(east, north)[1:-1, 1:-1] / 8


def _more_land(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    height = fractal(random, shape, 2.2, 60) + distance_along(random, shape) / 25
    return height > random.uniform(0.3, 1.5)


def _shallows(random: np.random.Generator, land: np.ndarray) -> np.ndarray:
    """Shallow water, which winter cools and summer warms. It must not pass for a cloud's rim."""
    offshore = (ndimage.distance_transform_edt(~land) - 1).clip(-0.5)
    patches = (0.5 + 0.5 * fractal(random, land.shape, 2, 40)).clip(0)
    step = log_uniform(random, 0.4, 3.5) * (-1 if random.random() < 0.8 else 1)
    return step * patches * np.exp(-offshore / log_uniform(random, 0.9, 5))


def _cut(
    sea: torch.Tensor, side: int, narrowing: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Turned and zoomed. The network is symmetric, so there is no need to mirror."""
    angle, span = random.uniform(0, 2 * math.pi), log_uniform(random, 0.5, 1.7) * side / _SIDE
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    axes = turn * [span / narrowing, span]
    centre = random.uniform(-1, 1, 2) * (1 - np.abs(axes).sum(1)).clip(0)
    view = torch.from_numpy(np.column_stack([axes, centre])).float()[None]
    grid = functional.affine_grid(view, [1, 2, side, side], align_corners=False)
    sst, land = functional.grid_sample(sea[None], grid, "bicubic", "reflection", False)[0].numpy()
    return sst, land > 0.5


def _instrument(random: np.random.Generator) -> Instrument:
    def sometimes(share: float, low: float, high: float) -> float:
        return random.uniform(low, high) if random.random() < share else 0.0

    clouds, raggedness = sometimes(0.55, 0.1, 0.6), random.uniform(0.4, 1)
    if random.random() < 0.25:
        return Instrument(clouds=clouds, raggedness=raggedness, packing=sometimes(0.3, 0.001, 0.03))
    noise = 0.04 + 0.5 * random.random() ** 1.8
    return Instrument(
        noise=noise,
        noise_length=sometimes(0.2, 0.3, 0.6),
        stripes=sometimes(0.3, 0, 0.7) * noise + sometimes(0.05, 0, 0.2),
        clouds=clouds,
        raggedness=raggedness,
        rim=sometimes(0.7, 0.2, 1.4),
        rim_width=random.uniform(1, 3),
        seams=sometimes(0.15, 0.1, 0.4),
        packing=sometimes(0.2, 0.01, 0.15),
    )
