"""Whether a store is fresh and whole, and what in it deserves attention."""
