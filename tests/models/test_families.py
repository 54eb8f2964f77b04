"""Each family through ``fit``: against statsmodels, and what it predicts, refuses and saves."""

import functools

import arviz as az
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.miscmodels.tmodel import TLinearModel

import hsstan
from hsstan import InputError
from tests.studies import LEFT, NAMES, OPTIONS, N, fit_study, study
from tests.support import assert_same_posterior, fit

each_family = pytest.mark.parametrize("name", NAMES)


@functools.cache
def free_fit(name):
    return fit_study(name, study(name), chains=2)


def maximum_likelihood(name, data):
    """The estimates and standard errors of the slopes."""
    X, y, families = sm.add_constant(data[["a", "b", "c"]]), data.y, sm.families
    if name == "weibull":
        # Given the shape, the events are Poisson with time^shape as the exposure.
        fits = [sm.GLM(data.event, X, families.Poisson(), offset=k * np.log(y)).fit() for k in np.r_[1.3:1.7:0.01]]
        found = fits[
            np.argmax(
                [own.llf + data.event.sum() * np.log(k) for own, k in zip(fits, np.r_[1.3:1.7:0.01], strict=True)]
            )
        ]
    else:
        found = {
            "student_t": lambda: TLinearModel(y, X).fit(method="bfgs", disp=0),
            "quantile": lambda: sm.QuantReg(y, X).fit(0.8),
            "probit": lambda: sm.Probit(y, X).fit(disp=0),
            "binomial": lambda: sm.GLM(
                np.c_[y, data.total - y][data.total > 0], X[data.total > 0], families.Binomial()
            ).fit(),
            "poisson": lambda: sm.GLM(y, X, families.Poisson()).fit(),
            "negative_binomial": lambda: sm.NegativeBinomial(y, X).fit(disp=0),
            "gamma": lambda: sm.GLM(y, X, families.Gamma(families.links.Log())).fit(),
            "ordinal": lambda: OrderedModel(y, X.iloc[:, 1:], distr="logit").fit(method="bfgs", disp=0),
            "categorical": lambda: sm.MNLogit(y, X).fit(disp=0),
            "cox": lambda: sm.PHReg(y, X.iloc[:, 1:], data.event).fit(),
        }[name]()
    slopes = slice(0, 3) if name in ("ordinal", "cox") else slice(1, 4)
    return np.asarray(found.params)[slopes], np.asarray(found.bse)[slopes]


@each_family
@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
def test_free_terms_agree_with_maximum_likelihood(name):
    estimates, errors = maximum_likelihood(name, study(name))
    beta = free_fit(name).idata.posterior["beta"].values
    beta = beta[..., 1:] - beta[..., :1] if name == "categorical" else beta
    assert (np.abs(beta.mean(axis=(0, 1)) - estimates) < 0.25 * errors).all()
    if name != "quantile":  # its likelihood is only a working one
        assert_allclose(beta.std(axis=(0, 1)), errors, rtol=0.1)


@each_family
def test_a_saved_fit_predicts_and_prints_the_same(tmp_path, name):
    result, rows = free_fit(name), study(name)[:4].set_axis([9, 2, 2, 0])
    result.save(tmp_path / "fit.nc")
    loaded = hsstan.load(tmp_path / "fit.nc")
    assert (repr(loaded), loaded.family) == (repr(result), result.family)
    pd.testing.assert_frame_equal(loaded.summary(), result.summary())
    for kind in ("mean", "response", "link"):
        assert result.predict(rows, kind).index.tolist() == [9, 2, 2, 0]
        assert_array_equal(loaded.predict_draws(rows, kind), result.predict_draws(rows, kind))
    assert len(result.plot().get_yticks()) == result.idata.posterior["beta"][0, 0].size


