import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from hsstan.engines.gaussian import Iterative, Tall, Wide, cheapest_kernel
from hsstan.matrices import CentredSparse

each_kernel = pytest.mark.parametrize("kernel", [Tall, Wide, Iterative])


def assert_normal(rng, conditional, mean, covariance, count=4000):
    draws = np.array([conditional.draw(rng)[: len(mean)] for _ in range(count)])
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    assert_allclose(white.mean(axis=1), 0, atol=4 / count**0.5)
    assert_allclose(np.cov(white), np.eye(len(mean)), atol=6 / count**0.5)


@each_kernel
def test_the_check_values(rng, kernel):
    X, y = np.array([[1, 0.5], [0, 1], [1, 1], [-1, 0.5]]), np.array([2, 0.3, 2.5, -1.8])
    conditional = kernel(X, 0.0, y, np.ones(4)).given(np.array([2, 0.5, 1]), np.zeros(3, bool))(1.0, 1.0)
    assert_normal(rng, conditional, [1.890683, 0.155280], [[0.322981, -0.049689], [-0.049689, 0.161491]])


@each_kernel
@pytest.mark.parametrize(("n", "p", "stored_sparsely"), [(8, 3, True), (3, 5, False), (4, 6, True)])
def test_draws_and_evidence_have_their_closed_forms(rng, kernel, n, p, stored_sparsely):
    values, y, weights = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.7), rng.normal(size=n), rng.gamma(3, size=n)
    X = CentredSparse(sparse.csc_array(values), values.mean(axis=0)) if stored_sparsely else values - values.mean(0)
    Z = np.column_stack([values - values.mean(axis=0), np.full(n, 0.7)])
    sd, stretched = np.logspace(1, -3, p + 1)[rng.permutation(p + 1)], np.isin(np.arange(p + 1), range(1, p))
    given, gaps = kernel(X, 0.7, y, weights).given(sd, stretched), []
    for multiple, sigma in ((1.0, 1.0), (2.5, 0.5)):
        variance = (sd * np.where(stretched, multiple, 1)) ** 2
        marginal = stats.multivariate_normal(cov=Z * variance @ Z.T + np.diag(sigma**2 / weights))
        gaps.append(given(multiple, sigma).log_evidence - n * np.log(sigma) - marginal.logpdf(y))
    assert np.isnan(gaps).all() if kernel is Iterative else gaps[0] == pytest.approx(gaps[1])
    covariance = np.linalg.inv(Z.T * weights @ Z / sigma**2 + np.diag(1 / variance))
    assert_normal(rng, given(multiple, sigma), covariance @ (weights * y @ Z) / sigma**2, covariance, 2000)


@each_kernel
def test_a_prior_sd_of_zero_gives_a_coefficient_of_zero(rng, kernel):
    given = kernel(rng.normal(size=(5, 3)), 1.0, rng.normal(size=5), np.ones(5)).given
    draw = given(np.array([1, 0, 1e-200, 1]), np.array([True, True, True, False]))(1.0, 1.0).draw(rng)
    assert draw[1] == 0
    assert 0 < abs(draw[2]) < 1e-198


def test_the_kernel_follows_the_shape():
    def dense(n, p):
        return np.broadcast_to(0.0, (n, p))

    huge = CentredSparse(sparse.eye_array(20_000, 100_000, format="csc"), np.zeros(100_000))
    shapes = [dense(100_000, 100), dense(71, 4088), huge, dense(10_000, 10_000)]
    assert [cheapest_kernel(X) for X in shapes] == [Tall, Wide, Iterative, Iterative]
