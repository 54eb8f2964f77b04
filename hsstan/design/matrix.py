"""The arguments of ``fit_matrix``. What is not plainly numeric takes the same path as any other table."""

import numbers
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hsstan.design.design import Design, Replayed, build_design, build_numeric_design, replay
from hsstan.design.grouping import Grouping
from hsstan.design.numeric import Selection, as_numeric
from hsstan.design.recipe import Recipe
from hsstan.design.response import one_per_row, unused_name
from hsstan.design.syntax import Call, Column
from hsstan.design.tables import as_table
from hsstan.design.terms import Formula, Term
from hsstan.errors import InputError, quoted
from hsstan.machine import require_memory


def is_matrix(data: Any) -> bool:
    return isinstance(data, np.ndarray | list | tuple) or hasattr(data, "toarray")


def matrix_table(X: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """From an array or a SciPy sparse matrix. Its columns are ``names``, or else x0, x1, ..."""
    if hasattr(X, "toarray"):
        require_memory(8 * np.prod(X.shape, dtype=float), "Making X dense", "Use fewer rows or columns.")
        X = X.toarray()
    try:
        table = pd.DataFrame(X, copy=False)
        two_dimensional = np.ndim(X) == 2
    except ValueError:
        two_dimensional = False
    if not two_dimensional:
        raise InputError("X must have two dimensions: a row for each observation and a column for each predictor.")
    return table.set_axis(_column_names(table.shape[1], names), axis=1)


def matrix_design(
    X: Any,
    y: Any,
    free: Iterable[int | str] | None,
    names: Sequence[str] | None,
    missing: str,
    weights: Any = None,
    grouped: Iterable[Iterable[int | str]] | None = None,
    *,
    lean: bool = False,
) -> Design:
    """``lean`` is for ``Selection.matrix``."""
    if names is not None and not is_matrix(X):
        raise InputError("names is for arrays. Rename the table's own columns instead.")
    names = None if names is None else list(names)
    index: pd.Index
    if (numeric := as_numeric(X)) is not None:
        columns, index = _column_names(numeric.shape[1], names), pd.RangeIndex(numeric.shape[0])
    else:
        table = matrix_table(X, names) if is_matrix(X) else as_table(X)
        columns, index = tuple(table.columns), table.index
    if not columns:
        raise InputError("X has no columns. Give it one for each predictor.")
    unshrunk = _chosen_columns("free", () if free is None else free, columns)
    bundles = _bundles(() if grouped is None else grouped, columns, unshrunk)
    outcome, own = _outcome(y, weights, X, index, columns)
    if numeric is not None:
        position = {name: j for j, name in enumerate(columns)} if unshrunk or bundles else {}
        free_columns, *together = (tuple(sorted(position[name] for name in names)) for names in (unshrunk, *bundles))
        design = build_numeric_design(
            Selection(columns, free_columns, (), tuple(together)), numeric, outcome, own, missing, lean=lean
        )
    else:
        bundle = {name: str(number) for number, names in enumerate(bundles) for name in names}
        terms = tuple(Term((Column(name),), name in unshrunk, bundle.get(name)) for name in columns)
        design = build_design(replace(outcome, terms=terms), pd.concat([table, own], axis=1), missing)
    return replace(design, matrix_columns=columns)


def replay_any(
    recipe: Recipe | Selection,
    names: Sequence[str] | None,
    data: Any,
    missing: str,
    groupings: Sequence[Grouping] = (),
    totals: str | None = None,
) -> tuple[Replayed, pd.Index]:
    """As ``replay``, for a table or for an array with the columns ``names``. Also returns the index of all its rows."""
    if not is_matrix(data):
        table = as_table(data)
        return replay(recipe, table, missing, groupings, totals), table.index
    if names is None:
        raise InputError("This fit has a formula, so predict from a table with the same column names, not an array.")
    if isinstance(recipe, Selection) and (numeric := as_numeric(data)) is not None:
        _check_width(numeric.shape[1], names)
        complete = recipe.complete_rows(numeric, missing, 0, {})
        found = Replayed(recipe.matrix(numeric, complete), np.zeros(complete.sum()), complete)
    else:
        found = replay(recipe, matrix_table(data, names), missing)
    return found, pd.RangeIndex(len(found.complete))


def _column_names(count: int, names: Sequence[str] | None) -> tuple[str, ...]:
    if names is None:
        return tuple(f"x{column}" for column in range(count))
    _check_width(count, names)
    return tuple(map(str, names))


def _check_width(count: int, names: Sequence[str]) -> None:
    if len(names) != count:
        raise InputError(f"X has {count:,} columns, but there are {len(names):,} names for them.")


def _chosen_columns(option: str, given: Iterable[int | str], columns: Sequence[str]) -> set[str]:
    entries = [given] if isinstance(given, str | numbers.Integral) else list(given)
    known = {*columns, *range(-len(columns), len(columns))} if entries else set()
    if unknown := [entry for entry in entries if isinstance(entry, bool | np.bool_ | float) or entry not in known]:
        raise InputError(
            f"{option} has {quoted(unknown)}. Give names of columns of X, or positions from 0 to {len(columns) - 1}."
        )
    by_position = {entry: columns[entry] for entry in entries if not isinstance(entry, str)}
    if both := [entry for entry, name in by_position.items() if str(entry) in columns and str(entry) != name]:
        raise InputError(
            f"{option} has {quoted(both)}, which is both a position and another column's name. Give names as text."
        )
    return {entry for entry in entries if isinstance(entry, str)} | set(by_position.values())


def _bundles(grouped: Iterable[Iterable[int | str]], columns: Sequence[str], free: set[str]) -> list[set[str]]:
    bundles = list(grouped)
    if any(isinstance(entry, str) or not isinstance(entry, Iterable) for entry in bundles):
        raise InputError("grouped is a list of lists of columns, such as [[0, 1, 2], [3, 4]].")
    found = [_chosen_columns("grouped", entry, columns) - free for entry in bundles]
    if twice := [name for name, count in Counter(name for own in found for name in own).items() if count > 1]:
        raise InputError(f"{quoted(sorted(twice))} is in two of the grouped lists. Keep it in one.")
    return [own for own in found if own]


def _outcome(y: Any, weights: Any, X: Any, index: pd.Index, taken: Sequence[str]) -> tuple[Formula, pd.DataFrame]:
    """A formula with no terms, and the table of its response and weights."""
    shape = np.array(y, object).shape if isinstance(y, list | tuple) else np.shape(y)
    given = {"y": y}
    if shape == (len(index), 2):
        table = y if isinstance(y, pd.DataFrame) else pd.DataFrame(np.asarray(y), index)
        given = {"y_first": table.iloc[:, 0], "y_second": table.iloc[:, 1]}
    response = [Column(unused_name(name, taken)) for name in given]
    if weights is not None:
        given["weights"] = weights
    aligned = isinstance(X, pd.DataFrame)
    columns = {unused_name(name, taken): one_per_row(own, name, index, aligned=aligned) for name, own in given.items()}
    left = response[0] if len(response) == 1 else Call("", tuple(response))
    outcome = Formula(left, (), weights=None if weights is None else unused_name("weights", taken))
    return outcome, pd.concat(columns, axis=1)
