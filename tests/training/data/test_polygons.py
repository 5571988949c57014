"""Fronts drawn as polygons."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from labelling import opened, polygons, with_properties

from oceanfront_xr.training.data.labelled import open_labelled


def test_a_polygon_of_class_0_is_no_front_and_files_may_be_a_pattern(scenes):
    polygons(("2020-01-02", 0, 120.2), name="a.geojson")
    polygons(("2020-01-03", 1, 120.2), name="b.geojson")
    found = opened(labels="*.geojson")
    assert found.label.sum(axis=(1, 2)).tolist() == [0, 64]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d", "%d %B %Y", "%Y-%m-%dT12:00Z"])
def test_polygons_label_their_days_and_no_others(labelled, form):
    first, second = (pd.Timestamp(2020, 1, day).strftime(form) for day in (3, 15))
    data = with_properties(
        {"Date": first, "Name": "Shelf break"},
        {"Date": first, "Name": "plume"},
        {"Date": second, "Name": "shelf break "},
    )
    found = open_labelled(data, Path())
    assert found.classes == ((1, "plume"), (2, "shelf_break"))
    assert found.time.dt.day.values.tolist() == [3, 15]
    expected = np.zeros((2, 40, 48))
    expected[:, 10:20, 10:20], expected[0, 10:20, 30:40] = 2, 1
    np.testing.assert_array_equal(found.label, expected)
