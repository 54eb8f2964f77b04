"""Seeded properties of the formula layer, on formulas grown from its grammar."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hsstan import InputError
from hsstan.design.design import replay
from hsstan.design.grouping import Grouping
from hsstan.design.recipe import Recipe
from hsstan.design.syntax import MAX_DEPTH, Column, parse_formula, unparse
from hsstan.design.terms import expand
from tests.support import design_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
N = 24


def table():
    rng = np.random.default_rng(0)
    numbers = {"y": rng.normal(size=N), "a": rng.normal(size=N), "b": rng.uniform(1, 5, N), "k": np.arange(N) % 4}
    return pd.DataFrame(numbers | {"f": np.resize(["u", "01", "v w"], N), "g": rng.choice(["p", "q:r"], N)})


DATA = table()


def filled(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


CALLS = ["log({})", "abs({})", "exp({})", "scale({})", "center({})", "(-{})"]
SUMS = ["({} + {})", "({} * {})", "({} / {})", "({} - {})", "({}^{})", "({} > {})"]
NUMBERS = st.recursive(
    st.sampled_from([*"aabbbk2", "1e-200", "1e200", "1e999", "(f == '01')"]),
    lambda inner: filled(CALLS + SUMS, inner, inner),
    max_leaves=4,
)
FACTORS = st.sampled_from([*"abkfg.", "C(k)", "C(f, baseline='u')"]) | filled(
    ["I({})", "scale({})", "poly({}, 2)", "C({} > 2)"], NUMBERS
)
CROSSED = ["({} + {})", "({} - {})", "{}:{}", "({} * {})", "({} + {})^2", "free({})", "grouped({} + {})"]
TERMS = st.recursive(FACTORS, lambda inner: filled(CROSSED, inner, inner), max_leaves=4)
ADDED = (
    TERMS
    | filled(["offset({})", "s({}, k=5)", "s({}, toward='quadratic')", "s({}, toward='zero')"], NUMBERS)
    | filled(["(1 | {1})", "({} | {})", "(0 + {} || {})"], FACTORS, st.sampled_from(["g", "k", "f:g", "f/g"]))
)
FORMULAS = st.lists(ADDED, min_size=1, max_size=3).map(lambda parts: "y ~ " + " + ".join(parts))
SOME_ROWS = st.lists(st.integers(0, N - 1), min_size=1, max_size=N)


def through_json(value, kind):
    return kind.from_json(json.loads(json.dumps(value.to_json(), allow_nan=False)))


def assert_replays(design, data, rows):
    recipe, groupings = through_json(design.recipe, Recipe), [through_json(own, Grouping) for own in design.groupings]
    assert (recipe, tuple(groupings)) == (design.recipe, design.groupings)
    again = replay(recipe, data.iloc[rows, ::-1], "error", groupings)
    assert_array_equal(again.X, design.matrix()[rows])
    assert_array_equal(again.offset, design.offset[rows])
    for found, fitted in zip(again.groups, design.groups, strict=True):
        assert_array_equal(found.Z, fitted.Z[rows])
        assert_array_equal(found.codes, fitted.codes[rows])
    assert len(set(recipe.labels())) == again.X.shape[1]


@seeded
@given(FORMULAS, SOME_ROWS)
@example("y ~ I(a + b / 1e999)", [0])
@example("y ~ s(" + "abs(" * (MAX_DEPTH - 2) + "a" + ")" * (MAX_DEPTH - 2) + ", toward='quadratic')", [0])
def test_a_stored_recipe_gives_the_fitted_columns_on_any_rows(formula, rows):
    try:
        design = design_of(formula, DATA)
    except InputError:
        return
    assert_replays(design, DATA, rows)


@seeded
@given(FORMULAS, st.integers(0, 60), st.integers(0, 3), st.text(max_size=3) | st.text("~`'\"|(),=.0e", max_size=3))
def test_a_mistyped_formula_gives_a_design_or_an_input_error(formula, at, deleted, typed):
    at %= len(formula)
    try:
        design = design_of(formula[:at] + typed + formula[at + deleted :], DATA)
    except InputError:
        return
    assert np.isfinite(design.matrix()).all()


ODD = st.text(st.characters() | st.sampled_from("`'\"\\:[].~ \0\n\ud800"), max_size=5)


@settings(seeded, max_examples=40)
@given(st.lists(ODD, min_size=6, max_size=6, unique=True))
def test_names_change_no_column(names):
    formula = "{0} ~ free({1}) * {4} + s({2}, k=4) + C({3}) + (scale({1}) | {5})"
    data = DATA.set_axis(names, axis=1)
    design = design_of(formula.format(*(unparse(Column(name)) for name in names)), data)
    assert_array_equal(design.matrix(), design_of(formula.format(*DATA), DATA).matrix())
    assert_replays(design, data, [3, 1])


@pytest.mark.parametrize("term", ["scale(a)", "poly(a, 3)", "s(a, toward='zero')"])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_transform_that_learns_its_scale_takes_any_unit(term, unit):
    plain, scaled = (design_of(f"y ~ {term}", own).matrix() for own in (DATA, DATA.assign(a=DATA.a * unit)))
    assert_allclose(scaled, plain, atol=1e-9)


SETS = st.recursive(
    st.sampled_from([*"abcd", "free(a)", "free(b)"]),
    lambda inner: filled(["({} + {})", "({}:{})", "({} * {})", "({} + {} - d)"], inner, inner),
    max_leaves=3,
)
LAWS = [
    ("{0} + {1}", "{1} + {0} + {1}"),
    ("{0}:{1}", "{1}:{0}"),
    ("({0}:{1}):{2}", "{0}:({1}:{2})"),
    ("{0}:({1} + {2})", "{0}:{1} + {0}:{2}"),
    ("{0} * {1}", "{0} + {1} + {0}:{1}"),
    ("({0} + e + f)^2", "({0} + e + f) * ({0} + e + f)"),
    ("{0} - ({1} + {2})", "{0} - ({1}) - ({2})"),
    ("free({0} * {1})", "free({0}) * free({1})"),
]


def terms_of(right):
    return {frozenset(term.factors): term.free for term in expand(f"y ~ z + ({right})", [])[0].terms}


@settings(seeded, max_examples=60)
@given(SETS, SETS, SETS)
@example("(a + free(b))", "(free(a) + b)", "c")
def test_the_operators_obey_their_algebra(first, second, third):
    for left, right in LAWS:
        assert terms_of(left.format(first, second, third)) == terms_of(right.format(first, second, third)), left


@settings(seeded, max_examples=60)
@given(FORMULAS)
def test_a_tree_is_written_as_text_that_parses_to_it(formula):
    try:
        sides = parse_formula(formula)
    except InputError:
        return
    assert parse_formula(" ~ ".join(map(unparse, sides))) == sides
