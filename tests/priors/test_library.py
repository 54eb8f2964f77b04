"""Each prior's densities and draws, against its paper's own construction and against closed forms."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import hsstan
from hsstan.priors import PRIORS, Prior
from hsstan.priors.laws import GammaPower
from hsstan.priors.tables import tabulate
from hsstan.resources import STAN
from tests import support, textbook

WITH_LOCALS = [prior for prior in textbook.SAMPLED_BY_STAN + textbook.TINY_SHAPES if prior.local_factors]
KAPPA = np.array([0.01, 0.2, 0.45, 0.8, 0.999])


def test_every_prior_is_public_and_has_a_stan_file():
    in_stan = set(PRIORS) - {hsstan.FunctionalHorseshoe.name}  # it has a sampler of its own
    assert in_stan == {folder.name for folder in (STAN / "priors").iterdir()}
    assert in_stan == {prior.name for prior in textbook.SAMPLED_BY_STAN}
    assert all(getattr(hsstan, prior.__name__) is prior for prior in PRIORS.values())


@pytest.mark.parametrize("prior", [*WITH_LOCALS, hsstan.DirichletLaplace(a=1e-6), hsstan.R2D2(a=1e4)], ids=repr)
def test_tabulated_quantiles_are_those_of_the_papers_construction(rng, prior):
    draws = textbook.draw_scales(rng, prior, 1_000_000, 1.0).log_local
    for score in (-3.5, -1, 0, 1, 2.5, 3.5):
        below = int((draws < tabulate(prior.local_law).at_score(score)).sum())
        assert stats.binomtest(below, len(draws), special.ndtr(score)).pvalue > 1e-5


@pytest.mark.parametrize("shape", [1e-9, 1e-4, 0.5, 3, 1e6])
def test_tables_are_good_to_four_digits(shape):
    law, scores = GammaPower(shape, 0.5, 3.0), np.linspace(-6, 6, 101)
    table = tabulate(law)
    log_g = 2 * (table.at_score(scores) - np.log(3))
    below = np.where(
        log_g < -600,
        np.exp(np.minimum(shape * log_g - special.gammaln(shape + 1), 0)),
        special.gammainc(shape, np.exp(log_g)),
    )
    assert_allclose(special.ndtri(below), scores, atol=1e-4)
    knots = table.centre + table.width * np.sinh(np.linspace(-table.reach, table.reach, len(table.log_density)))
    u = table.at_score(scores[np.abs(scores) < 3])
    assert_allclose(np.interp(u, knots, table.log_density), law.log_density(u), atol=1e-4)


def test_marginal_densities_have_their_closed_forms():
    t = np.array([0.001, 0.1, 1, 5, 25])
    horseshoe = np.exp(t**2 / 2) * special.exp1(t**2 / 2) / np.sqrt(2 * np.pi**3)
    assert_allclose(hsstan.Horseshoe().density(-t), horseshoe)
    assert_allclose(hsstan.InverseGammaGamma(a=0.5, b=0.5).density(t), horseshoe)
    assert_allclose(hsstan.Lasso().density([0, *t], tau=2), stats.laplace.pdf([0, *t], scale=2))
    assert_allclose(hsstan.Ridge().density(t, tau=3), stats.norm.pdf(t, scale=3))
    assert_allclose(hsstan.GeneralizedDoublePareto(alpha=3, eta=2).density(t), 0.75 * (1 + t / 2) ** -4.0)
    for a in (1e-4, 0.5):
        bessel = t ** ((a - 1) / 2) * special.kv(1 - a, np.sqrt(2 * t)) / (2 ** ((1 + a) / 2) * special.gamma(a))
        assert_allclose(hsstan.DirichletLaplace(a=a).density(t), bessel)
    assert hsstan.Horseshoe().density(0) == np.inf


def test_plain_horseshoe_tails():
    for beyond, share in ((1, 0.372), (10, 0.050)):
        tail = integrate.quad(lambda u: hsstan.Horseshoe().density(np.exp(u)) * np.exp(u), np.log(beyond), 30)[0]
        assert 2 * tail == pytest.approx(share, abs=1e-3)


@pytest.mark.parametrize(
    ("prior", "tau", "mean"),
    [
        (hsstan.Horseshoe(), 0.1, 1.114771),
        (hsstan.RegularizedHorseshoe(), 0.1, 0.937505),
        (hsstan.HorseshoePlus(), 1, 2.287729),
        (hsstan.Lasso(), 1, 2.025812),
        (hsstan.GeneralizedDoublePareto(), 1, 2.360217),
        (hsstan.DirichletLaplace(a=0.5), 1, 2.094723),
        (hsstan.InverseGammaGamma(a=0.01, b=0.51), 1, 0.462570),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_posterior_mean_after_an_observation_of_3(prior, tau, mean):
    """The tables are what the Gibbs sampler draws from."""
    scores = np.linspace(-8, 8, 200_001)
    log_slab = np.log(prior.slab.scale) if prior.slab else np.inf
    variance = textbook.Scales(tabulate(prior.local_law).at_score(scores), np.log(tau), log_slab).sd ** 2
    weights = stats.norm.pdf(scores) * stats.norm.pdf(3, scale=np.sqrt(1 + variance))
    assert np.average(3 * variance / (1 + variance), weights=weights) == pytest.approx(mean, abs=2e-5)


def test_shrinkage_densities_have_their_closed_forms():
    k, a = KAPPA, 0.3
    root = np.sqrt(k * (1 - k))
    assert_allclose(hsstan.Horseshoe().shrinkage_density(k, tau=a), a / (np.pi * root * (1 + (a**2 - 1) * k)))
    plus = a * np.log((1 - k) / (a**2 * k)) / (np.pi**2 * root * (1 - (1 + a**2) * k))
    assert_allclose(hsstan.HorseshoePlus().shrinkage_density(k, tau=a), plus)
    assert_allclose(hsstan.InverseGammaGamma(a=0.2, b=3).shrinkage_density(k), stats.beta.pdf(k, 3, 0.2))
    assert_allclose(hsstan.Lasso().shrinkage_density(k), np.exp(-(1 - k) / (2 * k)) / (2 * k**2))


@pytest.mark.parametrize("prior", WITH_LOCALS, ids=repr)
def test_shrinkage_densities_match_simulated_weights(rng, prior):
    log_local, log_slab = (
        textbook.draw_scales(rng, prior, 400_000, 1.0).log_local,
        np.log(prior.slab.scale) if prior.slab else np.inf,
    )
    kappa = 1 / (1 + textbook.Scales(log_local, np.log(0.7), log_slab).sd ** 2)
    grid = np.linspace(0.5, 0.9, 401)
    mass = integrate.simpson(prior.shrinkage_density(grid, tau=0.7), x=grid)
    assert stats.binomtest(int(((kappa > 0.5) & (kappa < 0.9)).sum()), len(kappa), mass).pvalue > 1e-4


def test_the_slab_bounds_the_shrinkage():
    assert hsstan.RegularizedHorseshoe().shrinkage_density([-1, 0.19, 1.5]).tolist() == [0, 0, 0]


@pytest.mark.parametrize("prior", textbook.SAMPLED_BY_STAN, ids=repr)
def test_draws_of_the_number_of_non_zeros(rng, prior):
    n, p = 30, 12
    variances = [textbook.draw_scales(rng, prior, p, prior.resolve_global_scale(n, p)).sd ** 2 for _ in range(3000)]
    expected = (1 - 1 / (1 + n * np.array(variances))).sum(axis=1)
    assert stats.ks_2samp(prior.draw_nonzero(n, p, draws=3000, seed=1), expected).pvalue > 1e-4


def test_the_horseshoe_expects_what_it_was_told_to():
    prior = hsstan.Horseshoe(expected_nonzero=5)
    draws = prior.draw_nonzero(200, 1000, tau=prior.resolve_global_scale(200, 1000), seed=1)
    assert stats.ttest_1samp(draws, 5).pvalue > 1e-3


def test_r2d2_puts_a_beta_prior_on_r_squared(rng):
    prior, p = hsstan.R2D2(a=0.3, b=2), 5
    r2, shares = rng.beta(p * prior.a, prior.b, 50_000), rng.dirichlet([prior.a] * p, 50_000)[:, 0]
    paper = rng.exponential(2, 50_000) * shares * r2 / (1 - r2) / 2
    own = sum(tabulate(law).at_score(rng.normal(size=50_000)) for law in (prior.local_law, prior.global_law))
    assert stats.ks_2samp(np.log(paper), 2 * own).pvalue > 1e-3


def test_default_shapes_follow_the_data():
    assert hsstan.DirichletLaplace().for_data(50, 200).a == 1 / 200
    assert vars(hsstan.InverseGammaGamma().for_data(50, 200)) == {"a": 1 / 200, "b": 0.505}
    assert hsstan.R2D2().for_data(50, 200).a == pytest.approx(1 / (10 * np.log(50)))
    assert hsstan.R2D2(a=2).for_data(50, 200).a == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hsstan.DirichletLaplace().density(1), r"Give a=, or call \.for_data"),
        (lambda: hsstan.Ridge().shrinkage_density(0.5), "has no density"),
        (lambda: hsstan.Lasso().density(1, tau=0), "tau=0"),
        (lambda: hsstan.Lasso(rate=-1), "rate=-1"),
        (lambda: hsstan.Lasso(shape=None), "shape=None"),
        (lambda: hsstan.R2D2(a=1e-30), "give a value from"),
        (lambda: hsstan.GeneralizedDoublePareto(alpha=float("nan")), "alpha=nan"),
        (lambda: hsstan.Horseshoe().draw_nonzero(100, 0), "p=0"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(hsstan.InputError, match=message):
        call()


def test_a_new_prior_needs_no_change_to_a_sampler(monkeypatch, small):
    monkeypatch.setattr("hsstan.priors.base.PRIORS", {})
    monkeypatch.setattr("hsstan.engines.regression.regression_code", lambda problem: "")

    @dataclass(frozen=True, kw_only=True)
    class StudentT(Prior):
        name = "student_t"
        local_factors = (GammaPower(2.0, -0.5, 2**0.5),)

    assert_allclose(StudentT().density([0, 2]), stats.t.pdf([0, 2], 4))
    assert support.fit("y ~ .", small, prior=StudentT(), method="gibbs").summary().loc["x1", "lower"] > 1.5
