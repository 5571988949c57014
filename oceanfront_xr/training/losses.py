"""Losses. Those for masks take logits, the share of front, and weights that are 0 where ignored."""

import torch
from torch.nn import functional

_CROSS_ENTROPY_WEIGHT = 5.0
_CLASS_IOU_WEIGHT = 0.5
_EPSILON = 1e-6


def front_loss(logits: torch.Tensor, front: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Ours: cross-entropy plus one minus the soft IoU."""
    found = logits.sigmoid() * weight
    both = (found * front).sum()
    either = found.sum() + (front * weight).sum() - both
    return _CROSS_ENTROPY_WEIGHT * cross_entropy(logits, front, weight) + 1 - both / (either + 1)


def cross_entropy(logits: torch.Tensor, front: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """SQNet's, whose 3:1 ratio is in the weights.

    References
    ----------
    SQNet: simple and fast model for ocean front identification (2023). Remote Sensing 15, 2339.
    https://doi.org/10.3390/rs15092339
    """
    return functional.binary_cross_entropy_with_logits(logits, front, weight)


def balanced_dice(logits: torch.Tensor, front: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """The 3D U-Net paper's: cross-entropy with the batch's two classes balanced, plus Dice.

    References
    ----------
    Multi-task learning for ocean-front detection and evolutionary trend recognition (2025).
    Remote Sensing 17, 3862. https://doi.org/10.3390/rs17233862
    """
    counted = weight > 0
    positives, cells = (front * counted).sum(), counted.sum()
    balance = (cells - positives) / (positives + _EPSILON)
    losses = functional.binary_cross_entropy_with_logits(
        logits, front, weight, reduction="sum", pos_weight=balance
    )
    found = logits.sigmoid() * counted
    dice = (2 * (found * front).sum() + _EPSILON) / (found.sum() + positives + _EPSILON)
    return losses / cells.clamp(min=1) + 1 - dice


def class_cross_entropy(classes: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
    """Which front it is, on front cells; added to ``cross_entropy``, a softmax over all classes."""
    losses = functional.cross_entropy(
        classes.float(), label.long() - 1, ignore_index=-1, reduction="sum"
    )
    return losses / label.numel()


def class_loss(
    logits: torch.Tensor, classes: torch.Tensor, label: torch.Tensor, counted: torch.Tensor
) -> torch.Tensor:
    """Ours: that cross-entropy, and the classes' mean soft IoU, in which small fronts count too."""
    found = classes.float().softmax(1) * (logits.sigmoid() * counted)[:, None]
    numbers = torch.arange(1, classes.shape[1] + 1, device=label.device)[:, None, None]
    labelled = label[:, None] == numbers
    both = (found * labelled).sum((0, 2, 3))
    either = found.sum((0, 2, 3)) + labelled.sum((0, 2, 3)) - both
    missed = (either - both) / (either + 10)
    return (
        _CROSS_ENTROPY_WEIGHT * class_cross_entropy(classes, label)
        + _CLASS_IOU_WEIGHT * missed.mean()
    )


def trend_loss(logits: torch.Tensor, trend: torch.Tensor, rising_share: float) -> torch.Tensor:
    """Cross-entropy on the resolved days, weighted by the training days' class counts.

    References
    ----------
    Multi-task learning for ocean-front detection and evolutionary trend recognition (2025).
    Remote Sensing 17, 3862. https://doi.org/10.3390/rs17233862
    """
    weight = (trend > 0) / (2 * rising_share) + (trend < 0) / (2 * (1 - rising_share))
    losses = functional.binary_cross_entropy_with_logits(
        logits, (trend > 0).float(), weight, reduction="sum"
    )
    return losses / (trend != 0).sum().clamp(min=1)


def disagreement(logits: torch.Tensor, other: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """The difference between two answers on the counted cells, as a share of their fronts."""
    first, second = logits.sigmoid() * counted, other.sigmoid() * counted
    return (first - second).abs().sum() / (torch.maximum(first, second).sum().detach() + 10)
