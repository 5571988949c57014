"""Trends in a series: daily labels and decadal statistics."""
