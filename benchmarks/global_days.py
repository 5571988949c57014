"""`run` on global days of 0.05 degree, with tracks: python benchmarks/operations.py global

The field is the mean of a real global analysis, with its land and ice, and of real days of the Gulf
Stream that are laid side by side over the globe. So it has more fronts than the real ocean.
"""

import os
import signal
import time
from functools import partial
from threading import Timer

import netCDF4
import numpy as np
import xarray as xr
from distributed import Client, LocalCluster
from running import catalog, command, peak_megabytes

from oceanfront_xr import open_store
from oceanfront_xr.operations import open_tracks, run

DATES = xr.date_range("2026-01-01", periods=10).strftime("%Y-%m-%d")
_ROWS, _COLUMNS, _FINER = 3600, 7200, 5


def global_files(data, folder):
    """One file a day, packed to 0.01 K and flagged as GHRSST's are. Files that exist are kept."""
    from scipy.ndimage import zoom

    folder.mkdir(parents=True, exist_ok=True)
    if (folder / f"{DATES[-1]}.nc").exists():
        return folder
    world = xr.open_dataset(data / "files/l4_mur25_global_icebits.nc").isel(time=0)
    flags = world["mask"].values.astype(np.int8).repeat(_FINER, 0).repeat(_FINER, 1)
    filled = (world.analysed_sst - 273.15).fillna(15).values.astype(np.float32)
    smooth = zoom(filled, _FINER, order=1, mode="nearest", grid_mode=True)
    gulf = xr.open_dataset(data / "series/gulf_stream_geopolar.nc").sst.values
    for day, date in enumerate(DATES):
        tiles = np.tile(np.hstack(gulf[day : day + 38]), (20, 1))[:_ROWS, :_COLUMNS]
        tiles += smooth
        tiles *= 50
        tiles[np.isnan(tiles) | (flags == 2)] = -32768
        _write(folder / f"{date}.nc", date, np.rint(tiles, tiles).astype(np.int16), flags)
    return folder


def _write(path, date, counts, flags):
    with netCDF4.Dataset(path, "w") as file:
        axes = {
            "time": ([0], f"days since {date}"),
            "lat": ((np.arange(_ROWS) + 0.5) * 0.05 - 90, "degrees_north"),
            "lon": ((np.arange(_COLUMNS) + 0.5) * 0.05 - 180, "degrees_east"),
        }
        for name, (values, units) in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,)).units = units
            file[name][:] = values
        stored = {"compression": "zlib", "complevel": 1, "chunksizes": (1, 900, 1800)}
        file.createVariable("analysed_sst", "i2", tuple(axes), fill_value=-32768, **stored)
        file.createVariable("mask", "i1", tuple(axes), **stored)
        file["analysed_sst"][0], file["mask"][0] = counts, flags
        packing = {"scale_factor": np.float32(0.01), "add_offset": np.float32(273.15)}
        file["analysed_sst"].setncatts({"units": "kelvin", **packing})
        meanings = "water land optional_lake_surface sea_ice optional_river_surface"
        file["mask"].setncatts({"flag_masks": np.int8([1, 2, 4, 8, 16]), "flag_meanings": meanings})


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def by_the_command(entry, store):
    """On this machine's threads: a first day, many more, and then one as cron would add it.

    Returns the processor time of each further day.
    """
    costs = []
    for end in DATES[[0, -2, -1]]:
        before, start = megabytes(store), time.perf_counter()
        usage = command(entry, store, "--end", end)
        seconds, size = time.perf_counter() - start, megabytes(store) - before
        costs.append((seconds, usage.ru_utime + usage.ru_stime, peak_megabytes(usage), size))
    _, many, one = np.array(costs)
    days = len(DATES) - 2
    for name, (seconds, processor, _, size), peak in (
        ("Adding one day, with the program's start", one, one[2]),
        (f"Each further day, in a run of {days}", (many - one) / (days - 1), many[2]),
    ):
        print(
            f"{name}: {seconds:.2f} s ({processor:.2f} s of processor time), "
            f"peak memory {peak:.0f} MB, {size:.0f} MB of store",
            flush=True,
        )
    return processor


def writers_share(client, entry, store, alone):
    """What a day more costs this process, which is the writer and the scheduler.

    It is the difference between adding five days and adding one, since any run has a fixed cost.
    ``alone`` is the processor time of a day without a cluster.
    """

    def cost(function):
        """The time that passes, and the processor time of the writer and of the whole process."""
        clocks = time.perf_counter, time.thread_time, time.process_time
        before = np.array([clock() for clock in clocks])
        function()
        return [clock() for clock in clocks] - before

    # The first run makes the store and warms the workers up.
    _, one, five = (
        cost(partial(run, entry, "sea", store, end=end, scheduler=client))
        for end in DATES[[1, 2, 7]]
    )
    seconds, writer, both = (five - one) / 4
    # Dask keeps watch over its cluster at a cost for each second, and not for each day.
    idle = cost(partial(time.sleep, 4))
    scheduler = max(both - writer - seconds * idle[2] / idle[0], 0)
    share = (writer + scheduler) / alone
    print(
        f"Processor time a day: {alone:.2f} s without a cluster; on one, {writer:.3f} s for the "
        f"writer and {scheduler:.3f} s for the scheduler. That is a share of {share:.1%}, so the "
        f"speed-up is at most {1 / share:.0f}.",
        flush=True,
    )


def with_a_worker_killed(client, entry, store):
    """One dies as the days are detected, and one as they are tracked."""

    def kill_one():
        os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)

    def progress(stage, done, total):
        if (stage, done) == ("Days", 0):
            Timer(1, kill_one).start()
        if (stage, done) == ("Tracks", 1):
            kill_one()

    assert run(entry, "sea", store, scheduler=client, progress=progress).ok


def assert_same(first, second):
    """The maps' files, the series and the tracks."""
    for name in "sst", "gradient", "front_mask", "front_probability":
        for path in (first / name).glob("c.*"):
            assert path.read_bytes() == (second / name / path.name).read_bytes(), path
    series = (open_store(store).drop_dims(["lat", "lon"]) for store in (first, second))
    xr.testing.assert_identical(*(each.drop_attrs() for each in series))
    # A track's name and age depend on all the days before.
    tables = [open_tracks(store, DATES[-3]).to_wkb() for store in (first, second)]
    assert len(tables[0]) and tables[0].equals(tables[1])


def global_days(data, cache, scratch):
    """Time, memory and size a day, and how far a cluster can speed that up."""
    entry = catalog(scratch, global_files(data, cache / "global"))
    stores = [scratch / f"{name}.zarr" for name in ("threads", "cluster")]
    alone = by_the_command(entry, stores[0])
    addresses = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, local_directory=scratch, **addresses) as on,
        Client(on, set_as_default=False) as client,
    ):
        writers_share(client, entry, stores[1], alone)
        with_a_worker_killed(client, entry, stores[1])
    assert_same(*stores)
    print("The cluster made the same store, although two workers were killed.")
