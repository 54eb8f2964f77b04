"""Apply a formula to a table: the complete rows, the design matrix, and the response."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats
from hsstan.design import screening
from hsstan.design.columns import Columns, require_columns
from hsstan.design.grouping import INTERCEPT, Grouping, GroupRows, learn_groupings
from hsstan.design.missing import keep_rows
from hsstan.design.numeric import Numeric, Selection
from hsstan.design.recipe import Recipe
from hsstan.design.response import read_response, read_weights, with_weights
from hsstan.design.scaling import is_constant
from hsstan.design.smooths import expand_smooths
from hsstan.design.syntax import Call, columns_in, parse_expression, unparse
from hsstan.design.tables import as_table
from hsstan.design.terms import MAX_TERMS, Formula, expand
from hsstan.design.transforms import Evaluator
from hsstan.errors import InputError, quoted
from hsstan.families import Response
from hsstan.machine import require_memory
from hsstan.matrices import Matrix

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe | Selection)


@dataclass(frozen=True)
class Design:
    """In the data's own units."""

    recipe: Recipe | Selection
    matrix: Callable[[], Matrix]  # builds it anew, so that a fit holds one copy at a time
    offset: Floats
    response: Response
    weights: Floats
    index: pd.Index
    n_dropped: int  # for missing values. Rows with no weight are left out too.
    constant: list[str]  # columns that were left out
    groupings: tuple[Grouping, ...] = ()
    groups: tuple[GroupRows, ...] = ()
    totals: str | None = None  # the second argument of Trials
    formula: str | None = None
    matrix_columns: tuple[str, ...] | None = None  # of fit_matrix's X
    n_tables: int = 0  # imputed ones, whose rows follow one another
    used: Bools | None = None  # which of the table's rows these are
    moving: tuple[bool, ...] = ()  # with tv(): whether the intercept and each column has an effect that moves
    doubts: tuple[str, ...] = ()  # about what the formula was meant to say

    def notes(self) -> list[str]:
        """What every model warns of before it is fitted."""
        similar = screening.similar_levels(self.recipe, self.groupings) if isinstance(self.recipe, Recipe) else []
        return [*screening.constant_columns(self.constant), *similar, *self.doubts]


class Replayed(NamedTuple):
    """The complete rows of a new table, and which those are."""

    X: Matrix
    offset: Floats
    complete: Bools
    groups: tuple[GroupRows, ...] = ()
    totals: Floats | None = None


def read_formula(
    formula: str, table: pd.DataFrame, missing: str, weights: str | None = None, time: str | None = None
) -> Formula:
    terms, named = expand(formula, table.columns.tolist(), weights, time, len(table) * (missing == "error"))
    require_columns(named, table.columns.tolist())
    return terms


def formula_design(
    formula: str, data: Any, missing: str, weights: Any = None, smooth_size: int | None = None, time: str | None = None
) -> Design:
    table, weights = with_weights(as_table(data), weights)
    terms = read_formula(formula, table, missing, weights, time)
    if bool(terms.moving) != (time is not None):
        raise InputError("tv() and time= go together, as in hsstan.fit('y ~ tv(x) + z', data, time='date').")
    return replace(build_design(terms, table, missing, smooth_size), formula=formula)


def build_design(formula: Formula, table: pd.DataFrame, missing: str, smooth_size: int | None = None) -> Design:
    columns, complete = complete_rows(table, formula.columns(), missing, least=2)
    response, weights, used = _outcome(formula, table, complete)
    columns = columns if (used == complete).all() else Columns(table[used], formula.columns())
    recipe = Recipe.learn(expand_smooths(formula, columns, smooth_size), columns)
    _require_room(columns.n_rows, recipe)
    if wide := next((block for block in recipe.blocks if block.width > MAX_TERMS), None):
        raise InputError(
            f"{wide.name} has {wide.width:,} columns, which passes the limit of {MAX_TERMS:,}. "
            "Cross fewer factors, or merge their levels."
        )
    X, offset = recipe.matrix(columns)
    single_level = {block.name: block.free for block in recipe.blocks if not block.width}
    doubts = screening.identifiers(X, recipe.labels()) + screening.only_crossed(formula.only_crossed)
    recipe, left_out = without_constants(recipe, is_constant(X), single_level)
    groupings, left = learn_groupings(formula.groups, columns), formula.response
    return Design(
        recipe,
        lambda: recipe.matrix(columns)[0],
        offset,
        response,
        weights,
        table.index[used],
        int((~complete).sum()),
        left_out,
        groupings,
        tuple(grouping.rows(columns) for grouping in groupings),
        unparse(left.arguments[1]) if isinstance(left, Call) and left.function == "Trials" else None,
        used=used,
        moving=_moving(formula, recipe) if formula.moving else (),
        doubts=tuple(doubts),
    )


