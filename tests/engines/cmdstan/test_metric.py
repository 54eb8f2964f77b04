import numpy as np
from numpy.testing import assert_allclose

from hsstan.engines.cmdstan.metric import with_correlations


def condition(covariance, metric):
    values = np.linalg.eigvals(np.linalg.solve(metric, covariance)).real
    return values.max() / values.min()


def test_gradients_whiten_a_normal_better_than_draws_alone(rng):
    sd = np.geomspace(0.01, 100, 20)
    covariance = (0.3 * np.eye(20) + 0.7) * np.outer(sd, sd)
    positions = rng.normal(size=(100, 20)) @ np.linalg.cholesky(covariance).T
    metric = with_correlations(sd**2, positions, -positions @ np.linalg.inv(covariance))
    assert_allclose(np.diag(metric), sd**2)
    both, draws_alone, diagonal = (condition(covariance, own) for own in (metric, np.cov(positions.T), np.diag(sd**2)))
    assert both < draws_alone < diagonal


def test_fewer_draws_than_parameters_invent_no_correlation(rng):
    positions = rng.normal(size=(100, 300))
    assert_allclose(with_correlations(np.ones(300), positions, -positions), np.eye(300), atol=1e-9)
