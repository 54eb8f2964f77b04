import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import hsstan
from hsstan import normal_means
from tests import textbook
from tests.means import assert_matches, assert_uniform, brute_means, scores, sparse_sample
from tests.support import SHARED, needs_shared


def named(prior):
    return prior.name


@pytest.mark.parametrize(
    ("prior", "tau", "means", "variance", "log_marginal", "threshold"),
    [
        (None, 1, [0.379732, 2.210116, 5.655748], 1.272325, -3.402655, 1.839582),
        (None, 0.1, [0.069016, 1.114771, 5.631372], 1.625841, -4.732046, 3.283574),
        (hsstan.HorseshoePlus(), 1, [0.320858, 2.287729, 5.731378], 1.381796, -3.533551, 1.977037),
    ],
)
def test_exact_values_given_tau(prior, tau, means, variance, log_marginal, threshold):
    fit = normal_means([1, 3, 6, threshold - 1e-6, -threshold - 1e-6], prior=prior, tau=tau)
    assert_allclose(fit.mean[:3], means, atol=1e-6, rtol=0)
    assert fit.summary()["sd"][1] ** 2 == pytest.approx(variance, abs=1e-6)
    assert normal_means([3], prior=prior, tau=tau).log_evidence == pytest.approx(log_marginal, abs=1e-6)
    assert fit.signals[3:].tolist() == [False, True]


@pytest.mark.parametrize(
    ("prior", "tau", "mean"),
    [
        (hsstan.RegularizedHorseshoe(), 0.1, 0.937505),
        (hsstan.Lasso(), 1, 2.025812),
        (hsstan.GeneralizedDoublePareto(), None, 2.360217),
        (hsstan.DirichletLaplace(a=0.5), None, 2.094723),
        (hsstan.InverseGammaGamma(a=0.01, b=0.51), None, 0.462570),
    ],
)
def test_exact_means_of_the_other_priors(prior, tau, mean):
    assert normal_means([3], prior=prior, tau=tau).mean[0] == pytest.approx(mean, abs=1e-6)


@pytest.mark.parametrize(("a", "b"), [(1e-6, 0.500001), (0.5, 0.5), (30, 80)])
def test_a_beta_shrinkage_has_its_closed_form(a, b):
    y = np.array([0, 2, 5, 6, 50])
    ratio = special.hyp1f1(b + 1.5, a + b + 1.5, -(y**2) / 2) / special.hyp1f1(b + 0.5, a + b + 0.5, -(y**2) / 2)
    fit = normal_means(y, prior=hsstan.InverseGammaGamma(a=a, b=b))
    assert_allclose(fit.shrinkage, (b + 0.5) / (a + b + 0.5) * ratio, rtol=2e-5)


def test_empirical_bayes_and_its_bounds():
    assert normal_means([*scores(95), *[6] * 5], tau="empirical").tau == pytest.approx(0.201497, abs=1e-6)
    assert normal_means(scores(100), tau="empirical").tau == pytest.approx(1 / 100)
    assert normal_means(y := 9 * scores(100), tau="empirical").tau == pytest.approx(1)
    assert normal_means(y, prior=hsstan.Ridge(), tau="empirical").tau ** 2 == pytest.approx(np.mean(y**2) - 1, rel=1e-5)


def test_empirical_bayes_averages_over_the_slab():
    y, prior = np.array([*scores(95), *[6] * 5]), hsstan.RegularizedHorseshoe()
    log_taus = np.log(normal_means(y, prior=prior, tau="empirical").tau) + np.array([-0.01, 0, 0.01])
    posterior, _ = brute_means(y, np.ones(100), prior, log_taus, [], np.linspace(-1, 6, 50))
    assert np.argmax(np.log(posterior) - prior.global_law.log_density(log_taus)) == 1


@pytest.mark.parametrize(
    ("y", "total", "tau"), [([*scores(99), 10], 107.597, 0.08294), (1 + scores(100), 70.829, 0.33083)]
)
def test_the_sum_of_squares_under_full_bayes(y, total, tau):
    fit = normal_means(y, seed=1)
    assert (fit.summary()[["mean", "sd"]] ** 2).to_numpy().sum() == pytest.approx(total, abs=1e-3)
    assert fit.tau == pytest.approx(tau, abs=1e-5)
    draws = fit.sum_of_squares(draws=4000)
    assert draws.mean() == pytest.approx(total, abs=4 * stats.sem(draws))
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 4 / np.sqrt(4000)


def test_the_product_the_ratio_and_the_maximum():
    fit = normal_means(pd.Series({"a": 3, "b": 6, "c": -20}), tau=1, seed=1)
    assert fit.mean["a"] * fit.mean["b"] == pytest.approx(12.4999, abs=1e-4)
    product = fit.product("a", "b", draws=20_000)
    assert product.mean() == pytest.approx(12.4999, abs=4 * stats.sem(product))
    means = fit.draws(draws=4000, seed=2)
    assert stats.ks_2samp(fit.ratio("b", "a", draws=4000), means[:, 1] / means[:, 0]).pvalue > 1e-3
    assert_array_equal(fit.ratio("a", "a", draws=5), 1)
    assert_array_equal(fit.maximum(draws=4000, seed=2), means.max(axis=1))


