"""The rules of the rounds, on a sampler whose behaviour is known."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hsstan.engines.segment import Draws, Segment
from hsstan.engines.store import Store
from tests.toy import Autoregression, run


def test_an_easy_posterior_stops_after_one_round():
    diagnostics = run(Autoregression())[0].diagnostics
    assert (diagnostics.converged, diagnostics.iterations) == (True, 1000)


def test_a_slow_posterior_continues_and_is_thinned():
    result, _ = run(Autoregression(rho=0.95))
    assert result.diagnostics.converged
    assert result.diagnostics.iterations > 2000 >= result.posterior["beta"].shape[1]


def test_the_budget_ends_a_hopeless_run():
    diagnostics = run(Autoregression(apart=5))[0].diagnostics
    assert (diagnostics.converged, diagnostics.iterations) == (False, 16_000)
    assert "for x" in diagnostics.verdict()


@pytest.mark.parametrize("draws", [10, 1234, 5000])
def test_a_fixed_number_of_draws_is_kept_whole(draws):
    assert run(Autoregression(), draws=draws)[0].posterior["beta"].shape == (4, draws, 1)


def test_divergences_discard_the_draws_and_shrink_the_step():
    result, _ = run(Autoregression(safe_step=0.3))
    assert result.diagnostics.converged
    assert (result.stats["step_size"] == 0.25).all()


def test_divergences_that_stay_are_counted():
    diagnostics = run(Autoregression(safe_step=0))[0].diagnostics
    assert (diagnostics.converged, diagnostics.divergences) == (False, 40)


@pytest.mark.parametrize("first", [Autoregression(slow=True), Autoregression(apart=5), Autoregression(safe_step=0)])
def test_a_struggling_sampler_gives_way_to_the_next(first):
    second = Autoregression()
    result, chosen = run(first, second)
    assert chosen is second
    assert result.diagnostics.converged


def test_a_higher_target_extends_the_same_chains():
    short, long = (run(Autoregression(), min_ess=target)[0].posterior["beta"] for target in (400, 6000))
    assert long.shape[1] > 1000
    assert_array_equal(long[:, :1000], short)


def test_thinning_keeps_even_spacing_and_counts_everything():
    store, done = Store(chains=1, most=10, width=1), 0
    for length in (7, 5, 9, 13, 3):
        numbers = np.arange(done, done := done + length, dtype=float)
        stats = {"energy": numbers, "diverging": numbers % 2, "reached_max_treedepth": 0 * numbers}
        draws = Draws({"beta": numbers[:, None], "intercept": numbers}, stats, {"mean": numbers})
        store.add(0, Segment.of([draws], done - length, length, chains=1))
    assert store.means()["mean"] == 18
    assert store.diagnose(["x"], 400).divergences == 18
    assert_array_equal(store.close()[0]["intercept"], [np.arange(0, 37, 4)])
