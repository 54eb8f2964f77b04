import json

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate

from hsstan import InputError
from hsstan.design.design import replay
from hsstan.design.recipe import Recipe
from hsstan.design.smooths import find_smooths
from tests.support import design_of


@pytest.fixture
def data(rng):
    numbers = {"y": rng.normal(size=80), "x": rng.lognormal(size=80), "z": rng.normal(size=80)}
    return pd.DataFrame(numbers).assign(dose=np.arange(80) % 6, three=np.arange(80) % 3, arm=list("ab") * 40)


@pytest.mark.parametrize(("toward", "degree"), [("zero", 0), ("constant", 0), ("linear", 1), ("quadratic", 2)])
@pytest.mark.parametrize(("name", "k"), [("x", 12), ("dose", 6), ("z", 80), ("z", 4)])
def test_columns_are_orthonormal_and_leave_the_null_shape_free(data, toward, degree, name, k):
    design = design_of(f"y ~ s({name}, toward='{toward}', k={k})", data)
    X, free, powers = design.matrix(), design.recipe.free(), np.vander(data[name], degree + 1)
    np.testing.assert_allclose(X[:, ~free].T @ X[:, ~free] / 79, np.eye(k - 1 - degree), atol=1e-8)
    np.testing.assert_allclose(powers.T @ X[:, ~free], 0, atol=1e-7)
    assert free.sum() == degree
    assert np.linalg.matrix_rank(np.hstack([powers, X[:, free]]), 1e-8) == degree + 1
    assert [own.tolist() for own in design.recipe.bundles()] == [np.flatnonzero(~free).tolist()]


def test_columns_are_the_eigenfunctions_of_roughness_smoothest_first(data):
    (smooth,) = find_smooths(design_of("y ~ s(z, toward='zero', k=9)", data).recipe)
    x, columns = smooth.on_grid(20_000)
    second = interpolate.CubicSpline(x, columns)(x, 2)
    roughness = np.trapezoid(second[:, :, None] * second[:, None, :], x, axis=0)
    sizes = roughness.diagonal()
    assert sizes[0] < 1e-9
    assert (np.diff(sizes) > 0).all()
    np.testing.assert_allclose(roughness[1:, 1:] / np.sqrt(np.outer(sizes[1:], sizes[1:])), np.eye(7), atol=1e-3)


def test_columns_do_not_depend_on_units(data):
    moved = design_of("y ~ s(x)", data.assign(x=1e9 + 1e6 * data.x))
    np.testing.assert_allclose(moved.matrix()[:, :-1], design_of("y ~ s(x)", data).matrix()[:, :-1], atol=1e-6)


def test_new_rows_replay_and_go_on_in_a_line(data):
    design = design_of("y ~ s(log(x))", data)
    recipe = Recipe.from_json(json.loads(json.dumps(design.recipe.to_json())))
    np.testing.assert_allclose(replay(recipe, data[5:8], "error").X, design.matrix()[5:8], atol=1e-12)
    steps = np.array([-1e-6, 0, 1, 2])
    slopes = np.diff(replay(recipe, pd.DataFrame({"x": data.x.max() * np.exp(steps)}), "error").X, axis=0)
    np.testing.assert_allclose(slopes[1:], [slopes[0] / 1e-6] * 2, rtol=1e-3)


@pytest.mark.parametrize("formula", ["s(x, k=4) + x", "x + s(x, k=4)", "free(x) + s(x, k=4)", "s(x, k=4) + . - z"])
def test_the_line_is_there_once_and_free(data, formula):
    recipe = design_of(f"y ~ {formula}", data[["y", "x", "z"]]).recipe
    assert sorted(zip(recipe.labels(), recipe.free(), strict=True)) == [("s(x)[2]", 0), ("s(x)[3]", 0), ("x", 1)]


def test_few_distinct_values_get_a_smaller_basis(data):
    assert [own.spline.size for own in find_smooths(design_of("y ~ s(x) + s(dose)", data).recipe)] == [20, 4]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(three)", "needs 4 distinct values, but 'three' has 3"),
        ("s(dose, k=7)", "Lower k"),
        ("s(arm)", "is a factor"),
        ("s(x):z", "interaction"),
        ("arm * s(x)", "interaction"),
        ("free(s(x))", "free"),
        ("grouped(s(x) + z)", "grouped"),
        ("(s(x) | arm)", "group effect"),
        ("log(s(x))", "not inside another function"),
        ("s(poly(x, 2))", "not inside another function"),
        ("s(x, z)", "one variable"),
        ("s(x, df=3)", "one variable"),
        ("s(k=5)", "one variable"),
        ("s(x, toward=linear)", "in quotes"),
        ("s(x, toward='cubic')", "toward must be"),
        ("s(x, k=3)", "whole number from 4"),
        ("s(x, k=5.5)", "whole number from 4"),
        ("s(x) + s(x, k=5)", "twice"),
        ("s(x, toward='zero') + x", "includes a line already"),
    ],
)
def test_refusals(data, term, message):
    with pytest.raises(InputError, match=message):
        design_of(f"y ~ {term}", data)
