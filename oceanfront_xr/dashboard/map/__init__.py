"""Interactive maps: from the pixels in view up to a day's fronts with their controls."""
