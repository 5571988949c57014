"""Arithmetic on lanes is NumPy's, and rings go round."""

import numba
import numpy as np
import pytest

from oceanfront_xr._kernels import lanes
from oceanfront_xr._kernels.lanes import LANES, any_lane, load, load_patch, store, weighted_sum

pytestmark = pytest.mark.slow


@numba.njit
def tried(ring, weights, result):
    a, b = load(ring, 0, 0, LANES), load(ring, 4, 1, LANES)
    store(result, 0, 0, 0, (a.log(), abs(-a * 2 - b / 3) ** 0.5, a.maximum(b), a == a.minimum(b)))
    store(result, 0, 4, 0, weighted_sum(weights, 1, 2, load_patch(ring, 0, 1, LANES, 1)))
    return any_lane(a - a), any_lane(a == 1)


def test_lanes_give_what_numpy_gives():
    ring, result = lanes.ring(4, 2, 40), lanes.ring(1, 5, LANES)
    random = np.random.default_rng(0)
    ring[...], weights = random.random(ring.shape), random.random((2, 11), np.float32)
    a, b = ring[0, :, LANES : 2 * LANES]
    a[:] = [*np.geomspace(0.001, 1000, LANES)[:-1], 1]
    assert tried(ring, weights, result) == (False, True)
    patch = [ring[i, 1, LANES + j : 2 * LANES + j] for i in (3, 0, 1) for j in (-1, 0, 1)]
    expected = np.log(a), np.sqrt(2 * a + b / 3), np.maximum(a, b), a <= b, weights[1, 2:] @ patch
    np.testing.assert_allclose(result[0], expected, rtol=1e-5, atol=1e-5)