def assert_like_brute_force(y, sd, prior):
    fit = normal_means(y, sd, prior)
    # Eight sds either way, on grids that owe nothing else to the fit.
    logs = np.log(fit.parameters()[["lower", "upper"]].to_numpy())
    grids = [own.mean() + np.ptp(own) * np.linspace(-2.5, 2.5, 25 if np.ptp(own) else 1) for own in logs]
    rows = np.argsort(y / sd)[(np.array([0, 0.002, 0.01, 0.4, 0.8, 0.97, 0.995, 1]) * (len(y) - 1)).astype(int)]
    posterior, expected = brute_means(y, sd, fit.prior, grids[0], rows, *grids[1:])
    assert fit.tau == pytest.approx(posterior @ np.exp(grids[0]), rel=1e-4)
    assert_matches(fit.summary(), expected, sd[rows])


@pytest.mark.parametrize("prior", [*textbook.SAMPLED_BY_STAN, textbook.TINY_SHAPES[1]], ids=named)
def test_rows_between_nodes_match_brute_force(rng, prior):
    y, sd = sparse_sample(rng, 1000 if prior.slab else 3000, 0.2)
    assert_like_brute_force(np.append(y, 12 if prior.name == "lasso" else 50), np.append(sd, 1), prior)


@pytest.mark.calibration
@pytest.mark.parametrize("spread", [0, 0.5])
@pytest.mark.parametrize("prior", [hsstan.Horseshoe(), hsstan.InverseGammaGamma()], ids=named)
def test_a_million_means_match_brute_force(rng, prior, spread):
    y, sd = sparse_sample(rng, 10**6, spread)
    y[:2] = 1e6, -50
    assert_like_brute_force(y, sd, prior)


def test_tau_is_found_however_narrow_its_posterior(rng):
    y = rng.normal(0, 3, 300_000)
    log_tau = np.log(np.mean(y**2) - 1) / 2 + np.linspace(-0.015, 0.015, 3001)
    variance = 1 + np.exp(2 * log_tau)
    below = special.softmax(log_tau - np.log(variance) * (1 + len(y) / 2) - y @ y / (2 * variance)).cumsum()
    found = normal_means(y, prior=hsstan.Ridge()).parameters().loc["tau", ["lower", "upper"]]
    assert_allclose(np.log(found), np.interp([0.05, 0.95], below, log_tau), atol=2e-5, rtol=0)


@pytest.mark.parametrize("size", [50, 1e6])
@pytest.mark.parametrize(
    ("prior", "pull"),
    [
        (hsstan.Horseshoe(), lambda y: 2 / y),
        (hsstan.GeneralizedDoublePareto(), lambda y: 2 / (y + 0.5)),
        (hsstan.Lasso(), lambda y: 2),
    ],
)
def test_a_far_value_is_pulled_by_the_slope_of_the_log_prior(prior, pull, size):
    found = normal_means([-size], prior=prior, tau=0.5).summary().iloc[0]
    assert found["mean"] + size == pytest.approx(pull(size), rel=2e-3)
    assert_allclose([found.lower - found["mean"], found.upper - found["mean"], found.sd], [-1.645, 1.645, 1], atol=1e-3)


def test_an_interval_leaves_out_zero_in_order_of_size():
    """Ends inside the spike are smaller than the error of interpolation."""
    y = np.linspace(0, 8, 20_000)
    excluded = normal_means(y, prior=hsstan.InverseGammaGamma()).interval()["lower"] > 0
    assert np.count_nonzero(np.diff(excluded)) == 1


@pytest.mark.parametrize("tau", [None, "empirical", 0.2])
def test_no_answer_depends_on_the_units(rng, tau):
    y, sd = sparse_sample(rng, 40, 1)
    fit, scaled = normal_means(y, sd, tau=tau, seed=1), normal_means(1e-30 * y, 1e-30 * sd, tau=tau, seed=1)
    assert_allclose(1e30 * scaled.interval(), fit.interval(), rtol=1e-5)
    assert_allclose(1e30 * scaled.maximum(draws=3), fit.maximum(draws=3), rtol=1e-5)
    assert scaled.log_evidence == pytest.approx(fit.log_evidence + 40 * np.log(1e30))


def test_a_guess_at_the_signals_sets_the_scale_of_tau():
    y = [*scores(99), 4]
    guessed = normal_means(y, prior=hsstan.Horseshoe(expected_nonzero=2))
    assert guessed.tau == normal_means(y, prior=hsstan.Horseshoe(global_scale=2 / 98)).tau
    assert guessed.tau < 0.7 * normal_means(y).tau


