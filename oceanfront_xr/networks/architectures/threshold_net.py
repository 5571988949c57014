"""The network of ``default-0.2``: a small U-Net that sets a threshold for each cell."""

import torch
from torch import nn

from oceanfront_xr._core.scale import BEST_THRESHOLD
from oceanfront_xr.networks.architectures.base import (
    STRONGEST_SEEN,
    Inputs,
    Network,
    Outputs,
    layer,
)

# Thresholds lie within this range, in K/(100 km): whatever the context, stronger is a front.
_THRESHOLDS = (1.0, 9.0)
PATCH = 4
INPUT_SCALE = 0.25


def threshold_range(trust: float) -> tuple[float, float]:
    """With ``trust`` below 1, thresholds move that much less from the best single one."""
    low, high = (BEST_THRESHOLD + trust * (end - BEST_THRESHOLD) for end in _THRESHOLDS)
    return low, high


class ThresholdNet(Network):
    """Front logits for any sea, one scene at a time.

    All convolutions run at a quarter of the resolution or less, which is what makes it fast. Rows
    and columns must be multiples of ``stride``. A block of that size depends on no cell more than
    ``reach`` - 1 away from it.

    References
    ----------
    Ronneberger, O., Fischer, P. and Brox, T. (2015). U-Net: convolutional networks for biomedical
    image segmentation. MICCAI 2015, 234-241. https://arxiv.org/abs/1505.04597
    """

    reach = 64

    def __init__(self, widths: tuple[int, int, int] = (16, 32, 64)) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.fine = nn.Sequential(layer(2, fine, PATCH), layer(fine, fine))
        self.middle = nn.Sequential(layer(fine, middle, 2), layer(middle, middle))
        self.coarse = nn.Sequential(
            layer(middle, coarse, 2),
            layer(coarse, coarse),
            layer(coarse, coarse),
            nn.ConvTranspose2d(coarse, middle, 2, 2),
        )
        self.rise = nn.Sequential(layer(middle, middle), nn.ConvTranspose2d(middle, fine, 2, 2))
        self.head = nn.Sequential(layer(fine, fine), nn.Conv2d(fine, PATCH**2, 1))
        self.sharpness = nn.Parameter(torch.tensor(2.0))

    def forward(self, inputs: Inputs) -> Outputs:
        gradient = inputs.gradient[:, 0]
        shown = gradient.clamp(max=STRONGEST_SEEN).mul_(INPUT_SCALE)
        # Of torch's ways to interleave two arrays, complex numbers are ten times the quickest.
        image = torch.view_as_real(torch.complex(shown, (shown * 0).add_(1))).nan_to_num_(0.0)
        low, high = threshold_range(inputs.trust)
        patches = self.shares(image).mul(high - low).add_(low).unflatten(3, (PATCH, PATCH))
        threshold = patches.transpose(2, 3).reshape(gradient.shape)
        return Outputs(gradient.nan_to_num(0.0).sub_(threshold).mul_(self.sharpness)[:, None])

    def shares(self, image: torch.Tensor) -> torch.Tensor:
        """How far up their range the thresholds lie, as scenes x patch rows x columns x cells.

        The image's last dimension holds the scaled gradient and 1, or both 0 where it is missing.
        """
        fine = self.fine(image.permute(0, 3, 1, 2))
        middle = self.middle(fine)
        raw = self.head(self.rise(self.coarse(middle).add_(middle)).add_(fine))
        return raw.mul_(0.5).float().sigmoid_().permute(0, 2, 3, 1)
