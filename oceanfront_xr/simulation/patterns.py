"""Random patterns, of which simulated coasts, weather and clouds are made."""

from functools import lru_cache

import numpy as np
from scipy import fft


def fractal(
    random: np.random.Generator, shape: tuple[int, ...], slope: float, largest: float
) -> np.ndarray:
    """Gaussian maps, over the last two dimensions, each of mean 0 and standard deviation 1.

    Amplitudes fall as the wavenumber to the power ``slope``, from a wavelength of ``largest``
    cells down. The maps wrap round.
    """
    rows, columns = shape[-2:]
    spectrum = fft.rfft2(random.standard_normal(shape, np.float32))
    spectrum *= (_squared_wavenumbers(rows, columns) + largest**-2) ** (-slope / 2)
    spectrum[..., 0, 0] = 0
    maps = fft.irfft2(spectrum, (rows, columns))
    return maps / maps.std(axis=(-2, -1), keepdims=True)


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def distance_along(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Each cell's distance from the map's centre in a random direction, in cells."""
    angle = random.uniform(0, 2 * np.pi)
    rows, columns = (np.arange(size, dtype=np.float32) - size / 2 for size in shape[-2:])
    return float(np.cos(angle)) * columns + float(np.sin(angle)) * rows[:, None]


@lru_cache(maxsize=8)
def _squared_wavenumbers(rows: int, columns: int) -> np.ndarray:
    return (fft.fftfreq(rows)[:, None] ** 2 + fft.rfftfreq(columns) ** 2).astype(np.float32)
