"""One design for the completed tables of a multiple imputation, so that a term means the same in each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hsstan.design.design import Design, formula_design
from hsstan.design.response import with_weights
from hsstan.design.tables import as_table
from hsstan.errors import InputError, quoted


def stacked_design(
    formula: str, data: Sequence[Any], missing: str, weights: Any = None, smooth_size: int | None = None
) -> Design:
    """The tables' rows follow one another. ``index`` and ``n_dropped`` are those of the first table."""
    if not data or any(isinstance(entry, dict) and not np.ndim(next(iter(entry.values()), 0)) for entry in data):
        raise InputError("A list as data holds imputed tables. For a list of rows, pass pandas.DataFrame(data).")
    tables = [as_table(entry) for entry in data]
    first = formula_design(formula, tables[0], missing, weights, smooth_size)
    if len(tables) == 1:
        return first
    for number, table in enumerate(tables[1:], start=2):
        _require_same_shape(tables[0], table, number)
    # The index becomes the row's position, to tell which rows each table lost.
    weighted, names = zip(*(with_weights(table.set_axis(tables[0].index), weights) for table in tables), strict=True)
    stacked = pd.concat([table.reset_index(drop=True) for table in weighted])
    for name, dtype in tables[0].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):  # whose order is lost where the tables' categories differ
            levels = dict.fromkeys([*dtype.categories, *stacked[name].dropna().unique()])
            stacked[name] = pd.Categorical(stacked[name].astype(object), list(levels), ordered=bool(dtype.ordered))
    design = formula_design(formula, stacked, missing, names[0], smooth_size)
    if not np.array_equal(design.index, np.tile(design.index[: len(first.index)], len(tables))):
        raise InputError(
            "The imputed tables lose different rows to missing values or weights of 0. Complete them all alike."
        )
    # The tables together count as one study, wherever a family reads its size from the response.
    response = replace(design.response, weights=design.weights / len(tables))
    index = first.index[np.tile(np.arange(len(first.index)), len(tables))]
    return replace(design, response=response, index=index, n_dropped=first.n_dropped, n_tables=len(tables))


def _require_same_shape(first: pd.DataFrame, other: pd.DataFrame, number: int) -> None:
    remedy = "A list as data holds completed copies of one table, with the same rows in the same order."
    if len(other) != len(first):
        raise InputError(f"Table {number} has {len(other):,} rows, and the first has {len(first):,}. {remedy}")
    if odd := sorted(set(first.columns) ^ set(other.columns)):
        raise InputError(f"Only one of tables 1 and {number} has the column {quoted(odd)}. {remedy}")
    if not other.index.equals(first.index) and other.index.isin(first.index).any():
        raise InputError(f"Table {number} has the first's row labels in other places. {remedy}")
