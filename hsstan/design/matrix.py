"""The arguments of ``fit_matrix``. What is not plainly numeric takes the same path as any other table."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats
from hsstan.design.design import Design, build_design, build_numeric_design, replay
from hsstan.design.numeric import Selection, as_numeric
from hsstan.design.recipe import Recipe
from hsstan.design.syntax import Column
from hsstan.design.tables import as_table
from hsstan.design.terms import Formula, Term
from hsstan.errors import InputError, quoted
from hsstan.machine import require_memory
from hsstan.matrices import Matrix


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
    X: Any, y: Any, free: Iterable[int | str] | None, names: Sequence[str] | None, missing: str
) -> tuple[Design, tuple[str, ...]]:
    """The design, and the names of the columns of ``X``."""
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
    name = "y"
    while name in columns:
        name += "_"
    unshrunk, response = (
        _free_columns(() if free is None else free, columns),
        _response_column(y, X, index).rename(name),
    )
    if numeric is not None:
        recipe = Selection(columns, tuple(j for j, column in enumerate(columns) if column in unshrunk))
        return build_numeric_design(recipe, numeric, response, missing), columns
    formula = Formula(Column(name), tuple(Term((Column(column),), column in unshrunk) for column in columns))
    return build_design(formula, pd.concat([table, response], axis=1), missing), columns


def replay_matrix(
    recipe: Recipe | Selection, names: Sequence[str], X: Any, missing: str
) -> tuple[Matrix, Floats, Bools]:
    """As ``replay``, for an array with the columns ``names``."""
    if isinstance(recipe, Selection) and (numeric := as_numeric(X)) is not None:
        _check_width(numeric.shape[1], names)
        complete = recipe.complete_rows(numeric, missing, 0, {})
        return recipe.matrix(numeric, complete), np.zeros(complete.sum()), complete
    return replay(recipe, matrix_table(X, names), missing)


def _column_names(count: int, names: Sequence[str] | None) -> tuple[str, ...]:
    if names is None:
        return tuple(f"x{column}" for column in range(count))
    _check_width(count, names)
    return tuple(map(str, names))


def _check_width(count: int, names: Sequence[str]) -> None:
    if len(names) != count:
        raise InputError(f"X has {count:,} columns, but there are {len(names):,} names for them.")


def _free_columns(free: Iterable[int | str], columns: Sequence[str]) -> set[str]:
    entries = [free] if isinstance(free, str | numbers.Integral) else list(free)
    known = {*columns, *range(-len(columns), len(columns))} if entries else set()
    if unknown := [entry for entry in entries if isinstance(entry, bool | np.bool_ | float) or entry not in known]:
        raise InputError(
            f"free has {quoted(unknown)}. Give names of columns of X, or positions from 0 to {len(columns) - 1}."
        )
    by_position = {entry: columns[entry] for entry in entries if not isinstance(entry, str)}
    if both := [entry for entry, name in by_position.items() if str(entry) in columns and str(entry) != name]:
        raise InputError(
            f"free has {quoted(both)}, which is both a position and another column's name. Give names as text."
        )
    return {entry for entry in entries if isinstance(entry, str)} | set(by_position.values())


def _response_column(y: Any, X: Any, index: pd.Index) -> pd.Series:
    shape = np.array(y, object).shape if isinstance(y, list | tuple) else np.shape(y)
    if shape not in ((len(index),), (len(index), 1)):
        raise InputError(f"X has {len(index):,} rows, but y has the shape {shape}. Give one value a row.")
    if isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame) and not y.index.equals(index):
        raise InputError("X and y have different indexes. Align them, or pass y.to_numpy() to match rows by position.")
    return (pd.Series(y) if len(shape) == 1 else pd.DataFrame(y).iloc[:, 0]).set_axis(index)
