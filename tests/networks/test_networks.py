"""The architectures, their losses and the metrics, against the papers and plain references."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import colormaps
from scipy import ndimage, stats
from torch.nn import functional

from oceanfront_xr.networks.architectures.base import Inputs
from oceanfront_xr.networks.architectures.colours import Colours
from oceanfront_xr.networks.architectures.unet2d import UNet
from oceanfront_xr.networks.architectures.unet3d import STAGES, UNet3D, _grown
from oceanfront_xr.networks.days import clips, neighbours
from oceanfront_xr.networks.trend import strengthening
from oceanfront_xr.training import losses
from oceanfront_xr.training.metrics import Tally, trend_scores
from oceanfront_xr.trends.labels import algorithm_one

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
day_sets = st.sets(st.integers(-20, 40), min_size=1).map(lambda days: np.array(sorted(days)))


def millions(network):
    return sum(each.numel() for each in network.parameters()) / 1e6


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


def test_the_papers_splits_give_its_numbers_of_clips():
    years = [np.datetime64(f"{year}-01-01").astype(int) for year in (2002, 2014, 2018, 2022)]
    counts = [len(clips(np.arange(*pair), 6)) for pair in pairwise(years)]
    assert counts == [2190, 729, 729]


@given(day_sets, st.sampled_from([2, 4, 6, 8]))
def test_clips_cover_every_day_and_change_and_cross_no_gap(days, length):
    found = days[clips(days, length)]
    assert set(found.ravel()) == set(days)
    assert np.isin(np.diff(found), (0, 1)).all()
    assert set(found[:, 1:][np.diff(found) == 1]) == set(days[1:][np.diff(days) == 1])


@given(day_sets)
def test_a_days_clips_depend_only_on_the_days_within_a_clips_length(days):
    def holding(day, among):
        return [clip for clip in among[clips(among, 6)].tolist() if day in clip]

    for day in days:
        assert holding(day, days) == holding(day, days[abs(days - day) <= 6])


@given(day_sets)
def test_neighbours_are_the_right_days_or_nearer_ones(days):
    offsets = days[neighbours(days, 2)] - days[:, None]
    wanted = np.arange(-2, 3)
    assert ((offsets == wanted) == np.isin(days[:, None] + wanted, days)).all()
    assert (abs(offsets) <= abs(wanted)).all()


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


def test_the_3d_u_nets_losses_follow_its_equations():
    random = np.random.default_rng(0)
    logits, front = random.normal(size=200), (random.random(200) < 0.1).astype(float)
    p, balance = 1 / (1 + np.exp(-logits)), (200 - front.sum()) / front.sum()
    entropy = -(balance * front * np.log(p) + (1 - front) * np.log(1 - p)).mean()
    dice = 1 - 2 * (p * front).sum() / (p.sum() + front.sum())
    found = losses.balanced_dice(*map(torch.tensor, (logits, front, np.ones(200))))
    assert found.item() == pytest.approx(entropy + dice, rel=1e-5)

    trend = torch.tensor([1, -1, -1, 0, -1])
    two_logits = torch.randn(5, 2, generator=torch.manual_seed(0))
    each = functional.cross_entropy(
        two_logits, (trend > 0).long(), torch.tensor([4 / 6, 4 / 2]), reduction="none"
    )
    found = losses.trend_loss(two_logits[:, 1] - two_logits[:, 0], trend, 0.25)
    assert found.item() == pytest.approx(each[trend != 0].mean().item())


def test_front_and_class_losses_add_up_to_one_softmax():
    torch.manual_seed(0)
    logits, label = torch.randn(2, 4, 5, 5), torch.randint(4, (2, 5, 5))
    front = logits[:, 1:].logsumexp(1) - logits[:, 0]
    found = losses.cross_entropy(front, (label > 0).float(), torch.ones(2, 5, 5))
    found += losses.class_cross_entropy(logits[:, 1:], label)
    assert found.item() == pytest.approx(functional.cross_entropy(logits, label).item())


@pytest.mark.parametrize("loss", [losses.front_loss, losses.cross_entropy, losses.balanced_dice])
def test_cells_of_weight_zero_teach_nothing(loss):
    logits = torch.zeros(4, requires_grad=True)
    loss(logits, torch.tensor([1.0, 0, 1, 0]), torch.tensor([1.0, 1, 0, 0])).backward()
    assert np.sign(logits.grad.numpy()).tolist() == [-1, 1, 0, 0]


def test_scores_of_masks_follow_their_definitions():
    random = np.random.default_rng(0)
    label = (random.random((4, 9, 9)) < [[[0.3]], [[0.6]], [[0.1]], [[0]]]).astype(np.uint8)
    probability = (0.3 * label + 0.7 * random.random(label.shape)).round(2).astype(np.float32)
    probability[3] = 0
    tally = Tally.of(probability + 1e-4, 0 * label, label, np.ones(label.shape, bool), 1)
    found, truth = probability + 1e-4 > 0.5, label > 0

    def iou(a, b):
        return 100 * (a & b).sum() / (a | b).sum()

    ranks = stats.mannwhitneyu(probability[truth], probability[~truth]).statistic
    expected = {
        "front_iou": iou(found, truth),
        "two_class_miou": (iou(found, truth) + iou(~found, ~truth)) / 2,
        # The last day has no front in either, and so no IoU.
        "daily_mean_iou": np.mean([iou(a, b) for a, b in zip(found[:3], truth[:3], strict=True)]),
        "front_auroc": 100 * ranks / truth.sum() / (~truth).sum(),
    }
    assert {name: tally.scores()[name] for name in expected} == pytest.approx(expected)
    best = max(iou(probability > cutoff + 0.005, truth) for cutoff in np.arange(100) / 100)
    assert iou(probability + 1e-4 >= tally.best_cutoff(np.ones(4)), truth) == pytest.approx(best)


def test_a_day_without_a_verdict_counts_as_wrong_and_an_unresolved_one_not_at_all():
    scores = trend_scores(np.array([0.9, np.nan, 0.2, 0.7, 0.9]), np.array([1, 1, -1, -1, 0]))
    assert (scores["trend_accuracy"], scores["trend_f1"]) == (50, 50)


def test_our_trend_head_is_algorithm_one_where_changes_are_clear():
    changes = np.random.default_rng(0).choice([-1.5, 1.5], 40)
    gradient = (50 + changes.cumsum())[:, None, None] * np.ones((1, 2, 2))
    days = np.r_[:20, 21:41]
    found = strengthening(gradient, np.ones(gradient.shape), days)
    changes[[0, 20]] = np.nan
    np.testing.assert_array_equal(np.nan_to_num(2 * found - 1), algorithm_one(changes, 2, 0.5))
