"""Simulation-based calibration (Talts et al. 2018): the truth ranks uniformly among the posterior draws."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

import hsstan
from hsstan.engines import regression
from hsstan.engines.cmdstan.programs import Marginal
from hsstan.engines.plan import Plan
from hsstan.engines.problem import Group
from hsstan.engines.report import Conversion
from hsstan.engines.venue import Venue
from hsstan.families import Survival
from tests import likelihoods, textbook
from tests.support import name_of, problem_of

N, FREE, SHRUNK, RANKED, THIN = 30, 1, 6, 39, 15
TOTALS = np.arange(N) % 6.0
DEFAULT = hsstan.RegularizedHorseshoe()


def simulate(rng, family, prior, grouped):
    """A problem, and the truth as a sampler would report it. ``grouped`` adds group effects and a bundle."""
    X = rng.normal(size=(N, FREE + SHRUNK)) + rng.normal(size=(N, 1))
    X[:, 2] = -X[:, 1] + 0.1 * rng.normal(size=N)  # near twins
    problem = problem_of(X, np.zeros(N), family, prior, FREE, 0.3 * rng.normal(size=N) * (not family.predictors))
    base, K = problem.base, problem.n_predictors
    sigma = base.sigma_scale * abs(rng.standard_t(3)) if family.has_sigma else 1.0
    scales = textbook.draw_scales(rng, prior, K * SHRUNK, problem.global_scale * sigma)
    sds, groups = np.hstack([np.full((K, FREE), base.free_scale), scales.sd.reshape(K, -1)]), []
    if grouped:
        Z, sds[:, -2:] = np.column_stack([np.ones(N), X[:, 0]]), sds[0, -1]
        both = Group(Z, np.arange(N) % 4, 4, (2,)), Group(Z[:, :1], np.arange(N) // 5, 6, (1,))
        problem, groups = replace(problem, groups=both, bundles=(np.arange(SHRUNK)[-2:],)), both
    ordinal_intercept, extra = likelihoods.draw_extra(rng, family, base.intercept_scale)
    intercept = problem.intercept_location + base.intercept_scale * rng.standard_t(3, K)
    truth = {"intercept": intercept if family.has_intercept else ordinal_intercept, "beta": rng.normal(0, sds)}
    truth |= {"tau": np.exp(scales.log_tau), "sigma": sigma} | family.parameters(extra)
    for number, group in enumerate(groups):
        size, cor = group.Z.shape[1], rng.uniform(-1, 1, K)
        unit = np.array([[[1, 0], [own, np.sqrt(1 - own**2)]] for own in cor])[:, :size, :size]
        root = base.group_scale * np.abs(rng.standard_t(3, (K, size, 1))) * unit
        truth |= {f"effects{number}": root @ rng.normal(size=(K, size, group.n_levels)), f"root{number}": root[:, -1]}
    y = family.draw(rng, linear_predictor(problem, truth), truth | {"total": TOTALS})
    if isinstance(family, Survival):
        censored = rng.choice(likelihoods.VISITS[1:], N)
        y = likelihoods.survival_response(family, np.minimum(y, censored), y < censored)
    return replace(problem, y=np.column_stack([y, TOTALS]) if family.name == "binomial" else y), truth


def as_drawn(draws):
    found = {"intercept": draws.intercept, "beta": draws.beta} | draws.parameters
    for number, group in enumerate(draws.groups):
        found |= {f"effects{number}": group.effects, f"root{number}": group.root[:, :, -1]}
    return found


def linear_predictor(problem, draw):
    eta = problem.offset + draw["intercept"][:, None] + draw["beta"] @ problem.X.T
    for number, group in enumerate(problem.groups):
        eta = eta + (draw[f"effects{number}"][..., group.codes] * group.Z.T).sum(axis=1)
    return eta.T if problem.family.predictors else eta[0]


def quantities(problem, draw):
    beta = draw["beta"][-1]
    found = {"free": beta[0], "twin": beta[1], "shrunk": beta[-1], "size of shrunk": abs(beta[-1])}
    found |= {name: np.ravel(value)[0] for name, value in draw.items() if name not in ("beta", "slab")}
    rows = problem.family.log_likelihood(problem.y, linear_predictor(problem, draw), draw)
    return found | {"log likelihood": rows.sum()}


def is_usable(problem):
    """A choice by the data alone keeps calibration. fit() refuses the rest, or rounding has spoiled them."""
    y = problem.y.reshape(N, -1)
    if problem.family.has_sigma:
        return True
    fine = np.ptp(y[:, 0]) > 0 and y.max() < 1e9 and y[:, :2].any(axis=0).all()
    return fine and (y[:, 0].min() > 1e-100 or problem.family.name not in ("gamma", "weibull", "cox"))


def p_values(family, prior, repeats, method="nuts", spoil=lambda problem: problem, *, grouped=False, simulate=simulate):
    """Chi-square tests of the ranks, in ten bins."""
    rng, ranks = np.random.default_rng(0), []
    while len(ranks) < repeats:
        problem, truth = simulate(rng, family, prior, grouped)
        if not is_usable(problem):
            continue
        plan, terms = Plan(chains=1, draws=RANKED * THIN, min_ess=50, seed=len(ranks), cores=1), truth["beta"].ravel()
        with threadpool_limits(1):
            sampled = regression.sample_regression(
                spoil(problem), method, Conversion(as_drawn), list(map(str, terms)), plan, Venue()
            )
        kept = [{name: x[0, at] for name, x in sampled.run.posterior.items()} for at in range(0, RANKED * THIN, THIN)]
        table = pd.DataFrame([quantities(problem, draw) for draw in kept])
        ranks.append((table < pd.Series(quantities(problem, truth))[table.columns]).sum())
    counts = {name: np.bincount(column // 4, minlength=10) for name, column in pd.DataFrame(ranks).items()}
    return {name: round(float(stats.chisquare(own).pvalue), 5) for name, own in counts.items()}


def assert_calibrated(monkeypatch, program, prior, repeats):
    choose = regression.choose_programs

    def only(problem, pilot, grain):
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
@pytest.mark.parametrize("family", textbook.GIBBS_FAMILIES[:3], ids=lambda family: family.likelihood)
def test_long_calibration_of_gibbs(family, prior):
    found = p_values(family, prior, 400, "gibbs")
    print(found)
    assert min(found.values()) > 0.01 / 66  # 1% over its 66 tests


@pytest.mark.calibration
@pytest.mark.parametrize(
    ("family", "method", "grouped"),
    [(family, "nuts", False) for family in likelihoods.FAMILIES]
    + [(family, "gibbs", False) for family in textbook.GIBBS_FAMILIES[3:]]
    + [(hsstan.Gaussian(), "nuts", True), (hsstan.Bernoulli(), "nuts", True)],
    ids=name_of,
)
def test_long_calibration_of_each_family(family, method, grouped):
    found = p_values(family, DEFAULT, 300, method, grouped=grouped)
    print(found)
    assert min(found.values()) > 0.01 / 150  # 1% over about 150 tests


def test_short_calibration_of_gibbs():
    assert min(p_values(hsstan.Gaussian(), hsstan.RegularizedHorseshoe(), 50, "gibbs").values()) > 0.01 / 66


def test_short_calibration(monkeypatch):
    assert_calibrated(monkeypatch, "gaussian", hsstan.RegularizedHorseshoe(), repeats=50)


def test_calibration_catches_a_sampler_that_ignores_the_data():
    family, prior, rng = hsstan.Bernoulli(), hsstan.RegularizedHorseshoe(), np.random.default_rng(1)
    found = p_values(family, prior, 50, spoil=lambda problem: replace(problem, y=rng.permutation(problem.y)))
    assert found["log likelihood"] < 0.01 / 69
