"""The nowcast network: it combines and corrects composites of the last days."""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from oceanfront_xr.networks.architectures import composites
from oceanfront_xr.networks.architectures.base import Network
from oceanfront_xr.networks.architectures.composites import CLUES, CORRECTIONS, Days
from oceanfront_xr.networks.days import LEADS

_CONTEXT, _HIDDEN = 16, 24


class Estimate(NamedTuple):
    """Samples x channels x rows x columns, in the units of ``composites``.

    ``front`` holds logits for the last day and each lead. ``strength`` is the gradient to expect
    where there is a front, which is more than that of ``values``: a best guess is smooth.
    """

    values: torch.Tensor
    strength: torch.Tensor
    front: torch.Tensor


class NowcastNet(Network):
    """A small U-Net reads the clues' surroundings, and one layer at each cell then decides."""

    stride = composites.BLOCK
    reach = 128

    def __init__(self, widths: tuple[int, int, int] = (16, 32, 48)) -> None:
        super().__init__()
        half, quarter, eighth = widths
        self.down = nn.ModuleList(
            [
                _layers(nn.Conv2d(CLUES, half, 2, 2)),
                _layers(nn.Conv2d(half, quarter, 2, 2), _square(quarter, quarter)),
                _layers(nn.Conv2d(quarter, eighth, 2, 2), *(_square(eighth, eighth) for _ in "12")),
            ]
        )
        self.narrow = nn.ModuleList([nn.Conv2d(eighth, quarter, 1), nn.Conv2d(quarter, half, 1)])
        self.up = nn.ModuleList(
            [_layers(_square(quarter, quarter)), _layers(_square(half, _CONTEXT))]
        )
        self.from_context = nn.Conv2d(_CONTEXT, _HIDDEN, 1, bias=False)
        self.from_clues = nn.Linear(CLUES, _HIDDEN)
        self.last = nn.Linear(_HIDDEN, CORRECTIONS + 2 + LEADS)
        with torch.no_grad():
            # It starts from the first guess.
            self.last.weight[: CORRECTIONS + 1] = 0
            self.last.bias.zero_()[CORRECTIONS + 1 :] = -1

    def forward(self, days: Days, metric: torch.Tensor, coarseness: torch.Tensor) -> Estimate:
        guess, corrections, strength, clues = composites.gather(days, metric, coarseness)
        levels = [clues.contiguous(memory_format=torch.channels_last)]
        for down in self.down:
            levels.append(down(levels[-1]))
        context = levels.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            context = up(_doubled(narrow(context)) + levels.pop())
        told = _doubled(self.from_context(context)).permute(0, 2, 3, 1)
        hidden = (self.from_clues(levels[0].permute(0, 2, 3, 1)) + told).relu_()
        answers = self.last(hidden).permute(0, 3, 1, 2).contiguous()
        weights, more, front = answers.split([CORRECTIONS, 1, 1 + LEADS], 1)
        values = guess + 0.3 * (weights * corrections).sum(1, keepdim=True)
        return Estimate(values, (strength + 0.5) * (0.3 * more).exp(), front)


def _square(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _layers(*convolutions: nn.Conv2d) -> nn.Sequential:
    for each in convolutions:
        nn.init.kaiming_normal_(each.weight, a=0.5)
    return nn.Sequential(*(part for each in convolutions for part in (each, nn.ReLU(inplace=True))))


def _doubled(maps: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")
