"""Gibbs, NUTS and Pathfinder as a user calls them."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hsstan
from hsstan.engines.choice import choose_method
from hsstan.importance import smooth
from tests import support, textbook
from tests.support import assert_same_posterior, fit, markers

FORMULA = "y ~ free(age + sex) + offset(x6 / 2) + ."


def assert_engines_agree(data, **options):
    gibbs, nuts = (fit(FORMULA, data, method=method, min_ess=1500, **options) for method in ("gibbs", "nuts"))
    assert (gibbs.method, nuts.method) == ("gibbs", "nuts")
    assert_same_posterior(gibbs.summary(), nuts.summary())
    assert_allclose(gibbs.summary()["shrinkage"], nuts.summary()["shrinkage"], atol=0.05)
    assert set(gibbs.idata.posterior) == set(nuts.idata.posterior)
    for name in set(gibbs.idata.posterior) & {"tau", "slab", "sigma"}:
        first, second = (np.log(one.idata.posterior[name].values) for one in (gibbs, nuts))
        assert abs(first.mean() - second.mean()) < 4 * first.std() * (2 / 1500) ** 0.5


@pytest.mark.parametrize("prior", textbook.SAMPLED_BY_STAN, ids=lambda prior: prior.name)
def test_gibbs_and_nuts_agree_for_each_prior(prior):
    assert_engines_agree(markers(n=50, p=12), prior=prior)


@pytest.mark.parametrize("link", ["logit", pytest.param("probit", marks=pytest.mark.long)])
def test_gibbs_and_nuts_agree_for_a_binary_response(link):
    data = markers(n=120, p=12)
    assert_engines_agree(data.assign(y=data.y > 4), family=hsstan.Bernoulli(link=link))


def test_gibbs_and_nuts_agree_on_wide_data():
    assert_engines_agree(markers(n=40, p=60))


def test_gibbs_with_only_free_terms_is_least_squares():
    data = markers(n=2000, p=3)
    summary = fit("y ~ free(x1 + x2 + x3)", data, method="gibbs").summary()
    estimates = np.linalg.lstsq(np.c_[np.ones(2000), data[["x1", "x2", "x3"]]], data.y)[0]
    assert (np.abs(summary["mean"] - estimates) < 0.1 * summary["sd"]).all()


@pytest.mark.parametrize("prior", [hsstan.DirichletLaplace(), hsstan.InverseGammaGamma(), hsstan.R2D2()], ids=repr)
def test_tiny_shapes_go_to_gibbs(table, prior, no_compiler):
    result = fit("y ~ .", table, prior=prior)
    assert (result.method, result.prior) == ("gibbs", prior.for_data(100, 107))
    assert_allclose(result.summary()["mean"][["x1", "x2", "x3", "x4"]], [2, -1.5, 1, 0], atol=0.35)
    assert f"a {result.prior.a:.3g}" in str(result)


def test_coefficients_that_underflow_in_every_draw_do_not_stop_convergence(small):
    summary = fit("y ~ .", small, prior=hsstan.DirichletLaplace(a=1e-9)).summary()
    assert summary.loc["x5", "sd"] < 1e-100
    assert summary.loc["x1", "lower"] > 1.5


@pytest.mark.parametrize(
    ("n", "p", "event_rate", "method"),
    [
        (100, 100, None, "nuts"),
        (100, 1000, None, "gibbs"),
        (1_000_000, 30, None, "nuts"),
        (1_000_000, 30, 0.5, "gibbs"),
        (5000, 500, 0.5, "gibbs"),
        (5000, 500, 0.99, "nuts"),
    ],
)
def test_auto_follows_the_shape(rng, n, p, event_rate, method):
    family, y = hsstan.Bernoulli() if event_rate else hsstan.Gaussian(), rng.random(n) < (event_rate or 0.5)
    problem = support.problem_of(np.zeros((1, p)), y, family, hsstan.RegularizedHorseshoe())
    assert choose_method(replace(problem, X=np.broadcast_to(0.0, (n, p))), "auto") == method


def test_auto_moves_to_gibbs_when_nuts_struggles(monkeypatch, small):
    monkeypatch.setattr("hsstan.engines.regression._HARD_STEPS", 1)
    assert fit("y ~ .", small.assign(y=small.y > 3)).method == "gibbs"
    assert fit("y ~ .", small.assign(y=small.y > 3), method="nuts").method == "nuts"


def test_a_gibbs_seed_gives_the_same_draws_on_any_number_of_cores(table):
    first, second = (fit("y ~ .", table, method="gibbs", cores=cores).idata.posterior["beta"] for cores in (1, 3))
    assert_array_equal(first, second)
    assert not np.array_equal(first[0], first[1])


@pytest.mark.filterwarnings("ignore::hsstan.DataWarning")
@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("binary", [False, True])
def test_gibbs_shares_an_effect_between_twins(rng, noise, binary):
    data = markers(n=150, p=600).assign(x2=lambda data: -data.x1 + noise * rng.normal(size=150))
    data["y"] = 4 * data.x1 + rng.normal(size=150)
    mean = fit("y ~ .", data.assign(y=data.y > 0) if binary else data, method="gibbs").summary()["mean"]
    assert mean["x1"] / (mean["x1"] - mean["x2"]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.filterwarnings("ignore::hsstan.DataWarning")
@pytest.mark.parametrize(("n", "p"), [(100, 105), (5000, 20)])
@pytest.mark.parametrize("noise", [1e-4, 5e-7])
def test_gibbs_copes_with_almost_no_noise(rng, n, p, noise):
    table, errors = markers(n, p), noise * rng.normal(size=n)
    result = fit("y ~ .", table.assign(y=2 * table.x1 - table.x2 + errors), method="gibbs")
    assert_allclose(result.summary()["mean"][["x1", "x2", "x3"]], [2, -1, 0], atol=noise)
    sigma = result.idata.posterior["sigma"] / errors.std()
    assert sigma.mean() == pytest.approx(1, abs=n**-0.5)
    assert sigma.std() == pytest.approx((2 * n) ** -0.5, rel=0.3)


def test_gibbs_mixes_with_more_free_terms_than_a_working_set_holds(monkeypatch, rng):
    monkeypatch.setattr("hsstan.engines.gibbs.tuning._MOST_ACTIVE", 5)
    X = rng.normal(size=(100, 40)) + 3 * rng.normal(size=(100, 1))
    result = hsstan.fit_matrix(
        X, X[:, -1] + rng.normal(size=100), free=range(35), method="gibbs", seed=1, progress=False
    )
    assert result.diagnostics().iterations == 1000


@pytest.mark.long
def test_a_default_gdp_converges_where_small_effects_outweigh_the_noise():
    assert fit("y ~ .", markers(n=25, p=80), prior=hsstan.GeneralizedDoublePareto(), method="gibbs").converged


@pytest.mark.long
def test_gibbs_needs_no_compiler(tmp_path):
    code = "import hsstan; print(hsstan.fit('y ~ .', hsstan.datasets.load('diabetes'), method='gibbs', seed=1))"
    printed = support.python(code, env=os.environ | {"HSSTAN_CACHE": str(tmp_path), "PATH": "", "CMDSTAN": "none"})
    assert "Converged" in printed
    assert [folder.name for folder in tmp_path.iterdir()] == ["kernels"]


def test_ctrl_c_stops_gibbs():
    code = "import hsstan; hsstan.fit('fat ~ .', hsstan.datasets.load('tecator'), method='gibbs', draws=10**5)"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if "Warming up" in line)
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_pathfinder_is_corrected_where_the_posterior_is_nearly_normal():
    data, prior = markers(n=2000, p=10), hsstan.Ridge()
    result, exact = fit("y ~ .", data, prior=prior, method="pathfinder"), fit("y ~ .", data, prior=prior).summary()
    assert (result.method, result.converged) == ("pathfinder", True)
    assert "Approximate" in str(result)
    assert result.diagnostics().pareto_k < 0.7
    assert (np.abs(result.summary()["mean"] - exact["mean"]) < 0.25 * exact["sd"]).all()
    assert_allclose(result.summary()["sd"], exact["sd"], rtol=0.15)
    assert result.summary()["r_hat"].isna().all()


def test_pathfinder_says_when_it_is_poor(table):
    with pytest.warns(hsstan.ConvergenceWarning, match="Pareto k .* above 0.7"):
        result = fit("y ~ .", table, method="pathfinder")
    assert not result.converged
    assert_allclose(result.summary()["mean"][["x1", "x2", "x3", "x4"]], [2, -1.5, 1, 0], atol=0.35)


@pytest.mark.parametrize("k", [0.3, 1.2])
def test_the_pareto_k_of_pareto_ratios(rng, k):
    ratios = stats.genpareto(k).rvs(400_000, rng)
    log_weights, (found,) = smooth(np.log(ratios)[:, None])
    weights = np.exp(log_weights[:, 0])
    assert found == pytest.approx(k, abs=0.15)
    assert weights[ratios.argmax()] == weights.max()
