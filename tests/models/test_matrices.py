"""Sparse and large matrices."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hsstan
from hsstan.design.matrix import matrix_design
from hsstan.engines import gaussian
from hsstan.matrices import dense_columns
from hsstan.models.options import Options
from hsstan.models.records import specify
from hsstan.models.standardised import screen, standardise
from tests.support import assert_same_posterior, sparse_study

pytestmark = pytest.mark.filterwarnings("ignore::hsstan.DataWarning")


def fit_matrix(X, y, **options):
    return hsstan.fit_matrix(X, y, **{"seed": 1, "progress": False} | options)


def prepared(X, y, missing="error", free=()):
    design = matrix_design(X, y, free, None, missing)
    model, rows = specify(design, Options(), seed=0)
    problem, units = standardise(model, rows())
    notes = [design.constant, screen(model, problem)]
    return dense_columns(problem.X, np.arange(len(problem.free))), vars(units.columns), design.recipe.labels(), notes


def awkward_columns(rng, n=40):
    some = rng.random(n) < 0.3
    columns = [some * rng.normal(size=n), some, -2.0 * ~some, 1e8 + rng.normal(size=n), np.zeros(n), np.full(n, 7)]
    return np.column_stack([*columns, rng.choice([3, 5], n), some * 1e200 * rng.random(n), rng.choice([-1, 0, 1], n)])


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array])
@pytest.mark.parametrize("binary", [False, True])
def test_every_kind_of_matrix_is_prepared_as_a_table_is(rng, kind, binary):
    values = awkward_columns(rng)
    y = values[:, 1] if binary else rng.normal(size=40)
    values[5, 0] = np.nan
    found = prepared(kind(values), y, "drop", [1, 2, 6])
    expected = prepared(pd.DataFrame(values).add_prefix("x"), y, "drop", [1, 2, 6])
    assert_allclose(found[0], expected[0], atol=1e-7)
    for name, scales in expected[1].items():
        assert_allclose(found[1][name], scales, rtol=1e-7)
    assert found[2:] == expected[2:]
    assert len(expected[3]) >= 2


def test_repeated_and_zero_entries_count_as_they_do_in_scipy(rng):
    X = sparse.csc_array(([1, 1, 0, 5, 2], [0, 0, 1, 2, 1], [0, 4, 5]), shape=(4, 2))
    y, before = rng.normal(size=4), X.data.copy()
    assert_allclose(prepared(X, y)[0], prepared(X.toarray(), y)[0])
    assert_array_equal(X.data, before)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, r"missing values \('x2': 2\)"), (np.inf, "x2 is infinite in 2 of"), (1e308, "beyond 1e300")],
)
def test_bad_values_are_named(rng, kind, value, message):
    X = rng.normal(size=(20, 4))
    X[[3, 9], 2] = value
    with pytest.raises(hsstan.InputError, match=message):
        fit_matrix(kind(X), rng.normal(size=20))


@pytest.mark.parametrize(("n", "p", "binary"), [(50, 80, False), (200, 20, False), (150, 30, True)])
def test_a_sparse_fit_equals_a_dense_one(n, p, binary):
    X, y = sparse_study(n, p, 0.3)
    y, options = y > 1 if binary else y, {"free": [1, 7], "min_ess": 1500}
    result, dense = fit_matrix(X, y, method="gibbs", **options), fit_matrix(X.toarray(), y, method="nuts", **options)
    assert_same_posterior(result.summary(), dense.summary())
    table = pd.DataFrame(X.toarray()).add_prefix("x")
    for new in (X, X.toarray(), X.toarray().tolist(), table[table.columns[::-1]]):
        assert_allclose(result.predict(new), result.predict(), atol=1e-9)
    assert_allclose(dense.predict(X), dense.predict(), atol=1e-9)


def test_conjugate_gradients_give_the_same_fit(monkeypatch):
    X, y = sparse_study(50, 80, 0.3)
    direct = fit_matrix(X, y)
    monkeypatch.setattr(gaussian, "LARGEST_FACTOR", 0)
    monkeypatch.setattr(gaussian, "_TYPICAL_STEPS", 10)  # so that they run often
    assert_same_posterior(fit_matrix(X, y).summary(), direct.summary())


def test_nuts_takes_a_sparse_matrix_too():
    X, y = sparse_study(30, 40, 0.3)
    assert_same_posterior(*(fit_matrix(X, y, method=method).summary() for method in ("nuts", "gibbs")))


def test_running_summaries_stand_in_for_draws_that_do_not_fit(monkeypatch):
    X, y = sparse_study(100, 300, 0.2)
    whole = fit_matrix(X, y, draws=2000)
    monkeypatch.setattr("hsstan.engines.segment.MOST_NUMBERS", 4 * 100 * 300)
    thinned = fit_matrix(X, y, draws=2000)
    assert_array_equal(thinned.idata.posterior["beta"], whole.idata.posterior["beta"][:, ::32])
    columns = ["mean", "sd", "shrinkage"]
    assert_allclose(thinned.summary(per_sd=True)[columns], whole.summary(per_sd=True)[columns], atol=1e-12)
    assert_allclose(thinned.predict()["mean"], whole.predict()["mean"], atol=1e-10)
    assert "252 draws that fit in memory" in " ".join(str(thinned).split())


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::hsstan.ConvergenceWarning")
def test_a_sparse_matrix_is_never_made_dense():
    X, y = sparse_study(5000, 20_000, 0.004)
    fit_matrix(X[:50, :50], y[:50], draws=10)  # loads the kernels
    predicted, peak = peak_bytes(lambda: fit_matrix(X, y, chains=1, draws=20).predict(X))
    assert peak < 0.1 * 8 * 5000 * 20_000
    assert np.mean((predicted["mean"] - X[:, :3] @ [3, -3, 2]) ** 2) < 0.01


@pytest.mark.parametrize("interface", ["fit", "fit_matrix"])
def test_a_tall_fit_holds_one_copy_of_the_data(rng, interface):
    X = rng.normal(size=(300_000, 60))
    y = X[:, 0] + rng.normal(size=len(X))
    table, options = pd.DataFrame(X).add_prefix("x").assign(y=y), {"method": "gibbs", "progress": False, "seed": 1}
    hsstan.fit_matrix(X[:100], y[:100], **options)  # loads the kernels
    arguments = ("y ~ .", table) if interface == "fit" else (X, y)
    assert peak_bytes(lambda: getattr(hsstan, interface)(*arguments, **options))[1] < 1.5 * X.nbytes
