"""Time the trend statistics beside their peers: python benchmarks/trends.py."""

import timeit
import tracemalloc

import dask
import numpy as np
import pandas as pd
import pymannkendall
import xarray as xr
from calibration import noise
from scipy import stats

import oceanfront_xr  # noqa: F401
from oceanfront_xr.trends._stats import null

RANDOM = np.random.default_rng(0)


def best(function, repeat=5):
    return min(timeit.repeat(function, number=1, repeat=repeat))


def peak_mb(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def textbook(length, count):
    """Theil-Sen with its interval plus Mann-Kendall, on one thread."""
    values, days = noise(RANDOM, (count, length), 0.5), np.arange(length)
    series = xr.DataArray(values, {"time": pd.date_range("2002", periods=length)}, ("row", "time"))

    def ours(data):
        return data.front.theil_sen(), data.front.mann_kendall()

    def scipy(row):
        return stats.theilslopes(row, days), stats.kendalltau(days, row)

    one = series[0]
    with dask.config.set(num_workers=1):
        each, alone = best(lambda: ours(series)) / count, best(lambda: ours(one), 50)
    peer = best(lambda: [scipy(row) for row in values[: count // 10]], 3) / (count // 10)
    print(
        f"n = {length}: scipy {1e3 * peer:.3g} ms, {peak_mb(lambda: scipy(values[0])):.3g} MB; "
        f"ours {1e3 * each:.3g} ms a series in a call of {count} ({peer / each:.0f} times), "
        f"{1e3 * alone:.3g} ms alone ({peer / alone:.2g} times), "
        f"{peak_mb(lambda: ours(one)):.2g} MB"
    )


def decadal_map(side=160, months=240):
    values = noise(RANDOM, (side, side, months), 0.5).astype(np.float32)
    coordinates = {
        "lat": 24 + 0.05 * np.arange(side),
        "lon": 118 + 0.05 * np.arange(side),
        "time": pd.date_range("2002", periods=months, freq="MS"),
    }
    cube = xr.DataArray(values, coordinates).transpose("time", ...).copy()

    def ours():
        # Each run makes its own surrogates, as a user's first call does.
        null._null_quantiles.cache_clear()
        cube.front.decadal_trend()

    all_cores = best(ours, 3)
    with dask.config.set(num_workers=1):
        one_thread = best(ours, 2)
    pixels = values.reshape(-1, months)
    peer = best(lambda: [pymannkendall.original_test(pixel) for pixel in pixels], 1)
    print(
        f"{side} x {side} x {months}: pymannkendall {peer:.3g} s; "
        f"decadal_trend {all_cores:.3g} s ({peer / all_cores:.0f} times), "
        f"{one_thread:.3g} s on one thread ({peer / one_thread:.0f} times)"
    )


if __name__ == "__main__":
    textbook(240, 1000)
    textbook(7305, 20)
    decadal_map()
