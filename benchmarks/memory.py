"""Whole jobs in a new process, from packed files: their memory, time and output. See speed.py."""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr
from inputs import KINDS, SIZES, small_maps
from markdown_tables import number, ratio
from timing import FAILED, OCEANFRONT, attempt

from oceanfront_xr.simulation import simulate_coastal_sea

SERIES = """
import sys, xarray as xr, oceanfront_xr
sst = xr.open_dataset(sys.argv[1], chunks={"time": int(sys.argv[2])})
sst.front.detect().front.intensity().compute()
"""
IN_MEMORY = """
import sys, xarray as xr, oceanfront_xr
xr.open_dataset(sys.argv[1]).front.detect().load()
"""
# A small process starts the job, because a child's peak starts from its parent's size.
WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20, time.perf_counter() - start)
"""
PACKING = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 20.0, "_FillValue": -32768}


def watched(*command):
    """The peak memory in GiB, and the seconds."""
    done = subprocess.run(
        [sys.executable, "-c", WATCH, *command], check=True, stdout=subprocess.PIPE
    )
    return tuple(map(float, done.stdout.split()))


def write_simulated(is_dry):
    """Records of 2 and 20 years, and single maps of 3600 and 9000 rows."""
    year = simulate_coastal_sea(2 if is_dry else 365)

    def write(name, values, **coords):
        sst = xr.DataArray(values, coords, list(coords), "sst", {"units": "degC"})
        sst.to_netcdf(f"{name}.nc", encoding={"sst": PACKING})

    for years in 2, 20:
        values = da.tile(da.from_array(year.values), (years, 1, 1))
        time = xr.date_range("2000-01-01", periods=len(values))
        write(years, values, time=time, lat=year.lat.values, lon=year.lon.values)
    for name in 3600, 9000:
        rows = name // 20 if is_dry else name
        values = np.pad(year.values[0], [(0, rows - 160), (0, 2 * rows - 160)], "symmetric")
        degrees = (np.arange(2 * rows) + 0.5) * 180 / rows
        write(name, values, lat=degrees[:rows] - 90, lon=degrees - 180)


def peaks(is_dry):
    python, detect = (sys.executable, "-c"), (OCEANFRONT, "detect")
    jobs = {
        f"`detect()` and `intensity()`, {years} years in {days}-day chunks": (
            (*python, SERIES, f"{years}.nc", days)
        )
        for days in ("73", "1")
        for years in (2, 20)
    }
    jobs["`detect()` of a global day"] = *python, IN_MEMORY, "3600.nc"
    for name, file, suffix in (
        ("20 years", 20, "zarr"),
        ("a global day", 3600, "zarr"),
        ("a global day", 3600, "png"),
        ("9000 x 18000 cells", 9000, "zarr"),
    ):
        paths = f"{file}.nc", "-o", f"fronts_{file}.{suffix}"
        jobs[f"`oceanfront detect` of {name}, to `.{suffix}`"] = *detect, *paths
    rows = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        attempt("simulated files", write_simulated, is_dry)
        for name, command in jobs.items():
            found = attempt(name, watched, *command)
            rows.append([name, *map(number, [FAILED] * 2 if found == FAILED else found)])
    return ["Job", "Peak memory, GiB", "Time, s"], rows


def detect_to(output):
    """The seconds that the command takes, and the megabytes that it writes."""
    _, took = watched(OCEANFRONT, "detect", "in.nc", "-o", output)
    files = [each for each in (output, *output.rglob("*")) if each.is_file()]
    return took, sum(each.stat().st_size for each in files) / 1e6


def formats(is_dry):
    def compare(name):
        sst = (SIZES | KINDS)[name].make()[0]
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            (small_maps(sst) if is_dry else sst).to_netcdf("in.nc")
            (ours, size), (theirs, their_size) = map(detect_to, map(Path, ("out.nc", "out.zarr")))
        return number(ours), number(theirs), ratio(theirs, ours), number(size), number(their_size)

    rows = []
    for name in "20-years", "global", "mediterranean", "cloudy":
        cells = attempt(f"{name} to NetCDF and zarr", compare, name)
        rows.append([(SIZES | KINDS)[name].title, *([FAILED] * 5 if cells == FAILED else cells)])
    return ["Input", "NetCDF, s", "Zarr, s", "Ratio", "NetCDF, MB", "Zarr, MB"], rows
