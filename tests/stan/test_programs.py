"""Each tuned program against its textbook density, which is written here with SciPy alone."""

import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hsstan
from hsstan.engines.cmdstan.build import build, flatten
from hsstan.engines.cmdstan.executable import write_json
from hsstan.engines.cmdstan.programs import Marginal, Regression
from hsstan.engines.cmdstan.toolchain import find_toolchain
from hsstan.engines.coordinates import choose_coordinates
from hsstan.engines.pilot import fit_pilot
from hsstan.progress import Progress
from tests import textbook
from tests.support import name_of, problem_of

PRIORS = textbook.SAMPLED_BY_STAN
SHAPES = [(40, 2, 5), (6, 2, 9), (8, 0, 7), (8, 0, 8), (12, 3, 0)]  # rows, free and shrunk columns
# Each program takes 45 s to compile, so every prior meets one family and every family one prior.
PAIRS = [(prior, hsstan.Gaussian()) for prior in PRIORS] + [(PRIORS[0], family) for family in textbook.FAMILIES[1:]]


def simulated(rng, shape, family, prior):
    n, k, p = shape
    y = rng.normal(size=n) if family.has_sigma else np.resize([0.0, 1, 1], n)
    X = rng.normal(size=(n, k + p)) + rng.normal(size=(n, 1))
    return problem_of(X, y, family, prior, n_free=k, offset=rng.normal(size=n))


def random_point(rng, program):
    return {name: rng.normal(size=guess.mean.shape) for name, guess in program.guesses().items()}


def stan_density(program, point, folder):
    write_json(folder / "data.json", program.data())
    write_json(folder / "point.json", point)
    command = [build(program.code()).path, "log_prob", "constrained_params=point.json", "data", "file=data.json"]
    subprocess.run([*command, "output", "file=out.csv", "sig_figs=15"], cwd=folder, check=True)
    return pd.read_csv(folder / "out.csv", comment="#")["lp__"].item()


def textbook_scales(problem, point):
    """The log density of the log scales, the prior sds of the shrunk coefficients, and sigma."""
    sigma = np.exp(point["log_sigma"].sum())
    density, sds = textbook.log_density(problem.prior, point, problem.global_scale * sigma)
    if problem.family.has_sigma:
        density += stats.t.logpdf(sigma, 3, scale=problem.base.sigma_scale) + np.log(sigma)
    return density, sds * np.ones((~problem.free).sum()), sigma


def intercept_density(problem, intercept):
    return stats.t.logpdf(intercept, 3, problem.intercept_location, problem.base.intercept_scale)


def textbook_regression(program, point):
    problem, k = program.problem, len(point["u"])

    def coefficients(coordinates):
        moved = point | {"u": coordinates[:k], "z": coordinates[k:]}
        draws = program.coefficients(None, {name: value.reshape(1, -1) for name, value in moved.items()})
        return np.append(draws.theta, draws.beta)

    at = np.append(point["u"], point["z"])
    theta = coefficients(at)
    jacobian = [coefficients(at + step) - theta for step in np.eye(len(at))]  # the map is affine
    density, sds, sigma = textbook_scales(problem, point)
    density += np.linalg.slogdet(jacobian)[1] + intercept_density(problem, theta[0])
    density += stats.norm.logpdf(theta[1:k], scale=problem.base.free_scale).sum()
    density += stats.norm.logpdf(theta[k:], scale=sds).sum()
    eta = problem.offset + theta[0] + problem.X @ theta[1:]
    if problem.family.has_sigma:
        return density + stats.norm.logpdf(problem.y, eta, sigma).sum()
    noise = stats.logistic if problem.family.link == "logit" else stats.norm
    return density + np.where(problem.y, noise.logsf(-eta), noise.logcdf(-eta)).sum()


def textbook_marginal(program, point):
    problem = program.problem
    density, sds, sigma = textbook_scales(problem, point)
    root = problem.X * np.append(np.full(problem.free.sum(), problem.base.free_scale), sds)
    rows = stats.multivariate_normal(problem.offset + point["intercept"], root @ root.T + sigma**2 * np.eye(len(root)))
    return density + intercept_density(problem, point["intercept"]) + rows.logpdf(problem.y)


def assert_equal_up_to_a_constant(rng, program, expected, folder):
    points = [random_point(rng, program) for _ in range(3)]
    gaps = [stan_density(program, point, folder) - expected(program, point) for point in points]
    assert_allclose(gaps, gaps[0], rtol=0, atol=1e-6)


@pytest.mark.parametrize(("prior", "family"), PAIRS, ids=name_of)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_regression_has_the_textbook_density(rng, tmp_path, prior, family, shape):
    problem = simulated(rng, shape, family, prior)
    pilot, p = fit_pilot(problem), shape[2]
    arbitrary = {"stiff": rng.normal(size=(2, p)), "stiff_fit": rng.normal(size=2), "score": rng.normal(size=p)}
    coordinates = replace(choose_coordinates(problem, pilot)[0], **arbitrary)
    assert_equal_up_to_a_constant(rng, Regression(problem, pilot, coordinates), textbook_regression, tmp_path)


@pytest.mark.parametrize("prior", [PRIORS[0], hsstan.DirichletLaplace(a=0.5)], ids=name_of)
@pytest.mark.parametrize("shape", SHAPES[:-1], ids=str)
def test_marginal_has_the_textbook_density(rng, tmp_path, prior, shape):
    problem = simulated(rng, shape, hsstan.Gaussian(), prior)
    assert_equal_up_to_a_constant(rng, Marginal(problem, fit_pilot(problem)), textbook_marginal, tmp_path)


@pytest.mark.parametrize("prior", PRIORS, ids=name_of)
@pytest.mark.parametrize("name", ["gaussian", "bernoulli", "bernoulli_probit", "marginal"])
def test_every_vector_keeps_the_fast_memory_layout(tmp_path, prior, name):
    file = "marginal.stan" if name == "marginal" else "regression.stan"
    (tmp_path / "model.stan").write_text(flatten(file, f"priors/{prior.name}", f"families/{name}"))
    stanc = find_toolchain(Progress(enabled=False)).cmdstan / "bin" / "stanc"
    report = subprocess.check_output([stanc, "--O1", "--debug-mem-patterns", tmp_path / "model.stan"], text=True)
    assert "log_lambda: SoA" in report
    assert ": AoS" not in report


def test_a_gaussian_gradient_sees_no_more_rows_as_the_data_grow(rng):
    for n in (50, 200_000):
        problem = simulated(rng, (n, 2, 5), hsstan.Gaussian(), PRIORS[0])
        pilot = fit_pilot(problem)
        assert Regression(problem, pilot, choose_coordinates(problem, pilot)[0]).data()["X"].shape == (9, 5)
        assert problem.rows.y[-1] ** 2 == pytest.approx(
            np.linalg.lstsq(np.c_[np.ones(n), problem.X], problem.y - problem.offset)[1].item()
        )
