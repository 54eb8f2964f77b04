"""Posteriors and moments that are known by quadrature or in closed form."""

import os

import arviz as az
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import hsstan
from hsstan.engines.gibbs.rows import log_normal_cdf, normal_above, polya_gamma
from hsstan.engines.gibbs.setup import build_target
from hsstan.engines.gibbs.sweep import Trace, run_sweeps
from hsstan.engines.gibbs.target import NO_SLAB, Chain
from hsstan.engines.gibbs.tuning import initial_tuning
from hsstan.engines.problem import Problem
from tests.support import python

X0, Y0 = np.array([[1, 0.5], [0, 1], [1, 1], [-1, 0.5]]), np.array([2, 0.3, 2.5, -1.8])
SWEEPS = 100_000


@numba.njit
def latent_draws(rng, eta, cut, count):
    values = np.empty((2, count))
    for i in range(count):
        values[0, i], values[1, i] = polya_gamma(rng, eta), normal_above(rng, cut)
    return values, log_normal_cdf(cut)


def sample(X, y, family, prior, *, tau=1.0, log_slab=NO_SLAB, learn_sigma=False):
    """With no intercept and no centring, and with tau a fixed multiple of sigma, whose prior is flat."""
    base, p = hsstan.BasePriors(intercept_scale=1e-9, sigma_scale=1e9), X.shape[1]
    target = build_target(
        Problem(X, np.zeros(p, bool), y, 0 * y, np.ones(len(y)), family, prior, base, tau, np.zeros(1))
    )[0]
    target = target._replace(global_law=target.global_law._replace(quantiles=np.empty(0)))
    tuning = initial_tuning(target)._replace(cut=1.0, rates=np.full(p + 1, 0.5), effort=1.0)
    if not learn_sigma:
        tuning = tuning._replace(moves=np.empty((0, 4)), steps=np.empty(0))
    tuning.steps[:] = 0.6
    log_scales = np.array([np.log(tau), log_slab, 0])
    chain = Chain(np.zeros(p + 1), np.zeros(p + 1), np.ones(p + 1), log_scales, np.zeros(len(target.y)))
    trace = Trace(np.empty((SWEEPS, p + 1)), np.empty((SWEEPS, p + 1)), np.empty((SWEEPS, 3)))
    run_sweeps(np.random.default_rng(1), target, chain, tuning, 0.0, 0, SWEEPS, 1, trace)
    return trace.beta[100:, :-1], np.exp(trace.log_scales[100:, 2])


def assert_means(draws, expected):
    for column, value in zip(draws.T, expected, strict=True):
        error = az.mcse(column[None]).item()
        assert error < 0.015
        assert abs(column.mean() - value) < 4 * error


def test_the_horseshoe_with_a_known_sigma():
    assert_means(sample(X0, Y0, hsstan.Gaussian(), hsstan.Horseshoe())[0], [1.722403, 0.221696])


def test_the_horseshoe_with_an_unknown_sigma():
    beta, sigma = sample(X0, Y0, hsstan.Gaussian(), hsstan.Horseshoe(), learn_sigma=True)
    weights = (1 / sigma / np.mean(1 / sigma))[:, None]  # from a flat prior to 1 / sigma
    assert_means(weights * (beta - [1.935272, 0.240039]), [0, 0])


@pytest.mark.parametrize(("link", "mean"), [("logit", 0.848036), ("probit", 0.622068)])
def test_the_horseshoe_for_a_binary_response(link, mean):
    x, y = np.array([[-2, -1, -0.5, 0.5, 1, 2]]).T, np.array([0.0, 0, 1, 0, 1, 1])
    assert_means(sample(x, y, hsstan.Bernoulli(link=link), hsstan.Horseshoe())[0], [mean])


@pytest.mark.parametrize(
    ("prior", "options", "mean"),
    [
        (hsstan.RegularizedHorseshoe(), {"tau": 0.1, "log_slab": np.log(2)}, 0.937505),
        (hsstan.HorseshoePlus(), {}, 2.287729),
        (hsstan.Lasso(), {}, 2.025812),
        (hsstan.GeneralizedDoublePareto(), {}, 2.360217),
        (hsstan.DirichletLaplace(a=0.5), {}, 2.094723),
        (hsstan.InverseGammaGamma(a=0.01, b=0.51), {}, 0.462570),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_one_observation_of_3(prior, options, mean):
    assert_means(sample(np.ones((1, 1)), np.array([3.0]), hsstan.Gaussian(), prior, **options)[0], [mean])


@pytest.mark.parametrize("eta", [0, 1e-3, 2, -3.1, 3.2, 12, 3000])
def test_polya_gamma_has_its_laplace_transform(rng, eta):
    draws = latent_draws(rng, float(eta), 0.0, 400_000)[0][0]
    for t in np.array([0.3, 1, 4]) / draws.mean():
        log_cosh = np.logaddexp(*np.outer([1, -1], [eta / 2, np.sqrt(eta**2 / 4 + t / 2)]))
        assert stats.ttest_1samp(np.exp(-t * draws), np.exp(log_cosh[0] - log_cosh[1])).pvalue > 1e-4
    if eta == 2:
        assert_allclose([draws.mean(), draws.var()], [0.190399, 0.021351], rtol=0.02)


@pytest.mark.parametrize("cut", [-200, -36, -34, -3, -0.21, -0.19, 1, 8, 200])
def test_the_normal_tail(rng, cut):
    (_, draws), log_cdf = latent_draws(rng, 0.0, float(cut), 50_000)
    assert stats.kstest(draws, stats.truncnorm(cut, np.inf).cdf).pvalue > 1e-4
    assert log_cdf == pytest.approx(special.log_ndtr(cut), abs=1e-7)
    if cut == 8:
        assert_means(draws[:, None], [8.121368])


@pytest.mark.long
def test_a_seed_repeats_whether_the_kernels_are_fresh_or_cached(tmp_path):
    code = (
        "import hsstan; data = hsstan.datasets.load('diabetes');"
        "print(hsstan.fit('y ~ .', data, method='gibbs', draws=50, seed=1).summary()['mean'].tolist())"
    )
    fresh, cached = (python(code, env=os.environ | {"HSSTAN_CACHE": str(tmp_path)}) for _ in range(2))
    assert fresh == cached


@pytest.mark.long
def test_code_that_is_compiled_after_fresh_kernels_does_not_link_to_their_copies(tmp_path):
    code = (
        "import hsstan, numba, numpy; from hsstan.engines.gibbs.rows import normal_above;"
        "hsstan.fit('y ~ .', hsstan.datasets.load('diabetes'), method='gibbs', draws=50);"
        "print(numba.njit(lambda rng: normal_above(rng, 5.0))(numpy.random.default_rng(1)))"
    )
    assert 5 < float(python(code, env=os.environ | {"HSSTAN_CACHE": str(tmp_path)})) < 10
