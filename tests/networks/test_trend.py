"""Our own trend head."""

import numpy as np

from oceanfront_xr.networks.trend import strengthening
from oceanfront_xr.trends.labels import algorithm_one


def test_our_trend_head_is_algorithm_one_where_changes_are_clear():
    changes = np.random.default_rng(0).choice([-1.5, 1.5], 40)
    gradient = (50 + changes.cumsum())[:, None, None] * np.ones((1, 2, 2))
    days = np.r_[:20, 21:41]
    found = strengthening(gradient, np.ones(gradient.shape), days)
    changes[[0, 20]] = np.nan
    np.testing.assert_array_equal(np.nan_to_num(2 * found - 1), algorithm_one(changes, 2, 0.5))
