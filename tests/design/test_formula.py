import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hsstan import InputError
from hsstan.design.design import replay
from hsstan.design.recipe import Recipe
from tests.support import BASE_FORMULA, design_of, markers

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture
def trial(small, rng):
    return small.assign(arm=rng.choice(list("bca"), 100), dose=rng.choice([10, 2, 5], 100), t=rng.uniform(1, 5, 100))


def labels(formula, table):
    return design_of(formula, table).recipe.labels()


@pytest.mark.parametrize(
    "right",
    [
        "x1 + arm",
        "x1 * arm",
        "arm * sex",
        "x1:arm",
        "x1 + x1:arm",
        "(x1 + x2 + sex)**2",
        "x1 * x2 * arm - x1:x2:arm",
        "C(dose) + log(t) + scale(x1) + center(x2)",
        "poly(x1, 3) + I(x2 ** 2 / t - 1)",
    ],
)
def test_columns_equal_formulaics(trial, right):
    expected = formulaic.model_matrix(right, trial).drop(columns="Intercept")
    design = design_of(f"y ~ {right}", trial)
    assert design.matrix().shape == expected.shape
    names = [name.replace("^", " ** ") for name in design.recipe.labels()]
    assert_allclose(design.matrix(), expected[names].to_numpy(float), atol=1e-10)


def test_free_terms_appear_once_and_the_response_not_at_all(table):
    recipe = design_of(BASE_FORMULA, table).recipe
    assert recipe.labels() == ["age", "sex[T.m]", *(f"x{j + 1}" for j in range(105))]
    assert recipe.free().tolist() == [True] * 2 + [False] * 105


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        (". - x2", ["x1", "t"]),
        ("log(t) + .", ["log(t)", "x1", "x2"]),
        (". + offset(log(t))", ["x1", "x2"]),
        ("(. - t)^2", ["x1", "x2", "x1:x2"]),
        (".^2 - x1:x2", ["x1", "x2", "t", "x1:t", "x2:t"]),
        ("1 + x1:x2 + x2:x1 + np.log(t)", ["x1:x2", "log(t)"]),
    ],
)
def test_dot_is_every_column_not_used_elsewhere(trial, right, expected):
    assert labels(f"y ~ {right}", trial[["y", "x1", "x2", "t"]]) == expected


def test_an_interaction_is_free_only_when_all_of_it_is(trial):
    recipe = design_of("y ~ x1 + free(age) * x2 + free(x1 + x3:x4)", trial).recipe
    free = {name for name, is_free in zip(recipe.labels(), recipe.free(), strict=True) if is_free}
    assert free == {"x1", "age", "x3:x4"}


def test_baseline_level(trial):
    assert labels("y ~ arm", trial) == ["arm[T.b]", "arm[T.c]"]
    assert labels("y ~ C(dose)", trial) == ["C(dose)[T.5]", "C(dose)[T.10]"]
    assert labels("y ~ C(arm, baseline='c')", trial) == ["C(arm, baseline='c')[T.a]", "C(arm, baseline='c')[T.b]"]
    assert labels("y ~ arm", trial.assign(arm=pd.Categorical(trial.arm, list("dcba")))) == ["arm[T.b]", "arm[T.a]"]


def test_levels_match_however_they_are_stored(small):
    doses, names = np.resize([0.1, 2], 100), np.resize(["e\u0301", "\u00e9", "a"], 100)
    design = design_of("y ~ C(dose) + name", small.assign(dose=np.float32(doses), name=names))
    assert design.recipe.labels() == ["C(dose)[T.2]", "name[T.\u00e9]"]
    assert_array_equal(replay(design.recipe, small.assign(dose=doses, name=names), "error")[0], design.matrix())


def test_arithmetic_and_comparisons(trial):
    design = design_of("log(t) ~ I(-x1^2 + 2 * (x2 - 1) / 4) + I(x3 > 0) + I(arm == 'b') + offset(2 * x4)", trial)
    expected = np.c_[-(trial.x1**2) + (trial.x2 - 1) / 2, trial.x3 > 0, trial.arm == "b"]
    assert_allclose(design.matrix(), expected)
    assert_allclose(design.offset, 2 * trial.x4)
    assert_allclose(design.response.values, np.log(trial.t))


