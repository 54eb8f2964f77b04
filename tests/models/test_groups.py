"""Group effects, grouped shrinkage, Gaussian weights and threads."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hsstan
from hsstan import InputError
from hsstan.engines.choice import choose_grain
from tests.support import assert_same_posterior, design_of, fit, markers, mixed_study, problem_of

FORMULA = "y ~ free(x) + noise + (1 + x | school) + (1 | school:room) + (1 | rater)"


@pytest.fixture(scope="module")
def mixed_fit():
    return fit(FORMULA, mixed_study(), chains=2)


@pytest.mark.filterwarnings("ignore")
def test_slopes_and_nested_intercepts_agree_with_reml():
    data = mixed_study(n=1500).assign(school=lambda data: 4 * data.school + data.rater % 4)
    reml = smf.mixedlm("y ~ I(x - 10)", data, "~I(x - 10)", {"room": "0 + C(room)"}, groups="school").fit()
    result = fit("y ~ free(x) + (1 + I(x - 10) | school) + (1 | school:room)", data, chains=2)
    slope, found = result.summary().loc["x"], result.parameters()
    assert abs(slope["mean"] - reml.params.iloc[1]) < 0.25 * reml.bse.iloc[1]
    sds = np.sqrt(np.diag(reml.cov_re))
    expected = [reml.scale**0.5, *sds, reml.cov_re.iloc[0, 1] / sds.prod(), reml.vcomp[0] ** 0.5]
    assert (np.abs(found["mean"] - expected) < 0.6 * found["sd"]).all()
    effects = result.group_effects("school")["mean"].unstack().loc[list(map(str, reml.random_effects))]
    assert_allclose(effects, [own.iloc[:2] for own in reml.random_effects.values()], atol=0.08)


def test_crossed_and_nested_effects_are_easy_to_sample(mixed_fit):
    posterior = mixed_fit.idata.posterior
    assert posterior["sd_rater"].dims == ("chain", "draw")
    assert posterior["sd_school"]["school_effect"].values.tolist() == ["(Intercept)", "x"]
    assert posterior["effects_school:room"].shape[2:] == (45,)
    assert mixed_fit.idata.sample_stats["n_steps"].mean() < 64
    assert "(cor_school[(Intercept), x])" in repr(mixed_fit)


def test_no_answer_depends_on_the_units_of_a_varying_slope(mixed_fit):
    data = mixed_study()
    other = fit(FORMULA, data.assign(x=2000 + 1e3 * data.x, y=data.y / 50), chains=2)
    assert_allclose(50 * other.predict()["mean"], mixed_fit.predict()["mean"], atol=0.06)
    slope_sds = [own.parameters().loc["sd_school[x]", "mean"] for own in (other, mixed_fit)]
    assert slope_sds[0] * 5e4 == pytest.approx(slope_sds[1], rel=0.05)


def test_new_groups_are_refused_by_name_or_drawn_afresh(mixed_fit, tmp_path):
    known = mixed_study()[:3]
    assert_allclose(mixed_fit.predict(known[::-1].astype({"rater": float})), mixed_fit.predict()[:3][::-1])
    new = known.iloc[[0, 0, 0, 0]].assign(rater=["zed", "zed", "yan", known.rater[0]])
    with pytest.raises(InputError, match=r"'rater' has the level 'yan', 'zed'.*new_groups='sample'"):
        mixed_fit.predict(new)
    draws, posterior = mixed_fit.predict_draws(new, new_groups="sample"), mixed_fit.idata.posterior
    assert_array_equal(draws[:, 0], draws[:, 1])
    assert np.std((draws[:, 0] - draws[:, 2]) / posterior["sd_rater"].values.ravel()) == pytest.approx(2**0.5, 0.06)
    assert draws[:, 0].std() > 2 * draws[:, 3].std()
    mixed_fit.save(tmp_path / "fit.nc")
    assert_array_equal(hsstan.load(tmp_path / "fit.nc").predict_draws(new, new_groups="sample"), draws)


def test_a_new_school_has_the_fitted_covariance(mixed_fit):
    rows = pd.DataFrame({"school": ["p", "q"], "room": "a", "rater": 1, "x": 14.0, "noise": 0.0})
    draws = mixed_fit.predict_draws(rows, new_groups="sample")
    found = {name: values.values.reshape(len(draws), -1).T for name, values in mixed_fit.idata.posterior.items()}
    (first, slope), (cor,), (room,) = found["sd_school"], found["cor_school"], found["sd_school:room"]
    variance = first**2 + 2 * 14 * cor * first * slope + (14 * slope) ** 2 + room**2
    assert np.std((draws[:, 0] - draws[:, 1]) / np.sqrt(2 * variance)) == pytest.approx(1, 0.06)


def test_a_model_of_group_effects_alone():
    data = mixed_study()
    result = fit("y ~ 1 + (1 | rater)", data, chains=2)
    assert result.summary().index.tolist() == ["(Intercept)"]
    assert np.corrcoef(result.group_effects("rater")["mean"], data.groupby("rater").y.mean())[0, 1] > 0.99
    assert "sd_rater" in repr(result)


@pytest.mark.parametrize(
    ("right", "terms", "groups"),
    [
        (". + (1 + x | school) - room - rater", ["x", "noise"], {"school": (["(Intercept)", "x"], (2,))}),
        ("x + (1 | school/room)", ["x"], {"school": (["(Intercept)"], (1,)), "school:room": (["(Intercept)"], (1,))}),
        ("x + (x || rater)", ["x"], {"rater": (["(Intercept)", "x"], (1, 1))}),
        ("x + (1 | rater) + (x - 1 | rater)", ["x"], {"rater": (["(Intercept)", "x"], (1, 1))}),
        ("x + (0 + room | rater)", ["x"], {"rater": (["room[a]", "room[b]", "room[c]"], (3,))}),
        ("x + (room | rater)", ["x"], {"rater": (["(Intercept)", "room[T.b]", "room[T.c]"], (3,))}),
    ],
)
def test_what_a_bar_means(right, terms, groups):
    design = design_of(f"y ~ {right}", mixed_study())
    assert design.recipe.labels() == terms
    assert {own.name: (own.labels(), own.runs()) for own in design.groupings} == groups


@pytest.mark.usefixtures("no_compiler")
@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + 1 | school", "parentheses"),
        ("x:(1 | school)", "with '\\+'"),
        ("x + (1 | school + rater)", "For crossed groups"),
        ("x + (0 | school)", "no effect to vary"),
        ("x + (1 | one)", "'one' has one level"),
        ("x + (one | school)", "'one' is constant"),
        ("x + (1 | noise)", "own level of the group 'noise'"),
        ("x + (1 | school) + (x | school)", "twice"),
        ("x + (1 | gappy)", "missing values.*'gappy': 1"),
        ("grouped(x + room) + grouped(x + noise)", "x is in two grouped"),
    ],
)
def test_bad_groups(right, message):
    data = mixed_study().assign(one=1, gappy=[None, *["a"] * 300, *["b"] * 299])
    with pytest.raises(InputError, match=message):
        fit(f"y ~ {right}", data)


def test_a_pathway_of_small_effects_escapes_together():
    data, pathway = markers(n=150, p=40), [f"x{j}" for j in range(11, 21)]
    data = data.drop(columns=["age", "sex"])
    data["y"] = 0.15 * data[pathway].sum(axis=1) + np.random.default_rng(1).normal(size=150)
    alone, together = fit("y ~ .", data), fit(f"y ~ grouped({' + '.join(pathway)}) + .", data)
    shrinkage = together.summary()["shrinkage"]
    assert np.ptp(shrinkage[pathway]) < 1e-9
    errors = [((own.summary()["mean"][pathway] - 0.15) ** 2).sum() for own in (together, alone)]
    assert errors[0] < 0.7 * errors[1]
    X, options = data.drop(columns="y"), {"grouped": [pathway], "seed": 1, "progress": False}
    for result in (
        hsstan.fit_matrix(X, data.y, **options),
        hsstan.fit_matrix(X.values, data.y, names=X.columns, **options),
    ):
        assert_same_posterior(together.summary(), result.summary())


@pytest.mark.parametrize(("method", "n", "stored"), [("nuts", 60, np.asarray), ("gibbs", 60, sparse.csr_array)])
def test_gaussian_weights_are_repeated_rows(method, n, stored):
    data, weights = markers(n=n, p=10), np.resize([1, 2, 3, 0, 1], n)
    X, y = data.filter(like="x").drop(columns="sex").clip(lower=0).to_numpy(), data.y.to_numpy()
    options = {"method": method, "seed": 1, "progress": False}
    weighted = hsstan.fit_matrix(stored(X), y, weights=weights, **options)
    repeated = hsstan.fit_matrix(X.repeat(weights, axis=0), y.repeat(weights), **options)
    assert weighted.n_rows == np.count_nonzero(weights)
    assert_same_posterior(weighted.summary(per_sd=True), repeated.summary(per_sd=True))


def test_wide_weighted_data_cannot_count_as_copies():
    data, weights = markers(n=20, p=25), np.resize([0.2, 1.8], 20)
    assert_same_posterior(*(fit("y ~ .", data, weights=weights, method=own).summary() for own in ("gibbs", "nuts")))
    with pytest.raises(InputError, match="count 20 rows as 40"):
        fit("y ~ .", data, weights=2 * weights)


def test_a_seed_reproduces_a_fit_on_any_number_of_threads():
    data = mixed_study(n=200).assign(y=lambda data: np.random.default_rng(0).poisson(np.exp(data.y / 3)))
    two, three = (fit("y ~ x + noise + (1 | rater)", data, family="poisson", threads=n, chains=2) for n in (2, 3))
    assert "reduce_sum_static" in two.stan_code
    assert_array_equal(two.idata.posterior["beta"], three.idata.posterior["beta"])
    assert two.predict()["mean"].mean() == pytest.approx(data.y.mean(), rel=0.01)  # the intercept's score is zero


@pytest.mark.parametrize(
    ("shape", "family", "threads", "threaded"),
    [
        ((100_000, 100), hsstan.Poisson(), None, True),
        ((100_000, 100), hsstan.Poisson(), 1, False),
        ((100_000, 100), hsstan.Gaussian(), 4, False),
        ((100_000, 5), hsstan.Poisson(), None, False),
        ((200, 20_000), hsstan.Poisson(), None, False),
        ((200, 5), hsstan.Poisson(), 2, True),
    ],
)
def test_threads_are_used_where_they_pay_or_are_asked_for(shape, family, threads, threaded):
    problem = problem_of(np.zeros(shape), np.zeros(shape[0]), family, hsstan.Ridge())
    assert (choose_grain(problem, threads) > 0) == threaded
