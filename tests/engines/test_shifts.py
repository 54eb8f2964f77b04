"""The step between a categorical column's modes must keep the joint law of parameters and data (Geweke 2004)."""

import numpy as np
import pytest
from scipy import stats

import hsstan
from hsstan.engines import shifts
from hsstan.engines.problem import Coefficients
from tests import textbook
from tests.likelihoods import CATEGORICAL
from tests.support import problem_of


def largest_shift(prior):
    """The largest z score of the change in any bounded feature."""
    rng, changes = np.random.default_rng(0), []
    x = np.linspace(-2, 2, 30)[:, None]
    for _ in range(1500):
        scales = textbook.draw_scales(rng, prior, 3, 0.3)
        theta, beta = rng.normal(0, 0.5, 3), rng.normal(0, scales.sd)
        y = CATEGORICAL.draw(rng, theta + x * beta, {})
        problem = problem_of(x, y, CATEGORICAL, prior, global_scale=0.3)
        known = {"tau": np.exp([scales.log_tau]), "slab": np.exp([scales.log_slab])}
        draws = Coefficients(theta[None], beta[None].copy(), scales.sd[None] ** -2, known, np.empty((1, 0)))
        # Any approximation will do that does not use the column's own coefficients.
        by_others = np.column_stack(
            [3 * np.eye(3)[y.astype(int)].T @ x / (x.T @ x), 0.1 * np.eye(3, 6) * (np.arange(6) < 3)]
        )

        def features(draws=draws, y=y):
            (beta,), (precision,) = draws.beta, draws.precision
            fit = CATEGORICAL.log_likelihood(y, draws.theta + x * beta, {}).mean()
            return np.arctan([*np.sort(np.abs(beta)), *np.sort(np.log(precision)), beta**2 @ precision, fit])

        before = features()
        shifts.shift_classes(rng, problem, [shifts.Shift(0, np.arange(3), np.array([8.0, 14, 20]), by_others)], draws)
        changes.append(features() - before)
    assert np.mean(np.abs(changes).max(axis=1) > 0) > 0.5
    return np.abs(stats.ttest_1samp(changes, 0).statistic).max()


@pytest.mark.parametrize("prior", [hsstan.RegularizedHorseshoe(), hsstan.DirichletLaplace(a=0.5)], ids=repr)
def test_the_step_keeps_the_prior(prior):
    assert largest_shift(prior) < 4


def test_it_would_not_without_its_correction(monkeypatch):
    monkeypatch.setattr(shifts, "_approximate", lambda h, gaps: 0)
    assert largest_shift(hsstan.RegularizedHorseshoe()) > 4
