"""A few plain lines, a map and waypoints for each of a catalog's places."""
