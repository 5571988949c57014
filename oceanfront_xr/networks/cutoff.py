"""Probabilities, with a checkpoint's cutoff applied so that a front's is always over one half."""

import numpy as np

from oceanfront_xr._kernels.compiling import kernel


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """By NumPy's ``tanh``, which is several times as fast as SciPy's ``expit``."""
    chance = np.multiply(logits, 0.5, order="C")
    np.tanh(chance, out=chance)
    chance += 1
    chance *= 0.5
    return chance


def apply_cutoff(probability: np.ndarray, cutoff: float) -> None:
    """Scale the odds of a contiguous float32 array in place, so that ``cutoff`` becomes a half."""
    if cutoff != 0.5:
        _scale_odds(probability, np.float32(1 - cutoff), np.float32(cutoff))


@kernel(error_model="numpy")
def _scale_odds(probability: np.ndarray, of_front: np.float32, of_none: np.float32) -> None:
    cells = probability.reshape(-1)
    for i in range(len(cells)):
        front = cells[i] * of_front
        none = (np.float32(1) - cells[i]) * of_none
        cells[i] = front / (front + none)
