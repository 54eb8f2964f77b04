import os
import pty
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import hsstan
from hsstan import ConvergenceWarning, DataWarning
from hsstan.engines.cmdstan.nuts import Nuts
from tests.support import BASE_FORMULA, BASE_PRIOR, assert_same_posterior, fit, markers


def beta(result):
    return result.idata.posterior["beta"].values


def one_line(result):
    return " ".join(str(result).split())


def test_the_base_call(base_fit):
    summary = base_fit.summary()
    assert base_fit.converged
    assert base_fit.global_scale == pytest.approx(0.005)
    assert "global scale 0.005 x sigma" in one_line(base_fit)
    assert "clash" not in one_line(base_fit)
    assert_allclose(summary.loc[["x1", "x2", "x3"], "mean"], [2, -1.5, 1], atol=0.35)
    assert summary.loc[["x1", "x2", "x3"], "shrinkage"].max() < 0.05
    assert summary.loc["x4":, "shrinkage"].median() > 0.8


def test_the_event_is_the_case(binary_fit):
    assert binary_fit.family == hsstan.Bernoulli(event="case")
    assert "event 'case'" in str(binary_fit)
    assert binary_fit.summary().loc["x1", "lower"] > 0


def test_free_terms_alone_are_least_squares():
    data = markers(n=3000, p=3)
    result = fit("y ~ free(age + x1 + x2)", data)
    X = np.c_[np.ones(3000), data[["age", "x1", "x2"]]]
    estimate, (rss,), *_ = np.linalg.lstsq(X, data.y)
    errors = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * rss / 2996)
    assert_allclose((result.summary()["mean"] - estimate) / errors, 0, atol=0.1)
    assert_allclose(result.summary()["sd"], errors, rtol=0.08)
    assert result.prior is None
    assert "tau" not in result.idata.posterior


def test_base_priors_can_be_changed(small):
    result = fit("y ~ free(x1) + x2", small, base_priors=hsstan.BasePriors(free_scale=1e-3))
    assert result.summary().loc["x1", "sd"] == pytest.approx(1e-3 * small.y.std() / small.x1.std(), rel=0.1)


def test_standardize_false_puts_the_prior_on_the_columns_units(small):
    tiny = small.assign(x3=small.x3 / 1e9)
    assert abs(fit("y ~ .", tiny, standardize=False).summary().loc["x3", "mean"]) < 10
    assert fit("y ~ .", tiny).summary().loc["x3", "mean"] > 5e8


def test_an_offset_has_no_coefficient_and_moves_the_intercept(rng):
    data = pd.DataFrame({"x1": rng.normal(size=400), "t": rng.uniform(0.5, 2, 400)})
    data["y"] = rng.random(400) < special.expit(data.x1 + np.log(data.t))
    first, second = (fit("y ~ x1 + offset(log(t))", data.assign(t=data.t * k)).summary()["mean"] for k in (1, 10))
    assert first.index.tolist() == ["(Intercept)", "x1"]
    assert_allclose(second - first, [-np.log(10), 0], atol=0.03)


def test_a_gaussian_offset_is_taken_from_the_response(small):
    assert_array_equal(beta(fit("y ~ x1 + x2 + offset(age)", small)), beta(fit("I(y - age) ~ x1 + x2", small)))


@pytest.mark.parametrize(("column", "factor"), [("x1", 1000), ("x1", 1e-9), ("y", 1000)])
def test_units_change_nothing(small, column, factor):
    plain, scaled = fit(BASE_FORMULA, small), fit(BASE_FORMULA, small.assign(**{column: small[column] * factor}))
    restored = scaled.summary()
    if column == "y":
        restored[["mean", "sd"]] /= factor
        sigmas = [float(result.idata.posterior["sigma"].mean()) for result in (plain, scaled)]
        assert sigmas[1] / factor == pytest.approx(sigmas[0], rel=0.01)
    else:
        restored.loc[column, ["mean", "sd"]] *= factor
    assert_same_posterior(plain.summary(), restored)


def test_a_far_origin_changes_nothing(small):
    plain, moved = fit(BASE_FORMULA, small), fit(BASE_FORMULA, small.assign(x1=small.x1 + 1e8))
    assert_same_posterior(plain.summary()[1:], moved.summary())
    assert_allclose(plain.predict(), moved.predict(), atol=0.1)


