"""How often decadal_trend() is wrong on simulated series: python benchmarks/calibration.py [N].

Every series has a seasonal cycle and noise of unit deviation. The tests use these same measures.
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr
from scipy import signal

import oceanfront_xr  # noqa: F401

ALPHA = 0.05
_WARM_UP = 400


def noise(random, shape, *coefficients):
    """Stationary autoregressive series along the last axis, of unit variance."""
    recursion = [1, *(-np.array(coefficients))]
    shocks = random.standard_normal((*shape[:-1], shape[-1] + _WARM_UP))
    response = signal.lfilter([1], recursion, signal.unit_impulse(10 * _WARM_UP))
    return signal.lfilter([1], recursion, shocks)[..., _WARM_UP:] / np.linalg.norm(response)


def seasonal(values, freq="MS"):
    """The values as dated series on top of a seasonal cycle."""
    time = pd.date_range("2002-01-01", periods=values.shape[-1], freq=freq)
    cycle = 20 + 3 * np.cos(2 * np.pi * time.month.values / 12)
    return xr.DataArray(values + cycle, {"time": time}, ("series", "time"))


def rates(series, slope=0.0, **options):
    """Percent of series with each finding. ``slope`` is the true one, per decade."""
    result = series.front.decadal_trend(**options)
    prefix = "adjusted_" if "breaks" in options else ""
    low, high = result[f"{prefix}slope_low"], result[f"{prefix}slope_high"]
    sides = result.segment_p_value.values
    shares = {
        "trend": result[f"{prefix}p_value"] < ALPHA,
        "break": result.change_p_value < ALPHA,
        "segment": sides[np.isfinite(sides)] < ALPHA,
        "covered": (low <= slope) & (slope <= high),
        "named trend": result.best_model == "trend",
        "named step": result.best_model == "step",
    }
    return {name: 100 * float(share.mean()) for name, share in shares.items()}


def cases(count):
    """The name, series, true slope and options of each experiment."""
    random = np.random.default_rng(2027)
    shape, months = (count, 240), np.arange(240)
    step = months >= 120

    def usual():
        return noise(random, shape, 0.5)

    for coefficient in (0, 0.5, 0.8, 0.9):
        yield f"AR(1) {coefficient}", seasonal(noise(random, shape, coefficient)), 0, {}
    for pair in ((0.5, 0.3), (0.9, -0.3)):
        yield f"AR(2) {pair}", seasonal(noise(random, shape, *pair)), 0, {}
    mixed = (noise(random, shape, 0.9) + noise(random, shape, 0)) / 2**0.5
    yield "half white, half AR(1) 0.9", seasonal(mixed), 0, {}
    yield "skewed (lognormal)", seasonal(np.exp(usual())), 0, {}
    winter = 1 + 0.7 * np.cos(2 * np.pi * months / 12)
    yield "noisier in winter", seasonal(usual() * winter), 0, {}
    gaps = {
        "30% of months missing": random.random(shape) < 0.3,
        "5 years missing": (months >= 60) & (months < 120),
        "every summer missing": np.isin(months % 12, (5, 6, 7, 8)),
    }
    for name, missing in gaps.items():
        yield name, seasonal(np.where(missing, np.nan, usual())), 0, {}
    daily = noise(random, (count, 7305), 0.97)
    daily[random.random(daily.shape) < 0.3] = np.nan
    yield "daily AR(1) 0.97, 30% missing", seasonal(daily, "D"), 0, {}
    for length in (60, 120, 480):
        for coefficient in (0.5, 0.8):
            series = seasonal(noise(random, (count, length), coefficient))
            yield f"{length} months, AR(1) {coefficient}", series, 0, {}
    yield "slope 0.7 a decade", seasonal(usual() + 0.7 * months / 120), 0.7, {}
    yield "step of 1, halfway", seasonal(usual() + step), 0, {}
    yield "step of 1, after a third", seasonal(usual() + (months >= 80)), 0, {}
    yield "step of 3, halfway", seasonal(usual() + 3 * step), 0, {}
    yield "the same with breaks=", seasonal(usual() + 3 * step), 0, {"breaks": "2012-01-01"}
    yield "AR(1) 0, method='paper'", seasonal(noise(random, shape, 0)), 0, {"method": "paper"}


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    table = {name: rates(data, slope, **options) for name, data, slope, options in cases(count)}
    print(f"Percent of {count} series; AR(1) 0.5 and 240 months unless stated")
    print(pd.DataFrame(table).T.round(1).to_string())
