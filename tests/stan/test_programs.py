"""Each tuned program against its textbook density, which is written here with SciPy alone."""

import itertools
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hsstan
from hsstan.engines.cmdstan.build import flatten
from hsstan.engines.cmdstan.programs import Marginal, Regression, regression_code
from hsstan.engines.cmdstan.toolchain import find_toolchain
from hsstan.engines.coordinates import choose_coordinates
from hsstan.engines.pilot import fit_pilot
from hsstan.engines.problem import Group
from hsstan.engines.report import covariance_root
from hsstan.progress import Progress
from tests import likelihoods, textbook
from tests.likelihoods import FAMILIES
from tests.support import name_of, problem_of, stan_density

PRIORS = textbook.SAMPLED_BY_STAN
SHAPES = [(40, 2, 5), (6, 2, 9), (8, 0, 7), (8, 0, 8), (12, 3, 0)]  # rows, free and shrunk columns
# Each program takes most of a minute to compile, so every prior meets one family and every family one prior.
PAIRS = [(prior, hsstan.Gaussian()) for prior in PRIORS[1:]] + [(PRIORS[0], family) for family in FAMILIES]


def simulated(rng, shape, family, prior, **more):
    n, k, p = shape
    X, offset = rng.normal(size=(n, k + p)) + rng.normal(size=(n, 1)), rng.normal(size=n) * (not family.predictors)
    bundles = (np.array([1, 4, 2]),) * (p == 9)
    y, weights = likelihoods.any_response(rng, family, n), rng.uniform(0.5, 2, n)
    return problem_of(X, y, family, prior, k, offset, weights=weights, bundles=bundles, **more)


def random_point(rng, program):
    return {name: 0.6 * rng.normal(size=guess.mean.shape) for name, guess in program.guesses().items()}


def textbook_scales(problem, point):
    """The log density of the log scales, the prior sds of the shrunk coefficients, and sigma."""
    sigma = np.exp(point["log_sigma"].sum())
    density, sds = textbook.log_density(problem.prior, point, problem.global_scale * sigma)
    if problem.family.has_sigma:
        density += stats.t.logpdf(sigma, 3, scale=problem.base.sigma_scale) + np.log(sigma)
    owners = np.arange(problem.n_predictors * (~problem.free).sum()).reshape(problem.n_predictors, -1)
    for bundle in problem.bundles:
        owners[:, bundle] = bundle[0]
    owners = stats.rankdata(owners, "dense").astype(int) - 1
    return density, (sds * np.ones(len(set(owners))))[owners], sigma


def intercept_density(problem, intercept):
    return stats.t.logpdf(intercept, 3, problem.intercept_location, problem.base.intercept_scale).sum()


def textbook_regression(program, point):
    problem, family, K = program.problem, program.problem.family, program.problem.n_predictors
    linear = ("u", "z", "effect_z")
    ends = np.cumsum([len(point[name]) for name in linear])[:-1]

    at = np.concatenate([point[name] for name in linear])
    steps = at + np.eye(len(at) + 1, len(at), -1)
    moved = {name: np.tile(value, (len(steps), 1)) for name, value in point.items()}
    draws = program.coefficients(None, moved | dict(zip(linear, np.hsplit(steps, ends), strict=True)))
    mapped = np.hstack([draws.theta, draws.beta, draws.effects])  # the map is affine
    theta, beta, effects = np.split(mapped[0], ends)
    unshrunk, extra = np.split(theta, [K * (1 + problem.free.sum())])
    intercept, free = np.hsplit(unshrunk.reshape(K, -1), [1])

    density, sds, sigma = textbook_scales(problem, point)
    density += np.linalg.slogdet(mapped[1:] - mapped[0])[1] + stats.norm.logpdf(beta, scale=sds).sum()
    density += stats.norm.logpdf(free, scale=problem.base.free_scale).sum()
    if family.has_intercept:
        density += intercept_density(problem, intercept[:, 0])
    density += likelihoods.log_prior(family, intercept[0], extra, problem.base.intercept_scale)
    eta = problem.offset + intercept + np.hstack([free, beta.reshape(K, -1)]) @ problem.X.T
    density += add_group_effects(problem, point, effects, eta)
    eta = eta.T if family.predictors else eta[0]
    rows = likelihoods.log_likelihood(family, problem.y, eta, sigma, extra)
    assert_allclose(family.log_likelihood(problem.y, eta, problem.parameters(theta, sigma)), rows, 1e-6, 1e-9)
    return density + problem.weights @ rows