def test_column_order_changes_nothing():
    data = markers(p=20)
    assert_same_posterior(fit(BASE_FORMULA, data).summary(), fit(BASE_FORMULA, data.iloc[:, ::-1]).summary())


@pytest.mark.parametrize("index", [range(100), [7] * 100])
def test_dropping_missing_rows_equals_deleting_them(small, index):
    small.loc[[0, 1], "y"], small.loc[[5, 6, 7], "x3"] = np.nan, np.nan
    dropped = fit(BASE_FORMULA, small.set_axis(index), missing="drop")
    assert dropped.n_rows == 95
    assert "95 rows (5 with missing values dropped)" in str(dropped)
    assert_array_equal(beta(dropped), beta(fit(BASE_FORMULA, small.dropna())))


def test_a_seed_reproduces_the_fit_on_any_number_of_cores(small):
    series, parallel = (beta(fit("y ~ .", small, cores=cores)) for cores in (1, 4))
    assert_array_equal(series, parallel)
    assert len(set(series[:, 0, 0])) == 4
    assert not np.array_equal(series[:, :1000], beta(fit("y ~ .", small, seed=2))[:, :1000])


def test_a_drawn_seed_is_recorded(small):
    first = fit("y ~ .", small, seed=None)
    assert_array_equal(beta(first), beta(fit("y ~ .", small, seed=first.seed)))


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
def test_fit_matrix_equals_fit(small, convert):
    X = small[["age", "x1", "x2"]].to_numpy()
    arrays = hsstan.fit_matrix(convert(X), small.y.to_numpy(), free=[0], seed=1, progress=False)
    formula = fit("y ~ free(age) + x1 + x2", small)
    assert arrays.terms == ["x0", "x1", "x2"]
    assert_array_equal(beta(arrays), beta(formula))
    assert_array_equal(arrays.predict(convert(X[:3])), formula.predict(small[:3]))


def test_a_fit_leaves_the_callers_world_alone(small):
    def world():
        return small.to_csv(), dict(os.environ), os.getcwd(), str(np.random.get_state())  # noqa: NPY002, PTH109

    before = world()
    fit(BASE_FORMULA, small).predict(small, kind="response")
    assert world() == before


def test_editing_the_table_afterwards_leaves_the_fit_alone(small):
    result = fit("y ~ x1 + x2", small)
    before = result.to_arviz().observed_data["y"].values.copy(), result.predict()
    small.loc[:, ["y", "x1"]] = 0.0
    assert_array_equal(result.to_arviz().observed_data["y"], before[0])
    assert_array_equal(result.predict(), before[1])


def test_a_scaled_copy_shares_the_slope(table):
    table = table.assign(y=table.y + 1.5 * table.x2, x2=3 * table.x1)
    with pytest.warns(DataWarning, match="'x1', 'x2'"):
        means = fit(BASE_FORMULA, table, prior=BASE_PRIOR).summary()["mean"]
    assert means["x1"] + 3 * means["x2"] == pytest.approx(2, abs=0.35)


@pytest.mark.filterwarnings("ignore::hsstan.DataWarning")
@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(("noise", "copies"), [(0, ["x9"]), (1e-4, ["x9"]), (1e-4, ["x8", "x9"])])
def test_twins_share_a_strong_effect_equally(seed, noise, copies):
    data = markers(p=30)
    data = data.assign(y=data.y + 8 * data.x1, **{name: data.x1 + noise * data[name] for name in copies})
    means = fit(BASE_FORMULA, data, prior=BASE_PRIOR, seed=seed).summary().loc[["x1", *copies], "mean"]
    assert_allclose(means / means.sum(), 1 / len(means), atol=0.05)


@pytest.mark.filterwarnings("ignore::hsstan.DataWarning")
def test_twins_share_an_effect_beside_a_third_correlated_column(rng):
    X = rng.normal(size=(100, 12))
    X[:, 1], X[:, 2] = X[:, 0], X[:, 0] + 0.15 * X[:, 2]
    result = hsstan.fit_matrix(X, 6 * (X[:, 0] - X[:, 2]) + 0.01 * rng.normal(size=100), seed=1, progress=False)
    assert_allclose(result.summary().loc[["x0", "x1", "x2"], "mean"], [3, 3, -6], atol=0.25)


