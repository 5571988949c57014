"""How broadly fronts were drawn in each period and area: learned beside the network, then dropped.

Where the labels' style drifts, a network learns to tell the years apart by their scenes, and then
imitates one year's style on new data. These offsets take that job from it.
"""

import torch
from torch import nn

from oceanfront_xr.training.data.splits import Split

_AREA_CELLS = 64
# They must learn faster than the network does.
_PACE = 10.0


class Habits(nn.Module):
    """A smooth map of offsets to the logits for each period, with a mean of zero over them."""

    period: torch.Tensor

    def __init__(self, scenes: Split, days: int) -> None:
        super().__init__()
        elapsed = torch.from_numpy(scenes.days - scenes.days[0])
        periods, period = (elapsed // days).unique(return_inverse=True)
        self.register_buffer("period", period, persistent=False)
        knots = (length // _AREA_CELLS + 2 for length in scenes.gradient.shape[1:])
        self.offsets = nn.Parameter(torch.zeros(len(periods), 1, *knots))

    def forward(self, cells: torch.Tensor, shape: torch.Size) -> torch.Tensor:
        """The offsets at flat indices into scenes of this shape."""
        maps = _PACE * (self.offsets - self.offsets.mean(0))
        maps = nn.functional.interpolate(maps, shape, mode="bilinear", align_corners=True)
        size = shape.numel()
        index = self.period[cells // size] * size + cells % size
        return maps.flatten().index_select(0, index.flatten()).view_as(cells)
