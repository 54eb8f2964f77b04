"""Expectation propagation against exact values, finite differences, importance sampling and Stan."""

import copy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from hsstan.engines.cmdstan.build import STOCK, build
from hsstan.engines.multitask.latent import factors
from hsstan.engines.multitask.propagation import Propagation
from hsstan.engines.multitask.sharing import Correlation, Scales
from hsstan.engines.multitask.task import Task
from hsstan.engines.multitask.tilted import Grid, tilt_each

P = np.array([[2.0, 0.3], [1.5, -0.2], [0.2, 1.2], [-0.1, 0.9]])
TAU, SIGMA = 0.3, 0.8


def tilted(means, variances, scale):
    cavities = np.stack([means, variances], axis=-1, dtype=float)[None]
    moments, found = np.empty_like(cavities), np.empty((1, 2))
    tilt_each(Grid.of(len(means)), cavities, np.array([scale**2.0]), moments, found)
    return np.exp(found[0, 0]), *moments[0].T, found[0, 1]


def test_the_check_values():
    mass, mean, variance, smallness = tilted([2], [0.5], 0.5)
    found = [mass, *mean, *variance, 2 - smallness, 4 * smallness]
    assert_allclose(found, [0.046259, 1.308906, 0.659267, 1.490621, 2.037517], rtol=1e-5)


@pytest.mark.parametrize(("sharers", "scale", "size"), [(1, 1e-4, 3), (1, 50, 0.1), (1, 0.1, 1e3), (40, 0.05, 2)])
def test_the_grid_agrees_with_adaptive_quadrature(rng, sharers, scale, size):
    means, variances = size * rng.normal(size=sharers), rng.uniform(0.5, 2, sharers)
    mass, mean, variance, _ = tilted(means, variances, scale)

    def integrand(z):
        square = (scale * np.exp(z)) ** 2
        kept = square / (square + variances[0])
        weight = stats.norm.pdf(means, 0, np.sqrt(square + variances)).prod() / (np.pi * np.cosh(z)) / mass
        return weight * np.array([1, kept * means[0], kept * variances[0] + (kept * means[0] - mean[0]) ** 2])

    assert_allclose(integrate.quad_vec(integrand, -30, 30)[0], [1, mean[0], variance[0]], rtol=1e-4)


def study(rng, slopes, n=12):
    X = rng.normal(size=(n, 4)) + 0.5 * rng.normal(size=(n, 1))
    return Task(X, X @ slopes + SIGMA * rng.normal(size=n), n, 0.0)


def at_its_fixed_point(tasks, sharing, tau=TAU, sigma=SIGMA):
    ep = Propagation(tasks, np.zeros(tasks[0].X.shape[1], bool), 1, copy.deepcopy(sharing), tau)
    ep.sigma[:] = sigma
    for _ in range(60):
        ep.step()
    return ep.step(update=False)


@pytest.mark.parametrize(("slopes", "tolerance"), [((0.1, 0, 0, 0), 1e-4), ((1.5, 0.6, 0, 0), 0.05)])
def test_the_gradient_matches_finite_differences(rng, slopes, tolerance):
    """Exactly while no site is at its floor. A clear signal's is, and the evidence is then not quite stationary."""
    tasks = [study(rng, np.array(slopes), 5 if tolerance < 0.01 else 12) for _ in range(2)]
    found, nudges = at_its_fixed_point(tasks, Correlation.of(2, P)), 1e-4 * np.eye(P.size + 2)
    assert (found.excess.max() < 1e-9) == (tolerance < 0.01)

    def evidence(change):
        sharing, (tau, sigma) = Correlation.of(2, P + change[2:].reshape(P.shape)), (TAU, SIGMA) * np.exp(change[:2])
        return at_its_fixed_point(tasks, sharing, tau, sigma).log_evidence

    expected = np.array([(evidence(nudge) - evidence(-nudge)) / 2e-4 for nudge in nudges])
    own = found.cavities
    by_sigma = np.sum(own.residual_squares / SIGMA**2 - own.spare_rows + np.vecdot(found.excess, own.cost))
    gradient = [found.tilted.by_tau.sum(), by_sigma, *found.tilted.by_P.ravel()]
    assert np.linalg.norm(gradient - expected) < tolerance * np.linalg.norm(expected)
    assert np.linalg.norm(gradient[2:] - expected[2:]) < 2 * tolerance * np.linalg.norm(expected[2:])


