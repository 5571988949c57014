"""Writing a store, and what it derives from its maps."""
