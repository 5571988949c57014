"""The papers' networks see a gradient as a colour image."""

import numpy as np
import torch
from torch import nn

from oceanfront_xr.networks.architectures.base import Inputs

_LEVELS = 256


class Colours(nn.Module):
    """Samples x channels x days x rows x columns, from 0 to 1. Missing cells are 0."""

    table: torch.Tensor

    def __init__(self, name: str, vmax: float) -> None:
        # Slow to import, and our own networks do without it.
        from matplotlib import colormaps

        super().__init__()
        self.vmax = vmax
        self.channels = 1 if name == "gray" else 3
        colours = colormaps[name](np.arange(_LEVELS))[:, : self.channels]
        table = np.vstack([colours, np.zeros(self.channels)])
        self.register_buffer("table", torch.tensor(table, dtype=torch.float32))

    def forward(self, inputs: Inputs) -> torch.Tensor:
        level = (inputs.gradient * ((_LEVELS - 1) / self.vmax)).clamp(0, _LEVELS - 1).round()
        image = nn.functional.embedding(level.nan_to_num(_LEVELS).int(), self.table)
        if inputs.tint is not None and self.channels == 3:
            tint = inputs.tint[:, None, None, None]
            image = ((image[..., None, :] * tint[..., :3]).sum(-1) + tint[..., 3]).clamp(0, 1)
        return image.movedim(-1, 1)
