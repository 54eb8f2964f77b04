"""The columns of a graph, or several responses: numbers of which none follows from the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hsstan.arrays import Floats
from hsstan.design import screening
from hsstan.design.design import complete_rows
from hsstan.design.matrix import is_matrix, matrix_table
from hsstan.design.scaling import Scaling, is_constant
from hsstan.design.syntax import Column
from hsstan.design.tables import as_table
from hsstan.design.transforms import Evaluator
from hsstan.errors import DataWarning, InputError, listing, quoted, warn

MOST_VARIABLES = 2000
_FEWEST_ROWS = 4
_STANDS_APART = 100  # times the variance
_EXACT = 1e-5  # of a residual sd. The precision then spans ten decades, and its inverse keeps six digits.


def read_variables(data: Any, missing: str) -> tuple[tuple[str, ...], Floats, int]:
    """The columns' names, their complete rows, and how many rows were dropped."""
    if isinstance(data, pd.Series | np.ndarray) and data.ndim != 2:
        raise InputError("A graph needs a table, with a row for each observation and a column for each node.")
    table = matrix_table(data) if is_matrix(data) else as_table(data)
    names = tuple(table.columns)
    if not 2 <= len(names) <= MOST_VARIABLES:
        raise InputError(f"A graph has from 2 to {MOST_VARIABLES:,} columns, and the data have {len(names):,}.")
    columns, complete = complete_rows(table, names, missing, least=_FEWEST_ROWS)
    dates = table.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns
    if labelled := [name for name in names if name in dates or columns.holds_labels(name)]:
        raise InputError(
            f"A graph takes numbers, but {quoted(labelled)} holds labels or dates. Leave it out, or code it."
        )
    values = np.column_stack([Evaluator(columns, {}).numbers(Column(name)) for name in names])
    warn(outliers(names, values, table.index[complete]), DataWarning)
    return names, values, int((~complete).sum())


def standardised(names: Sequence[str], values: Floats) -> tuple[Floats, Scaling]:
    """Centred, and divided by each column's sd."""
    if (constant := is_constant(values)).any():
        raise InputError(f"{_among(names, constant)} is constant, so its precision would be infinite. Leave it out.")
    found = Scaling.of(values, ones := np.ones(len(values)))
    if (extreme := np.abs(np.log10(found.sd)) > 100).any():
        raise InputError(f"The sd of {_among(names, extreme)} is beyond 1e-100 or 1e100. Change its units.")
    scaling = Scaling(found.centre, found.sd, found.sd)
    return np.asarray(scaling.apply_in_place(values.copy(), ones)), scaling


def require_independent(names: Sequence[str], columns: Floats, others: Floats, given: str = "") -> None:
    """The posterior would be improper. With too few rows to tell, only copies are looked for.

    ``columns`` are standardised, and ``others`` are predictors that may help to determine them.
    """
    n, q = columns.shape
    alike = np.abs(columns.T @ columns / (n - 1)) - np.eye(q)
    involved = (alike > 1 - _EXACT**2).any(axis=0)
    involved |= [
        min(screening.unexplained_by_single_columns(others, own).values(), default=1) < _EXACT for own in columns.T
    ]
    if not involved.any() and n > q + 2:
        _, sds, directions = np.linalg.svd(_residuals(columns, others) / (n - 1) ** 0.5, full_matrices=False)
        involved = (np.abs(directions[sds < _EXACT]) > 1e-3).any(axis=0)
    if involved.any():
        raise InputError(
            f"One of {_among(names, involved)} follows exactly from the others{given}, as a copy or a total would. "
            "Its precision would be infinite, so leave it out."
        )


def slack_for_fixed_sums(names: Sequence[str], values: Floats, X: Floats) -> tuple[Floats, list[str]]:
    """What to add to standardised responses' cross products where a sum of them varies only by rounding, and a note.

    Such a sum comes of centring each row, or of shares. Taken as a measurement, it would show that each predictor's
    effects add up to 0 within that rounding, and tau would shrink them all to fit.
    """
    (Y, scaling), (n, q) = standardised(names, values), values.shape
    variances, directions = np.linalg.eigh(Y.T @ Y)
    count = max((k for k in range(1, (q + 1) // 2) if variances[k] > _STANDS_APART * variances[k - 1]), default=0)
    fixed, others = np.hsplit(directions, [count])
    involved = (np.abs(fixed) > 0.1 * np.abs(fixed).max(initial=0)).any(axis=1)
    steps = np.array([np.diff(np.unique(column)).min() for column in values.T]) / scaling.sd
    # A normal's sd is 1.5 times its median deviation, which a few mistyped rows do not move.
    sums = Y @ fixed
    rounded = 1.5 * np.median(np.abs(sums - np.median(sums, axis=0)), axis=0) < 3 * np.sqrt(steps**2 / 12 @ fixed**2)
    if n < 2 * q or involved.sum() <= 2 * count or not rounded.all():  # two that nearly agree are simply correlated
        return np.zeros((q, q)), []
    rest = _residuals(Y @ others, X)
    note = (
        f"A sum of the responses {_among(names, involved)} is constant but for rounding, as after centring each row. "
        "It was given as much noise as the next steadiest sum, so sigma, the graph and predictions do not hold it "
        "fixed. To have them do so, leave one response out and work it out from the rest."
    )
    return fixed * (np.linalg.eigvalsh(rest.T @ rest)[0] - variances[:count]).clip(0) @ fixed.T, [note]


def _residuals(columns: Floats, X: Floats) -> Floats:
    """Of least squares, if that leaves rows to spare."""
    spare = 0 < X.shape[1] < len(X) - columns.shape[1] - 5
    return columns - X @ np.linalg.lstsq(X, columns)[0] if spare else columns


def outliers(names: Sequence[str], columns: Floats, index: pd.Index) -> list[str]:
    """One far row can tie two columns by itself."""
    varied = (
        own for own in zip(names, (columns - np.median(columns, axis=0)).T, strict=True) if len(np.unique(own[1])) > 2
    )
    far = {name: rows for name, own in varied if len(rows := screening.far_rows(own / np.abs(own).max())[0])}
    if not far:
        return []
    named = listing((f"{name!r} (row {quoted(index[rows].tolist(), 2)})" for name, rows in far.items()), 3)
    return [
        f"Values far beyond a normal's tails can make false edges: {named}. "
        "Correct them, or transform or clip the columns."
    ]


def _among(names: Sequence[str], chosen: np.ndarray) -> str:
    return quoted(names[column] for column in np.flatnonzero(chosen).tolist())