def add_group_effects(problem, point, effects, eta):
    """Adds them to ``eta``, and returns their log prior with that of the log sds and the correlations' coordinates."""
    sds, density = np.exp(point["log_sd"]), 0.0
    density += (stats.t.logpdf(sds, 3, scale=problem.base.group_scale) + np.log(sds)).sum()
    angles, effects, sds = (iter(values) for values in (point["atanh_cor"], effects, sds))
    for own, group in itertools.product(eta, problem.groups):
        for Z in np.hsplit(group.Z, np.cumsum(group.runs)[:-1]):
            size = Z.shape[1]
            b, sd = (
                np.fromiter(effects, float, size * group.n_levels).reshape(size, -1).T,
                np.fromiter(sds, float, size),
            )
            x, lower = np.fromiter(angles, float, size * (size - 1) // 2), np.tril_indices(size, -1)
            # LKJ(1) is uniform over correlation matrices, so only the Jacobian is left.
            slopes = [(correlations(x + h, size) - correlations(x - h, size))[lower] for h in 1e-5 * np.eye(len(x))]
            density += np.linalg.slogdet(slopes)[1] if slopes else 0
            density += stats.multivariate_normal(cov=np.outer(sd, sd) * correlations(x, size)).logpdf(b).sum()
            own += (Z * b[group.codes]).sum(axis=1)
    return density


def correlations(angles, size):
    root = covariance_root(np.ones(size), np.tanh(angles), (size,))
    return root @ root.T


def textbook_marginal(program, point):
    problem = program.problem
    density, sds, sigma = textbook_scales(problem, point)
    root = problem.X * np.append(np.full(problem.free.sum(), problem.base.free_scale), sds)
    rows = stats.multivariate_normal(
        problem.offset + point["intercept"], root @ root.T + np.diag(sigma**2 / problem.weights)
    )
    density -= (problem.weights.sum() - len(root)) * np.log(sigma)  # a weight is a count, not a precision
    return density + intercept_density(problem, point["intercept"]) + rows.logpdf(problem.y)


def assert_equal_up_to_a_constant(rng, program, expected, folder):
    points = [random_point(rng, program) for _ in range(3)]
    found = [stan_density(program, point, folder) for point in points]
    gaps = [own[0] - expected(program, point) for own, point in zip(found, points, strict=True)]
    assert_allclose(gaps, gaps[0], rtol=0, atol=1e-6)
    # stanc's optimiser rewrites the program, so its gradient is checked too.
    heading = random_point(rng, program)
    up, down = ({name: x + step * heading[name] for name, x in points[0].items()} for step in (1e-5, -1e-5))
    slope = (expected(program, up) - expected(program, down)) / 2e-5
    assert found[0][1:] @ np.concatenate([x.ravel() for x in heading.values()]) == pytest.approx(slope, 1e-4, 1e-3)


def regression_program(rng, problem, grain=0):
    pilot = fit_pilot(problem)
    p = len(pilot.beta)
    arbitrary = {"stiff": rng.normal(size=(2, p)), "stiff_fit": rng.normal(size=2), "score": rng.normal(size=p)}
    return Regression(problem, pilot, replace(choose_coordinates(problem, pilot)[0], **arbitrary), grain)


@pytest.mark.parametrize(("prior", "family"), PAIRS, ids=name_of)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_regression_has_the_textbook_density(rng, tmp_path, prior, family, shape):
    program = regression_program(rng, simulated(rng, shape, family, prior))
    assert_equal_up_to_a_constant(rng, program, textbook_regression, tmp_path)


@pytest.mark.parametrize(
    ("family", "grain"), [(hsstan.Gaussian(), 0), (likelihoods.CATEGORICAL, 0), (hsstan.Poisson(), 7)], ids=name_of
)
def test_group_effects_and_threads_have_the_textbook_density(rng, tmp_path, family, grain):
    Z = np.column_stack([np.ones(40), rng.normal(size=(40, 3))])
    groups = Group(Z, np.arange(40) % 3, 3, (3, 1)), Group(Z[:, :1], np.arange(40) // 8, 5, (1,))
    program = regression_program(rng, simulated(rng, SHAPES[0], family, PRIORS[0], groups=groups), grain)
    assert_equal_up_to_a_constant(rng, program, textbook_regression, tmp_path)


@pytest.mark.parametrize("family", [hsstan.Bernoulli(), hsstan.Poisson()], ids=name_of)
def test_threads_on_the_fused_functions_have_the_textbook_density(rng, tmp_path, family):
    problem = replace(simulated(rng, SHAPES[0], family, PRIORS[0]), weights=np.ones(40))
    program = regression_program(rng, problem, grain=7)
    assert "return fused_lupdf" in program.code()
    assert_equal_up_to_a_constant(rng, program, textbook_regression, tmp_path)


def test_a_huge_negative_binomial_shape_makes_no_false_mode(rng, tmp_path):
    program = regression_program(rng, simulated(rng, SHAPES[0], hsstan.NegativeBinomial(), PRIORS[0]))
    point, root = random_point(rng, program), program.coordinates.theta_root
    found = [
        stan_density(program, point | {"u": np.linalg.solve(root, [0, 0, 0, far])}, tmp_path)[0] for far in (18, 60)
    ]
    assert found[1] - found[0] == pytest.approx(-0.4 * (60 - 18), abs=1e-3)  # the prior's tail alone


@pytest.mark.parametrize("prior", [PRIORS[0], hsstan.DirichletLaplace(a=0.5)], ids=name_of)
@pytest.mark.parametrize("shape", SHAPES[:-1], ids=str)
def test_marginal_has_the_textbook_density(rng, tmp_path, prior, shape):
    problem = simulated(rng, shape, hsstan.Gaussian(), prior)
    assert_equal_up_to_a_constant(rng, Marginal(problem, fit_pilot(problem)), textbook_marginal, tmp_path)


@pytest.mark.parametrize("prior", PRIORS, ids=name_of)
@pytest.mark.parametrize("family", [*FAMILIES, None], ids=name_of)
def test_every_prior_and_family_make_a_program_that_keeps_the_fast_forms(rng, tmp_path, prior, family):
    groups = (Group(np.ones((40, 1)), np.arange(40) % 3, 3, (1,)),) * (prior == PRIORS[0])
    code = family and regression_code(simulated(rng, SHAPES[0], family, prior, groups=groups))
    (tmp_path / "model.stan").write_text(code or flatten("marginal.stan", f"priors/{prior.name}"))
    stanc = find_toolchain(Progress(enabled=False)).cmdstan / "bin" / "stanc"
    report = subprocess.check_output([stanc, "--O1", "--debug-mem-patterns", tmp_path / "model.stan"], text=True)
    assert "log_lambda: SoA" in report
    assert ": AoS" not in report
    assert "log1p(" not in (tmp_path / "model.hpp").read_text()


def test_a_gaussian_gradient_sees_no_more_rows_as_the_data_grow(rng):
    for n in (50, 200_000):
        problem = simulated(rng, (n, 2, 5), hsstan.Gaussian(), PRIORS[0])
        pilot = fit_pilot(problem)
        assert Regression(problem, pilot, choose_coordinates(problem, pilot)[0]).data()["X"].shape == (9, 8)
        rows = np.sqrt(problem.weights)[:, None] * np.c_[np.ones(n), problem.X, problem.y - problem.offset]
        assert problem.rows.y[-1] ** 2 == pytest.approx(np.linalg.lstsq(rows[:, :-1], rows[:, -1])[1].item())