@each_family
def test_whole_weights_are_repeated_rows_and_arviz_counts_the_parameters(name):
    data, weights = study(name, 150), np.resize([1, 0, 3], 150)
    weighted = fit_study(name, data, "free(a) + b + c", weights=weights, chains=2, min_ess=200)
    repeated = fit_study(name, data.loc[data.index.repeat(weights)], "free(a) + b + c", chains=2, min_ess=200)
    assert weighted.global_scale == pytest.approx(repeated.global_scale)
    assert weighted.family == repeated.family
    assert_same_posterior(weighted.summary(), repeated.summary())
    effective = az.loo(repeated.to_arviz())
    assert 1.5 < getattr(effective, "p_loo", getattr(effective, "p", None)) < 12


@pytest.mark.parametrize("name", ["student_t", "quantile", "binomial"])
def test_gibbs_agrees_with_nuts_under_weights(name):
    data = study(name, 120).assign(w=np.resize([1, 2, 4], 120))
    gibbs, nuts = (fit_study(name, data, "free(a) + .", weights="w", method=method) for method in ("gibbs", "nuts"))
    assert gibbs.terms == ["a", "b", "c"]
    assert_same_posterior(gibbs.summary(), nuts.summary())
    assert_allclose(gibbs.parameters()["mean"], nuts.parameters()["mean"], rtol=0.1)


@pytest.mark.parametrize(("name", "classes"), [("ordinal", list("2345")), ("categorical", list("uvw"))])
def test_classes_have_a_probability_column_each(name, classes):
    data, result = study(name), free_fit(name)
    table = result.predict(data.drop(columns="y"))
    assert table.columns.tolist() == classes
    assert_allclose(table.sum(axis=1), 1)
    shares = pd.crosstab(data.b, data.y, normalize="index")
    assert_allclose(table.groupby(data.b).mean(), shares, atol=0.025)
    assert_allclose(result.predict_draws(data[:2]).mean(axis=0), table[:2])


@pytest.mark.parametrize("name", ["weibull", "cox"])
def test_survival_curves_follow_kaplan_and_meier(name):
    data, result, times = study(name), free_fit(name), [0, 5, 40, 100, 160]
    curves, observed = result.predict(data, times=times), sm.SurvfuncRight(data.y, data.event)
    expected = np.append(1, observed.surv_prob)[np.searchsorted(observed.surv_times, times)]
    assert curves["mean"].columns.tolist() == times
    assert_allclose(curves["mean"].mean(), expected, atol=0.02)
    assert (curves["lower"] <= curves["upper"]).all(axis=None)

    rows = pd.DataFrame(data.mean()).T.loc[[0, 0]].assign(b=[data.b.mean(), data.b.mean() + 1])
    ratio = result.summary(exponentiate=True).loc["b", ["mean", "lower", "upper"]]
    assert_allclose(result.predict(rows, "hazard_ratio"), [[1, 1, 1], ratio])


@pytest.mark.parametrize("name", ["weibull", "cox"])
def test_the_unit_of_time_changes_no_hazard_ratio(name):
    data = study(name, 200)
    days, years = (fit_study(name, data.assign(y=data.y / unit), "a + b + c", chains=2) for unit in (1, 365))
    assert_same_posterior(days.summary()[1:], years.summary())
    assert_allclose(days.predict(times=73), years.predict(times=0.2), atol=0.03)


def test_cox_reads_tied_times_as_visits():
    data = study("cox").assign(y=lambda data: np.ceil(data.y / 60), event=lambda data: data.event * (data.y < 4))
    result, observed = fit_study("cox", data, chains=2), sm.SurvfuncRight(data.y, data.event)
    assert "tied times" in repr(result)
    assert_allclose(result.predict(times=observed.surv_times)["mean"].mean(), observed.surv_prob, atol=0.01)
    # With a row for each visit at risk, it is a binomial regression (Prentice and Gloeckler 1978).
    rows = pd.concat(
        [data[data.y >= visit].assign(visit=str(visit), died=data.event * (data.y == visit)) for visit in (1, 2, 3)]
    )
    exact = sm.GLM.from_formula(
        "died ~ a + b + c + visit", rows, family=sm.families.Binomial(sm.families.links.CLogLog())
    ).fit()
    assert (np.abs(result.summary()["mean"][1:] - exact.params[-3:]) < 0.25 * exact.bse[-3:]).all()