def _moving(formula: Formula, recipe: Recipe) -> tuple[bool, ...]:
    terms = [frozenset(factor.node for factor in block.factors) for block in recipe.blocks for _ in range(block.width)]
    return tuple(term in formula.moving for term in (frozenset(), *terms))


def build_numeric_design(
    recipe: Selection, X: Numeric, outcome: Formula, table: pd.DataFrame, missing: str, *, lean: bool = False
) -> Design:
    """``outcome`` has no terms, and ``table`` holds its response and weights."""
    columns = Columns(table, outcome.columns())
    complete = recipe.complete_rows(X, missing, 2, {name: columns.missing(name) for name in outcome.columns()})
    response, weights, used = _outcome(outcome, table, complete)
    recipe, left_out = without_constants(recipe, is_constant(recipe.matrix(X, used, lean=lean), X.dtype), {})
    offset, index, n_dropped = np.zeros(len(weights)), table.index[used], int((~complete).sum())
    return Design(
        recipe, lambda: recipe.matrix(X, used, lean=lean), offset, response, weights, index, n_dropped, left_out
    )


def replay(
    recipe: Recipe | Selection,
    table: pd.DataFrame,
    missing: str,
    groupings: Sequence[Grouping] = (),
    totals: str | None = None,
) -> Replayed:
    recipe, node = recipe.for_tables() if isinstance(recipe, Selection) else recipe, parse_expression(totals or "1")
    names = [*recipe.columns(), *(name for grouping in groupings for name in grouping.columns()), *columns_in(node)]
    columns, complete = complete_rows(table, list(dict.fromkeys(names)), missing, least=0)
    _require_room(columns.n_rows, recipe)
    found = Replayed(*recipe.matrix(columns), complete, tuple(grouping.rows(columns) for grouping in groupings))
    if totals is None:
        return found
    counts = Evaluator(columns, {}).numbers(node)
    Response(totals, counts, index=table.index[complete]).require_counts(counts, "Correct those rows.")
    return found._replace(totals=counts)


def _outcome(formula: Formula, table: pd.DataFrame, complete: Bools) -> tuple[Response, Floats, Bools]:
    """The response and the weights of the complete rows that have any weight, and which rows those are."""
    used, weights = complete.copy(), np.ones(complete.sum())
    if (name := formula.weights) is not None:
        weights = read_weights(name, Columns(table[[name]][complete], [name]), table.index[complete])
        used[complete] = weights > 0
    names = list(dict.fromkeys(columns_in(formula.response)))
    own = table[names][used]
    response, weights = read_response(formula.response, Columns(own, names), own), weights[weights > 0]
    return replace(response, weights=weights), weights, used


def without_constants(recipe: AnyRecipe, constant: Bools, single_level: dict[str, bool]) -> tuple[AnyRecipe, list[str]]:
    """Also returns what was left out. ``single_level`` has the factors with one level, and whether each is free."""
    labels: np.ndarray = np.array(recipe.labels(), object)
    if repeated := [name for name, count in Counter([INTERCEPT, *labels]).items() if count > 1]:
        raise InputError(f"Two terms would both be labelled {quoted(repeated)}. Rename the column.")
    if fixed := [*labels[constant & recipe.free()], *(name for name, free in single_level.items() if free)]:
        raise InputError(f"A free term cannot be constant, but {quoted(fixed)} is. Take it out of the formula.")
    left_out = [*labels[constant], *single_level]
    if constant.all() and left_out:
        raise InputError(f"No predictor varies: {quoted(left_out)}. Check the columns, and any filter on the rows.")
    return cast(AnyRecipe, recipe.without(constant)) if left_out else recipe, left_out


def _require_room(n: int, recipe: Recipe) -> None:
    p = sum(block.width for block in recipe.blocks)
    size = 2 * 8.0 * min(n * p, 1e300)  # a product of factors can pass any float
    require_memory(size, f"A design of {n:,} rows and {p:,} columns", "Use fewer rows or terms.")


def complete_rows(table: pd.DataFrame, names: Sequence[str], missing: str, least: int) -> tuple[Columns, Bools]:
    columns = Columns(table, names)
    complete, counts = np.ones(len(table), bool), {}
    for name in names:
        absent = columns.missing(name)
        if absent.any():
            complete &= ~absent
            counts[name] = int(absent.sum())
    keep_rows(complete, counts, missing, least)
    return Columns(table[complete], names) if counts else columns, complete
