"""Daily labels against the paper's Algorithm 1, and what is built on them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from oceanfront_xr import InputError
from oceanfront_xr.simulation import simulate_coastal_sea

# Exact in binary, with zeros and changes of exactly tau.
CHANGES = st.lists(st.sampled_from([-1, -0.5, -0.25, -0.125, 0, 0.125, 0.25, 0.5, 1]), max_size=30)
RUNS, TAUS = st.integers(1, 4), st.sampled_from([0.0, 0.5, 2.0])


def daily(values):
    return xr.DataArray(
        np.array(values, float), {"time": pd.date_range("2020", periods=len(values))}
    )


def from_changes(changes):
    return daily(np.cumsum([5, *changes]))


def as_printed(changes, min_run, tau):
    """Algorithm 1 line by line, with days from 1."""
    last = len(changes) + 1
    change = dict(enumerate(changes, 2))
    label = dict.fromkeys(range(1, last + 1), 0)
    runs, d = [], 2
    while d <= last:
        s, t = np.sign(change[d]), d
        while t <= last and np.sign(change[t]) == s:
            t += 1
        runs.append((d, t - d, s))
        if s != 0 and t - d >= min_run:
            for u in range(d, t):
                label[u] = s
        d = t
    for r, (d0, length, s) in enumerate(runs):
        if length != 1:
            continue
        if abs(change[d0]) >= tau:
            label[d0] = s
        elif 0 < r < len(runs) - 1:
            before, after = runs[r - 1][2], runs[r + 1][2]
            if before != 0 and before == after and label[d0 - 1] != 0 and label[d0 + 1] != 0:
                label[d0] = label[d0 - 1]
    return list(label.values())


@pytest.mark.slow
@settings(max_examples=200)
@given(CHANGES, RUNS, TAUS)
def test_labels_are_algorithm_one(changes, min_run, tau):
    labels = from_changes(changes).front.trend_labels(min_run, tau)
    assert labels.dtype == np.int8
    assert labels.values.tolist() == as_printed(changes, min_run, tau)


@given(CHANGES, CHANGES)
def test_a_nan_or_an_absent_day_starts_afresh(first, second):
    series = daily([*from_changes([*first, 1]).values, np.nan, *from_changes(second).values])
    before, after = as_printed([*first, 1], 2, 0.5), as_printed(second, 2, 0.5)
    labels = series.front.trend_labels()
    assert labels.values.tolist() == [*before, 0, *after]
    assert_array_equal(labels.no_data, series.isnull())
    assert series.dropna("time").front.trend_labels().values.tolist() == before + after


@pytest.mark.slow
@settings(max_examples=400)
@given(CHANGES, CHANGES, RUNS, TAUS, st.booleans())
def test_only_provisional_labels_change_when_days_are_added(past, future, min_run, tau, tie_break):
    old, new = (
        from_changes(changes).front.trend_labels(min_run, tau, tie_break=tie_break)
        for changes in (past, past + future)
    )
    final = ~old.provisional.values
    assert_array_equal(old.values[final], new.values[: old.size][final])


def test_a_confirmed_run_is_final_and_a_lone_small_change_is_not():
    assert not from_changes([0.25, 0.25]).front.trend_labels().provisional.any()
    labels = from_changes([0.25, 0.25, -0.25]).front.trend_labels()
    assert labels.provisional.values.tolist() == [False, False, False, True]


def test_the_clouds_part_is_no_change_and_is_provisional_at_the_end():
    effect = [0, 0, -1, 0, 0, 0, 0.125, 0]
    series = from_changes([0.25, -0.75, 0.25, 0.25, 0.25, 0.25, 0.25])
    labels = series.assign_coords(cloud_effect=("time", effect)).front.trend_labels()
    assert labels.values.tolist() == [0] + [1] * 7
    assert labels.provisional.values.tolist() == [False] * 6 + [True] * 2


@pytest.mark.parametrize("method", ["trend_labels", "trend_grades"])
def test_lazy_shuffled_regions_equal_each_series_alone(method, no_compute):
    random = np.random.default_rng(0)
    series = xr.concat([daily(random.normal(0, 0.3, 40)) for _ in range(3)], "region").T
    with no_compute():
        shuffled = series.isel(time=random.permutation(40)).chunk(time=7, region=2)
        lazy = getattr(shuffled.front, method)(tie_break=True)
    assert lazy.chunks and lazy.dims == series.dims
    alone = getattr(series[:, 1].front, method)(tie_break=True)
    xr.testing.assert_identical(lazy[:, 1].sortby("time").compute(), alone)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        # The lowest value comes before the open days, or at their end.
        ([-1, -1, 0.25, -0.125, 1, 1], [0, -1, -1, 1, 1, 1, 1]),
        ([-1, -1, 0.125, -0.25, 1, 1], [0, -1, -1, -1, -1, 1, 1]),
        ([1, 1, -0.25, 0.125, -0.25, 1, 1], [0, 1, 1, 1, 1, 1, 1, 1]),
        ([0.125, -0.25, 0.125], [0, 0, 0, 0]),
    ],
)
def test_the_tie_break_turns_once_at_the_extremum(changes, expected):
    assert from_changes(changes).front.trend_labels(tie_break=True).values.tolist() == expected


@given(CHANGES)
def test_the_tie_break_marks_its_labels_and_adds_no_turning_point(changes):
    series = from_changes([*changes, 1, 1])
    plain, full = series.front.trend_labels(), series.front.trend_labels(tie_break=True)
    assert_array_equal(full.tie_broken, full != plain)
    assert full[1:].all() and not plain[full.tie_broken.values].any()
    assert np.count_nonzero(np.diff(full[1:])) == np.count_nonzero(np.diff(plain[plain != 0]))


def test_grades_follow_the_size_of_change_in_the_labels_direction():
    series = from_changes([0.125, 0.25, -0.25, 0.5, 1, -0.25, -1])
    assert series.front.trend_grades().values.tolist() == [0, 1, 2, 1, 3, 3, -2, -3]
    assert series.front.trend_grades([0.75]).values.tolist() == [0, 1, 1, 1, 1, 2, -1, -2]


def test_events_have_start_length_and_size():
    series = daily([5, 5.25, 5.5, 4.5, 3, 2, np.nan, 1, 2, 3])
    events = series.expand_dims(region=["shelf"]).front.trend_events()
    assert events.region.tolist() == ["shelf"] * 3
    assert events.direction.tolist() == ["strengthening", "weakening", "strengthening"]
    assert events.start.dt.day.tolist() == [2, 4, 9]
    assert events["length"].tolist() == [2, 3, 2]
    assert events["size"].tolist() == [0.5, -3.5, 2]
    assert events.provisional.tolist() == [False, False, True]
    assert series.front.trend_events(min_size=1)["size"].tolist() == [-3.5, 2]
    assert daily([1, 1, 1]).front.trend_events().empty


def test_the_climatology_is_students_interval_across_years(no_compute):
    series = daily(np.random.default_rng(0).normal(size=1826)).sel(time=slice("2020-03", None))
    labels = series.front.trend_labels().to_series()
    share = (labels[labels != 0] > 0).resample("MS").mean()
    july = share[share.index.month == 7]
    with no_compute():
        result = series.chunk(time=100).front.climatology().sel(month=7)
    found = [result[f"strengthening_share{end}"] for end in ("", "_low", "_high", "_years")]
    assert_allclose(found, [july.mean(), *stats.ttest_1samp(july, 0).confidence_interval(), 5])


def test_coverage_is_the_share_of_the_sea_that_is_front():
    fronts = simulate_coastal_sea(days=730, every=15).front.detect("threshold")
    sea = np.cos(np.radians(fronts.lat)) * fronts.gradient.notnull()
    share = (sea * fronts.front_mask).sum(["lat", "lon"]) / sea.sum(["lat", "lon"])
    expected = share.resample(time="MS").mean().groupby("time.month").mean()
    result = fronts.front.climatology()
    assert_allclose(result.coverage, expected, rtol=1e-4)
    assert len(result.front.plot().axes) == 3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda series: series.front.trend_labels(min_run=0), "min_run"),
        (lambda series: series.front.trend_labels(tau=-1), "tau"),
        (lambda series: series.to_dataset(name="a").front.trend_labels(), "takes a series"),
        (lambda series: series.isel(time=[0, 0, 1]).front.trend_labels(), "more than once"),
        (lambda series: series.front.trend_grades([0.5, 0.2]), "rising order"),
        (lambda series: series.front.climatology((0, 0, 1, 1)), "no regions"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(InputError, match=words):
        call(daily([1, 2, 3]))
