import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

import hsstan
from hsstan.workflow.metrics import kaplan_meier, measure


def test_concordance_counts_the_comparable_pairs(rng):
    time, event, risk, weights = rng.integers(1, 12, 60), rng.random(60) < 0.6, rng.integers(9, size=60), rng.random(60)
    outlived = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    expected = np.average(np.sign(risk[:, None] - risk) / 2 + 0.5, weights=outlived * np.outer(weights, weights))
    found = measure(hsstan.Weibull(), np.c_[time, event], weights, risk, held_out=True)
    assert found == pytest.approx({"concordance": expected})


def test_held_out_metrics_equal_those_of_scikit_learn(rng):
    y, predicted, weights = rng.integers(2, size=80), rng.random(80).round(1), rng.random(80)
    expected = {
        "auc": metrics.roc_auc_score(y, predicted, sample_weight=weights),
        "accuracy": metrics.accuracy_score(y, predicted > 0.5, sample_weight=weights),
        "r2": metrics.r2_score(y, predicted, sample_weight=weights),
    }
    assert measure(hsstan.Bernoulli(), y, weights, predicted, held_out=True) == pytest.approx(expected)
    rmse = metrics.root_mean_squared_error(y, predicted, sample_weight=weights)
    assert measure(hsstan.Gaussian(), 1e200 * y, weights, 1e200 * predicted, held_out=True) == pytest.approx(
        {"r2": expected["r2"], "rmse": 1e200 * rmse}
    )
    found = measure(hsstan.Quantile(0.8), predicted, weights, predicted[::-1], held_out=True)["check_loss"]
    assert found == pytest.approx(
        metrics.mean_pinball_loss(predicted, predicted[::-1], sample_weight=weights, alpha=0.8)
    )
    classes, shares = rng.integers(3, size=80), rng.dirichlet(np.ones(3), 80)
    auc = measure(hsstan.Categorical(classes="abc"), classes, weights, shares, held_out=True)["auc"]
    assert auc == pytest.approx(metrics.roc_auc_score(classes, shares, sample_weight=weights, multi_class="ovr"))


def test_a_binomial_row_counts_as_its_trials(rng):
    counts, predicted = rng.integers(4, size=(30, 2)), rng.random(30)
    found = measure(hsstan.Binomial(), np.c_[counts[:, 0], counts.sum(axis=1)], np.ones(30), predicted, held_out=True)
    trials = np.tile([1, 0], 30).repeat(counts.ravel()), predicted.repeat(counts.sum(axis=1))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(*trials))


def test_kaplan_meier_equals_scipys(rng):
    time, event, at = rng.integers(1, 20, 50), rng.random(50) < 0.7, np.array([0.5, 3, 10.5])
    expected = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf.evaluate(at)
    assert_allclose(kaplan_meier(np.c_[time, event], np.ones(50), at)[0], expected)


def test_bayesian_r2_follows_its_definition(base_fit, table):
    means = base_fit.predict_draws()
    draws = means.var(axis=1) / (means.var(axis=1) + (table.y.to_numpy() - means).var(axis=1))
    assert_allclose(base_fit.metrics().loc["r2", ["mean", "sd"]], [draws.mean(), draws.std()], atol=0.002)


def test_exceedance_counts_the_draws_beyond_a_size(base_fit, table):
    draws = base_fit.idata.posterior["beta"].sel(term="x2").values
    found = base_fit.exceedance(1.5)
    assert found.index.tolist() == base_fit.terms
    assert found.loc["x2"].tolist() == pytest.approx([(draws < -1.5).mean(), 0, (draws < -1.5).mean()])
    ages = base_fit.idata.posterior["beta"].sel(term="age").values * table.age.std()
    assert base_fit.exceedance(0.5, per_sd=True).loc["age", "positive"] == pytest.approx((ages > 0.5).mean())
    with pytest.raises(hsstan.InputError, match="0 or above"):
        base_fit.exceedance(-1)
