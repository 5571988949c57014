"""The charts of series."""

import numpy as np
import pandas as pd
import pytest

from oceanfront_xr.dashboard.charts import line_chart


@pytest.mark.parametrize(
    ("days", "breaks"),
    [([0, 3, 6, 9, 15], 1), ([0, 1, 3, 5, 7, 8], 3), ([0, 31, 60, 91], 0), ([0], 0)],
)
def test_a_line_breaks_at_absent_scenes_however_many_they_are(days, breaks):
    series = pd.Series(1.0, pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    line = line_chart(series, "Area").renderers[0].data_source.data["value"]
    assert np.isnan(line).sum() == breaks
