"""The architectures, against the papers and plain references."""

import numpy as np
import pytest
import torch
from matplotlib import colormaps
from scipy import ndimage

from oceanfront_xr.networks.architectures.base import Inputs
from oceanfront_xr.networks.architectures.colours import Colours
from oceanfront_xr.networks.architectures.unet2d import UNet
from oceanfront_xr.networks.architectures.unet3d import STAGES, UNet3D, _grown

# Millions of parameters, from Tables 1 and 3 of the 3D U-Net paper.
PUBLISHED = {
    ("p3d", "mask"): {"e4": 9.08},
    ("p3d", "trend"): dict(zip(STAGES, (0.07, 0.36, 1.52, 6.13, 8.40, 8.97, 9.12), strict=True)),
    ("p3d", "multi"): dict(zip(STAGES, (9.12, 9.22, 9.66, 11.38, 9.66, 9.22, 9.12), strict=True)),
    ("p3d", "cascade"): dict(
        zip(STAGES, (9.15, 9.44, 10.60, 15.21, 17.48, 18.05, 18.20), strict=True)
    ),
    ("c3d", "mask"): {"e4": 17.70},
    ("c3d", "trend"): {"e3": 2.29, "e4": 9.32, "d1": 15.73},
    ("c3d", "multi"): {"e3": 18.27, "e4": 19.99, "d1": 18.27},
}


def millions(network):
    return sum(each.numel() for each in network.parameters()) / 1e6


@pytest.mark.slow
@pytest.mark.parametrize(("block", "task"), PUBLISHED)
def test_parameter_counts_are_the_papers(block, task):
    for head, published in PUBLISHED[block, task].items():
        with torch.device("meta"):
            network = UNet3D((160, 160), 1, 64, block, task, head, 6, "jet", 20)
        assert millions(network) == pytest.approx(published, abs=0.02)


def test_the_baseline_is_the_papers_u_net():
    with torch.device("meta"):
        assert millions(UNet((160, 160), 1, 64, "jet", 20)) == pytest.approx(31.04, abs=0.02)


@pytest.mark.parametrize("head", STAGES)
def test_a_clip_gives_a_mask_a_day_and_a_trend_for_each_change(head):
    network = UNet3D((16, 24), 1, 4, "p3d", "multi", head, 4, "gray", 20)
    front, _, trend = network(Inputs(torch.rand(2, 4, 16, 24)))
    assert (front.shape, trend.shape) == ((2, 4, 16, 24), (2, 3))


@pytest.mark.parametrize("name", ["jet", "viridis", "gray"])
def test_colours_are_matplotlibs(name):
    gradient = torch.tensor([[[[0, 4, 12, 20, 99, torch.nan]]]])
    image = Colours(name, 20)(Inputs(gradient))[0, :, 0, 0].T.numpy()
    expected = colormaps[name]([0, 51, 153, 255, 255])[:, : image.shape[1]]
    np.testing.assert_allclose(image, np.vstack([expected, 0 * expected[0]]), atol=1e-6)


@pytest.mark.parametrize("cells", [-2, 0, 1])
def test_the_cascades_masks_grow_as_scipys_do(cells):
    mask = ndimage.gaussian_filter(np.random.default_rng(0).random((30, 30)), 3) > 0.5
    change = ndimage.maximum_filter if cells > 0 else ndimage.minimum_filter
    found = _grown(torch.tensor(mask)[None].float(), cells)[0]
    np.testing.assert_array_equal(found > 0, change(mask, 2 * abs(cells) + 1, mode="nearest"))
