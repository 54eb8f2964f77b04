"""Each closed form against its check value, and against Monte Carlo with SciPy's densities."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from hsstan.deep import divergences
from hsstan.deep.compression import bits_needed
from hsstan.deep.layers import Layer
from hsstan.deep.likelihoods import Likelihood
from hsstan.deep.noise import Noise, needed_by
from hsstan.deep.scales import GroupLasso, HalfCauchy, Horseshoe
from hsstan.deep.weights import Factorized, OneFactor, Structured, Tied
from hsstan.families import Bernoulli, Categorical, Gaussian, Poisson, Quantile

DRAWS = 200_000


def log_normal(mean, sd):
    return {"mean": np.array([mean], float), "log_sd": np.log([sd])}


def assert_is_the_mean(value, draws):
    assert (np.abs(value - draws.mean(axis=0)) < 4 * draws.std(axis=0) / np.sqrt(len(draws)) + 1e-4).all()


def test_the_check_values():
    log_sd = np.log(0.5)
    assert_allclose(divergences.from_gamma(1.0, log_sd, 0.5, 0.0), 2.426790, rtol=1e-5)
    assert_allclose(divergences.from_gamma(-1.0, log_sd, 0.5, 0.0), 0.763436, rtol=1e-5)
    assert_allclose(divergences.from_half_cauchy(-1.0, log_sd, 1.0), 1.325089, rtol=1e-5)
    assert_allclose(divergences.from_log_uniform(np.array([-3.0, 0, 3])), [2.115590, 0.431239, 0.025420], rtol=1e-4)
    scales = {"own": log_normal(-6, 1), "global": log_normal(-10, 0.5)}
    assert_allclose(Horseshoe.probability_negligible(scales), 0.974642, rtol=1e-5)
    assert_allclose(
        np.exp(GroupLasso(10).log_penalty({"own": log_normal(np.log(1.25) - 0.125, 0.5)})), 2.966479, rtol=1e-5
    )


def log_ratio(rng, own, prior):
    law = stats.lognorm(np.exp(own["log_sd"][0]), scale=np.exp(own["mean"][0]))
    return law.logpdf(x := law.rvs(DRAWS, rng)) - prior(x)


def half_cauchy_log_ratio(rng, own, scale):
    """With the auxiliary variable, whose posterior is an inverse gamma."""
    law = stats.invgamma(1, scale=np.exp(np.exp(2 * own["log_sd"][0]) / 2 - own["mean"][0]) + scale**-2)
    auxiliary = law.rvs(DRAWS, rng)
    ratio = law.logpdf(auxiliary) - stats.invgamma.logpdf(auxiliary, 0.5, scale=scale**-2)
    return ratio + log_ratio(rng, own, lambda x: stats.invgamma.logpdf(x, 0.5, scale=1 / auxiliary))


def test_the_scales_match_monte_carlo(rng):
    params = {"own": log_normal(-1, 0.5), "global": log_normal(-3, 0.3), "slab": log_normal(0.5, 0.4)}
    slab = log_ratio(rng, params["slab"], stats.invgamma(2, scale=6).logpdf)
    both = half_cauchy_log_ratio(rng, params["own"], 1) + half_cauchy_log_ratio(rng, params["global"], 0.01)
    assert_is_the_mean(Horseshoe(0.01, regularized=True).divergence(params), both + slab)
    assert_is_the_mean(HalfCauchy(5).divergence(params), half_cauchy_log_ratio(rng, params["own"], 5))
    penalty = np.exp(GroupLasso(4).log_penalty(params)[0])
    assert_is_the_mean(
        GroupLasso(4).divergence(params), log_ratio(rng, params["own"], stats.gamma(2.5, scale=2 / penalty**2).logpdf)
    )


def test_the_jeffreys_fit_matches_monte_carlo(rng):
    """Its prior is improper, so only differences count. The published fit is good to 0.01 at each point."""
    log_alpha = np.array([-3.0, -1, 0, 3])
    exact = np.log(np.abs(1 + np.exp(log_alpha / 2) * rng.normal(size=(DRAWS, 1)))).mean(axis=0) - log_alpha / 2
    assert np.ptp(divergences.from_log_uniform(log_alpha) - exact) < 0.02


def dense_posterior(weights, own):
    """The covariance of a layer's weights, column by column, and then of its log squared scales."""
    (rows, columns), variance = own["mean"].shape, np.exp(2 * own["scales"]["own"]["log_sd"])
    if isinstance(weights, Structured):
        link = np.tanh(own["link"])
        g, psi = np.append(own["g"], link), np.append(np.exp(own["log_psi"]), 1 - link**2)
        order = np.arange(columns * (rows + 1)).reshape(columns, rows + 1)
        order = np.append(order[:, :-1], order[:, -1])
        return np.kron(np.diag(variance), np.diag(psi) + np.outer(g, g))[np.ix_(order, order)]
    factor = np.append(own.get("factor", np.zeros((rows, columns))).T, np.zeros(columns))
    return np.diag(np.append(np.exp(2 * own.get("log_sd", np.zeros((rows, columns)))).T, variance)) + np.outer(
        factor, factor
    )


