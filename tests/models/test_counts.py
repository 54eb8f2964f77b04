import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import hsstan
from hsstan import sparse_counts
from tests.means import assert_matches, assert_uniform, brute_count
from tests.support import SHARED, needs_shared

RARE = np.repeat([0, 1, 2, 4, 30], [80, 12, 4, 3, 1])


def draw_rates(rng, count, tau, gamma, alpha):
    """By inverting the prior of logit kappa on a fine grid."""
    logit = np.linspace(-40, 40, 40_001)
    kappa, rest = special.expit(logit), special.expit(-logit)
    density = np.sqrt(kappa * rest) / (rest + tau**2 * kappa) ** gamma
    return rng.gamma(alpha, np.exp(-rng.choice(logit, count, p=density / density.sum())))


def test_exact_values():
    y = np.array([0, 1, 3, 10])
    fit = sparse_counts(y, tau=0.1, gamma=2)
    assert_allclose(fit.shrinkage, [0.991179, 0.885169, 0.389168, 0.104984], atol=1e-6, rtol=0)
    assert_allclose(fit.mean, [0.004410, 0.172246, 2.137914, 9.397665], atol=1e-6, rtol=0)
    assert fit.signals.tolist() == [False, False, True, True]
    integrals = special.beta(1, y + 0.5) * special.hyp2f1(2, 1, y + 1.5, 0.99)
    marginals = special.binom(y - 0.5, y) * integrals / (np.pi * special.hyp2f1(2, 0.5, 1, 0.99))
    assert fit.log_evidence == pytest.approx(np.log(marginals).sum())


@pytest.mark.parametrize(("tau", "gamma", "alpha"), [(0.05, 1.5, 0.5), (0.3, 400, 0.5), (20, 0.5, 7)])
def test_rows_with_exposures_match_brute_force(rng, tau, gamma, alpha):
    exposure = rng.lognormal(3, 0.7, 2000)
    y = np.append([0, 1, 2, 900, 10**6], rng.poisson(0.7, 1995))
    unit, fit = np.median(exposure), sparse_counts(y, exposure, tau=tau, gamma=gamma, alpha=alpha)
    expected = pd.DataFrame(brute_count(y[row], exposure[row] / unit, tau, gamma, alpha)[0] for row in range(6))
    expected[["mean", "sd", "lower", "upper"]] /= unit
    assert_matches(fit.summary(), expected, expected["sd"])


def test_the_methods_average_and_maximise_the_evidence():
    log_taus, gammas = np.arange(-13, 3, 0.05), 0.5 * 20 ** np.linspace(0, 1, 41)
    logit, (counts, repeats) = np.arange(-40, 50, 0.5), np.unique(RARE, return_counts=True)
    kappa, rest = special.expit(logit), special.expit(-logit)
    likelihoods = special.binom(counts - 0.5, counts) * np.sqrt(kappa[:, None]) * rest[:, None] ** counts

    def log_evidence(tau, gamma):
        priors = np.sqrt(kappa * rest) / (rest + tau**2 * kappa) ** gamma
        return np.log(priors @ likelihoods / priors.sum(axis=-1, keepdims=True)) @ repeats

    logs = log_evidence(np.exp(log_taus)[:, None, None], gammas[:, None])
    joint = logs + (stats.halfcauchy.logpdf(np.exp(log_taus)) + log_taus + np.log(0.05 / 40))[:, None]
    joint[:, [0, -1]] -= np.log(2)
    fit = sparse_counts(RARE)
    assert fit.log_evidence == pytest.approx(special.logsumexp(joint), abs=0.01)
    assert fit.tau == pytest.approx(special.softmax(joint).sum(axis=1) @ np.exp(log_taus), rel=0.01)
    best = sparse_counts(RARE, method="empirical")
    assert best.log_evidence == pytest.approx(log_evidence(best.tau, best.gamma))
    assert best.log_evidence >= logs.max()


def test_the_plug_in_values():
    fit = sparse_counts(RARE, method="plug-in")
    assert (fit.tau**2, fit.gamma) == pytest.approx((20 / 80, (32 / 99 + 30) / 2))
    assert sparse_counts(RARE, method="plug-in", gamma=3).gamma == pytest.approx(3)


@pytest.mark.parametrize("method", ["bayes", "empirical", "plug-in"])
def test_counts_that_are_all_zero_or_never_zero(method):
    assert sparse_counts([0] * 50, method=method).mean.max() < 0.05
    assert_allclose(sparse_counts([200] * 50, method=method).mean, 200, rtol=0.01)


def test_no_answer_depends_on_the_units_of_exposure(rng):
    exposure = rng.lognormal(size=100)
    assert_allclose(365 * sparse_counts(RARE, 365 * exposure).mean, sparse_counts(RARE, exposure).mean, rtol=1e-8)


def test_draws_are_calibrated_given_the_hyperparameters(rng):
    exposure, rates = rng.lognormal(0, 0.5, 10_000), draw_rates(rng, 10_000, 0.3, 1.2, 0.8)
    rates /= np.median(exposure)
    y = rng.poisson(rates * exposure)
    draws = sparse_counts(y, exposure, tau=0.3, gamma=1.2, alpha=0.8, seed=1).draws(draws=9)
    for rows in (y == 0, y > 0):
        assert_uniform((draws < rates).sum(axis=0)[rows], 9)


@pytest.mark.calibration
def test_full_bayes_is_calibrated(rng):
    exposure, ranks = np.geomspace(0.25, 4, 9), []
    for seed in range(300):
        rates = draw_rates(rng, 9, abs(rng.standard_cauchy()), 0.5 * 20 ** rng.random(), 0.5)
        y = rng.poisson(rates * exposure)

        def measures(own, y=y):
            return np.array([own[0], np.log(own).sum(), stats.poisson.logpmf(y, own * exposure).sum()])

        ranks.append((sparse_counts(y, exposure, seed=seed).draws(measures, draws=9) < measures(rates)).sum(axis=0))
    for own in np.transpose(ranks):
        assert_uniform(own, 9, tests=3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0, -1]}, "whole number .* 'y' is -1 in row 1"),
        ({"y": [0.5, 1]}, "whole number .* 'y' is 0.5 in row 0"),
        ({"y": [0, None]}, "missing, but 'y'"),
        ({"exposure": [1, 0]}, "above 0, but 'exposure' is 0 in row 1"),
        ({"exposure": [1, np.nan]}, "missing, but 'exposure'"),
        ({"exposure": -2}, "exposure=-2"),
        ({"method": "nuts"}, "method='nuts'"),
        ({"tau": 0}, "tau=0"),
        ({"gamma": 1e7}, "gamma=1"),
        ({"alpha": None}, "alpha=None"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(hsstan.InputError, match=message):
        sparse_counts(**{"y": [0, 2]} | arguments)


@needs_shared
def test_the_terrorism_counts():
    y = pd.read_csv(SHARED / "data" / "terrorism_counts.csv").set_index(["country_txt", "iyear"])["Freq"]
    fit = sparse_counts(y)
    assert fit.mean.sum() == pytest.approx(y.sum(), rel=0.01)
    assert not fit.signals[y == 0].any()
    assert fit.signals[y > 5].all()
    assert "Iraq, 2014" in str(fit)
