"""Which days go into a network together."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oceanfront_xr.networks.days import clips, neighbours

day_sets = st.sets(st.integers(-20, 40), min_size=1).map(lambda days: np.array(sorted(days)))


def test_the_papers_splits_give_its_numbers_of_clips():
    years = [np.datetime64(f"{year}-01-01").astype(int) for year in (2002, 2014, 2018, 2022)]
    counts = [len(clips(np.arange(*pair), 6)) for pair in pairwise(years)]
    assert counts == [2190, 729, 729]


@given(day_sets, st.sampled_from([2, 4, 6, 8]))
def test_clips_cover_every_day_and_change_and_cross_no_gap(days, length):
    found = days[clips(days, length)]
    assert set(found.ravel()) == set(days)
    assert np.isin(np.diff(found), (0, 1)).all()
    assert set(found[:, 1:][np.diff(found) == 1]) == set(days[1:][np.diff(days) == 1])


@given(day_sets)
def test_a_days_clips_depend_only_on_the_days_within_a_clips_length(days):
    def holding(day, among):
        return [clip for clip in among[clips(among, 6)].tolist() if day in clip]

    for day in days:
        assert holding(day, days) == holding(day, days[abs(days - day) <= 6])


@given(day_sets)
def test_neighbours_are_the_right_days_or_nearer_ones(days):
    offsets = days[neighbours(days, 2)] - days[:, None]
    wanted = np.arange(-2, 3)
    assert ((offsets == wanted) == np.isin(days[:, None] + wanted, days)).all()
    assert (abs(offsets) <= abs(wanted)).all()