def test_cox_follows_a_curve_that_levels_off():
    data = study("weibull").assign(cured=np.arange(N) % 3 == 0)
    data = data.assign(y=data.y.mask(data.cured, 3000), event=data.event * ~data.cured)
    result, observed = fit_study("cox", data, chains=2), sm.SurvfuncRight(data.y, data.event)
    times = [30, 100, 200, 2000]
    expected = observed.surv_prob[np.searchsorted(observed.surv_times, times) - 1]
    assert_allclose(result.predict(data[::5], times=times)["mean"].mean(), expected, atol=0.02)


def test_classes_that_pair_up_share_their_effect_between_the_modes():
    """(1, 0, 0, 1) and (0, -1, -1, 0) fit alike, and the data are symmetric, so each has half of the posterior."""
    rng = np.random.default_rng(0)
    half = pd.DataFrame(rng.normal(size=(600, 4))).add_prefix("x")
    half["y"] = rng.gumbel(np.outer(half.x0, [1, 0, 0, 1])).argmax(axis=1)
    data = pd.concat([half, half.assign(x0=-half.x0, y=half.y ^ 1)])
    result = fit("y ~ .", data, family="categorical", chains=2)
    assert result.diagnostics().iterations <= 2000
    first = result.idata.posterior["beta"].sel(term="x0").values[..., 0]
    assert_allclose((first > 0.5 * np.quantile(first, 0.8)).mean(axis=1), 0.5, atol=0.08)


def test_ten_times_the_exposure_only_moves_the_intercept():
    data = study("poisson", 300).assign(t=np.linspace(0.5, 2, 300))
    once, tenfold = (fit_study("poisson", data.assign(t=data.t * by), ". + offset(log(t))") for by in (1, 10))
    moved = tenfold.summary()
    moved.loc["(Intercept)", "mean"] += np.log(10)
    assert once.terms == ["a", "b", "c"]
    assert_same_posterior(once.summary(), moved)


def test_a_binomial_predicts_a_probability_and_successes_out_of_each_total():
    result, rows = free_fit("binomial"), study("binomial")[:2].assign(total=[0, 1000]).drop(columns="y")
    chance = result.predict(rows.drop(columns="total"))["mean"]
    assert_allclose(result.predict(rows, "response")["mean"], [0, 1000 * chance[1]])
    with pytest.raises(InputError, match="no column 'total'"):
        result.predict(rows.drop(columns="total"), "response")


@pytest.mark.parametrize("name", ["poisson", "negative_binomial", "gamma"])
def test_means_that_span_many_orders_of_magnitude(rng, name):
    data = study(name, 60)
    mean = np.exp(2 + 6 * data.c) * (1 if name == "poisson" else rng.gamma(5, 0.2, 60))
    result = fit_study(name, data.assign(y=mean if name == "gamma" else rng.poisson(mean)), "a + b + c", chains=2)
    assert result.summary().loc["c", "mean"] == pytest.approx(6, abs=0.5)
    assert result.idata.sample_stats["n_steps"].mean() < 64


def test_a_student_t_ignores_a_wild_row():
    data = study("student_t", 200)
    clean, spoiled = (fit_study("student_t", own) for own in (data[1:], data.assign(y=[1e3, *data.y[1:]])))
    assert_allclose(spoiled.summary()["mean"], clean.summary()["mean"], atol=0.1)


