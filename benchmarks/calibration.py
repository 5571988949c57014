"""How often the statistics are wrong on simulated data: python benchmarks/calibration.py [N].

All noise has unit deviation. The tests use these same measures.
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr
from scipy import signal, stats

from oceanfront_xr.simulation import simulate_coastal_sea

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
    yield "each season apart", seasonal(usual()), 0, {"by": "season"}


def daily(values):
    time = pd.date_range("2020-01-01", periods=values.shape[-1])
    return xr.DataArray(values, {"time": time}, ("series", "time"))


def regressions(count):
    """For each case, the percent that regress() and the textbook tests call significant."""
    random = np.random.default_rng(2030)
    shape, ramp = (count, 115), np.linspace(0, 1, 115)
    series = {f"AR(1) {each}": noise(random, shape, each) for each in (0, 0.5, 0.85, 0.95)}
    usual = series["AR(1) 0.85"]
    series |= {
        "half white, half AR(1) 0.92": (noise(random, shape, 0.92) + series["AR(1) 0"]) / 2**0.5,
        "skewed (lognormal)": np.exp(usual),
        "30% of days missing": np.where(random.random(shape) < 0.3, np.nan, usual),
        "40 days missing": np.where(abs(ramp - 0.5) < 20 / 115, np.nan, usual),
        "30 days": noise(random, (count, 30), 0.85),
        "1000 days": noise(random, (count, 1000), 0.85),
    }
    slow, fast = (noise(random, (count, 3650), each) for each in (0.995, 0.85))
    series["10 years, a tenth of the variance AR(1) 0.995"] = 0.1**0.5 * slow + 0.9**0.5 * fast
    rows = {name: (values, 0) for name, values in series.items()}
    rows |= {f"a rise of {n}, or {n / 5} times the index": (usual, n) for n in (3, 5)}
    for name, (values, size) in rows.items():
        rising = daily(values + size * np.linspace(0, 1, values.shape[1]))
        on_index, naive = [], []
        # Each group of series has an index of its own.
        for group in np.array_split(values, 20):
            index = noise(random, values.shape[1:], 0.85)
            group = group + size / 5 * index
            on_index += list(daily(group).front.regress(index).p_value.values)
            naive += [stats.pearsonr(index[y == y], y[y == y]).pvalue for y in group]
        p_values = {
            "on time": rising.front.regress().p_value,
            "mann_kendall": rising.front.mann_kendall().p_value,
            "on an index": on_index,
            "pearsonr": naive,
        }
        yield name, {test: 100 * np.mean(np.array(p) < ALPHA) for test, p in p_values.items()}


def wanderers(random, fronts, count, pull=0.0, step=15.0, turn=0.6, home=0.0):
    """Simulated daily tracks, which start anywhere and draw again a step that ends on land.

    Steps are of about ``step`` km, and the heading turns by about ``turn`` radians. With the
    chance ``pull`` an animal takes the best of eight steps towards a front. ``home`` is the share
    of the way back to its start that it goes each day.
    """
    away = fronts.front.distance().transpose("time", "lat", "lon").values
    lon, lat = fronts.lon.values, fronts.lat.values
    cell = 111.195 * np.array([lat[1] - lat[0], (lon[1] - lon[0]) * np.cos(np.radians(lat.mean()))])

    def km_at(day, places):
        cells = np.rint(places).astype(int)
        inside = ((cells >= 0) & (cells < away.shape[1:])).all(axis=-1)
        return np.where(inside, away[day][tuple((cells * inside[..., None]).T)].T, np.nan)

    start = place = random.choice(np.argwhere(np.isfinite(away).any(axis=0)), count) * 1.0
    heading, days, each = random.uniform(0, 2 * np.pi, count), [], np.arange(count)
    for day in range(len(away)):
        days.append(place)
        headings = heading[:, None] + random.normal(size=(count, 8)) * np.r_[turn, [3] * 7]
        moves = np.stack([np.cos(headings), np.sin(headings)], -1) / cell
        moves *= random.gamma(4, step / 4, (count, 1, 1))
        options = (place + home * (start - place))[:, None] + moves
        km = np.nan_to_num(km_at(min(day + 1, len(away) - 1), options), nan=np.inf)
        chosen = np.where(random.random(count) < pull, km.argmin(1), (km < np.inf).argmax(1))
        heading = headings[each, chosen]
        place = np.where(km[each, chosen, None] < np.inf, options[each, chosen], place)
    rows, columns = np.reshape(days, (-1, 2)).T
    return pd.DataFrame(
        {
            "animal": np.tile(each, len(away)),
            "time": fronts.time.values.repeat(count),
            "lon": lon[0] + columns * (lon[1] - lon[0]),
            "lat": lat[0] + rows * (lat[1] - lat[0]),
        }
    )


def associations(fronts, count):
    """The percent of animals, and of studies of ten, that seem to mind fronts.

    The naive test is Student's, of the points' distances against the mean of the whole sea.
    """
    random, usual = np.random.default_rng(2029), float(fronts.front.distance().mean())
    kinds = {
        "wanderers, 15 km a day": {},
        "slow, 4 km a day": {"step": 4},
        "fast and straight, 50 km a day": {"step": 50, "turn": 0.2},
        "with a home range": {"home": 0.2, "turn": 3},
        "seekers on one day in ten": {"pull": 0.1},
        "seekers on one day in three": {"pull": 1 / 3},
    }
    for name, options in kinds.items():
        points = fronts.front.sample(wanderers(random, fronts, count, **options))
        alone, together, naive, naive_together = [], [], [], []
        for _, study in points.groupby(points.animal // 10):
            *each, whole = fronts.front.association(study, "animal").p_value
            alone, together = alone + each, [*together, whole]
            km = study.pivot(index="time", columns="animal", values="front_distance_km").values
            naive += list(stats.ttest_1samp(km, usual, nan_policy="omit").pvalue)
            naive_together.append(stats.ttest_1samp(km.ravel(), usual, nan_policy="omit").pvalue)
        tests = {"one": alone, "one, naive": naive, "ten": together, "ten, naive": naive_together}
        yield name, {test: 100 * np.mean(np.array(p) < ALPHA) for test, p in tests.items()}


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    table = {name: rates(data, slope, **options) for name, data, slope, options in cases(count)}
    print(f"Percent of {count} series; AR(1) 0.5 and 240 months unless stated")
    print(pd.DataFrame(table).T.round(1).to_string())
    print("regress(): 115 days of AR(1) 0.85 unless stated; the index is AR(1) 0.85")
    print(pd.DataFrame(dict(regressions(count))).T.round(1).to_string())
    print(f"association(): {count // 2} simulated animals for 60 days in a simulated sea")
    fronts = simulate_coastal_sea(days=60)[:, ::2, ::2].front.detect("threshold")
    print(pd.DataFrame(dict(associations(fronts, count // 2))).T.round(1).to_string())
