import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from hsstan.engines.running import Running, pool
from hsstan.engines.segment import Draws, Segment
from hsstan.engines.store import Store


def pooled(draws, rounds=37, unit=1.0):
    def summed(values):
        whole = None
        for first in range(0, len(values), rounds):
            part = values[first : first + rounds]
            later = Running.empty(first, len(part), draws.shape[2], np.array(unit))
            later.add(part)
            whole = whole.followed_by(later) if whole else later
        return whole

    return pool([summed(values) for values in draws])


@pytest.mark.parametrize("rounds", [1, 37, 500])
def test_rounds_of_any_length_give_the_same_batches(rng, rounds):
    draws = rng.normal(size=(2, 1100, 3)).cumsum(axis=1)
    for name, values in vars(pooled(draws, rounds)).items():
        assert_allclose(values, getattr(pooled(draws, 1100), name))


@pytest.mark.parametrize("length", [10, 16, 17, 1000])
def test_means_and_sds_are_exact_far_from_zero(rng, length):
    draws = 1e8 + rng.normal(size=(3, length, 4)) + rng.normal(size=(3, 1, 4))
    moments = pooled(draws)
    assert_allclose(moments.mean, draws.mean(axis=(0, 1)), rtol=1e-14)
    assert_allclose(moments.sd, draws.std(axis=(0, 1), ddof=1), rtol=1e-7)


@pytest.mark.parametrize("rho", [0.3, 0.9])
def test_the_ess_of_an_autoregression(rng, rho):
    moments = pooled(signal.lfilter([1], [1, -rho], rng.normal(size=(4, 3000, 200)), axis=1))
    assert np.median(moments.ess) == pytest.approx(12_000 * (1 - rho) / (1 + rho), rel=0.15)
    assert np.median(moments.r_hat) < 1.01


def test_stuck_and_drifting_chains_are_caught(rng):
    draws = rng.normal(size=(4, 1024, 4)) * [1, 1, 0, 0]
    draws[0, :, [0, 2]] += 1
    draws[:, :, 1] += np.linspace(0, 1, 1024)
    moments = pooled(draws)
    assert (moments.r_hat[:3] > 1.02).all()
    assert moments.ess[1] == pytest.approx(4096 * (1 + 1 / 12) / (1 + 64 / 12), rel=0.2)  # batches of 64
    assert moments.ess[2] < 100
    assert (moments.r_hat[3], moments.ess[3]) == (1, 4096)  # zero in every draw


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_extreme_units_change_nothing(rng, unit):
    draws = rng.normal([[[0]], [[5]]], size=(2, 100, 3))
    assert_allclose(pooled(unit * draws, unit=unit).r_hat, pooled(draws).r_hat)
    assert_allclose(pooled(unit * draws, unit=unit).sd / unit, pooled(draws).sd)


def filled(beta, most):
    store = Store(len(beta), most, beta.shape[2])
    for chain, draws in enumerate(beta):
        for rows in np.array_split(np.arange(len(draws)), 27):
            parts = np.array_split(draws[rows], 3)
            batches = (Draws({"beta": x, "intercept": x[:, 0]}, {"diverging": np.zeros(len(x))}) for x in parts)
            store.add(chain, Segment.of(batches, int(rows[0]), len(rows), len(beta)))
    return store


def test_a_store_past_its_limit_thins_draws_but_judges_them_all(monkeypatch, rng):
    monkeypatch.setattr("hsstan.engines.segment.MOST_NUMBERS", 4 * 50 * 300)
    beta, terms = rng.normal(size=(4, 1000, 300)), [f"x{j}" for j in range(300)]
    assert filled(beta, 2000).diagnose(terms, 400).converged
    beta[2, 1::2, 123] += 1  # only in draws that thinning drops
    store = filled(beta, 2000)
    assert store.diagnose(terms, 400).worst["r_hat"] == "x123"
    assert not store.diagnose(terms, 400).converged
    assert_allclose(store.moments().mean[1:], beta.mean(axis=(0, 1)))
    assert (store.close()[0]["beta"] == beta[:, ::32]).all()


def test_a_quick_verdict_never_passes_what_a_full_one_fails(rng):
    beta, terms = rng.normal(size=(4, 1000, 400)), [f"x{j}" for j in range(400)]
    beta[0, :, 7] *= 3  # its mean is right, so only the ranks show it
    verdict = filled(beta, 2000).diagnose(terms, 400, stop_at_failure=True)
    assert (verdict.converged, verdict.worst["r_hat"]) == (False, "x7")
