"""``fit`` with several responses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hsstan
from hsstan.engines.graphs import setup
from hsstan.engines.graphs.sweep import run_sweeps
from hsstan.priors.laws import HALF_CAUCHY
from tests import support

FORMULA = "u + v + log(w) ~ free(arm) + ."
NOISE = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]]) * np.outer([1, 10, 0.1], [1, 10, 0.1])
SHORT = {"chains": 1, "draws": 100}
short = pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")


def study(n=300, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(5, 2, (n, 8))).add_prefix("x").assign(arm=rng.choice(["a", "b"], n))
    u, v, w = rng.multivariate_normal([1, 100, 0], NOISE, n).T
    return data.assign(u=u + data.x0 + (data.arm == "b"), v=v - 5 * data.x1, w=np.exp(w + 0.05 * data.x0))


@pytest.fixture(scope="module")
def fit():
    return support.fit(FORMULA, study())


def test_the_exact_mean_of_the_effects_given_the_precision(rng):
    X, Y = np.array([[1, 0.5], [0, 1], [1, 1], [-1, 0.5]]), np.array([[2, 1], [0.3, -1], [2.5, 0], [-1.8, -1]])
    priors = (
        setup.edge_shrinkage(2, HALF_CAUCHY, HALF_CAUCHY, 1),
        setup.effect_shrinkage(2, np.ones(2, bool), None, 1, 1),
    )
    chain, draws = setup.initial_chain(rng, target := setup.build_target(4, Y, X, *priors, noise_scale=1)), []
    tunings = setup.tune(target, chain)
    for _ in range(10_000):
        chain.edges.values[:] = [[1, 0.45], [0.45, 1]]  # a sweep draws the effects first
        run_sweeps(rng, target, chain, *tunings, 0.0, 1)
        draws.append(chain.effects.values.T.copy())
    assert (np.abs(np.mean(draws, 0) - [[1.511296, 0.770695], [0.305946, -0.425705]]) < 0.05 * np.std(draws, 0)).all()


def test_effects_and_ties_are_found_in_the_datas_units(fit):
    truth = pd.DataFrame(0.0, fit.terms, fit.responses)
    truth.loc["x0"], truth.loc["x1", "v"], truth.loc["arm[T.b]", "u"] = [1, 0, 0.05], -5, 1
    table = fit.summary()
    assert fit.converged
    assert (np.abs(fit.coef - truth) < 4 * table["sd"].unstack("response").loc[fit.terms, fit.responses]).all(axis=None)
    assert table.loc["u", "x0"]["shrinkage"] < 0.05 < 0.5 < table.loc["u", "x5"]["shrinkage"]
    assert table.loc["v", "x1"]["mean"] == pytest.approx(fit.coef.loc["x1", "v"])
    assert fit.graph.edges_at(0.99)[["source", "target"]].to_numpy().tolist() == [["u", "v"]]
    assert_allclose(fit.idata.posterior["sigma"].mean(["chain", "draw"]), np.sqrt(np.diag(NOISE)), rtol=0.12)


def test_free_terms_give_least_squares():
    data = study()
    table, X = support.fit("u + v ~ free(x0 + x1)", data).summary(), np.column_stack([np.ones(300), data.x0, data.x1])
    for name in "uv":
        estimate, squares = np.linalg.lstsq(X, data[name])[:2]
        errors = np.sqrt(squares / 297 * np.diag(np.linalg.inv(X.T @ X)))
        assert (np.abs(table.loc[name]["mean"] - estimate) < 0.1 * errors).all()
        assert_allclose(table.loc[name]["sd"], errors, rtol=0.06)


def test_new_rows_are_predicted_jointly(fit):
    new = study(500, seed=1).set_axis(range(500, 1000))
    table, draws = fit.predict(new, "response"), fit.predict_draws(new[:20], "response")
    assert table.index.equals(new.index)
    for name, values in {"u": new.u, "v": new.v, "log(w)": np.log(new.w)}.items():
        assert values.between(table[name].lower, table[name].upper).mean() == pytest.approx(0.9, abs=0.05)
    noise = (draws - fit.predict_draws(new[:20])).reshape(-1, 3)
    assert_allclose(np.corrcoef(noise.T), NOISE / np.sqrt(np.outer(*[np.diag(NOISE)] * 2)), atol=0.1)
    gaps = fit.predict(new[:2].assign(x0=[np.nan, 1]), missing="drop")
    assert gaps.isna().all(axis=1).tolist() == [True, False]


def test_it_prints_plots_and_comes_back_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = hsstan.load(tmp_path / "fit.nc")
    assert "u ~ x0" in str(loaded) == str(fit)
    pd.testing.assert_frame_equal(loaded.predict(kind="response"), fit.predict(kind="response"), check_index_type=False)
    pd.testing.assert_frame_equal(loaded.summary(per_sd=True), fit.summary(per_sd=True))
    assert [label.get_text() for label in fit.plot(top=2).get_yticklabels()] == ["x0", "x1"]


@short
@pytest.mark.parametrize("prior", [hsstan.Horseshoe(), hsstan.R2D2(), hsstan.DirichletLaplace(), hsstan.Ridge()])
def test_other_priors_find_the_large_effects(prior):
    assert_allclose(support.fit(FORMULA, study(), prior=prior, **SHORT).coef.loc["x0", "u"], 1, atol=0.12)


@short
def test_responses_that_were_centred_by_row_keep_their_effects(rng):
    X, noise = rng.normal(size=(200, 30)), rng.normal(size=(200, 6))
    Y = np.outer(X[:, 0], [0.4, 0.4, 0.4, -0.4, -0.4, -0.4]) + noise - noise.mean(axis=1, keepdims=True)
    data = pd.concat([pd.DataFrame(Y.round(2)).add_prefix("y"), pd.DataFrame(X).add_prefix("x")], axis=1)
    with pytest.warns(hsstan.DataWarning, match="constant but for rounding"):
        found = support.fit("y0 + y1 + y2 + y3 + y4 + y5 ~ .", data, chains=1, draws=400)
    # Taken as a measurement, the sum leaves them little over half of least squares.
    assert found.coef.loc["x0"].abs().sum() > 0.7 * np.abs(np.polyfit(X[:, 0], Y, 1)[0]).sum()


@short
def test_responses_that_nearly_agree_or_add_up_are_taken_as_they_are(rng):
    data = study().assign(twin=lambda own: rng.normal(own.u, 0.01))
    assert support.fit("u + twin + v + w ~ free(x0)", data, **SHORT).graph.partial_correlation.loc["u", "twin"] > 0.999
    a, b, c = (rng.normal(signal, 0.05) for signal in (data.x2, data.x3, data.x2 + data.x3))
    found = support.fit("a + b + c ~ x2 + x3", data.assign(a=a, b=b, c=c).round(3), **SHORT)
    assert_allclose(found.idata.posterior["sigma"].mean(["chain", "draw"]), 0.05, rtol=0.15)


@short
def test_a_far_row_and_a_leak_among_many_columns_are_named():
    data = study()
    data.loc[3, "u"] = 999
    with pytest.warns(hsstan.DataWarning, match=r"'u' \(row 3\)"):
        support.fit("u + v ~ x0", data, **SHORT)
    with pytest.warns(hsstan.DataWarning, match=r"'u' \(row 3\)"):
        hsstan.graphical(data[["u", "v"]], progress=False, **SHORT)
    with pytest.raises(hsstan.InputError, match="'u' follows exactly"):
        hsstan.fit("u + v ~ .", study(8).assign(u=lambda own: 2 * own.x0))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("u + arm ~ x0", {}, "'arm' is not"),
        ("u + flat ~ x0", {}, "'flat' does not vary"),
        ("u + gap ~ x0", {}, "missing values"),
        ("u + u ~ x0", {}, "follows exactly"),
        ("u + I(2 * x0) ~ x0", {}, "or from the predictors"),
        ("u + v ~ v + x0", {}, "'v' is also a predictor"),
        ("u - v ~ x0", {}, "left of '~'"),
        ("u + 1 ~ x0", {}, "left of '~'"),
        ("u + v ~ x0 + (1 | arm)", {}, "group effects"),
        ("u + v ~ s(x0)", {}, r"s\(\) terms"),
        ("u + v ~ x0 + offset(x1)", {}, "an offset"),
        ("u + v ~ x0", {"family": "poisson"}, "other than Gaussian"),
        ("u + v ~ x0", {"method": "nuts"}, "method='nuts'"),
        ("u + v ~ x0", {"weights": "w"}, "weights"),
        ("u + v ~ tv(x0)", {"time": "x1"}, "one response"),
    ],
)
def test_what_it_cannot_fit_is_refused(formula, options, message):
    with pytest.raises(hsstan.InputError, match=message):
        hsstan.fit(formula, study().assign(flat=1.0, gap=[np.nan, *range(299)]), **options)


def test_imputed_tables_and_prior_draws_are_refused():
    with pytest.raises(hsstan.InputError, match="imputed tables"):
        hsstan.fit(FORMULA, [study(), study()])
    with pytest.raises(hsstan.InputError, match="one response"):
        hsstan.prior_predictive(FORMULA, study())


@pytest.mark.calibration
@support.needs_shared
def test_the_yeast_cell_cycle_converges_and_finds_its_known_regulators():
    data = pd.read_csv(support.SHARED / "data" / "yeast.csv.gz")
    with pytest.warns(hsstan.DataWarning, match="constant but for rounding"):
        found = support.fit(" + ".join(data.columns[:18]) + " ~ .", data)
    assert {"SWI5_YPD", "STE12_YPD", "SWI6_YPD"} <= set(found.coef.pow(2).sum(axis=1).nlargest(8).index)
