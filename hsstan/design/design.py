"""Apply a formula to a table: the complete rows, the design matrix, and the response."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats
from hsstan.design.columns import Columns
from hsstan.design.missing import keep_rows
from hsstan.design.numeric import Numeric, Selection
from hsstan.design.recipe import Recipe
from hsstan.design.scaling import is_constant
from hsstan.design.syntax import Column, Node, label
from hsstan.design.terms import Formula
from hsstan.design.transforms import Evaluator
from hsstan.errors import InputError, quoted
from hsstan.machine import require_memory
from hsstan.matrices import Matrix

INTERCEPT = "(Intercept)"

AnyRecipe = TypeVar("AnyRecipe", Recipe, Selection)


@dataclass(frozen=True)
class Design:
    """In the data's own units. The response is numbers, or else positions in ``response_levels``."""

    recipe: Recipe | Selection
    matrix: Callable[[], Matrix]  # builds it anew, so that a fit holds one copy at a time
    offset: Floats
    response: Floats
    response_name: str
    response_levels: tuple[str, ...] | None
    index: pd.Index
    n_dropped: int
    constant: list[str]  # columns that were left out


def build_design(formula: Formula, table: pd.DataFrame, missing: str) -> Design:
    columns, complete = _complete_rows(table, formula.columns(), missing, least=2)
    response, levels = _response(formula.response, columns, table)
    recipe = Recipe.learn(formula, columns)
    _require_room(columns.n_rows, recipe)
    X, offset = recipe.matrix(columns)
    single_level = {block.name: block.free for block in recipe.blocks if not block.width}
    recipe, left_out = _without_constants(recipe, is_constant(X), single_level)
    name, index, n_dropped = label(formula.response), table.index[complete], int((~complete).sum())
    return Design(recipe, lambda: recipe.matrix(columns)[0], offset, response, name, levels, index, n_dropped, left_out)


def build_numeric_design(recipe: Selection, X: Numeric, y: pd.Series, missing: str) -> Design:
    name, table = str(y.name), y.to_frame()
    complete = recipe.complete_rows(X, missing, 2, {name: Columns(table, [name]).missing(name)})
    response, levels = _response(Column(name), Columns(table[complete], [name]), table)
    recipe, left_out = _without_constants(recipe, is_constant(recipe.matrix(X, complete), X.dtype), {})
    offset, index, n_dropped = np.zeros(len(response)), y.index[complete], int((~complete).sum())
    return Design(
        recipe, lambda: recipe.matrix(X, complete), offset, response, name, levels, index, n_dropped, left_out
    )


def replay(recipe: Recipe | Selection, table: pd.DataFrame, missing: str) -> tuple[Floats, Floats, Bools]:
    """The design matrix and offset of the complete rows of a new table, and which rows those are."""
    recipe = recipe.for_tables() if isinstance(recipe, Selection) else recipe
    columns, complete = _complete_rows(table, recipe.columns(), missing, least=0)
    _require_room(columns.n_rows, recipe)
    return (*recipe.matrix(columns), complete)


def _without_constants(
    recipe: AnyRecipe, constant: Bools, single_level: dict[str, bool]
) -> tuple[AnyRecipe, list[str]]:
    """Also returns what was left out. ``single_level`` has the factors with one level, and whether each is free."""
    labels: np.ndarray = np.array(recipe.labels(), object)
    if repeated := [name for name, count in Counter([INTERCEPT, *labels]).items() if count > 1]:
        raise InputError(f"Two terms would both be labelled {quoted(repeated)}. Rename the column.")
    if fixed := [*labels[constant & recipe.free()], *(name for name, free in single_level.items() if free)]:
        raise InputError(f"A free term cannot be constant, but {quoted(fixed)} is. Take it out of the formula.")
    left_out = [*labels[constant], *single_level]
    if constant.all():
        raise InputError(f"No predictor varies: {quoted(left_out)}. Check the columns, and any filter on the rows.")
    return recipe.without(constant) if left_out else recipe, left_out


def _require_room(n: int, recipe: Recipe) -> None:
    p = sum(block.width for block in recipe.blocks)
    require_memory(2 * 8.0 * n * p, f"A design of {n:,} rows and {p:,} columns", "Use fewer rows or terms.")


def _complete_rows(table: pd.DataFrame, names: Sequence[str], missing: str, least: int) -> tuple[Columns, Bools]:
    columns = Columns(table, names)
    complete, counts = np.ones(len(table), bool), {}
    for name in names:
        absent = columns.missing(name)
        if absent.any():
            complete &= ~absent
            counts[name] = int(absent.sum())
    keep_rows(complete, counts, missing, least)
    return Columns(table[complete], names) if counts else columns, complete


def _response(node: Node, columns: Columns, table: pd.DataFrame) -> tuple[Floats, tuple[str, ...] | None]:
    values, levels = _read_response(node, columns, table)
    if is_constant(values):
        raise InputError(
            f"The response {label(node)!r} does not vary: all {len(values):,} rows have one value. "
            "Check the column, and any filter on the rows."
        )
    return values, levels


def _read_response(node: Node, columns: Columns, table: pd.DataFrame) -> tuple[Floats, tuple[str, ...] | None]:
    if isinstance(node, Column) and table[node.name].dtype.kind not in "iuf":
        labels = columns.labels(node.name)
        if len(labels.levels) == 2 or columns.holds_labels(node.name):
            return labels.codes.astype(float), labels.levels
    return Evaluator(columns, {}).numbers(node).copy(), None