@pytest.mark.parametrize("prior", [hsstan.Horseshoe(), hsstan.Lasso()], ids=named)
def test_draws_and_intervals_are_calibrated_given_tau(rng, prior):
    sd = rng.lognormal(0, 0.3, 20_000)
    truth = rng.normal(0, 0.5 * np.median(sd) * np.exp(textbook.draw_scales(rng, prior, len(sd), 1).log_local))
    fit = normal_means(y := rng.normal(truth, sd), sd, prior, tau=0.5, seed=1)
    draws, ends = fit.draws(draws=9), fit.interval(0.5)
    assert_uniform((draws * np.sign(y) < truth * np.sign(y)).sum(axis=0), 9)
    assert_uniform((np.abs(draws - y) < np.abs(truth - y)).sum(axis=0), 9)
    assert stats.binomtest(int(((ends.lower < truth) & (truth < ends.upper)).sum()), len(y)).pvalue > 1e-3


@pytest.mark.calibration
@pytest.mark.parametrize("prior", textbook.SAMPLED_BY_STAN, ids=named)
def test_full_bayes_is_calibrated(rng, prior):
    sd, ranks = np.geomspace(0.4, 2.5, 7), []
    for seed in range(300):
        y = rng.normal(truth := rng.normal(0, textbook.draw_scales(rng, prior, 7, 1).sd), sd)

        def measures(means, y=y):
            return np.array(
                [means[0], means @ means, means.max(), means[1] / means[2], np.sum(((y - means) / sd) ** 2)]
            )

        ranks.append((normal_means(y, sd, prior, seed=seed).draws(measures, draws=9) < measures(truth)).sum(axis=0))
    for own in np.transpose(ranks):
        assert_uniform(own, 9, tests=45)


def test_draws_of_a_function_keep_no_matrix_of_means(rng):
    fit = normal_means(rng.normal(size=20_000), tau=0.1)
    tracemalloc.start()
    try:
        fit.maximum(draws=400)
        assert tracemalloc.get_traced_memory()[1] < 8 * 400 * 20_000 * 0.6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": pd.Series({"a": 1, "b": None})}, "missing, but 'y' is nan in row 'b'"),
        ({"y": [1, pd.NA]}, "missing, but 'y'"),
        ({"y": np.ma.array([1, 2], mask=[0, 1])}, "missing, but 'y'"),
        ({"y": [1, np.inf]}, "finite, but 'y'"),
        ({"y": [1, "two"]}, "'y' has values that are not numbers"),
        ({"y": [1, 2j]}, "'y' holds values of the type complex"),
        ({"y": []}, "y has the shape"),
        ({"y": np.ones((2, 2))}, "y has the shape"),
        ({"y": [1, 1e13]}, "Check the units"),
        ({"sd": 0}, "sd=0"),
        ({"sd": None}, "sd=None"),
        ({"sd": [1, -1]}, "above 0, but 'sd' is -1 in row 1"),
        ({"sd": [1, np.nan]}, "missing, but 'sd'"),
        ({"sd": [1, 1, 1]}, "sd has the shape"),
        ({"sd": [1, 1e13]}, "'sd' runs from"),
        ({"y": pd.Series([1, 2]), "sd": pd.Series([1, 2], [1, 0])}, "different indexes"),
        ({"tau": "bayes"}, "tau='bayes'"),
        ({"tau": 0}, "tau=0"),
        ({"prior": hsstan.Horseshoe}, "with its"),
        ({"prior": hsstan.FunctionalHorseshoe()}, "is for s"),
        ({"prior": hsstan.Horseshoe(expected_nonzero=2)}, "expected_nonzero=2"),
        ({"prior": hsstan.Horseshoe(global_scale=1e200)}, "global_scale=1e"),
        ({"seed": -1}, "seed=-1"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(hsstan.InputError, match=message):
        normal_means(**{"y": [1, 2]} | arguments)


@needs_shared
def test_the_prostate_study():
    z = pd.read_csv(SHARED / "data" / "prostate_z.csv")["z"]
    assert_like_brute_force(z.to_numpy(), np.ones(len(z)), hsstan.Horseshoe())
    by_false_discovery = stats.false_discovery_control(2 * stats.norm.sf(z.abs()))
    signals = normal_means(z).signals
    assert signals[by_false_discovery < 0.05].all()
    assert not signals[by_false_discovery > 0.1].any()


def test_a_precise_zero_is_no_signal():
    y = [0] * 81 + [6] * 20
    assert normal_means(y, [0.01] + [1] * 100).signals.tolist() == [value > 0 for value in y]
    assert hsstan.sparse_counts(y, [1000] + [1] * 100).signals.tolist() == [value > 0 for value in y]


def test_binned_counts_can_be_saved(tmp_path):
    counts = pd.cut(pd.Series([1, 2, 2, 9]), 3).value_counts()
    hsstan.sparse_counts(counts).save(tmp_path / "fit.nc")
    assert hsstan.load(tmp_path / "fit.nc").mean.index.tolist() == counts.index.tolist()
