"""Real data: agreement with posteriors from brms, and convergence by default."""

import json

import arviz as az
import numpy as np
import pytest

import hsstan
from benchmarks.cases import SUITES, load_table
from hsstan.engines import regression
from tests.support import SHARED, fit, needs_shared

SLOW = ("strong", "tall_logit", *SUITES["wide"].cases)


@needs_shared
@pytest.mark.parametrize("name", ["diabetes", pytest.param("sonar", marks=pytest.mark.long), "birthwt"])
@pytest.mark.parametrize("method", ["nuts", "gibbs"])
def test_agrees_with_brms(name, method):
    assert agreeing_fit(name, method).method == method


@needs_shared
@pytest.mark.parametrize("name", ["roaches", "sleepstudy", "winequality_red"])
def test_other_models_agree_with_brms(name):
    assert agreeing_fit(name, "auto").converged


@needs_shared
@pytest.mark.parametrize(
    ("name", "formula", "family"),
    [
        ("roaches", "y ~ . + offset(log(exposure2))", "negative_binomial"),
        ("sleepstudy", "Reaction ~ Days + (1 | Subject)", None),
        ("sleepstudy", "Reaction ~ Days + (1 + Days | Subject)", None),
        ("winequality_red", "quality ~ .", "ordinal"),
        ("glass", "Type ~ .", "categorical"),
        ("veteran", "Surv(time, status) ~ .", None),
        ("veteran", "Surv(time, status) ~ .", "weibull"),
        ("breast_cancer_survival", "Surv(t.tdm, e.tdm) ~ .", None),
    ],
)
def test_other_models_converge_by_default(name, formula, family):
    assert fit(formula, SHARED / "data" / f"{name}.csv", family=family).converged


@needs_shared
def test_the_marginal_program_agrees_with_brms(monkeypatch):
    monkeypatch.setattr(regression, "_EASY_STEPS", 0)
    monkeypatch.setattr(regression, "_MARGINAL_STEPS", 0)
    assert "tall_evidence" in agreeing_fit("diabetes", "nuts").stan_code


def agreeing_fit(name, method):
    reference = json.loads((SHARED / "references" / f"{name}.json").read_text())
    prior = hsstan.RegularizedHorseshoe(global_scale=reference["global_scale"])
    data = SHARED / "data" / reference["data"]
    result = fit(reference["formula"], data, family=reference["family"], prior=prior, method=method, min_ess=2000)
    posterior = result.idata.posterior
    pairs = [(posterior["beta"].sel(term=term), expected) for term, expected in reference["beta"].items()]
    pairs += [(np.log(posterior["tau"]), reference["log_tau"])]
    pairs += [
        (posterior[name], reference[name])
        for name in ("intercept", "sigma", "shape", "sd_Subject")
        if name in reference
    ]
    for variable, expected in pairs:
        draws = variable.values
        error = np.hypot(expected["mcse"], az.mcse(draws))
        assert abs(draws.mean() - expected["mean"]) < 0.05 * expected["sd"] + 4 * error, variable.coords
        assert 0.015 < (draws < expected["q05"]).mean() < 0.085, variable.coords
        assert 0.015 < (draws > expected["q95"]).mean() < 0.085, variable.coords
    if name in ("diabetes", "birthwt", "winequality_red"):
        assert result.loo().elpd == pytest.approx(reference["elpd_loo"], abs=2)
    return result


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.calibration] * (name in SLOW) + [pytest.mark.long] * (name == "tecator"))
        for name in SUITES["general"].cases + SUITES["wide"].cases
    ],
)
def test_converges_by_default(name):
    table = hsstan.datasets.load(name) if name in hsstan.datasets.names() else load_table(name, SHARED / "data")
    if table is None:
        pytest.skip("needs data that cannot be bundled")
    result = fit(f"`{table.columns[0]}` ~ .", table)
    assert result.converged
    assert ("tall_evidence" in result.stan_code) == (name == "tecator")
    if name == "tecator":
        # Two independent samplers put it near 205; NUTS on the textbook program stays below 8.
        largest = result.summary(per_sd=True)["mean"][1:].abs().max() / table["fat"].std()
        assert 150 < largest < 260
