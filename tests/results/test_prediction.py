import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from hsstan import InputError
from hsstan.results.summary import interval
from tests import support


@pytest.fixture(scope="module")
def data():
    table = support.markers(p=7)
    arm = np.resize(list("abc"), 100)
    return table.assign(arm=pd.Categorical(arm, list("abcd")), y=table.y + 3 * (arm == "c"))


@pytest.fixture(scope="module")
def fit(data):
    return support.fit("y ~ scale(x1) + poly(x2, 2) + offset(x3) + .", data)


def test_predictions_follow_from_the_draws(binary_fit):
    rows, posterior = support.markers(n=5, p=6, seed=9), binary_fit.idata.posterior
    X = rows.assign(**{"sex[T.m]": 1 * (rows.sex == "m")})[binary_fit.terms].to_numpy()
    eta = (posterior["intercept"].values[..., None] + posterior["beta"].values @ X.T).reshape(-1, 5)
    assert_allclose(binary_fit.predict_draws(rows, kind="link"), eta)
    chance = special.expit(eta)
    assert_allclose(binary_fit.predict(rows, level=0.5), np.c_[chance.mean(0), np.quantile(chance, [0.25, 0.75], 0).T])
    events = binary_fit.predict_draws(rows, kind="response")
    assert set(events.ravel()) == {0, 1}
    assert_allclose(events.mean(axis=0), chance.mean(axis=0), atol=0.03)


def test_response_intervals_cover_new_data(base_fit):
    new = support.markers(n=1500, seed=5)
    bands = base_fit.predict(new, kind="response")
    assert 0.8 < new.y.between(bands.lower, bands.upper).mean() < 0.97


def test_noise_is_seeded(fit):
    assert_array_equal(fit.predict_draws(kind="response"), fit.predict_draws(kind="response"))
    assert not np.array_equal(fit.predict_draws(kind="response"), fit.predict_draws(kind="response", seed=7))


def test_batches_have_independent_noise(fit, data):
    first, second = (fit.predict_draws(rows, "response") - fit.predict_draws(rows) for rows in (data[:1], data[1:2]))
    assert abs(np.corrcoef(first.T, second.T)[0, 1]) < 0.1


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.drop(columns="y"),
        lambda rows: rows.assign(y=np.nan),
        lambda rows: rows.iloc[:, ::-1],
        lambda rows: rows.assign(arm=rows.arm.cat.set_categories(list("cba"))),
        pl.from_pandas,
    ],
)
def test_the_first_rows_get_their_fitted_means(fit, data, change):
    assert_allclose(fit.predict(change(data[:3])), fit.predict()[:3])


def test_one_row_keeps_its_level(fit, data):
    assert_allclose(fit.predict(data[2:3].assign(arm="c")), fit.predict(data)[2:3])


def test_the_index_is_kept(fit, data):
    predicted = fit.predict(data.loc[[9, 2, 2]])
    assert predicted.index.tolist() == [9, 2, 2]
    assert_allclose(predicted, fit.predict().loc[[9, 2, 2]])
    assert fit.predict(data[:0]).shape == (0, 3)


def test_a_level_that_was_declared_but_absent_is_unknown(fit, data):
    assert [term for term in fit.terms if term.startswith("arm")] == ["arm[T.b]", "arm[T.c]"]
    with pytest.raises(InputError, match=r"'arm' has the level 'd'.*'a', 'b', 'c'"):
        fit.predict(data.assign(arm="d"))


def test_a_missing_value(fit, data):
    rows = data[:4].assign(x1=[0.1, np.nan, 0.3, 0.4])
    with pytest.raises(InputError, match="'x1': 1"):
        fit.predict(rows)
    predicted = fit.predict(rows, missing="drop")
    assert predicted["mean"].isna().tolist() == [False, True, False, False]
    assert_allclose(predicted.dropna(), fit.predict(rows.dropna()))


def test_bad_requests(fit, data):
    with pytest.raises(InputError, match="no column 'x7'"):
        fit.predict(data.drop(columns="x7"))
    with pytest.raises(InputError, match="not an array"):
        fit.predict(np.ones((2, 12)))
    with pytest.raises(InputError, match="kind='class'"):
        fit.predict(data, kind="class")
    with pytest.raises(InputError, match="level=90"):
        fit.predict(data, level=90)


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("count", [1, 10, 37, 4000])
def test_intervals_are_numpys_quantiles(rng, count, discrete):
    draws = rng.normal(size=(count, 3, 2)).round(1)
    draws[0, 0, 0] = np.nan
    for level in (0.01, 0.5, 0.9, 0.999):
        shares, method = [(1 - level) / 2, (1 + level) / 2], "inverted_cdf" if discrete else "linear"
        expected = np.quantile(draws, shares, axis=0, method=method)
        assert_allclose(interval(draws, level, discrete=discrete), expected, atol=1e-12)
        assert_allclose(interval(draws[:, 1, 1], level, discrete=discrete), expected[:, 1, 1], atol=1e-12)
