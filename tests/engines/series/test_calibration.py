"""Gibbs sweeps must keep the posterior, and each whole engine must find it."""

import numpy as np
import pytest
from scipy import stats

from hsstan.engines.plan import Plan
from hsstan.engines.segment import Draws
from hsstan.engines.series.gibbs import Gibbs
from hsstan.engines.series.moves import Chain
from hsstan.engines.series.problem import variances_of
from hsstan.engines.series.run import sample_series
from hsstan.engines.venue import Venue
from hsstan.progress import ignore
from tests import series as dense


def quantities(series, theta, H, states):
    """For many draws. The log likelihood is among them, or else a sampler that ignored y would pass."""
    times = dense.times_of(series)
    fit = stats.norm.logpdf(series.space.y, np.vecdot(series.space.X, states[:, times]), np.exp(H[:, -1, times] / 2))
    return np.column_stack(
        [theta, H[:, 0, 3], H[:, 0].max(axis=1), H[:, -1, -1], states[:, 4, 0], states[:, -1, -1], fit.sum(axis=1)]
    )


@pytest.mark.parametrize("name", dense.MODELS)
@pytest.mark.parametrize("repeats", [400, pytest.param(6000, marks=pytest.mark.calibration)])
def test_sweeps_keep_the_joint_distribution(rng, name, repeats):
    """A Geweke test: a chain that starts at the truth behind its data is exchangeable with it."""
    template, pairs = dense.series_of(rng, name, T=12), []
    sampler = Gibbs(dense.simulate(rng, template)[3], None)
    tuned = sampler.start(rng)
    for window in range(sampler.windows):
        tuned = sampler.adapt(tuned, window, rng, ignore)[0]
    for theta, H, states, series in (dense.simulate(rng, template) for _ in range(repeats)):
        before = quantities(series, theta[None], H[None], states[None])
        tuned.chain = Chain(theta, H, variances_of(H), states)
        trace = Gibbs(series, lambda _, trace, __: trace).advance(tuned, 5, rng, ignore)[1]
        pairs.append([before[0], quantities(series, *trace)[-1]])
    before, after = np.swapaxes(pairs, 0, 1)
    assert (before != after).mean(axis=0).min() > 0.8
    spreads = (np.abs(values - np.median(pairs, axis=(0, 1))) for values in (before, after))
    smallest = min(stats.wilcoxon(before, after).pvalue.min(), stats.wilcoxon(*spreads).pvalue.min())
    assert smallest > 1e-4


@pytest.mark.calibration
@pytest.mark.parametrize("name", dense.MODELS)
@pytest.mark.parametrize("method", ["nuts", "gibbs"])
def test_ranks_are_uniform(rng, name, method):
    template, ranks = dense.series_of(rng, name, T=12), []
    for seed in range(200):
        *truth, series = dense.simulate(rng, template)

        def report(_, trace, stats, series=series):
            return Draws({"beta": (values := quantities(series, *trace)), "intercept": values[:, 0]}, stats)

        expected, plan = (
            quantities(series, *(x[None] for x in truth)),
            Plan(chains=1, draws=190, min_ess=1, seed=seed, cores=1),
        )
        run = sample_series(series, method, report, [""] * expected.size, plan, Venue()).run
        ranks.append((run.posterior["beta"][0, 9::10] < expected).sum(axis=0))
    counts = np.array([np.bincount(own // 2, minlength=10) for own in np.transpose(ranks)])
    print(name, method, "smallest p-value:", smallest := stats.chisquare(counts, axis=1).pvalue.min())
    assert smallest > 1e-4