def correlation():
    loadings, own = factors(P)
    return loadings @ loadings.T + np.diag(own)


def weighted_by_likelihood(tasks, variances):
    """The log evidence, and the moments, from prior draws of the variances that all these tasks share."""
    logs, means, squares = 0, [], []
    for X, y, n, _ in tasks:
        covariance = np.linalg.inv(X.T @ X / SIGMA**2 + np.eye(4) / variances[:, None])
        means.append(covariance @ X.T @ y / SIGMA**2)
        squares.append(np.diagonal(covariance, axis1=1, axis2=2) + means[-1] ** 2)
        logs += (np.linalg.slogdet(covariance)[1] - np.log(variances).sum(1) - n * np.log(2 * np.pi * SIGMA**2)) / 2
        logs += (means[-1] @ X.T @ y - y @ y) / (2 * SIGMA**2)
    mean, square = special.softmax(logs) @ np.array([means, squares])
    return special.logsumexp(logs) - np.log(len(logs)), mean, np.sqrt(square - mean**2)


def assert_close(found, mean, sd):
    assert (np.abs(found.mean - mean) < 0.2 * sd).all()
    assert_allclose(found.sd, np.broadcast_to(sd, found.sd.shape), rtol=0.15)


@pytest.mark.parametrize("shared", ["correlation", "scales"])
def test_it_agrees_with_importance_sampling(rng, shared):
    tasks = [study(rng, np.array([1.5, 0.6, 0, 0])) for _ in range(1 if shared == "correlation" else 3)]
    u, v = rng.multivariate_normal(np.zeros(4), correlation() if shared == "correlation" else np.eye(4), (2, 50_000))
    log_evidence, mean, sd = weighted_by_likelihood(tasks, (TAU * u / v) ** 2)
    found = at_its_fixed_point(tasks, Correlation.of(1, P) if shared == "correlation" else Scales(np.empty((0, 4, 2))))
    assert_close(found, mean, sd)
    assert abs(found.log_evidence - log_evidence) < 0.25


@pytest.mark.long
def test_it_agrees_with_stan(rng, monkeypatch):
    from cmdstanpy import CmdStanModel

    task, binary = (
        study(rng, np.array([1.5, 0.6, 0, 0])),
        build(Path(__file__).with_name("dependent.stan").read_text(), STOCK),
    )
    monkeypatch.setenv("CMDSTAN", str(binary.toolchain.cmdstan))
    data = {"n": task.n, "p": 4, "X": task.X, "y": task.y, "C": correlation(), "sigma": SIGMA, "tau": TAU}
    fit = CmdStanModel(exe_file=binary.path).sample(
        data, iter_sampling=5000, adapt_delta=0.99, seed=1, show_progress=False
    )
    draws = fit.stan_variable("w")
    assert_close(at_its_fixed_point([task], Correlation.of(1, P)), draws.mean(axis=0), draws.std(axis=0))


def test_independent_means_are_exact():
    y = np.array([0.1, -1.5, 3, 8])
    found = at_its_fixed_point([Task(np.eye(4), y, 4, 0.0)], Correlation.of(1, np.empty((4, 0))))
    mass, mean, variance, _ = map(np.ravel, zip(*(tilted([own], [SIGMA**2], TAU) for own in y), strict=True))
    assert_allclose([*found.mean, *found.sd**2], [mean, variance], rtol=1e-6)
    assert_allclose(found.log_evidence, np.log(mass).sum())


def test_a_tall_task_is_the_same_once_rotated(rng):
    X, y, sites = rng.normal(size=(30, 4)), rng.normal(size=30), rng.uniform(0.1, 2, (2, 4))
    rotated, whole = Task.of(X, y).cavities(*sites, SIGMA), Task(X, y, 29, 0.0).cavities(*sites, SIGMA)
    for found, expected in zip(rotated, whole, strict=True):
        assert_allclose(found, expected)
