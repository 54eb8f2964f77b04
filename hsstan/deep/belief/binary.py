"""Binary rows, from an array or a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hsstan.design.columns import require_columns
from hsstan.design.matrix import is_matrix, matrix_table
from hsstan.design.tables import as_table
from hsstan.errors import InputError, quoted


class Binary(NamedTuple):
    values: np.ndarray  # of 0 and 1
    columns: tuple[str, ...]
    rows: pd.Index


def read_binary(X: Any, columns: Sequence[str] | None = None, least: int = 1) -> Binary:
    """``columns`` are a fit's. A table's are found by name, and an array's by position."""
    table = matrix_table(X) if is_matrix(X) else as_table(X)
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are named {quoted(table.columns[table.columns.duplicated()])}. Rename one.")
    if columns is not None and not is_matrix(X):
        require_columns(columns, table.columns.tolist())
        table = table[list(columns)]
    if columns is not None and table.shape[1] != len(columns):
        raise InputError(f"X has {table.shape[1]:,} columns, and the network has {len(columns):,}. Give the same ones.")
    if len(table) < least or not table.shape[1]:
        raise InputError(f"X has the shape {table.shape}. Give one column or more, and at least {least} rows.")
    on, off = ((table == value).to_numpy(bool, na_value=False) for value in (1, 0))
    if not (valid := on | off).all():
        row, column = np.unravel_index(valid.argmin(), valid.shape)
        raise InputError(
            f"X must hold only 0 and 1, but {table.columns[column]!r} is {table.iat[int(row), int(column)]!s} in row "
            f"{table.index[row]}. Apply a threshold, as in X > 0.5, and drop or fill missing values."
        )
    return Binary(np.ascontiguousarray(on, np.int8), tuple(table.columns if columns is None else columns), table.index)
