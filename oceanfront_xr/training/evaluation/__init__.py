"""Scores against labels, for ``evaluate`` and during training."""