@pytest.mark.parametrize(
    ("left", "y", "expected"),
    [
        ("y", pd.Categorical(["lo", "hi", "mid"] * 10, ["lo", "mid", "hi"], ordered=True), ("ordinal", "lo")),
        ("y", ["lo", "hi", "mid"] * 10, ("categorical", "hi")),
        ("Surv(y, b)", np.arange(1, 31), ("cox", None)),
        ("Surv(y, b == 0)", np.arange(1, 31), ("cox", None)),
        ("Trials(b, y)", np.arange(1, 31), ("binomial", None)),
        ("y", np.arange(30), ("gaussian", None)),
    ],
)
def test_the_default_family(left, y, expected):
    family = hsstan.prior_predictive(f"{left} ~ a", study("poisson", 30).assign(y=y), draws=10).family
    assert (family.name, getattr(family, "classes", [None])[0]) == expected


def spoil(column, value):
    return lambda data: data.assign(**{column: data[column].astype(float).mask(data.index.isin(["r3", "r7"]), value)})


@pytest.mark.usefixtures("no_compiler")
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("poisson", spoil("y", -1), "'y' is -1 in row 'r3', -1 in row 'r7'"),
        ("negative_binomial", spoil("y", 2.5), "whole number.*'y' is 2.5 in row 'r3'.*offset"),
        ("gamma", spoil("y", 0), "above 0, but 'y' is 0 in row 'r3', 0 in row 'r7'"),
        ("cox", spoil("y", 0), "time is above 0, but 'y' is 0 in row 'r3', 0 in row 'r7'"),
        ("weibull", spoil("event", 2), "'event' is 2 in row 'r3'.*status == 2"),
        ("cox", lambda data: data.assign(event=0), "'event' has no event: all 40 rows"),
        ("cox", lambda data: data.assign(event=["dead", "alive"] * 20), "event == 'dead'"),
        ("binomial", spoil("y", 99), "total 'total', but 'y' is 99 in row 'r3'"),
        ("binomial", spoil("total", -1), "'total' is -1 in row 'r3'"),
        ("binomial", lambda data: data.assign(y=0), "no trial is a success"),
        ("probit", spoil("y", 2), "'y' has 3.*'r3', 'r7'"),
        ("ordinal", lambda data: data.assign(y=3), "'y' does not vary: all 40 rows"),
        ("categorical", lambda data: data.assign(y="u"), "'y' does not vary: all 40 rows"),
        ("categorical", lambda data: data.assign(y=data.c), "'y' has 40 classes"),
        ("ordinal", lambda data: data.assign(y=["low", "mid", "high", "low"] * 10), "'y' have no order"),
        ("ordinal", lambda data: data.assign(y=["low", "high"] * 20), "'y' have no order"),
        ("student_t", lambda data: data.assign(y=data.c.clip(lower=1)), "'y' is 1 in over half"),
        ("weibull", lambda data: data.assign(y=data.y.mask(data.event == 1, 999)), "at the last time, 999"),
        ("cox", lambda data: data.assign(y=pd.to_timedelta(data.y, "D")), "'y' holds dates or times"),
        ("poisson", lambda data: data.assign(y=["few", "many"] * 20), "must be numbers, but 'y'"),
    ],
)
def test_a_response_that_does_not_suit_its_family(name, change, message):
    with pytest.raises(InputError, match=message):
        fit_study(name, change(study(name, 40).rename("r{}".format)))


