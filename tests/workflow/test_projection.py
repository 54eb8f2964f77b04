"""The projection of single draws, against exact values and against maximum likelihood on simulated responses."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import hsstan
from hsstan.workflow.projection import Basis, Projector, condensed, solve
from hsstan.workflow.search import Terms, _Search, forward_search
from hsstan.workflow.targets import target_of
from tests.studies import LEFT, NAMES, OPTIONS, study

EVERY = [*NAMES, "gaussian", "bernoulli"]
NARROW = hsstan.BasePriors(intercept_scale=0.3, free_scale=0.5, sigma_scale=0.5)


def prior_record(name, right="free(a + b + c)", draws=10, n=60, **options):
    """Prior draws are as good as any to project, and need no sampler."""
    data = study({"gaussian": "student_t", "bernoulli": "probit"}.get(name, name), n)
    data = data.join(
        data.a.to_frame().assign(**{f"x{j}": np.sin(j * data.a) + data.c / j for j in range(1, 9)}).iloc[:, 1:]
    )
    formula, family = f"{LEFT.get(name, 'y')} ~ {right}", OPTIONS.get(name, name)
    return hsstan.prior_predictive(
        formula, data, family=family, base_priors=NARROW, draws=draws, seed=1, **options
    )._record


def test_the_check_values_hold():
    X = np.array([[1, 0.5], [0, 1], [1, 1], [-1, 0.5]])
    eta, length = (X @ [2, 0.5])[None, None], np.linalg.norm(X[:, 0])
    weights, own = np.ones(len(X)), {"sigma": np.ones(1)}
    basis = Basis(X[:, :1] / length, weights, np.eye(1) / length)
    gaussian, logit = (
        target_of(family, weights, weights, eta, 0 * eta, own) for family in (hsstan.Gaussian(), hsstan.Bernoulli())
    )
    found = solve(gaussian, basis)
    assert found.coefficients / length == pytest.approx(2.166667, abs=1e-6)
    assert gaussian.parameters(found.eta, found.extra, own)["sigma"] ** 2 == pytest.approx(1.135417, abs=1e-6)
    assert gaussian.divergence(found.loss) / len(X) == pytest.approx(0.063500, abs=1e-6)
    assert solve(logit, basis).coefficients / length == pytest.approx(2.127860, abs=1e-6)


@pytest.mark.parametrize("name", EVERY)
def test_projecting_onto_every_column_returns_the_draws(rng, name):
    extra = "" if name == "categorical" else " + offset(x1)"
    record = prior_record(name, "free(a + b + c)" + extra, weights=rng.uniform(0.5, 1.5, 60))
    for variable, values in Projector(record).onto(np.arange(3)).posterior.items():
        assert_allclose(values, record.posterior[variable], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", EVERY)
def test_the_projection_fits_responses_from_the_draw_as_well_as_any_parameters(rng, name):
    """That is what it means to minimise the Kullback-Leibler divergence."""
    record, copies = prior_record(name, n=30), 600
    family, X = record.model.family, np.tile(record.X, (copies, 1))
    chosen = {
        "beta": [0.4, -0.8, 0.6],
        "sigma": 0.6,
        "nu": 4.0,
        "shape": 1.8,
        "baseline": np.linspace(0.8, 1.3, len(getattr(family, "knots", ""))),
    }
    for variable in chosen.keys() & record.posterior.keys():
        record.posterior[variable][:] = (
            np.outer(chosen[variable], [1, 0, -1]) if family.predictors else chosen[variable]
        )
    if name == "ordinal":
        record.posterior["thresholds"][:] = 0.5, 1.5, 3
    else:
        record.posterior["intercept"][:] = -np.dot(X.mean(axis=0), record.posterior["beta"][0, 0]) - 7 * (
            name == "weibull"
        )
    truth, found = (
        {key: values[0, 0] for key, values in own.posterior.items()}
        for own in (record, Projector(record).onto(np.arange(2)))
    )

    def eta(own):
        return X[:, : len(own["beta"])] @ own["beta"] + own.get("intercept", 0)

    totals = np.tile(record.y.reshape(30, -1)[:, -1], copies)
    y = family.draw(rng, eta(truth), truth | {"total": totals})
    if name in ("weibull", "cox"):
        last = record.y[record.y[:, 1] == 1, 0].max()
        y = np.c_[np.minimum(y, last), y < last]
    y = np.c_[y, totals] if name == "binomial" else y
    free = [key for key in found if key != "nu"]
    sizes = np.cumsum([np.size(found[key]) for key in free])

    def loss(change):
        steps = dict(zip(free, np.split(change, sizes), strict=False))
        moved = {key: found[key] + steps[key].reshape(np.shape(found[key])) for key in free}
        with np.errstate(all="ignore"):
            return np.nan_to_num(-family.log_likelihood(y, eta(moved), found | moved).mean(), nan=99)

    lost = loss(np.zeros(sizes[-1])) + family.log_likelihood(y, eta(truth), truth).mean()
    shortfall = loss(np.zeros(sizes[-1])) - optimize.minimize(loss, np.zeros(sizes[-1]), tol=1e-3).fun
    assert lost > 0.02
    assert shortfall < 0.03 * lost


@pytest.mark.parametrize(
    "name", ["gaussian", "bernoulli", "quantile", "negative_binomial", "ordinal", "categorical", "cox"]
)
def test_the_search_equals_fitting_every_candidate(name):
    right = "free(a) + " + " + ".join(f"x{j}" for j in range(1, 7)) + " + C(a > 5):C(b) + poly(c, 2)"
    record = prior_record(
        name, right, draws=100, prior=hsstan.RegularizedHorseshoe(global_scale=1, slab_scale=0.3, slab_df=50)
    )
    terms, ranking = Terms.of(record.model), []
    search = _Search(np.random.default_rng(5), record, terms, np.arange(8), 20)
    while len(ranking) < 5:
        left = [term for term in range(8) if term not in ranking]
        divergences = [search.shares @ search.target.divergence(search.fit([*ranking, term])[1].loss) for term in left]
        ranking.append(left[np.argmin(divergences)])
    assert forward_search([record], terms, 5, seed=5) == ranking


def test_copies_of_a_column_share_its_effect():
    record = prior_record("bernoulli", "a + I(2 * a) + c")
    found = Projector(record).onto(np.arange(3)).posterior["beta"]
    assert_allclose(found[..., 0], 2 * found[..., 1], atol=1e-6)
    assert_allclose(found[..., :2] @ [1, 2], record.posterior["beta"][..., :2] @ [1, 2], atol=1e-5)


@pytest.mark.parametrize("name", ["gaussian", "student_t"])
def test_condensed_rows_project_as_the_rows_do(rng, name):
    right = "free(a) + b + c + x1 + x2 + I(x1 - x2) + I(1e6 + x3) + offset(x4)"
    record = prior_record(name, right, weights=rng.uniform(0.1, 3, 60))
    record = replace(record, X=np.where(np.arange(7) == 2, 0.3, record.X))  # as in a fold
    assert len(condensed(record).y) == 14
    for columns in ([0], [0, 2, 6], [1, 3, 4, 5]):
        found = Projector(record).onto(np.array(columns)).posterior
        whole = Projector(replace(record, X=sparse.csc_array(record.X))).onto(np.array(columns)).posterior
        for variable, values in whole.items():
            assert_allclose(found[variable], values, rtol=1e-6, atol=1e-8)
