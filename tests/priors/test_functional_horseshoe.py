import numpy as np
import pytest
from scipy import special, stats

from hsstan import FunctionalHorseshoe, InputError

WIDTH, SHAPE = 6, 3.5
MEAN_WEIGHTS = {0.5: [0.778772, 0.181073, 0.119029, 0.088757], 1e-8: [1.0, 0.999550, 0.356798, 0.090100]}


@pytest.mark.parametrize("b", MEAN_WEIGHTS)
def test_check_values(b):
    mixtures = [FunctionalHorseshoe(b=b).mixture(WIDTH, signal) for signal in (3, 20, 30, 40)]
    means = [weights @ (SHAPE / (SHAPE + b + np.arange(len(weights)))) for weights in mixtures]
    np.testing.assert_allclose(means, MEAN_WEIGHTS[b], atol=5e-7)


def test_check_value_of_the_spike():
    assert FunctionalHorseshoe(b=1e-8).mixture(WIDTH, 30)[0] == pytest.approx(0.267831, abs=5e-7)


@pytest.mark.parametrize(("b", "signal"), [(0.5, 0), (0.5, 3), (1e-8, 30), (1e-8, 1900), (0.5, 2100)])
def test_draws_have_kummers_moments(rng, b, signal):
    omega = 1 - np.array([FunctionalHorseshoe(b=b).draw_escape(rng, WIDTH, signal) for _ in range(4000)])
    integrals = [special.beta(SHAPE + j, b) * special.hyp1f1(SHAPE + j, SHAPE + j + b, -signal) for j in range(3)]
    for power in (1, 2):
        assert abs(np.mean(omega**power) - integrals[power] / integrals[0]) < 4 * stats.sem(omega**power)


@pytest.mark.parametrize(("b", "explained"), [(0.5, 2.0), (1e-3, 3.0)])
def test_jumps_keep_the_posterior_with_sigma_integrated_out(rng, b, explained):
    prior, count, escapes = FunctionalHorseshoe(b=b), 22, [0.5]
    for _ in range(8000):
        escapes.append(prior.jump(rng, escapes[-1], WIDTH, explained, 1.0, count))
    zeroth, first = (
        special.beta(SHAPE + j, b) * special.hyp2f1(count / 2, SHAPE + j, SHAPE + j + b, -explained) for j in (0, 1)
    )
    batches = 1 - np.reshape(escapes[1:], (40, -1)).mean(axis=1)
    assert abs(batches.mean() - first / zeroth) < 4 * stats.sem(batches)


def test_an_overwhelming_signal_leaves_a_gamma_weight(rng):
    omega = 1 - np.array([FunctionalHorseshoe(b=1e-300).draw_escape(rng, WIDTH, 1e10) for _ in range(2000)])
    assert stats.kstest(1e10 * omega, stats.gamma(SHAPE).cdf).pvalue > 1e-3


@pytest.mark.parametrize("options", [{"a": 0}, {"a": None}, {"a": 1e3}, {"b": 2}, {"b": -1}, {"b": float("nan")}])
def test_bad_shapes(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        FunctionalHorseshoe(**options)
