import numpy as np
import pytest
from numpy.testing import assert_allclose

from hsstan.engines.gaussian import draw_coefficients


@pytest.mark.parametrize(("n", "p"), [(8, 3), (3, 5)])
def test_draws_have_the_closed_form_posterior(rng, n, p):
    X, y, precision, count = rng.normal(size=(n, p)), rng.normal(size=n), np.logspace(-2, 6, p), 8000
    covariance = np.linalg.inv(X.T @ X / 0.25 + np.diag(precision))
    draws = draw_coefficients(rng, X, y, np.tile(precision, (count, 1)), np.full(count, 0.5))
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - covariance @ X.T @ y / 0.25).T)
    assert_allclose(white.mean(axis=1), 0, atol=4 / count**0.5)
    assert_allclose(np.cov(white), np.eye(p), atol=6 / count**0.5)