@pytest.mark.usefixtures("no_compiler")
@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(y, event) ~ a", {"family": "poisson"}, "'cox' or 'weibull'"),
        ("Surv(y, event) ~ a + y", {}, "'y' is also a predictor"),
        ("a ~ c + (a | b)", {}, "'a' is also a predictor"),
        ("I(3 * b) ~ c + (1 | b)", {"family": "gaussian"}, "one value for each level of 'b'"),
        ("Surv(y) ~ a", {}, r"Surv\(time, event\)"),
        ("b ~ a", {"family": "binomial"}, r"Trials\(successes, total\)"),
        ("b ~ a + offset(c)", {"family": "categorical"}, "no effect"),
        ("Surv(y, event) ~ a", {"method": "gibbs"}, "cannot sample a model with the cox family"),
        ("b ~ a", {"method": "gibbs", "weights": "y"}, "not whole numbers"),
        ("b ~ a", {"weights": "c"}, "weight is from 0.*'c' is -"),
        ("b ~ a", {"weights": np.full(40, 1 / 40)}, "add up to 1 .*Scale them"),
        ("b ~ a", {"weights": [1, 2]}, "40 rows, but weights has the shape"),
        ("b ~ a", {"weights": pd.Series(np.ones(40), range(1, 41))}, "different indexes"),
        ("b ~ a", {"weights": [np.nan] + [1] * 39}, "missing values.*'weights': 1"),
        ("b ~ a", {"threads": 0}, "threads=0"),
    ],
)
def test_options_that_do_not_suit(formula, options, message):
    with pytest.raises(InputError, match=message):
        fit(formula, study("cox", 40), **options)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cox", {"kind": "survival"}, "go together"),
        ("cox", {"times": [-1]}, "0 or above"),
        ("poisson", {"times": [1]}, "kind='survival' is not available"),
    ],
)
def test_predictions_that_do_not_suit(name, options, message):
    with pytest.raises(InputError, match=message):
        free_fit(name).predict(**options)


def test_fit_matrix_takes_a_response_of_two_columns():
    data = study("cox")
    X, y = data[["a", "b", "c"]].to_numpy(float), data[["y", "event"]].to_numpy()
    result = hsstan.fit_matrix(X, y, family="cox", free=range(3), chains=2, seed=1, progress=False)
    assert_allclose(result.summary()["mean"], free_fit("cox").summary()["mean"], atol=0.02)


def test_a_tiny_shape_under_nuts_agrees_with_gibbs():
    data, prior = study("student_t", 100), hsstan.DirichletLaplace(a=0.01)
    gibbs, nuts = (fit("a ~ .", data.query("abs(y - 10) < 4"), prior=prior, method=m) for m in ("gibbs", "nuts"))
    errors = np.hypot(gibbs.summary()["sd"], nuts.summary()["sd"]) / np.sqrt(400)
    assert (np.abs(gibbs.summary()["mean"] - nuts.summary()["mean"]) < 4 * errors).all()
    assert_allclose(gibbs.summary()["shrinkage"], nuts.summary()["shrinkage"], atol=0.05)


def test_prior_draws_have_the_stated_priors_whatever_the_response_says():
    data = study("poisson", 200).assign(g=np.arange(200) % 9)
    prior = hsstan.prior_predictive(
        "y ~ free(c) + a + (1 + c | g)", data.assign(c=stats.zscore(data.c)), family="poisson", seed=1
    )
    draws = {name: values.values[0] for name, values in prior.to_arviz().prior.items()}
    first = draws["effects_g"][:, 0] / draws["sd_g"]
    pairs = [
        (draws["beta"][:, 0], stats.norm(scale=2.5)),
        (draws["tau"], stats.halfcauchy(scale=prior.global_scale)),
        (draws["sd_g"][:, 0] * np.resize([1, -1], 1000), stats.t(3, scale=2.5)),
        (draws["cor_g"][:, 0], stats.uniform(-1, 2)),
        ((first[:, 1] - draws["cor_g"][:, 0] * first[:, 0]) / np.sqrt(1 - draws["cor_g"][:, 0] ** 2), stats.norm),
    ]
    assert min(stats.kstest(values, law.cdf).pvalue for values, law in pairs) > 1e-3
    assert "draws from the prior" in repr(prior)


@each_family
def test_every_family_has_prior_predictive_draws(no_compiler, name):
    formula, family = f"{LEFT.get(name, 'y')} ~ .", OPTIONS.get(name, name)
    result = hsstan.prior_predictive(formula, study(name, 30), family=family, prior=hsstan.Horseshoe(), seed=1)
    draws = result.to_arviz().prior_predictive["y"].values
    assert draws.shape == (1, 1000, 30)
    assert np.isfinite(draws).all()
    assert draws.max() > draws.min()
