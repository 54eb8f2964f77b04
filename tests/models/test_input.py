"""Bad input is refused by name, and doubtful input warned of, before anything compiles."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hsstan
from hsstan import DataWarning, InputError
from tests.support import BASE_FORMULA, BASE_PRIOR, design_of, fit, markers

pytestmark = pytest.mark.usefixtures("no_compiler")
z = np.arange(100.0)  # a variable, and no column


def changed(column, rows, value, dtype=None):
    def change(table):
        values = table[column].astype(dtype or table[column].dtype)
        values.iloc[rows] = value
        return table.assign(**{column: values})

    return change


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ('y ~ x1 + print("hi")', "'print' is not an allowed function"),
        ("y ~ I(__import__('os'))", "'__import__' is not an allowed function"),
        ("y ~ x1 + z", "no column 'z'"),
        ("y ~ . - agee", "Did you mean 'age'"),
        ("y ~ . - C(sex)", "cannot be removed"),
        ("y ~ x1 + y", "also a predictor"),
        ("y ~ 5HT", "backticks"),
        ("y ~ x1 +", "ends where"),
        ("y ~ log(x1", "ends where '\\)'"),
        ("y", "must be a formula"),
        ("y ~ 1", "no predictor"),
        ("y ~ x1 - 1", "always has one intercept"),
        ("y ~ x1^2", r"I\(x1\^2\)"),
        ("y ~ x1 / x2", r"I\(x1 / x2\)"),
        ("y * x1 ~ x2", "must be one column"),
        ("y ~ poly(x1, 2.5)", "degree"),
        ("y ~ x1:offset(x2)", "add an offset with"),
        ("y ~ log(sex)", "'sex' has values that are not numbers"),
        ("y ~ I(sex == 'male')", "'male'"),
        ("y ~ " + "(" * 500 + "x1" + ")" * 500, "nests more than"),
        ("y ~ .^4", "passes the limit"),
    ],
)
def test_bad_formulas(table, capsys, formula, message):
    with pytest.raises(InputError, match=message):
        fit(formula, table)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.rename(columns={"x2": "x1"}), "more than one column named 'x1'"),
        (changed("x1", [1], "<0.1", object), "'x1'.*'<0.1'"),
        (changed("x1", slice(80), "<0.1", object), "'x1'.*'<0.1'"),
        (lambda table: table.assign(x1=np.resize(["1,5", "2,0", "0,5"], 100)), "'x1'.*'0,5'"),
        (lambda table: table.assign(id=[f"P{row}" for row in range(100)]), "'id'.*'- id'"),
        (lambda table: table.assign(day=pd.date_range("2020-01-01", periods=100)), "'day' holds dates"),
        (lambda table: table.assign(x1=[[1, 2]] * 100), "'x1' holds lists"),
        (lambda table: changed("y", [0, 1], np.nan)(changed("x3", [5, 6, 7], np.nan)(table)), "'x3': 3, 'y': 2"),
        (changed("sex", [4], None, object), "'sex': 1"),
        (changed("sex", [4], " "), "'sex': 1"),
        (changed("age", [4], pd.NA, "Float64"), "'age': 1"),
        (lambda table: table.assign(sex="f"), "free term cannot be constant, but 'sex'"),
        (lambda table: table.assign(y=3.0), "'y' does not vary"),
        (lambda table: table.assign(y="control"), "'y' does not vary"),
        (lambda table: table.assign(y=[f"id{row}" for row in range(100)]), "'y' has 100 classes"),
        (lambda table: table.assign(x5=2 * table.y + 1), "exact linear function of 'x5'"),
        (lambda table: table.iloc[:, :9].assign(y=(table.x1 - table.x2).round(9)), "exact linear function"),
        (lambda table: table.rename(columns={"x1": "(Intercept)"}), "both be labelled"),
        (lambda table: table[:0], "no rows"),
        (lambda table: table.to_numpy(), "fit_matrix"),
        (lambda _: "absent.csv", "no file 'absent.csv'"),
    ],
)
def test_bad_data(table, change, message):
    with pytest.raises(InputError, match=message):
        fit(BASE_FORMULA, change(table), prior=BASE_PRIOR)


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("y ~ .", changed("x3", slice(None), np.nan), "no rows left.*'x3': 100"),
        ("y ~ .", changed("x1", [2, 3], np.inf), "x1 is infinite or undefined in 2 "),
        ("y ~ log(age) + x1", changed("age", [2], 0.0), r"log\(age\) is infinite or undefined in 1 "),
        ("y ~ I(sqrt(age) > 7) + x1", changed("age", [2], -1.0), "undefined in 1 "),
    ],
)
def test_dropping_rows_hides_no_other_fault(table, formula, change, message):
    with pytest.raises(InputError, match=message):
        fit(formula, change(table), missing="drop")


def test_a_missing_offset_counts(table):
    with pytest.raises(InputError, match="'age': 1"):
        fit("y ~ x1 + offset(age)", changed("age", [0], np.nan)(table))


def test_many_missing_columns_fit_on_one_screen():
    data = markers(n=20, p=5000)
    data.iloc[0, 3:] = np.nan
    with pytest.raises(InputError, match=r"'x1': 1.*5,000 in all") as raised:
        fit("y ~ .", data)
    assert len(str(raised.value)) < 400


def test_a_binary_family_names_three_values(table):
    with pytest.raises(InputError, match="'y' has 3: '0', '1', '2'"):
        fit(BASE_FORMULA, table.assign(y=np.resize([0, 1, 2], 100)), family="bernoulli")


def test_a_prior_needs_a_term_to_shrink(table):
    with pytest.raises(InputError, match="no term is left to shrink"):
        fit("y ~ free(age)", table, prior=hsstan.Horseshoe())


@pytest.mark.parametrize("expected", [0, 5, -1, np.nan])
def test_expected_nonzero_must_be_below_the_column_count(expected):
    with pytest.raises(InputError, match=f"expected_nonzero={expected} with 5 shrunk columns"):
        fit(BASE_FORMULA, markers(p=5), prior=hsstan.RegularizedHorseshoe(expected_nonzero=expected))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("family", "gausian"),
        ("prior", "horseshoe"),
        ("prior", hsstan.Horseshoe),
        ("base_priors", 2.5),
        ("method", "fast"),
        ("chains", 0),
        ("chains", 2.0),
        ("draws", 3),
        ("min_ess", np.nan),
        ("seed", -1),
        ("cores", 0),
        ("missing", "ignore"),
        ("standardize", "no"),
    ],
)
def test_bad_options(small, name, value):
    with pytest.raises(InputError, match=f"{name}="):
        fit("y ~ .", small, **{name: value})


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (np.ones(5), np.arange(5), {}, "two dimensions"),
        (np.eye(5), np.arange(4), {}, "5 rows"),
        (np.ones((5, 0)), np.arange(5), {}, "no columns"),
        (np.eye(2), [[1], [2, 3]], {}, "holds lists"),
        (pd.DataFrame(np.eye(3), columns=[1, 2, 3]), np.arange(3), {"free": [1]}, "both a position and"),
        (pd.DataFrame(np.eye(2)), np.arange(2), {"names": ["a", "b"]}, "names is for arrays"),
        (np.eye(5), np.arange(5), {"free": [5]}, "free has 5"),
        (np.eye(2), np.arange(2), {"free": [True, False]}, "free has True"),
        (np.eye(5), np.arange(5), {"names": ["a"]}, "5 columns"),
        (pd.DataFrame(np.eye(3)), pd.Series([1, 2, 3], [2, 1, 0]), {}, "different indexes"),
    ],
)
def test_bad_arrays(X, y, options, message):
    with pytest.raises(InputError, match=message):
        hsstan.fit_matrix(X, y, **options)


def test_a_job_too_large_for_memory_is_refused_with_the_estimate(table):
    estimate = r"needs about [\d,.]+ GB of memory, and this process may use"
    with pytest.raises(InputError, match=estimate):
        fit("y ~ .", table, draws=10**10)
    with pytest.raises(InputError, match=estimate):
        hsstan.fit_matrix(sparse.eye(200_000, format="csr"), np.arange(200_000), method="nuts")
    levels = np.arange(40_000)
    with pytest.raises(InputError, match=estimate):
        fit("y ~ C(a):C(b)", pd.DataFrame({"y": levels, "a": levels, "b": levels}))


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        (BASE_FORMULA, lambda table: table.assign(x4=7), "Constant.*'x4'"),
        (BASE_FORMULA, lambda table: table.assign(site="A"), "Constant.*'site'"),
        (BASE_FORMULA, lambda table: table.assign(x9=5 - 3 * table.x1), "copies.*'x1', 'x9'"),
        ("y ~ free(x1 + x2 + x3) + x4", lambda table: table.assign(x3=table.x1 + table.x2), "'x1', 'x2', 'x3'"),
        (BASE_FORMULA, lambda table: table.assign(x7=table.y + 1e-4 * table.x7), "all but equals 'x7'"),
        ("y ~ x1 + x2", lambda table: table.assign(y=(table.x1 + table.x2).round(4)), "all but equals a combination"),
        (BASE_FORMULA, changed("sex", [0, 1, 2], ["Other", "other", "other."]), "'Other', 'other', 'other.'"),
    ],
)
def test_warnings_come_before_the_run_and_point_at_the_caller(table, no_compiler, formula, change, message):
    with pytest.warns(DataWarning, match=message) as caught, pytest.raises(no_compiler):
        hsstan.fit(formula, change(table))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("formula", "name", "note"),
    [
        ("y ~ .", "Patient ID", "'Patient ID' looks like an identifier"),
        ("y ~ .", "subjectId", "'subjectId' looks like an identifier"),
        ("y ~ .", "Unnamed: 0", "'Unnamed: 0' looks like an identifier"),
        ("y ~ .", "ID2", None),
        ("y ~ .", "acid", None),
        ("y ~ . + x1:x2", "day", "'x1', 'x2' has no effect of its own"),
        ("y ~ . + x1:x2 - x1 + log(x2 + 99)", "day", None),
        ("y ~ . + x1*x2", "day", None),
        ("y ~ x3 + x1:x2", "day", None),
    ],
)
def test_a_formula_that_is_probably_not_what_was_meant(formula, name, note):
    notes = design_of(formula, markers(p=5).assign(**{name: z})).notes()
    assert [own[: len(note or "")] for own in notes] == ([note] if note else [])