@pytest.mark.parametrize(
    "weights", [Factorized(), Tied(), OneFactor(), Structured()], ids=lambda own: type(own).__name__
)
def test_a_layer_matches_draws_of_its_weights(rng, weights):
    layer, inputs = Layer(HalfCauchy(1), "units", weights), np.array([0.7, -1.2])
    own = jax.tree.map(lambda values: rng.normal(-0.4, 0.4, values.shape), layer.start(rng, 2, 2))
    scales = own["scales"]["own"]
    law = stats.multivariate_normal(np.append(own["mean"].T, scales["mean"]), dense_posterior(weights, own))
    beta, log_squares = np.split(draws := law.rvs(DRAWS, rng), [6], axis=1)
    marginal = stats.norm.logpdf(log_squares, scales["mean"], np.exp(scales["log_sd"])).sum(axis=1)
    assert_is_the_mean(
        jax.jit(weights.divergence)(own), law.logpdf(draws) - marginal - stats.norm.logpdf(beta).sum(axis=1)
    )

    rows = np.tile(inputs, (DRAWS, 1))
    pool = rng.normal(size=needed_by(lambda noise: layer(own, inputs[None], noise), DRAWS))
    found = np.asarray(jax.jit(lambda pool, rows: layer(own, rows, Noise(pool, DRAWS)))(pool, rows))
    expected = beta.reshape(-1, 2, 3) @ np.append(inputs, 1) * np.exp(log_squares / 2)
    assert_is_the_mean(0, np.hstack([found - expected, found**2 - expected**2]))


@pytest.mark.parametrize(
    "family",
    [Gaussian(), Quantile(0.8), Bernoulli(), Bernoulli(link="probit"), Poisson(), Categorical(classes="abc")],
    ids=str,
)
def test_training_uses_the_families_likelihoods(rng, family):
    """Up to a constant in y, and as expected over sigma."""
    y, own = np.array([0.0, 1, 1, 0]), jax.jit(Likelihood(family.likelihood, getattr(family, "q", 0.5)).__call__)
    found, expected = [], []
    for mean, sd in ((-1, 0.5), (0.5, 0.2)):
        eta, sigma = rng.normal(size=(4, family.n_predictors)), np.exp(rng.normal(mean, sd, DRAWS) / 2)
        found.append(own(y, eta, {"own": log_normal(mean, sd)}))
        expected.append(np.atleast_2d(family.log_likelihood(y, eta.squeeze(), {"sigma": sigma})))
    assert_is_the_mean(np.subtract(*found), np.subtract(*expected))


def test_bits_count_the_digits_that_the_variance_leaves(rng):
    variances = special.exp10(rng.uniform(-9, 1, 50))
    assert bits_needed(variances) == 4 + np.ceil(
        np.mean([sum(2 * v < 2.0**-t for t in range(1, 24)) for v in variances])
    )
