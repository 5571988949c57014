"""The networks, each defined once by its ``forward``."""
