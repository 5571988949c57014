"""Losses for front masks."""

import torch

_CROSS_ENTROPY_WEIGHT = 5.0


def front_loss(logits: torch.Tensor, front: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Cross-entropy plus one minus the soft IoU; cells of weight 0 do not count."""
    cross_entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, front, weight)
    found = logits.sigmoid() * weight
    both = (found * front).sum()
    either = found.sum() + (front * weight).sum() - both
    return _CROSS_ENTROPY_WEIGHT * cross_entropy + 1 - both / (either + 1)


def disagreement(logits: torch.Tensor, other: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """The difference between two answers on the counted cells, as a share of their fronts."""
    first, second = logits.sigmoid() * counted, other.sigmoid() * counted
    return (first - second).abs().sum() / (torch.maximum(first, second).sum().detach() + 10)
