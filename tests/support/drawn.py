"""What a figure shows, and where."""

import numpy as np
from matplotlib.colors import to_rgb


def points(ax, name):
    """The points of the lines of this name, in the axes' coordinates."""
    paths = [path for each in ax.collections if each.get_gid() == name for path in each.get_paths()]
    vertices = np.concatenate([path.vertices for path in paths])
    return vertices[np.isfinite(vertices).all(axis=1)]


def colours_at(ax, places):
    """The rendered colour at each (longitude, latitude), placed by cartopy on its own axes."""
    ax.figure.canvas.draw()
    picture, places = np.asarray(ax.figure.canvas.buffer_rgba()), np.array(places, float)
    if hasattr(ax, "projection"):
        places = ax.projection.transform_points(ax.projection.as_geodetic(), *places.T)[:, :2]
    x, y = ax.transData.transform(places).T
    assert all(map(ax.bbox.contains, x, y))
    return picture[(len(picture) - y).astype(int), x.astype(int), :3] / 255


def assert_colours(ax, expected):
    """``expected`` has a colour for each (longitude, latitude)."""
    wanted = [to_rgb(colour) for colour in expected.values()]
    np.testing.assert_allclose(colours_at(ax, list(expected)), wanted, atol=0.03)
