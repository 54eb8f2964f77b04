"""Apply a formula to a table: the complete rows, the design matrix, and the response."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats
from hsstan.design.columns import Columns
from hsstan.design.recipe import Recipe
from hsstan.design.scaling import is_constant
from hsstan.design.syntax import Column, Node, label
from hsstan.design.terms import Formula
from hsstan.design.transforms import Evaluator
from hsstan.errors import InputError, check_choice, listing, quoted
from hsstan.machine import require_memory

INTERCEPT = "(Intercept)"


@dataclass(frozen=True)
class Design:
    """In the data's own units. The response is numbers, or else positions in ``response_levels``."""

    recipe: Recipe
    X: Floats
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
    if is_constant(response):
        raise InputError(
            f"The response {label(formula.response)!r} does not vary: all {len(response):,} rows have one value. "
            "Check the column, and any filter on the rows."
        )
    recipe = Recipe.learn(formula, columns)
    _require_room(columns.n_rows, recipe)
    X, offset = recipe.matrix(columns)
    labels, constant = np.array(recipe.labels(), object), is_constant(X)
    if repeated := [name for name, count in Counter([INTERCEPT, *labels]).items() if count > 1]:
        raise InputError(f"Two terms would both be labelled {quoted(repeated)}. Rename the column.")
    single_level = [block for block in recipe.blocks if not block.width]
    if fixed := [*labels[constant & recipe.free()], *(block.name for block in single_level if block.free)]:
        raise InputError(f"A free term cannot be constant, but {quoted(fixed)} is. Take it out of the formula.")
    left_out = [*labels[constant], *(block.name for block in single_level)]
    if constant.all():
        raise InputError(f"No predictor varies: {quoted(left_out)}. Check the columns, and any filter on the rows.")
    if left_out:
        recipe, X = recipe.without(constant), X[:, ~constant]
    name, index = label(formula.response), table.index[complete]
    return Design(recipe, X, offset, response, name, levels, index, int((~complete).sum()), left_out)


def replay(recipe: Recipe, table: pd.DataFrame, missing: str) -> tuple[Floats, Floats, Bools]:
    """The design matrix and offset of the complete rows of a new table, and which rows those are."""
    columns, complete = _complete_rows(table, recipe.columns(), missing, least=0)
    _require_room(columns.n_rows, recipe)
    return (*recipe.matrix(columns), complete)


def _require_room(n: int, recipe: Recipe) -> None:
    p = sum(block.width for block in recipe.blocks)
    require_memory(3 * 8.0 * n * p, f"A design of {n:,} rows and {p:,} columns", "Use fewer rows or terms.")


def _complete_rows(table: pd.DataFrame, names: Sequence[str], missing: str, least: int) -> tuple[Columns, Bools]:
    check_choice("missing", missing, ("error", "drop"))
    columns = Columns(table, names)
    complete, counts = np.ones(len(table), bool), {}
    for name in names:
        absent = columns.missing(name)
        if absent.any():
            complete &= ~absent
            counts[name] = int(absent.sum())
    worst = listing(f"{name!r}: {count:,}" for name, count in sorted(counts.items(), key=lambda item: -item[1]))
    if counts and missing == "error":
        raise InputError(
            f"The data have missing values ({worst}). Fill them in, or pass missing='drop' to leave those rows out."
        )
    if complete.sum() < least:
        cause = f" once those with missing values are dropped ({worst}). Fill in or leave out such columns" * bool(
            counts
        )
        raise InputError(f"There are {'no rows' if not complete.any() else 'too few rows'} left to fit{cause}.")
    return Columns(table[complete], names) if counts else columns, complete


def _response(node: Node, columns: Columns, table: pd.DataFrame) -> tuple[Floats, tuple[str, ...] | None]:
    if isinstance(node, Column) and table[node.name].dtype.kind not in "iuf":
        labels = columns.labels(node.name)
        if len(labels.levels) == 2 or columns.holds_labels(node.name):
            return labels.codes.astype(float), labels.levels
    return Evaluator(columns, {}).numbers(node).copy(), None
