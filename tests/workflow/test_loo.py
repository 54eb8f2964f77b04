import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hsstan
from hsstan.importance import smooth
from hsstan.workflow import integrated, loo
from hsstan.workflow.scores import Scorer, Scores
from tests.support import fit, held_out_density, markers, mixed_study


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_good_rows_equal_arviz(binary_fit):
    found, expected = binary_fit.loo(), az.loo(binary_fit.to_arviz(), pointwise=True, reff=1)
    good = (found.methods == "psis").to_numpy()
    theirs = expected.loo_i if az.__version__.startswith("0.") else expected.elpd_i
    assert good[np.asarray(expected.pareto_k) < 0.3].all()
    assert_allclose(found.pointwise[good], theirs[good], atol=1e-3)
    # ArviZ's versions differ in the tail's length.
    assert np.corrcoef(found.pareto_k[good], expected.pareto_k[good])[0, 1] > 0.98
    assert (found.elpd, found.se) == pytest.approx((found.pointwise.sum(), expected.se), rel=0.01)


@pytest.mark.parametrize("binary", [pytest.param(False, marks=pytest.mark.long), True])
def test_a_wide_fit_matches_refitting_every_row(binary):
    data = markers(n=24, p=40).drop(columns=["age", "sex"])
    data = data.assign(y=1 * (data.y > data.y.median())) if binary else data
    result = fit("y ~ .", data, method="gibbs")
    refits = (fit("y ~ .", data.drop(row), method="gibbs", chains=2, min_ess=100) for row in data.index)
    exact = np.concatenate(
        [held_out_density(own, data.loc[[row]]) for own, row in zip(refits, data.index, strict=True)]
    )
    found = result.loo()
    assert (found.methods != "psis").sum() > 10
    assert found.pareto_k.max() <= 0.7
    assert found.elpd == pytest.approx(exact.sum(), abs=1)
    assert_allclose(found.pointwise, exact, atol=0.5)


@pytest.mark.parametrize("products", [2e7, 1e3])
@pytest.mark.parametrize(
    ("formula", "prior"),
    [
        ("y ~ free(x) + noise + room + offset(x) + (1 | rater)", None),
        ("y ~ x + grouped(room) + noise", None),
        ("y ~ x + room + noise", hsstan.Ridge()),
    ],
)
def test_integrating_changes_nothing_where_importance_sampling_is_sound(monkeypatch, rng, formula, prior, products):
    monkeypatch.setattr(integrated, "_PRODUCTS", products)
    data = mixed_study(n=150).assign(w=rng.uniform(0.3, 2, 150))
    result = fit(formula, data.assign(y=1000 * data.y), weights="w", prior=prior, method="gibbs" if prior else "auto")
    draws, log_ratios = integrated.integrated_draws(rng, result._record)
    found, plain = draws.averaged(smooth(log_ratios)[0]), Scorer.of(result._record).all_draws(*[result._record] * 2)
    log_weights, k = smooth(-data.w.to_numpy() * plain.log_density)
    each, plain, sound = plain.log_density, plain.averaged(log_weights), k < 0.5
    # The Monte Carlo error of the difference, where one side has half of the draws.
    error = np.sqrt(3 * (np.exp(2 * log_weights) * np.expm1(each - plain.log_density) ** 2).sum(axis=0))
    assert sound.sum() > 130
    assert (np.abs(found.log_density - plain.log_density) < 4 * error)[sound].all()
    assert (data.w * (found.log_density - plain.log_density))[sound].sum() == pytest.approx(0, abs=0.5)
    assert_allclose(found.prediction[sound], plain.prediction[sound], atol=150)


@pytest.mark.parametrize("shape", [(7, 3), (4, 9)])
def test_the_ridge_formula_equals_conditioning(rng, shape):
    B, y = rng.normal(size=shape), rng.normal(size=shape[0])
    covariance = np.eye(len(B)) + B @ B.T
    slopes = np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    expected = [[y[0] - slopes @ y[1:]], [covariance[0, 0] - slopes @ covariance[1:, 0]]]
    assert_allclose(np.array(integrated._ridge_loo(B, y))[:, :1], expected)


def test_densities_are_in_the_responses_units_and_the_datas_order(small):
    data = small.assign(x6=small.x6.where(small.index != 3)).set_axis([f"p{row}" for row in range(100)])
    first = fit("y ~ .", data, missing="drop", draws=4000).loo()
    second = fit("y ~ .", data.assign(y=1000 * data.y + 1e9)[::-1], missing="drop", draws=4000).loo()
    assert second.pointwise.index.tolist() == data.index.drop("p3")[::-1].tolist()
    assert_allclose(second.pointwise[::-1] + np.log(1000), first.pointwise, atol=0.1)


def test_a_row_with_a_level_of_its_own_is_refitted(rng):
    data = pd.DataFrame({"x": rng.normal(size=40), "g": [*"abc" * 13, "d"]})
    data = data.assign(y=rng.poisson(np.exp(3 + 0.3 * data.x + 2 * (data.g == "d"))))
    result = fit("y ~ x + g", data, family="poisson")
    with pytest.warns(hsstan.ConvergenceWarning, match="probably too high"):
        unrepaired = result.loo(refits=0)
    assert (unrepaired.methods[39], result.loo().methods[39]) == ("unreliable", "refit")
    assert "UNRELIABLE" in repr(unrepaired)
    assert result.loo().pointwise[39] < unrepaired.pointwise[39] - 20


def test_such_a_row_is_caught_whatever_its_draws_make_of_k(rng):
    log_density = -0.5 * rng.normal(size=(4000, 200)) ** 2
    found = loo._Estimates([(Scores(log_density, log_density), -log_density)], loo.PSIS)
    assert (found.k < 0.7).any()
    assert (found.methods == loo.UNRELIABLE).all()


@pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
def test_draws_that_are_not_the_posterior_are_refused(small):
    for result, message in (
        (hsstan.prior_predictive("y ~ .", small), "from the prior"),
        (fit("y ~ .", small, method="pathfinder", draws=50), "only approximates"),
        (fit("y ~ .", small, draws=10), "100 draws or more"),
        (fit("y ~ .", small).select(validate=False).submodel(1), "flatter"),
    ):
        for job in (result.loo, result.kfold, result.select):
            with pytest.raises(hsstan.InputError, match=message):
                job()


def test_many_rows_need_few_draws(binary_fit, monkeypatch):
    whole = binary_fit.loo()
    monkeypatch.setattr("hsstan.workflow.loo._CELLS", 1)
    found = hsstan.Fit(binary_fit._record).loo()
    # The sum errs by about sqrt(parameters / 1,000 draws), and leaving rows out costs several times 1.
    assert 0 < abs(found.elpd - whole.elpd) < 0.6
