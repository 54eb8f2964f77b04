"""The filters, the priors and the Stan programs, against the dense model and exact values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from hsstan.engines.series import polya
from hsstan.engines.series.problem import Hierarchy, Series, Space, Trace
from hsstan.engines.series.program import Kalman
from hsstan.engines.series.sweep import fill_states
from tests import series as dense
from tests.support import stan_density

each_model = pytest.mark.parametrize("name", dense.MODELS)


def random_point(rng, series):
    point = {name: 0.7 * rng.normal(size=guess.mean.shape) for name, guess in Kalman(series).guesses().items()}
    return point, np.concatenate([point[name] for name in series.pieces])


def state_draws(rng, series, theta, H, count):
    trace = Trace(
        np.tile(theta, (count, 1)), np.tile(H, (count, 1, 1)), np.empty((count, len(H.T), len(series.space.X.T)))
    )
    fill_states(rng, series.space, series.hierarchy, np.exp(trace.log_variances), trace)
    return trace.states


@each_model
def test_the_kalman_program_has_the_dense_density(rng, tmp_path, name):
    series, gaps = dense.series_of(rng, name), []
    for point, theta in (random_point(rng, series) for _ in range(3)):
        expected = dense.log_posterior(series, theta, point["eta"], point["epsilon"])
        gaps.append(stan_density(Kalman(series), point, tmp_path)[0] - expected)
    assert np.ptp(gaps) < 1e-8


@each_model
def test_the_states_have_their_conditional_normal(rng, name):
    series = dense.series_of(rng, name)
    point, theta = random_point(rng, series)
    H = dense.log_variances(series, theta, 3 * point["eta"], point["epsilon"])
    assert_allclose(
        Kalman(series)
        .coefficients(rng, {key: (1 + 2 * (key == "eta")) * x[None] for key, x in point.items()})
        .log_variances[0],
        H,
    )
    (covariance, signal), root = dense.row_moments(series, theta, H), dense.state_root(series, theta, H)
    root = root.reshape(-1, root.shape[2])
    gain = np.linalg.solve(covariance, signal @ root.T).T
    expected, draws = (
        root @ root.T - gain @ signal @ root.T,
        state_draws(rng, series, theta, H, 20_000).reshape(20_000, -1),
    )
    sd = np.sqrt(expected.diagonal())
    assert_allclose((draws.mean(axis=0) - gain @ series.space.y) / sd, 0, atol=0.03)
    assert_allclose((np.cov(draws.T) - expected) / np.outer(sd, sd), 0, atol=0.05)


def curve(y):
    space = Space(
        np.eye(2)[[0] * len(y)], np.array(y, float), np.arange(len(y) + 1), np.ones(len(y)), np.eye(2)[1:], 1.0, True
    )
    return Series(
        space, Hierarchy(1, np.arange(0), np.full(2, 1e9), False, False, False, False, np.ones(2), np.zeros(2), 1.0)
    )


def test_the_check_value_of_the_trend_holds():
    """A draw is linear in y for the same random numbers, so the draw for y = 0 takes its noise away."""
    H = np.log([[0.25] * 5, [1] * 5])
    first, noise = (
        state_draws(np.random.default_rng(1), curve(y), np.zeros(2), H, 1) for y in ([0, 0, 1, 3, 3], [0] * 5)
    )
    assert_allclose((first - noise)[0, :, 0], [-0.351442, 0.458753, 1.356808, 2.315895, 3.219987], atol=1e-6)


def test_variances_that_break_a_cholesky_factor_give_a_straight_line(rng):
    y = np.arange(2000) / 1000 + rng.normal(size=2000)
    trend = state_draws(rng, curve(y), np.zeros(2), np.outer([-90, 0], np.ones(2000)), 500)[..., 0]
    assert_allclose(trend.mean(axis=0), np.polyval(np.polyfit(np.arange(2000), y, 1), np.arange(2000)), atol=0.01)


def test_the_check_values_of_the_laws_hold(rng):
    mean = polya.SHARES @ polya.MEANS
    assert (mean, polya.SHARES @ (polya.VARIANCES + polya.MEANS**2) - mean**2) == pytest.approx(
        (-1.270280, 4.933731), abs=1e-6
    )
    innovations = curve([0] * 5).next_log_variances(rng, np.zeros((200_000, 2)), np.zeros((200_000, 2)))[:, 0]
    assert (innovations.mean(), innovations.var()) == pytest.approx((0, np.pi**2), abs=0.15)


def test_the_check_value_of_the_double_gamma_holds(rng):
    """The dense prior is held to Stan's above. Here its inner variance is integrated out, at a = 0.1 and kappa = 2."""
    series = dense.series_of(rng, "walks")
    theta, at = np.zeros(len(series.guess[0])), series.pieces
    theta[at["shape"]] = np.log(0.1)

    def density(inner, level):
        theta[at["inner"].start], theta[0] = inner, level
        return np.exp(dense.log_prior(series, theta))

    rest = density(0, 0) / (stats.gamma(0.1, scale=10).pdf(1) * stats.chi2(1).pdf(1))
    found = (
        integrate.quad(density, -12, 8, args=(np.log(0.25),), epsabs=0)[0] / rest / 0.5
    )  # from log s^2 to a signed s
    assert found == pytest.approx(0.123484, abs=1e-6)
