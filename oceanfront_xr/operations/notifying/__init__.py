"""Send alerts by email, webhook or chat: once an episode, and again after a failure."""
