"""The columns of a graph, or several responses: numbers of which none follows from the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hsstan.arrays import Floats
from hsstan.design.design import complete_rows
from hsstan.design.matrix import is_matrix, matrix_table
from hsstan.design.scaling import Scaling, is_constant
from hsstan.design.syntax import Column
from hsstan.design.tables import as_table
from hsstan.design.transforms import Evaluator
from hsstan.errors import InputError, quoted

MOST_VARIABLES = 2000
_FEWEST_ROWS = 4
_STANDS_APART = 100  # times the variance
_EXACT = 1e-5  # of a residual sd. The precision then spans ten decades, and its inverse keeps six digits.


def read_variables(data: Any, missing: str) -> tuple[tuple[str, ...], Floats, int]:
    """The columns' names, their complete rows, and how many rows were dropped."""
    table = matrix_table(data) if is_matrix(data) else as_table(data)
    names = tuple(table.columns)
    if not 2 <= len(names) <= MOST_VARIABLES:
        raise InputError(f"A graph has from 2 to {MOST_VARIABLES:,} columns, and the data have {len(names):,}.")
    columns, complete = complete_rows(table, names, missing, least=_FEWEST_ROWS)
    if labelled := [name for name in names if columns.holds_labels(name)]:
        raise InputError(f"A graph takes numbers, but {quoted(labelled)} holds labels. Leave it out, or code it.")
    values = np.column_stack([Evaluator(columns, {}).numbers(Column(name)) for name in names])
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
    if not involved.any() and n > q + 2:
        if 0 < others.shape[1] < n - q - 5:
            columns = columns - others @ np.linalg.lstsq(others, columns)[0]
        _, sds, directions = np.linalg.svd(columns / (n - 1) ** 0.5, full_matrices=False)
        involved = (np.abs(directions[sds < _EXACT]) > 1e-3).any(axis=0)
    if involved.any():
        raise InputError(
            f"One of {_among(names, involved)} follows exactly from the others{given}, as a copy or a total would. "
            "Its precision would be infinite, so leave it out."
        )


def slack_for_fixed_sums(names: Sequence[str], columns: Floats) -> tuple[Floats, list[str]]:
    """What to add to standardised responses' cross products so that no sum of them is nearly constant, and a note.

    Such a sum comes of centring each row, or of shares, and varies only by rounding. Taken as a measurement, it would
    show that each predictor's effects add up to 0 within that rounding, and tau would shrink them all to fit.
    """
    (n, q), none = columns.shape, np.zeros((columns.shape[1],) * 2)
    variances, directions = np.linalg.eigh(columns.T @ columns)
    count = max((k for k in range(1, (q + 1) // 2) if variances[k] > _STANDS_APART * variances[k - 1]), default=0)
    fixed = directions[:, :count]
    involved = (np.abs(fixed) > 0.1 * np.abs(fixed).max(initial=0)).any(axis=1)
    if n < 2 * q or involved.sum() <= 2 * count:  # two that nearly agree are simply correlated
        return none, []
    note = (
        f"A sum of the responses {_among(names, involved)} is constant but for rounding, as after centring each row. "
        "It was given as much noise as the next steadiest sum, so predictions do not hold it fixed. "
        "To have them do so, leave one response out and work it out from the rest."
    )
    return fixed * (variances[count] - variances[:count]) @ fixed.T, [note]


def _among(names: Sequence[str], chosen: np.ndarray) -> str:
    return quoted(names[column] for column in np.flatnonzero(chosen).tolist())
