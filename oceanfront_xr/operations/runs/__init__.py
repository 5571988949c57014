"""A run: which days to do, and the workers that do them."""
