"""Simulation-based calibration (Talts et al. 2018): the truth ranks uniformly among the posterior draws."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

import hsstan
from hsstan.engines import regression
from hsstan.engines.cmdstan.programs import Marginal
from hsstan.engines.rounds import Plan
from hsstan.progress import Progress
from tests import textbook
from tests.support import problem_of

N, FREE, SHRUNK, RANKED, THIN = 30, 1, 6, 39, 15
QUANTITIES = ["intercept", "free", "twin", "shrunk", "size of shrunk", "tau", "log likelihood", "sigma"]


def simulate(rng, family, prior):
    X = rng.normal(size=(N, FREE + SHRUNK)) + rng.normal(size=(N, 1))
    X[:, 2] = -X[:, 1] + 0.1 * rng.normal(size=N)  # near twins
    problem = problem_of(X, np.zeros(N), family, prior, n_free=FREE, offset=0.3 * rng.normal(size=N))
    base = problem.base
    sigma = base.sigma_scale * abs(rng.standard_t(3)) if family.has_sigma else 1.0
    scales = textbook.draw_scales(rng, prior, SHRUNK, problem.global_scale * sigma)
    beta, tau = rng.normal(0, np.append([base.free_scale] * FREE, scales.sd)), np.exp(scales.log_tau)
    intercept = problem.intercept_location + base.intercept_scale * rng.standard_t(3)
    y = family.draw(rng, problem.offset + intercept + problem.X @ beta, sigma)
    return replace(problem, y=y), {"intercept": intercept, "beta": beta, "tau": tau, "sigma": sigma}


def quantities(problem, intercept, beta, tau, sigma=1.0, slab=None):
    fit = problem.family.log_likelihood(problem.y, problem.offset + intercept + problem.X @ beta, sigma).sum()
    values = [intercept, beta[0], beta[1], beta[-1], abs(beta[-1]), tau, fit, sigma]
    return np.array(values if problem.family.has_sigma else values[:-1])


def p_values(family, prior, repeats, method="nuts", spoil=lambda problem: problem):
    """Chi-square tests of the ranks, in ten bins."""
    rng, ranks = np.random.default_rng(0), []
    while len(ranks) < repeats:
        problem, truth = simulate(rng, family, prior)
        if np.ptp(problem.y) == 0:  # fit() refuses these, and a choice by the data alone keeps calibration
            continue
        plan = Plan(chains=1, draws=RANKED * THIN, min_ess=50, seed=len(ranks), cores=1)
        with threadpool_limits(1):
            run, *_ = regression.sample_regression(
                spoil(problem),
                method,
                lambda intercept, beta, scales: {"intercept": intercept, "beta": beta} | scales,
                list("abcdefg"),
                plan,
                Progress(enabled=False),
            )
        kept = ({name: x[0, draw] for name, x in run.posterior.items()} for draw in range(0, RANKED * THIN, THIN))
        ranks.append(sum(quantities(problem, **draw) < quantities(problem, **truth) for draw in kept))
    counts = [np.bincount(column // 4, minlength=10) for column in np.transpose(ranks)]
    return dict(zip(QUANTITIES, stats.chisquare(counts, axis=1).pvalue.round(4).tolist(), strict=False))


def assert_calibrated(monkeypatch, program, prior, repeats):
    choose = regression.choose_programs

    def only(problem, pilot):
        with monkeypatch.context() as patch:
            patch.setattr(regression, "_EASY_STEPS", math.inf)
            return [(Marginal(problem, pilot), math.inf)] if program == "marginal" else choose(problem, pilot)

    monkeypatch.setattr(regression, "choose_programs", only)
    found = p_values(hsstan.Bernoulli() if program == "bernoulli" else hsstan.Gaussian(), prior, repeats)
    print(found)
    assert min(found.values()) > 0.01 / 69  # 1% over the 69 tests of the long run


@pytest.mark.calibration
@pytest.mark.parametrize(
    "prior", [hsstan.RegularizedHorseshoe(), hsstan.Horseshoe(), hsstan.HorseshoePlus()], ids=lambda prior: prior.name
)
@pytest.mark.parametrize("program", ["gaussian", "bernoulli", "marginal"])
def test_long_calibration(monkeypatch, program, prior):
    assert_calibrated(monkeypatch, program, prior, repeats=400)


@pytest.mark.calibration
@pytest.mark.parametrize(
    "prior", [hsstan.RegularizedHorseshoe(), hsstan.R2D2(a=0.3, b=2), hsstan.Ridge()], ids=lambda prior: prior.name
)
@pytest.mark.parametrize("family", textbook.FAMILIES, ids=lambda family: family.likelihood)
def test_long_calibration_of_gibbs(family, prior):
    found = p_values(family, prior, 400, "gibbs")
    print(found)
    assert min(found.values()) > 0.01 / 66  # 1% over its 66 tests


def test_short_calibration_of_gibbs():
    assert min(p_values(hsstan.Gaussian(), hsstan.RegularizedHorseshoe(), 50, "gibbs").values()) > 0.01 / 66


def test_short_calibration(monkeypatch):
    assert_calibrated(monkeypatch, "gaussian", hsstan.RegularizedHorseshoe(), repeats=50)


def test_calibration_catches_a_sampler_that_ignores_the_data():
    family, prior, rng = hsstan.Bernoulli(), hsstan.RegularizedHorseshoe(), np.random.default_rng(1)
    found = p_values(family, prior, 50, spoil=lambda problem: replace(problem, y=rng.permutation(problem.y)))
    assert found["log likelihood"] < 0.01 / 69
