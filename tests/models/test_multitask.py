from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import hsstan
from hsstan.cli.main import main

STORED = Path(__file__).parent.parent / "results" / "stored"
BLOCK = np.arange(24) // 6


def study(seed=0, count=16, n=24, blocks=BLOCK):
    """Each task has one block of features, and a noise sd of 0.5."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(-1, 1, (count, len(blocks))) * (blocks == np.arange(count)[:, None] % (blocks.max() + 1))
    X = rng.normal(size=(count, n, len(blocks)))
    return list(zip(X, 3 + np.matvec(X, truth) + rng.normal(0, 0.5, (count, n)), strict=True)), truth


def as_table(tasks):
    tables = [pd.DataFrame(X).add_prefix("x").assign(y=y, site=10 + k) for k, (X, y) in enumerate(tasks)]
    return pd.concat(tables, ignore_index=True)


def fit(*tasks, **options):
    return hsstan.multitask(*tasks, **{"seed": 1, "progress": False} | options)


def error(found, truth):
    return np.mean(np.linalg.norm(found.coef - truth, axis=1) / np.linalg.norm(truth, axis=1))


TASKS, TRUTH = study()
FEW = study(count=3, n=30, blocks=np.arange(6) // 3)[0]


@pytest.fixture(scope="module")
def learned():
    return fit(TASKS)


def test_the_blocks_are_learned_and_help_old_and_new_tasks(learned):
    same = BLOCK[:, None] == BLOCK
    assert learned.converged
    assert learned.correlation.to_numpy()[same].mean() > 0.8 > 0.3 > learned.correlation.to_numpy()[~same].mean()
    assert error(learned, TRUTH) < 0.9 * error(fit(TASKS, sharing="none"), TRUTH)
    assert_allclose([learned.sigma.mean(), learned.intercept.mean()], [0.5, 3], atol=0.1)
    new, truth = study(seed=1)
    again = learned.fit_new(new)
    assert error(again, truth) < 0.9 * error(fit(new, sharing="none"), truth)
    assert_frame_equal(again.correlation, learned.correlation)
    assert (np.abs(learned.fit_new(new[0]).coef - again.coef[:1]) < 0.1 * again.sd[:1]).all(axis=None)


def test_tasks_with_nothing_in_common_learn_no_correlation():
    tasks = study(count=6, n=40, blocks=np.arange(30) // 5)[0]
    found = fit(tasks)
    assert found.sharing == "none"
    assert "No correlation was learned" in str(found)
    assert_frame_equal(found.coef, fit(tasks, sharing="none").coef)
    assert fit(tasks, rank=2).sharing == "correlation"


def test_shared_scales_suit_tasks_with_the_same_features():
    tasks, truth = study(count=48)
    old, new = fit(tasks[:24:4], sharing="scales"), tasks[24::4]
    alone = fit(new, sharing="none")
    assert error(old.fit_new(new), truth[24::4]) < 0.8 * error(alone, truth[24::4])
    assert old.fit_new(new).log_evidence > fit(new, sharing="scales").log_evidence > alone.log_evidence


def test_intervals_cover_new_rows_and_agree_with_the_draws(learned, rng):
    X, codes = rng.normal(size=(2000, 24)), rng.integers(16, size=2000)
    y = 3 + np.vecdot(X, TRUTH[codes]) + rng.normal(0, 0.5, 2000)
    found = learned.predict(X, "response", task=codes)
    assert 0.82 < np.mean((found["lower"] < y) & (y < found["upper"])) < 0.95
    posterior = learned.idata.posterior.sel(task=2)
    draws = (posterior["beta"].values @ X[:9].T + posterior["intercept"].values[..., None]).reshape(-1, 9)
    assert_allclose(learned.predict(X[:9], task=2)[["lower", "upper"]].T, np.quantile(draws, [0.05, 0.95], 0), atol=0.2)


def test_free_terms_and_plenty_of_rows_give_least_squares():
    tasks = study(count=2, n=3000, blocks=np.zeros(3, int))[0]
    found, (X, y) = fit(tasks, free=[0, 1], sigma=0.5, tau=1, sharing="none"), tasks[1]
    X = np.column_stack([X, np.ones(len(y))])
    assert_allclose([*found.coef.loc[1], found.intercept[1]], np.linalg.lstsq(X, y)[0], atol=2e-3)
    assert_allclose(found.sd.loc[1], 0.5 * np.sqrt(np.diag(np.linalg.inv(X.T @ X)))[:3], rtol=0.02)
    assert found.correlation.index.tolist() == ["x2"]


def test_units_and_order_change_nothing(rng):
    plain, units, order = fit(FEW, sharing="scales"), 10.0 ** np.arange(-3, 3), rng.permutation(30)
    changed = fit(
        [((X * units + 50 * k)[order, ::-1], y[order] * 100**k) for k, (X, y) in enumerate(FEW)], sharing="scales"
    )
    assert_allclose(changed.coef.iloc[:, ::-1] * units / 100.0 ** np.arange(3)[:, None], plain.coef, rtol=1e-6)
    assert_allclose(changed.log_evidence, plain.log_evidence - 29 * np.log(100) * 3)


def test_a_formula_a_dict_and_a_list_agree():
    table, listed = as_table(FEW).sample(frac=1, random_state=0), fit(FEW, rank=1)
    found = fit("y ~ .", table, task="site", rank=1)
    tables = {
        f"s{k}": (own.filter(like="x").iloc[:, :: -1 if k > 10 else 1], own.y) for k, own in table.groupby("site")
    }
    assert found.coef.index.tolist() == [10, 11, 12]
    for other in (found, fit(tables, rank=1)):
        assert_allclose(other.coef, listed.coef, atol=1e-6)
    assert_frame_equal(found.predict(table), found.predict())
    assert_allclose(found.predict(table).sort_index(), listed.predict(), atol=1e-6)
    assert_allclose(found.fit_new(table.assign(site=table.site.astype(str) + "b")).coef, found.coef, atol=0.01)


def test_a_column_that_only_tells_the_tasks_apart_is_left_out():
    table = as_table(FEW)
    with pytest.warns(hsstan.DataWarning, match="'altitude' does not vary within any task"):
        found = fit("y ~ .", table.assign(altitude=table.site**2), task="site", sharing="none")
    assert_frame_equal(found.coef, fit("y ~ .", table, task="site", sharing="none").coef)


def test_a_new_task_keeps_its_own_noise(learned, rng):
    X = rng.normal(size=(20, 24))
    assert 2 < learned.fit_new((X, X @ TRUTH[0] + rng.normal(0, 3, 20))).sigma[0] < 4


@pytest.mark.parametrize("names", [pd.date_range("2020", periods=3), pd.Categorical([5, 6, 7])])
def test_a_task_has_one_name_everywhere(names, tmp_path):
    table = as_table(FEW).assign(site=names.take(np.arange(90) // 30))
    found = fit("y ~ .", table, task="site", sharing="none", sigma=dict(zip(names, [0.4, 0.5, 0.6], strict=True)))
    assert found.coef.index[0] in (5, "2020-01-01")
    assert_allclose(found.sigma, [0.4, 0.5, 0.6])
    table.to_csv(tmp_path / "rows.csv", index=False)
    assert_allclose(found.predict(tmp_path / "rows.csv"), found.predict())
    assert_allclose(found.predict(table[:30], task=names[0]), found.predict()[:30])
    with pytest.raises(hsstan.InputError, match="different indexes"):
        found.predict(table[::-1], task=table.site)


def test_a_response_that_was_scaled_takes_no_new_tasks():
    with pytest.raises(hsstan.InputError, match="without scale"):
        fit("scale(y) ~ .", as_table(FEW), task="site", sharing="none").fit_new(as_table(FEW))


def test_missing_values_are_dropped_on_request():
    table = as_table(FEW).astype({"site": float})
    for row, column in enumerate(["y", "x1", "site"]):
        table.loc[31 * row, column] = np.nan
    with pytest.raises(hsstan.InputError, match="site"):
        fit("y ~ .", table, task="site")
    found = fit("y ~ .", table, task="site", missing="drop", sharing="none")
    assert_frame_equal(found.coef, fit("y ~ .", table.dropna(), task="site", sharing="none").coef)
    assert "(3 with missing values dropped)" in str(found)
    assert "(3 with missing values dropped)" in str(found.fit_new(table))
    assert np.flatnonzero(found.predict(table)["mean"].isna()).tolist() == [31, 62]


def test_it_says_when_it_finds_no_fixed_point(tmp_path):
    spectra = hsstan.datasets.load("tecator")[:100].copy()
    with pytest.warns(hsstan.ConvergenceWarning, match="no fixed point for task"):
        found = fit("fat ~ .", spectra.assign(half=np.arange(100) % 2), task="half", sharing="none")
    assert not found.converged
    assert "Not converged" in str(found)
    found.save(tmp_path / "fit.nc")
    assert CliRunner().invoke(main, ["summary", str(tmp_path / "fit.nc")]).exit_code == 3
    assert np.isfinite([*found.summary().values.flat, *found.predict().values.flat, found.log_evidence]).all()


@pytest.mark.parametrize("sharing", ["correlation", "scales"])
@pytest.mark.parametrize(
    "change",
    [
        lambda k, X, y: (X, X[:, 0]),
        lambda k, X, y: (X[:3], y[:3]),
        lambda k, X, y: (X[:, :1], y),
        lambda k, X, y: (X * (np.arange(6) != k), y),
    ],
)
def test_awkward_tasks_converge(change, sharing):
    found = fit([change(k, *task) for k, task in enumerate(FEW)], sharing=sharing)
    assert found.converged
    assert np.isfinite([*found.summary().values.flat, found.log_evidence]).all()


def test_twin_columns_are_flagged_and_share_their_effect():
    with pytest.warns(hsstan.ConvergenceWarning, match="correlated columns"):
        twins = fit([(np.hstack([X, X]), y) for X, y in FEW], sharing="none")
    single = fit(FEW, sharing="none")
    assert (np.abs(twins.coef.values[:, :6] + twins.coef.values[:, 6:] - single.coef) < single.sd).all(axis=None)


def frames(**renamed):
    first, second = ((pd.DataFrame(X).add_prefix("x"), y) for X, y in FEW[:2])
    return {"liver": first, "lung": (second[0].rename(columns=renamed), second[1])}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([frames(x2="crp")], {}, "Task 'lung': beside the columns of task 'liver', X lacks 'x2' and adds 'crp'"),
        ([frames(x2="x1")], {}, "Task 'lung'.*'x1'"),
        ([[FEW[0], (FEW[1][0][:, :4], FEW[1][1])]], {}, "Task 1: X has 4 columns, and task 0 has 6"),
        ([[FEW[0], (FEW[1][0], FEW[1][1][:5])]], {}, "Task 1: There are 30 rows"),
        ([[FEW[0], (FEW[1][0][:2], FEW[1][1][:2])]], {}, "Task 1 has fewer than 3"),
        ([[FEW[0], (FEW[1][0], np.ones(30))]], {}, "does not vary in task 1"),
        ([FEW[0]], {}, "must be a pair"),
        ([[]], {}, "a list of"),
        (FEW[0], {}, "go with a formula"),
        ([FEW], {"sigma": [1, 2]}, "2 values for 3 tasks"),
        ([FEW], {"sigma": {0: 1, 1: 1}}, "no value for task 2"),
        ([FEW], {"rank": 2, "sharing": "none"}, "Leave out rank"),
        (["y ~ .", as_table(FEW)], {}, "task column"),
        (["y ~ . + site", as_table(FEW)], {"task": "site"}, "names the tasks"),
        (["y ~ s(x0)", as_table(FEW)], {"task": "site"}, r"s\(\) terms"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(hsstan.InputError, match=message):
        fit(*arguments, **options)


def test_a_prediction_needs_a_known_task(learned):
    for task, message in ((None, "Say which task"), (99, "no task '99'.*fit_new")):
        with pytest.raises(hsstan.InputError, match=message):
            learned.predict(TASKS[0][0], task=task)


def test_it_plots_and_comes_back_whole(learned, tmp_path):
    assert learned.plot(top=5).images[0].get_array().shape == (16, 5)
    assert_allclose(learned.plot("correlation").images[0].get_array(), learned.correlation)
    for found, new in (
        (learned, TASKS[:1]),
        (fit("y ~ .", as_table(FEW), task="site", sharing="scales"), as_table(FEW)),
    ):
        found.save(tmp_path / "tasks.nc")
        loaded = hsstan.load(tmp_path / "tasks.nc")
        assert str(loaded) == str(found)
        assert_frame_equal(loaded.predict(), found.predict())
        assert_frame_equal(loaded.fit_new(new).summary(), found.fit_new(new).summary())


def test_a_stored_fit_still_opens():
    expected = pd.read_csv(STORED / "format_6_multitask.csv")
    found = hsstan.load(STORED / "format_6_multitask.nc").predict(expected)
    assert_allclose(found, expected[["mean", "lower", "upper"]], rtol=1e-9)
