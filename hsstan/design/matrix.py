"""Arrays as a table and a formula, so that they take the same path as any other data."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hsstan.design.syntax import Column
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
    if names is not None and len(names) != table.shape[1]:
        raise InputError(f"X has {table.shape[1]:,} columns, but there are {len(names):,} names for them.")
    return table.set_axis([f"x{column}" for column in table] if names is None else list(map(str, names)), axis=1)


def matrix_formula(
    X: Any, y: Any, free: Iterable[int | str] | None, names: Sequence[str] | None
) -> tuple[Formula, pd.DataFrame, tuple[str, ...]]:
    """The formula, a table that holds both ``X`` and ``y``, and the names of the columns of ``X``."""
    if names is not None and not is_matrix(X):
        raise InputError("names is for arrays. Rename the table's own columns instead.")
    table = matrix_table(X, None if names is None else list(names)) if is_matrix(X) else as_table(X)
    columns = tuple(table.columns)
    if not columns:
        raise InputError("X has no columns. Give it one for each predictor.")
    response = "y"
    while response in columns:
        response += "_"
    unshrunk = _free_columns(() if free is None else free, columns)
    terms = Formula(Column(response), tuple(Term((Column(name),), name in unshrunk) for name in columns))
    table = pd.concat([table, _response_column(y, X, table.index).rename(response)], axis=1)
    return terms, table, columns


def _free_columns(free: Iterable[int | str], columns: Sequence[str]) -> set[str]:
    entries = [free] if isinstance(free, str | numbers.Integral) else list(free)
    positions = range(-len(columns), len(columns))
    known = {*columns, *positions}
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
