import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from hsstan.importance import smooth


@pytest.mark.parametrize("count", [50, 225, 1000, 4000])
def test_weights_and_k_equal_arvizs(rng, count):
    normal = rng.normal(size=(count, 8))
    log_ratios = np.hstack([normal * 1e-3, normal - 1e4, normal**2 / 2, 20 * normal, -(normal**2)])
    (log_weights, k), (expected, expected_k) = smooth(log_ratios), array_stats.psislw(-log_ratios.T)
    assert_allclose(k, expected_k, atol=1e-7)
    assert_allclose(log_weights, expected.T, atol=1e-7)


def test_a_flat_tail_is_left_alone_and_a_broken_one_fails(rng):
    normal = rng.normal(size=1000)
    broken = [np.append(normal[1:], value) for value in (np.inf, np.nan, 1e4)]
    log_weights, k = smooth(np.column_stack([0 * normal, normal.clip(max=0), *broken]))
    assert k.tolist() == [0, 0, np.inf, np.inf, np.inf]
    assert_allclose(np.exp(log_weights[:, 1]), np.exp(normal.clip(max=0)) / np.exp(normal.clip(max=0)).sum())
