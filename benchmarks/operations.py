"""The cost of `run`: python benchmarks/operations.py speed|append|memory|global|kills [DATA]

The long records are made of the 35 years of OISST in DATA/series, as one file a day.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import xarray as xr
from accuracy import DATA
from global_days import global_days
from running import catalog, command, peak_megabytes
from timing import once

from oceanfront_xr import open_store
from oceanfront_xr.operations import run, status
from oceanfront_xr.simulation import simulate_coastal_sea

YEARS_20 = 7305
LONG_RECORD = "series/tasmania_oisst_35yr.nc"


def daily_files(sst, folder):
    """One compressed file a day, as providers give them. Files that exist are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{date:%Y%m%d}.nc" for date in sst.indexes["time"]]
    for step, path in enumerate(paths):
        if not path.exists():
            sst[[step]].drop_encoding().to_netcdf(path, encoding={sst.name: {"zlib": True}})
    return paths


def linked(paths, folder):
    folder.mkdir(exist_ok=True)
    for path in paths:
        os.link(path, folder / path.name)
    return folder


def speed(data, cache, scratch):
    """From daily files to a store, against the plain way for the same variables."""

    def plain(files):
        with xr.open_mfdataset(sorted(files.glob("*.nc"))) as dataset, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fronts = dataset.front.detect().assign(sst=dataset.front.field())
            fronts["intensity"] = fronts.front.intensity()
            fronts.drop_encoding().to_zarr(scratch / "out.zarr")

    def ours(files, tracks=False):
        run(catalog(scratch, files, tracks=tracks), "sea", scratch / "out.zarr")

    real = xr.open_dataset(data / LONG_RECORD).sst[:365].load()
    gulf = xr.open_dataset(data / "series/gulf_stream_geopolar.nc").sst.load()
    inputs = {
        "OISST, 365 x 32 x 32": linked(daily_files(real, cache / "oisst"), scratch / "oisst"),
        "Simulated, 365 x 160 x 160": daily_files(simulate_coastal_sea(), cache / "sea")[0].parent,
        "Geo-Polar, 115 x 181 x 191": daily_files(gulf, cache / "gulf")[0].parent,
        "Mediterranean, 16 x 380 x 1287": data / "series/mediterranean_daily",
    }
    ways = {"plain": plain, "run": ours, "with tracks": lambda files: ours(files, True)}
    for name, files in inputs.items():
        times = {way: [] for way in ways}
        for _ in range(3):
            for way, function in ways.items():
                times[way].append(once(function, files))
                shutil.rmtree(scratch / "out.zarr")
        best = {way: min(each) for way, each in times.items()}
        figures = ", ".join(f"{way} {each:.2f} s" for way, each in best.items())
        print(f"{name}: {figures}; {best['plain'] / best['run']:.1f} times as fast", flush=True)


def append(data, cache, scratch):
    """Adding one day to 20 days and to 20 years, with tracks and a transect."""
    sst = xr.open_dataset(data / LONG_RECORD).sst[: YEARS_20 + 12].load()
    paths, stores = daily_files(sst, cache / "oisst"), {}
    for days in 20, YEARS_20:
        folder = scratch / str(days)
        files = linked(paths[YEARS_20 - days : YEARS_20], folder)
        entry = catalog(folder, files, transects={"east": [[149, -41], [154, -41]]})
        stores[days] = entry, folder / "store.zarr"
        run(entry, "sea", folder / "store.zarr")
    ways = {"Python": lambda entry, store: run(entry, "sea", store), "command": command}
    for (way, function), added in zip(ways.items(), (paths[-12:-3], paths[-3:]), strict=True):
        times = {days: [] for days in stores}
        for path in added:
            for days, (entry, store) in stores.items():
                linked([path], entry.parent)
                times[days].append(once(function, entry, store))
        short, long = map(statistics.median, times.values())
        print(f"{way}: {short:.3f} s at 20 days, {long:.3f} s at 20 years; {long / short:.2f}")
    store = stores[YEARS_20][1]
    opened = open_store(store)
    print(f"open_store {min(once(open_store, store) for _ in range(3)):.3f} s")
    print(f"one day {once(opened.isel(time=3000).load):.3f} s")
    print(f"status {once(status, store):.3f} s")


def memory(data, cache, scratch):
    """Peak memory of the command on 2 and on 20 years."""
    paths = daily_files(xr.open_dataset(data / LONG_RECORD).sst[:YEARS_20].load(), cache / "oisst")
    peaks = []
    for days in 731, YEARS_20:
        folder = linked(paths[:days], scratch / str(days))
        peaks.append(peak_megabytes(command(catalog(folder, folder), folder / "store.zarr")))
    print(f"OISST: {peaks[0]:.0f} MB, {peaks[1]:.0f} MB; {peaks[1] / peaks[0]:.2f}", flush=True)

    year, folder, peaks = simulate_coastal_sea(365), scratch / "simulated", []
    folder.mkdir()
    for years in range(2), range(2, 20):
        for number in years:
            dates = xr.date_range(f"{2001 + number}", periods=365)
            year.assign_coords(time=dates).to_netcdf(folder / f"{number}.nc")
        peaks.append(
            peak_megabytes(command(catalog(folder, folder), folder / f"{len(years)}.zarr"))
        )
    print(f"Simulated: {peaks[0]:.0f} MB, {peaks[1]:.0f} MB; {peaks[1] / peaks[0]:.2f}")


def kills(data, cache, scratch):
    """1,000 kills while a store is created, appended to, revised, rechecked, cut or reprocessed."""
    program = Path(__file__).parents[1] / "tests" / "support" / "killing.py"
    subprocess.run([sys.executable, program, scratch, "1000"], check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, append, memory, kills)} | {
        "global": global_days
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", nargs="?", type=Path, default=DATA)
    parser.add_argument("--cache", type=Path, help="Keep the daily files here between runs.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        parts[given.part](
            given.data.resolve(), given.cache or Path(temporary, "in"), Path(temporary)
        )
