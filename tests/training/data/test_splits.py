"""The days of training and validation, and their trend labels."""

from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from labelling import DATA, saved

from oceanfront_xr.training import load_recipe
from oceanfront_xr.training.data.splits import load_splits
from oceanfront_xr.training.recipe import Data


def test_no_day_is_split_between_training_and_validation(scenes):
    scenes = scenes.assign_coords(time=pd.date_range("2020-01-01", periods=16, freq="6h"))
    data = Data(files=saved(scenes), validation_every=2, validation_block_days=1)
    training, validation, *_ = load_splits(data, Path(), with_trend=False)
    assert len(validation.days) == 8 and not set(training.days) & set(validation.days)


def test_unresolved_beside_strengthening_is_not_weakening(scenes):
    Path("t.csv").write_text("date,trend\n2020-01-02,strengthening\n2020-01-03,Unresolved\n")
    data = Data(files="labelled.nc", trend_labels="t.csv")
    assert load_splits(data, Path(), with_trend=True).training.trend[:3].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "table",
    [
        "date,trend\n2020-01-02,1\n2020-01-13,-1\n",
        "My labels\n\nTrend;Day\nWeakening;13.01.2020\n\nSTRENGTHENING;02.01.2020\n",
        "date,trend\n2020-01-02,1\n2020-01-13,0\n",
    ],
)
def test_trend_labels_come_from_a_table(labelled, table):
    Path("trend.csv").write_text(table)
    splits = load_splits(Data(**DATA, trend_labels="trend.csv"), Path(), with_trend=True)
    assert splits.training.trend.tolist() == [0, 1] + [0] * 10
    assert splits.validation.trend.tolist() == [-1] + [0] * 7


@pytest.mark.parametrize(
    ("calendar", "end"),
    [("standard", "2020-02"), ("360_day", "Feb 2020"), ("360_day", "2020-02-30")],
)
def test_a_period_runs_to_the_end_of_its_month_or_year_in_any_calendar(scenes, calendar, end):
    time = xr.date_range("2020-02-20", periods=16, calendar=calendar)
    file = saved(scenes.assign_coords(time=time))
    Path("own.yaml").write_text(
        f"data: {{files: {file}, training: [2020, {end}], validation: [2020-03, 2020]}}"
    )
    training, validation, *_ = load_splits(load_recipe("own.yaml").data, Path(), with_trend=False)
    assert len(training.days) == (time.month == 2).sum()
    assert len(validation.days) == (time.month == 3).sum()
