"""Simulated seas with one straight front, whose place and strength are known."""

import numpy as np
import pandas as pd
import xarray as xr

KM_PER_DEGREE = 111.195


def wall(longitudes, steps=4.0, *, west=-41.0, south=39.0, start="2020-01-01"):
    """41 x 61 cells. Each day has a front along a meridian, so many kelvin warmer to its east."""
    longitudes, steps = (np.atleast_1d(each) for each in np.broadcast_arrays(longitudes, steps))
    axes = {"lat": south + 0.05 * np.arange(41), "lon": west + 0.05 * np.arange(61)}
    across = np.tanh((axes["lon"] - longitudes[:, None]) / 0.08)
    values = np.repeat((18 + steps[:, None] / 2 * across)[:, None], 41, axis=1).astype("f4")
    time = pd.date_range(start, periods=len(values))
    return xr.DataArray(values, {"time": time, **axes}, name="sst", attrs={"units": "degC"})


def ramps(slopes):
    """The same cells, all of them a front of so many K/(100 km), which is the day's intensity."""
    sst = wall(np.zeros(len(slopes)), 0)
    rise = xr.DataArray(slopes, dims="time") * (sst.lat - 40) * KM_PER_DEGREE / 100
    return sst.copy(data=(sst + rise).values.astype("f4"))
