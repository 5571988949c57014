"""The format of a store, and reading one. Only ``operations`` writes it."""
