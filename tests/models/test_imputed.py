"""A list of completed tables as the data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hsstan
from hsstan import InputError
from tests import studies
from tests.support import assert_round_trip, fit, markers, mixed_study

FORMULA = "y ~ free(sex) + x1 + x2 + x3 + x4"


@pytest.fixture(scope="module")
def tables():
    """Their posteriors lie far apart, so R-hat across them would be huge."""
    data = markers(p=4).set_axis(range(100, 200))
    return [data.assign(x1=data.x1.mask(data.index < 130, shift * data.x1)) for shift in (1, 0.2, -1)]


@pytest.fixture(scope="module")
def pooled(tables):
    return fit(FORMULA, tables)


@pytest.fixture(scope="module")
def apart(tables):
    return [fit(FORMULA, table) for table in tables]


def test_the_draws_follow_rubins_rules_and_each_table_is_judged_alone(pooled, apart):
    each, found = np.array([own.summary()[["mean", "sd"]] for own in apart]), pooled.summary()
    assert_allclose(found["mean"], each[..., 0].mean(axis=0), atol=0.02)
    assert_allclose(found["sd"], np.sqrt((each[..., 1] ** 2).mean(axis=0) + each[..., 0].var(axis=0)), rtol=0.1)
    assert (pooled.converged, pooled.n_rows, len(pooled.diagnostics().tables)) == (True, 100, 3)
    assert found["r_hat"].max() <= 1.01
    assert "3 of 3 imputed tables converged" in repr(pooled)


def test_fitted_rows_are_predicted_from_each_tables_own_values(pooled, apart, tables):
    assert pooled.predict().index.equals(tables[0].index)
    assert_allclose(pooled.predict()["mean"], np.mean([own.predict()["mean"] for own in apart], axis=0), atol=0.05)


def test_validation_holds_a_row_out_of_every_table(pooled, apart):
    assert_allclose(pooled.loo().pointwise, np.mean([own.loo().pointwise for own in apart], axis=0), atol=0.1)
    found = pooled.kfold(2)
    assert found.elpd == pytest.approx(np.mean([own.kfold(folds=found.folds).elpd for own in apart]), abs=1)


def test_selection_gives_one_ranking_and_a_pooled_submodel(pooled, tables, tmp_path):
    found = pooled.select(k=3)
    assert found.ranking[3] == "x4"
    assert_allclose(found.submodel(4).summary()[["mean", "sd"]], pooled.summary()[["mean", "sd"]], atol=0.04)
    found.submodel(2).save(tmp_path / "panel.nc")
    assert_array_equal(hsstan.load(tmp_path / "panel.nc").predict(), found.submodel(2).predict())


def test_it_comes_back_whole(pooled, tables, tmp_path):
    pooled.save(tmp_path / "fit.nc")
    assert_array_equal(hsstan.load(tmp_path / "fit.nc").loo().pointwise, pooled.loo().pointwise)
    assert_round_trip(pooled, tables[0], tmp_path)


def test_an_imputed_response_is_not_scored(tables):
    result = fit(
        FORMULA, [table.assign(y=table.y.mask(table.index < 110, number)) for number, table in enumerate(tables)]
    )
    assert result.loo().pointwise.index.tolist() == list(range(110, 200))
    binary = [table.assign(y=(table.y > 3).mask(table.index < 110, number > 0)) for number, table in enumerate(tables)]
    with pytest.raises(InputError, match="cannot be told which rows were observed"):
        fit(FORMULA, binary).loo()


def test_the_first_tables_categories_keep_their_order(tables):
    first = tables[0].assign(sex=pd.Categorical(tables[0].sex, ["m", "f"]))
    assert fit(FORMULA, [first, tables[1]]).terms[0] == "sex[T.f]"


def test_a_term_means_the_same_in_every_table():
    data = mixed_study(n=120)
    other = data.assign(x=data.x.mask(data.index < 5, 30), room=data.room.mask(data.index < 3, "d"))
    other = other.assign(school=other.school.mask(other.index < 2, 99))
    with pytest.raises(InputError, match="constant"):
        fit("y ~ free(room) + x", [data, other])
    with pytest.warns(hsstan.DataWarning, match="constant in an imputed table"):
        result = fit("y ~ scale(x) + room + (1 | school)", [data, other])
    with pytest.raises(InputError, match="was imputed"):
        result.kfold(groups="school")
    assert result.terms[-1] == "room[T.d]"
    assert result.group_effects("school").index[-1] == "99"
    first, second = np.split(result.predict_draws(data), 2)
    assert_allclose(first.mean(axis=0), fit("y ~ scale(x) + room + (1 | school)", data).predict()["mean"], atol=0.25)
    assert not np.allclose(first.mean(axis=0), second.mean(axis=0), atol=0.25)


def test_copies_of_a_table_count_as_one_study():
    data = studies.study("cox", 100)
    once, twice = (studies.fit_study("cox", own, "a + b + c") for own in (data, [data, data]))
    assert (twice.family, twice.global_scale) == (once.family, pytest.approx(once.global_scale))
    assert_allclose(twice.summary()["sd"], once.summary()["sd"], rtol=0.15)


def test_one_table_that_fails_fails_the_fit(tables):
    with pytest.warns(hsstan.ConvergenceWarning, match="0 of 3 imputed tables converged"):
        assert not fit(FORMULA, tables, draws=20).converged


def test_tables_that_are_not_copies_are_refused(tables, no_compiler):
    first = tables[0]
    for data, message in (
        ([], "A list as data"),
        (first.to_dict("records"), "pandas.DataFrame"),
        ([first, first[1:]], "Table 2 has 99 rows"),
        ([first, first[::-1]], "in other places"),
        ([first, first.drop(columns="x2")], "has the column 'x2'"),
        ([first, first.assign(x1=first.x1.shift())], "lose different rows"),
    ):
        with pytest.raises(InputError, match=message):
            fit(FORMULA, data, missing="drop")
    with pytest.raises(InputError, match="missing values"):
        fit(FORMULA, [first, first.assign(x1=pd.NA)])
