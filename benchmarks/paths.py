"""Paths against the US Navy's north wall of the Gulf Stream: python benchmarks/paths.py."""

import numpy as np
import pandas as pd
import pyproj
import shapely
from accuracy import DATA, series

import oceanfront_xr  # noqa: F401

# The grid's western edge seaward of the shelf, and its eastern edge.
GATES = [(-77.45, 32), (-77.45, 33.3)], [(-68, 36), (-68, 39)]
PLANE = pyproj.Proj(proj="laea", lon_0=-73, lat_0=36, R=6371e3, units="km")


def wall_distances(lines, grid, days_off=0):
    """For each of the Navy's dates, the mean km from its wall to the line, and the other way.

    ``lines`` is a Series by date. With ``days_off``, the line is of so many days later or earlier.
    """
    wall = pd.read_csv(DATA / "labelled" / "navy_north_wall_2026.csv", parse_dates=["date"])
    box = shapely.box(*(float(grid[name][end]) for end in (0, -1) for name in ("lon", "lat")))
    lines, off, found = lines.dropna(), pd.Timedelta(days=days_off), {}
    for date, points in wall.groupby("date"):
        day = next((day for day in (date + off, date - off) if day in lines.index), None)
        if day is not None:
            theirs = shapely.LineString(points[["lon", "lat"]])
            shapes = [theirs & box, theirs, lines[day]]
            inside, whole, ours = shapely.transform(shapes, PLANE, interleaved=False)
            found[date] = _mean_km(inside, ours), _mean_km(ours, whole)
    table = pd.DataFrame(found, index=["from wall", "to wall"]).T
    dates = wall.date.drop_duplicates().sort_values()
    return table.assign(is_later=table.index >= dates.iloc[len(dates) // 2])


def _mean_km(line, other):
    places = shapely.line_interpolate_point(line, np.linspace(0, 1, 250), normalized=True)
    return shapely.distance(places, other).mean()


def both_ways(table):
    return table[["from wall", "to wall"]].mean().mean()


def report(sst, fronts, gates=GATES):
    ours = fronts.front.path(*gates, sst).set_index("time").geometry
    dates = wall_distances(ours, sst).index
    # The baseline sees one day's gradient and nothing else.
    alone = pd.Series({d: fronts.sel(time=d).front.path(*gates).geometry[0] for d in dates})
    rows = {
        "path": wall_distances(ours, sst),
        "without the field": wall_distances(
            fronts.front.path(*gates).set_index("time").geometry, sst
        ),
        "one day's gradient alone": wall_distances(alone, sst),
        "eight weeks off": wall_distances(ours, sst, 56),
    }
    for name, table in rows.items():
        first, second = (both_ways(table[table.is_later == half]) for half in (False, True))
        print(
            f"  {name}: {both_ways(table):.1f} km on {len(table)} dates; first half {first:.1f}, "
            f"second {second:.1f}; from the wall {table['from wall'].mean():.1f}, "
            f"to it {table['to wall'].mean():.1f}"
        )


if __name__ == "__main__":
    for name in "gulf_stream_geopolar", "gulf_stream_cloudy":
        sst = series(name)
        print(name)
        report(sst, sst.front.detect())
