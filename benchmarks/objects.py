"""Objects and tracks on real SST: python benchmarks/objects.py [wall|clouds|memory|speed]."""

import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
import pyproj
import shapely
import xarray as xr
from accuracy import DATA, series
from inputs import SIZES

import oceanfront_xr  # noqa: F401

TRANSECT = [(-73.5, 38.5), (-71.5, 35)]


def gulf_stream(data):
    """The track of the first day's largest front."""
    sst = xr.load_dataset(data / "series" / "gulf_stream_geopolar.nc")["sst"]
    tracks = sst.front.detect().front.track()
    return tracks[tracks.track_id == tracks.track_id[0]]


def wall_distances(data, track):
    """The km from each of the Navy's points inside the grid to that day's centre line."""
    grid = xr.open_dataset(data / "series" / "gulf_stream_geopolar.nc")
    wall = pd.read_csv(data / "labelled" / "navy_north_wall_2026.csv", parse_dates=["date"])
    wall = wall[
        wall.lat.between(*grid.lat.values[[0, -1]]) & wall.lon.between(*grid.lon.values[[0, -1]])
    ].merge(track, left_on="date", right_on="time")
    plane = pyproj.Proj(proj="laea", lon_0=-73, lat_0=36, R=6371e3, units="km")
    lines = shapely.transform(wall.centre_line.to_numpy(), plane, interleaved=False)
    return shapely.distance(lines, shapely.points(*plane(wall.lon, wall.lat)))


def wall():
    track = gulf_stream(DATA)
    km = wall_distances(DATA, track)
    print(f"One track on {len(track)} days, the largest front on {(track.front == 1).sum()}.")
    print(
        f"{len(km)} points of the wall: median {np.median(km):.1f} km, mean {km.mean():.1f}, "
        f"90% within {np.percentile(km, 90):.1f}, {100 * np.mean(km < 15):.0f}% within 15 km"
    )


def clouds():
    """Lay real clouds over the gap-free product, and compare with its own results."""
    sst, cloudy = series("gulf_stream_geopolar"), series("gulf_stream_cloudy")
    seen = cloudy.notnull().reindex_like(sst, method="nearest")
    clear, hidden = sst.front.detect(), sst.where(seen).front.detect()
    for share in (0, 0.9):
        found = hidden.front.position(TRANSECT, min_observed=share)
        errors = abs(found - clear.front.position(TRANSECT)).dropna("time").values
        print(
            f"position, min_observed={share}: {len(errors)} days, {sum(errors > 15)} off by 15 km"
        )
    truth, tracks = clear.front.track(), hidden.front.track()
    largest = tracks[tracks.front == 1]
    print(f"largest front: {largest.track_id.nunique()} tracks on {len(largest)} days")
    steps = tracks.groupby("track_id")[["time", "intensity"]].diff()
    tracks = tracks.assign(plain=steps.intensity, geometry=tracks.representative_point())
    tracks = tracks[(tracks.area_km2 > 2000) & (steps.time == pd.Timedelta(days=1))]
    truth = truth[["time", "intensity_change", "geometry"]].dropna()
    pairs = tracks.sjoin(truth.rename(columns={"intensity_change": "true"}), on_attribute="time")
    for name in ("plain", "intensity_change"):
        signs = (pairs[name] * pairs["true"]).dropna()
        print(f"{name}: {len(signs)} daily changes, {100 * np.mean(signs < 0):.0f}% of wrong sign")


def memory():
    """Peak memory of arrays while tracking a lazy record, beside the size of the maps."""
    fronts = series("gulf_stream_geopolar").front.detect()[["front_mask", "gradient"]]
    fronts.front.track()
    for repeats in (4, 16):
        record = xr.concat([fronts.chunk(time=23)] * repeats, "time")
        record["gradient"] = record.gradient.copy(data=record.gradient.data + 0)
        record["time"] = xr.date_range("2000-01-01", periods=record.sizes["time"])
        tracemalloc.start()
        rows = len(record.front.track())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{record.nbytes >> 20} MB of maps, {rows} rows: peak {peak >> 20} MB")


def seconds(call):
    """The least wall-clock and processor time of three calls, after one that may compile."""
    times = []
    for _ in range(4):
        start = time.perf_counter(), time.process_time()
        call()
        times.append(np.subtract((time.perf_counter(), time.process_time()), start))
    return np.min(times[1:], axis=0)


def speed():
    """Objects and tracks beside the detection that they start from."""
    for name, size in SIZES.items():
        sst = size.make()[0]
        fronts, detection = sst.front.detect(), seconds(sst.front.detect)
        print(f"{name}: detect() {detection[0]:.3f} s, {detection[1]:.3f} s of processor time")
        for method in (fronts.front.objects, fronts.front.track):
            taken = seconds(method)
            print(
                f"  {method.__name__}() {taken[0]:.3f} s, {taken[1]:.3f} s of processor time: "
                f"{taken[0] / detection[0]:.1f} times the detection"
            )


if __name__ == "__main__":
    for part in (wall, clouds, memory, speed):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
