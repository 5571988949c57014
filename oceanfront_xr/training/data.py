"""Labelled scenes, in the form that the network sees."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from oceanfront_xr.errors import InputError
from oceanfront_xr.fields import prepare
from oceanfront_xr.gradient import gradient_magnitude
from oceanfront_xr.reading import open_dataset
from oceanfront_xr.scale import gain
from oceanfront_xr.training.recipe import Data


class Scenes(NamedTuple):
    """Scenes x rows x columns, running north and east. ``counted`` cells enter loss and scores."""

    gradient: np.ndarray
    front: np.ndarray
    counted: np.ndarray

    def take(self, index: np.ndarray) -> "Scenes":
        return Scenes(*(array[index] for array in self))


def load_scenes(data: Data, folder: Path) -> tuple[Scenes, Scenes]:
    """The training and the validation scenes. File names are relative to ``folder``."""
    dataset = open_dataset([folder / file for file in data.files])
    labels = [name for name in (data.label, data.annotated) if name is not None]
    if missing := [name for name in labels if name not in dataset]:
        raise InputError(
            f"The data have no variable {missing[0]!r}, only {list(dataset.data_vars)}. "
            "Correct data.label or data.annotated in the recipe."
        )
    field = prepare(dataset.drop_vars(labels))
    grid, gradient = field.grid, gradient_magnitude(field).load()

    def as_scenes(array: xr.DataArray) -> np.ndarray:
        values = grid.arrange(array.broadcast_like(gradient).variable).values
        north_east = values[..., :: grid.y.direction, :: grid.x.direction]
        return north_east.reshape(-1, grid.y.size, grid.x.size)

    label = dataset[data.label].load()
    counted = gradient.notnull() & label.notnull()
    if data.annotated is not None:
        counted = counted & (dataset[data.annotated] > 0)
    strength = gradient * gain(field.quantity, grid.spacing_km)
    scenes = Scenes(as_scenes(strength), as_scenes(label > 0), as_scenes(counted))

    block = np.arange(len(scenes.gradient)) // data.validation_block_days
    held_out = np.zeros(len(block), bool)
    if data.validation_every:
        held_out = block % data.validation_every == data.validation_every // 2
    training = scenes.take(~held_out)
    if not (training.front & training.counted).any():
        raise InputError(f"{data.label!r} marks no front on the training days. Check the labels.")
    return training, scenes.take(held_out)
