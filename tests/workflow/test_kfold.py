import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hsstan
from hsstan import InputError
from hsstan.workflow.folds import split
from tests.support import fit, held_out_density, markers, mixed_study


@pytest.mark.parametrize("method", [pytest.param("nuts", marks=pytest.mark.long), "gibbs"])
def test_each_fold_is_the_fit_of_the_other_rows(method):
    """One huge value would shrink x1's standardised effect in any fold that was scaled with it."""
    data = markers(n=45, p=8).assign(rare=[1.0] + [0.0] * 44)
    data.loc[0, ["x1", "y"]] = 300, 600
    result = fit("y ~ .", data, method=method)
    found = result.kfold(3, min_ess=400)
    for fold in range(3):
        rows = found.folds == fold
        alone = fit("y ~ ." + " - rare" * int(rows[0]), data[~rows], method=method, min_ess=1000)
        assert_allclose(found.pointwise[rows], held_out_density(alone, data[rows]), atol=0.2, rtol=0.05)


def test_a_seed_reproduces_it_on_any_number_of_cores_and_after_saving(binary_fit, tmp_path):
    binary_fit.save(tmp_path / "fit.nc")
    first, again = binary_fit.kfold(2, cores=1), hsstan.load(tmp_path / "fit.nc").kfold(2, cores=2)
    assert_array_equal(first.pointwise, again.pointwise)
    assert first.folds.iloc[split(binary_fit._record, 2, None, None, seed=2)[0].rows].nunique() == 2


def test_folds_are_stratified(binary_fit):
    counts = pd.DataFrame(
        np.bincount(binary_fit._record.y[own.rows].astype(int)) for own in split(binary_fit._record, 7, None, None, 0)
    )
    assert (counts.max() - counts.min() <= 1).all()


def test_groups_are_held_out_whole_and_predicted_as_new():
    data = mixed_study(n=150)
    result = fit("y ~ x + noise + (1 | school)", data)
    found = result.kfold(3, groups="school")
    assert (found.folds.groupby(data.school).nunique() == 1).all()
    assert_array_equal(np.flatnonzero(found.folds == 0), split(result._record, 3, data.school[::-1], None, 1)[0].rows)
    rows = found.folds == 0
    alone = fit("y ~ x + noise + (1 | school)", data[~rows])
    expected = held_out_density(alone, data[rows], new_groups="sample")
    assert_allclose(found.pointwise[rows], expected, atol=0.15, rtol=0.05)


def test_a_fold_that_leaves_one_row_for_each_level_is_called_rough(rng):
    data = pd.DataFrame({"x": rng.normal(size=30), "g": np.repeat(range(15), 2), "visit": [1, 2] * 15})
    result = fit("y ~ x + (1 | g)", data.assign(y=data.x + rng.normal(size=15)[data.g] + rng.normal(size=30)))
    with pytest.warns(hsstan.ConvergenceWarning) as caught:
        assert np.isfinite(result.kfold(folds=data.visit).pointwise).all()
    assert "one row for each level of 'g'" in str(caught[0].message)
    assert result.kfold(2, groups="g").folds.nunique() == 2  # whole levels, and so no warning


def test_a_table_of_counts_validates_like_its_rows(rng):
    data = pd.DataFrame(rng.integers(2, size=(300, 2)), columns=["a", "b"])
    data["y"] = rng.logistic(2.4 * data.a - 1) > 0
    rows, counts = fit("y ~ a + b", data), fit("y ~ a + b", data.value_counts().reset_index(), weights="count")
    assert_allclose(counts.loo().summary()[["elpd", "se"]], rows.loo().summary()[["elpd", "se"]], atol=0.5)
    found = counts.select(k=5)
    assert found.terms == ["a"]
    assert found.reference.elpd == pytest.approx(rows.loo().elpd, abs=3)


def test_other_weights_leave_whole_and_their_standard_error_has_no_units(small):
    first, second = (fit("y ~ x1", small.assign(y=unit * small.y), weights=[1, 3] * 50) for unit in (1, 1e6))
    assert (first.kfold(2).folds >= 0).all()
    assert second.loo().se == pytest.approx(first.loo().se, rel=0.02)


def test_a_class_with_one_row_can_be_held_out(rng):
    data = pd.DataFrame({"x": rng.normal(size=41), "y": [*"ab" * 20, "c"]})
    found = fit("y ~ x", data).kfold(2)
    assert found.predictions.columns.tolist() == ["a", "b", "c"]
    assert -8 < found.pointwise[40] < -2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "2 or more"),
        ({"k": 201}, "more than the 200 rows"),
        ({"k": 3, "groups": [0, 1] * 100}, "more than the 2 groups"),
        ({"groups": "site"}, r"data\['site'\]"),
        ({"groups": [1, 2, 3]}, "one label a row"),
        ({"groups": [None, 1, 2, 3] * 50}, "none missing"),
        ({"groups": pd.Series(range(200), range(1, 201))}, "by position"),
        ({"folds": [0, 1] * 100, "k": 2}, "leave out k="),
        ({"min_ess": 0}, "above 0"),
    ],
)
def test_bad_folds_are_refused(binary_fit, no_compiler, options, message):
    with pytest.raises(InputError, match=message):
        binary_fit.kfold(**options)


def test_a_fold_that_takes_a_whole_class_is_refused(binary_fit, no_compiler):
    with pytest.raises(InputError, match="too little is left"):
        binary_fit.kfold(folds=binary_fit._record.y)


def test_compare_pairs_the_rows(small):
    full, poor = fit("y ~ .", small), fit("y ~ x1", small[::-1])
    table = hsstan.compare(poor=poor, full=full.loo())
    differences = poor.loo().pointwise - full.loo().pointwise
    assert table.index.tolist() == ["full", "poor"]
    assert_allclose(table[["elpd_diff", "se_diff"]], [[0, 0], [differences.sum(), 10 * differences.std()]])
    pd.testing.assert_frame_equal(hsstan.compare({"poor": poor, "full": full}), table)
    assert hsstan.compare(poor, full).index.tolist() == ["model 2", "model 1"]


def test_compare_refuses_what_does_not_compare(small):
    base = fit("y ~ x1", small)
    for other, message in (
        (fit("y ~ x1", small[1:]), "different rows .100 and 99"),
        (fit("y ~ x1", markers(p=6, seed=1)), "different rows or responses"),
        (fit("y ~ x1", small, weights=[1, 2] * 50), "different weights"),
        (fit("y ~ x1", small.assign(y=small.y > 3)), "not on one scale"),
        (base.kfold(2), "different folds"),
        ("fit.nc", "two or more fits"),
    ):
        with pytest.raises(InputError, match=message):
            hsstan.compare(base, other)