@pytest.mark.filterwarnings("ignore::hsstan.DataWarning")
@pytest.mark.parametrize("p", [6, pytest.param(105, marks=pytest.mark.long)])
def test_very_little_noise(p):
    data = markers(p=p)
    result = fit("y ~ .", data.assign(y=(data.x1 + data.x2).round(6)))
    assert_allclose(result.summary().loc[["x1", "x2"], "mean"], 1, atol=1e-6)


def test_the_event_follows_the_categorical_in_any_container(small):
    y = pd.Series(pd.Categorical(np.where(small.y > 3, "high", "low"), ["low", "high"]))
    for container in (y, y.to_frame(), y.array):
        assert hsstan.fit_matrix(small[["x1"]], container, seed=1, progress=False).family.event == "high"


def test_two_labels_that_look_like_numbers_are_classes(small):
    assert fit("y ~ x1", small.assign(y=np.where(small.y < 3, "<3", ">=3"))).family.event == ">=3"


def test_collinear_free_terms(small):
    with pytest.warns(DataWarning, match="'age', 'months'"):
        result = fit("y ~ free(age + months) + .", small.assign(months=12 * small.age))
    assert result.converged
    assert np.isfinite(beta(result)).all()


@pytest.mark.parametrize("term", ["x1", "free(x1)"])
def test_a_separating_column(small, term):
    with pytest.warns(DataWarning, match="'x1' separates"):
        result = fit(f"y ~ {term} + x2 + x3", small.assign(y=small.x1 > 0))
    assert 0 < result.summary().loc["x1", "lower"] < result.summary().loc["x1", "upper"] < np.inf


def test_three_carriers_do_not_get_a_huge_effect():
    data = markers(n=1000, p=10).assign(y=np.arange(1000) < 20, variant=1 * (np.arange(1000) < 3))
    result = fit("y ~ .", data)
    assert result.converged
    assert 0 < result.summary().loc["variant", "mean"] < 10


def test_an_outlier_is_named(table):
    table.loc[17, "y"] += 30
    with pytest.warns(DataWarning, match="row 17.*student_t"):
        fit(BASE_FORMULA, table, prior=BASE_PRIOR)


def test_a_leak_is_fitted_after_its_warning(small):
    leak = small.y + small.y.std() * 1e-9**0.5 * small.x6
    with pytest.warns(DataWarning, match="all but equals 'x6'"):
        result = fit("y ~ .", small.assign(x6=leak))
    assert result.summary().loc["x6", "mean"] == pytest.approx(1, abs=1e-4)


def test_dense_effects_clash_with_a_sparse_prior(table, rng):
    table["y"] = table.loc[:, "x1":] @ rng.normal(size=105) + rng.normal(size=100)
    text = one_line(fit(BASE_FORMULA, table, prior=BASE_PRIOR))
    assert "against 5 expected" in text
    assert "clash" in text


def test_too_few_draws_warn_once_and_the_print_repeats_it(small):
    with pytest.warns(ConvergenceWarning, match="ESS is.*draws=") as caught:
        result = fit("y ~ .", small, draws=30)
    assert not result.converged
    assert len(caught) == 1
    assert str(caught[0].message) in one_line(result)


def test_divergences_that_stay_are_reported(monkeypatch, binary_fit):
    advance = Nuts.advance

    def diverging(*arguments):
        state, draws = advance(*arguments)
        draws.stats["diverging"][::100] = 1
        return state, draws

    monkeypatch.setattr(Nuts, "advance", diverging)
    with pytest.warns(ConvergenceWarning, match=r"\d+ of [\d,]+ transitions diverged.*slab_scale") as caught:
        result = fit("y ~ x1 + x2", markers(n=30, p=3).assign(y=np.resize([0, 1], 30)), method="nuts")
    assert str(caught[0].message) in one_line(result)


def test_progress_is_a_few_plain_lines_off_a_terminal(base_fit, small, capsys):
    fit("y ~ .", small)
    assert capsys.readouterr() == ("", "")
    fit("y ~ .", small, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert 1 <= len(err.splitlines()) <= 4
    assert all(line.startswith("hsstan: ") and line.isprintable() for line in err.splitlines())


def test_progress_is_a_bar_on_a_terminal(base_fit):
    screen, terminal = pty.openpty()
    code = "import hsstan; hsstan.fit('y ~ .', hsstan.datasets.load('diabetes'))"
    with subprocess.Popen([sys.executable, "-c", code], stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux's way to say that the terminal has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"Sampling" in shown
    assert b"100%" in shown
