import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from hsstan.mixing import ess_tail, measure_mixing, slowest


@pytest.mark.parametrize(("chains", "length"), [(4, 1000), (2, 51), (3, 400)])
def test_measures_equal_arvizs(rng, chains, length):
    noise = rng.normal(size=(chains, length))
    quantities = [signal.lfilter([1], [1, -rho], noise) for rho in (-0.6, 0, 0.5, 0.97)]
    quantities += [noise + np.arange(chains)[:, None], noise * np.arange(1, chains + 1)[:, None]]
    quantities += [rng.standard_cauchy(noise.shape), noise.round(1)]
    draws = np.dstack(quantities)
    mixing = measure_mixing(draws)
    assert_allclose(mixing.r_hat, [az.rhat(x) for x in quantities], rtol=1e-6)
    assert_allclose(mixing.ess_bulk, [az.ess(x, method="bulk") for x in quantities], rtol=1e-6)
    assert_allclose(mixing.ess_mean, [az.ess(x, method="mean") for x in quantities], rtol=1e-6)
    assert_allclose(ess_tail(draws), [az.ess(x, method="tail", prob=(0.05, 0.95)) for x in quantities], rtol=1e-6)


def test_chains_that_never_move_do_not_pass():
    mixing = measure_mixing(np.ones((4, 1000, 1)))
    assert mixing.r_hat > 1.01
    assert mixing.ess_bulk < 10


def test_the_slowest_quantity_is_found_far_from_zero(rng):
    draws = 1e5 + rng.normal(size=(4, 1500, 50))
    draws[0, :, 7] += 1
    assert slowest(draws, 1).tolist() == [7]
