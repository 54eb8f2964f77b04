"""Helpers that several test modules share."""

import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse, special, stats

import hsstan
from hsstan.design.design import formula_design
from hsstan.engines.cmdstan.build import build
from hsstan.engines.cmdstan.executable import write_json
from hsstan.engines.problem import Problem

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs reference data that cannot be bundled")

BASE_FORMULA = "y ~ free(age + sex) + ."
BASE_PRIOR = hsstan.RegularizedHorseshoe(expected_nonzero=5)


def markers(n=100, p=105, seed=0):
    """A biomarker study: x1, x2 and x3 have the slopes 2, -1.5 and 1, and the noise sd is 1."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, p)), columns=[f"x{j + 1}" for j in range(p)])
    clinical = pd.DataFrame({"age": rng.normal(50, 10, n), "sex": rng.choice(["f", "m"], n)})
    y = 2 * table.x1 - 1.5 * table.x2 + table.x3 + 0.05 * clinical.age + (clinical.sex == "m") + rng.normal(size=n)
    return pd.concat([y.rename("y"), clinical, table], axis=1)


def sparse_study(n, p, density, seed=0):
    """The first three columns have the slopes 3, -3 and 2, and the noise sd is 1."""
    rng = np.random.default_rng(seed)
    X = sparse.random_array(
        (n, p), density=density, format="csr", rng=rng, data_sampler=lambda size: rng.gamma(2, 1, size)
    )
    return X, X[:, :3] @ [3, -3, 2] + rng.normal(size=n)


def fit(formula, data, **options):
    return hsstan.fit(formula, data, **{"seed": 1, "progress": False} | options)


def design_of(formula, table, missing="error", weights=None):
    return formula_design(formula, table, missing, weights)


def problem_of(X, y, family, prior, n_free=0, offset=None, global_scale=0.1, weights=None, **more):
    """A problem with fixed hyperparameters, whose first columns are free."""
    free, offset = np.arange(X.shape[1]) < n_free, np.zeros(len(y)) if offset is None else offset
    base = hsstan.BasePriors(intercept_scale=1.5, free_scale=0.8, sigma_scale=1.2, group_scale=0.7)
    weights = np.ones(len(y)) if weights is None else weights
    location = np.linspace(0.3, -0.5, len(family.predictors) or 1) * family.has_intercept
    X = X - np.average(X, axis=0, weights=weights[: len(X)])
    return Problem(X, free, y, offset, weights, family, prior, base, global_scale, location, **more)


def assert_same_posterior(first, second):
    """Means agree within Monte Carlo error, and sds roughly. Both are tables from ``summary()``."""
    second = second.loc[first.index]
    error = np.sqrt(first["sd"] ** 2 / first["ess_bulk"] + second["sd"] ** 2 / second["ess_bulk"])
    assert ((first["mean"] - second["mean"]).abs() < 5 * error).all()
    np.testing.assert_allclose(first["sd"], second["sd"], rtol=0.25)


def assert_round_trip(fit, data, folder):
    fit.save(folder / "a fit.nc")
    loaded = hsstan.load(folder / "a fit.nc")
    assert (str(loaded), loaded.stan_code) == (str(fit), fit.stan_code)
    np.testing.assert_equal(asdict(loaded.diagnostics()), asdict(fit.diagnostics()))
    assert (loaded.family, loaded.prior, loaded.seed) == (fit.family, fit.prior, fit.seed)
    pd.testing.assert_frame_equal(loaded.summary(per_sd=True), fit.summary(per_sd=True))
    pd.testing.assert_frame_equal(loaded.predict(data, kind="response"), fit.predict(data, kind="response"))
    for group in ("posterior", "sample_stats", "log_likelihood", "observed_data"):
        for name, values in fit.to_arviz()[group].data_vars.items():
            xr.testing.assert_allclose(loaded.to_arviz()[group][name], values, rtol=1e-12)


def held_out_density(result, rows, **options):
    """Of a Gaussian or Bernoulli response, from the public draws alone."""
    means = result.predict_draws(rows, **options)
    if result.family.name == "bernoulli":
        logs = stats.bernoulli.logpmf(rows.y, means)
    else:
        logs = stats.norm.logpdf(rows.y, means, result.idata.posterior["sigma"].values.reshape(-1, 1))
    return special.logsumexp(logs, axis=0) - np.log(len(logs))


def mixed_study(seed=0, n=600):
    """Pupils in classes in schools, each seen by one of 12 raters. Schools differ in their slopes of x too."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"school": rng.integers(15, size=n), "room": rng.choice(list("abc"), n)})
    data = data.assign(rater=rng.integers(12, size=n), x=rng.normal(10, 2, n), noise=rng.normal(size=n))
    schools = rng.multivariate_normal([0, 0], [[1, 0.15], [0.15, 0.09]], 15)[data.school]
    rooms = rng.normal(0, 0.6, 45)[data.groupby(["school", "room"]).ngroup()]
    eta = schools[:, 0] + (0.5 + schools[:, 1]) * (data.x - 10) + rooms + rng.normal(0, 0.8, 12)[data.rater]
    return data.assign(y=eta + rng.normal(size=n))


def stan_density(program, point, folder):
    """The log density, and then its gradient."""
    write_json(folder / "data.json", program.data())
    write_json(folder / "point.json", point)
    command = [
        build(program.code(), program.flags).path,
        "log_prob",
        "constrained_params=point.json",
        "data",
        "file=data.json",
    ]
    subprocess.run([*command, "output", "file=out.csv", "sig_figs=15"], cwd=folder, check=True)
    return pd.read_csv(folder / "out.csv", comment="#").to_numpy()[0]


def name_of(value):
    """A test id for a family, a prior or anything else."""
    return getattr(value, "likelihood", getattr(value, "name", str(value)))


def python(code, **options):
    """Run code in a new interpreter, and return what it printed."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_same_draws(first, second):
    """To the last bit."""
    for name in ("posterior", "stats"):
        np.testing.assert_equal(getattr(first._record, name), getattr(second._record, name))
