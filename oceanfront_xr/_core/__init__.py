"""The ideas that every feature shares: a result, a time axis, a block, a scale and a quantity."""