def test_odd_names_are_ordinary_predictors(small):
    names = ["C", "scale", "Intercept", "5HT", "TNF \N{GREEK SMALL LETTER ALPHA}", "CD4/CD8"]
    data = small.drop(columns=["age", "sex"]).set_axis(["y", *names], axis=1)
    design = design_of("y ~ .", data)
    assert design.recipe.labels() == names
    assert_array_equal(design.matrix(), data[names])


def test_similar_names_keep_their_own_scaling(rng):
    data = pd.DataFrame({"y": rng.normal(size=50), "IL-6": rng.normal(5, 1, 50), "IL.6": rng.normal(500, 90, 50)})
    design = design_of("y ~ scale(`IL-6`) + scale(IL.6)", data)
    both = data[["IL-6", "IL.6"]]
    assert_allclose(replay(design.recipe, data[:3], "error")[0], ((both - both.mean()) / both.std())[:3])


@pytest.mark.parametrize("values", [[1.5, 2.0, 3.1], ["1.5", " 2.0", "3.1"]])
def test_numbers_held_as_objects_are_one_column(values):
    data = pd.DataFrame({"y": [1.0, 3, 2], "x1": pd.Series(values, dtype=object)})
    assert_array_equal(design_of("y ~ x1", data).matrix(), [[1.5], [2.0], [3.1]])


@pytest.mark.parametrize("term", ["x4", "scale(x4)", "center(x4)"])
@pytest.mark.parametrize(
    "values", [7, 0.1, np.resize([0.3, 0.1 + 0.2], 100), np.resize(np.float32([1, 1 + 1e-7]), 100)]
)
def test_a_constant_column_is_left_out(table, term, values):
    design = design_of(f"y ~ free(age + sex) + {term} + .", table.assign(x4=values))
    assert design.constant == [term]
    assert design.matrix().shape == (100, 2 + 104)
    assert replay(design.recipe, table.drop(columns="x4"), "error")[0].shape == (100, 106)


def test_a_long_formula_gives_the_same_design_as_a_dot():
    data = markers(n=50, p=5000).drop(columns=["age", "sex"])
    written, dot = design_of("y ~ " + " + ".join(data.columns[1:]), data), design_of("y ~ .", data)
    assert written.recipe == dot.recipe
    assert_array_equal(written.matrix(), dot.matrix())


def test_missing_values_in_unused_columns_do_not_count(table):
    table.loc[:10, "x9"] = np.nan
    assert len(design_of("y ~ x1 + x2", table).matrix()) == 100


@seeded
@given(st.lists(st.text(min_size=1).filter(lambda name: name != "y"), min_size=1, max_size=3, unique=True))
def test_any_name_can_be_quoted_and_stored(names):
    data = pd.DataFrame(np.arange(1.0, 1 + 4 * (len(names) + 1)).reshape(4, -1), columns=["y", *names])
    design = design_of("y ~ " + " + ".join(f"log(`{name.replace('`', '``')}`)" for name in names), data)
    stored = Recipe.from_json(design.recipe.to_json())
    assert_array_equal(replay(stored, data, "error")[0], np.log(data[names]))


PIECES = ["x1", "x2", "sex", "0.5", "==", "'f'", "degree=", *".012+-*/:^(),=>~|`"]
PIECES += [f"{function}(" for function in ("free", "offset", "C", "I", "log", "poly", "scale")]


@settings(seeded, max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=9))
def test_any_formula_replays_exactly_or_is_an_input_error(pieces):
    data = markers(n=12, p=3)
    try:
        design = design_of("y ~ " + " ".join(pieces), data)
    except InputError:
        return
    X, offset, *_ = replay(Recipe.from_json(design.recipe.to_json()), data.iloc[[5, 0], ::-1], "error")
    assert_array_equal(X, design.matrix()[[5, 0]])
    assert_array_equal(offset, design.offset[[5, 0]])
