"""Read the left of a formula, and the weights."""

from typing import Any

import numpy as np
import pandas as pd

from hsstan.arrays import Floats
from hsstan.design.columns import Columns
from hsstan.design.scaling import is_constant
from hsstan.design.syntax import Call, Chain, Column, Node, label
from hsstan.design.transforms import Evaluator
from hsstan.errors import InputError, quoted
from hsstan.families import Response
from hsstan.families.response import SEVERAL


def read_response(node: Node, columns: Columns, table: pd.DataFrame) -> Response:
    """``table`` holds the rows of ``columns``. A call with no name is the two columns of ``fit_matrix``'s y."""
    name, evaluator = label(node), Evaluator(columns, {})
    match node:
        case Chain(parts):
            values = np.column_stack([_one_of_several(part, columns, table) for part in parts])
            return Response(name, values, None, False, SEVERAL, tuple(map(label, parts)), table.index)
        case Call("Surv", (_, Column(event))) if _is_words(columns, event):
            levels = columns.labels(event).levels
            raise InputError(
                f"The event {event!r} holds the labels {quoted(levels)}. Name the one that is an event, "
                f"as in Surv(time, {event} == {levels[-1]!r})."
            )
        case Call("Surv" | "Trials" | "" as wrapper, (first, _) as parts):
            if isinstance(first, Column):
                columns.holds_labels(first.name)  # refuses dates and durations
            values = np.column_stack([evaluator.numbers(part) for part in parts])
            return Response(name, values, None, False, wrapper or None, tuple(map(label, parts)), table.index)
    if isinstance(node, Column) and (dtype := table[name].dtype).kind not in "iuf":
        labels, ordered = columns.labels(name), isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered)
        if len(labels.levels) == 2 or columns.holds_labels(name):
            return _varying(Response(name, labels.codes.astype(float), labels.levels, ordered, index=table.index))
    return _varying(Response(name, evaluator.numbers(node).copy(), index=table.index))


def _one_of_several(node: Node, columns: Columns, table: pd.DataFrame) -> Floats:
    response = read_response(node, columns, table)
    try:
        return response.numbers("Gaussian")
    except InputError:
        raise InputError(
            f"Several responses must all be numbers, and {response.name!r} is not. Fit it alone."
        ) from None


def _is_words(columns: Columns, name: str) -> bool:
    """A Categorical of 0 and 1 holds labels too, but reads as numbers."""
    return columns.holds_labels(name) and not set(columns.labels(name).levels) <= {"0", "1", "False", "True"}


def _varying(response: Response) -> Response:
    if is_constant(response.values):
        raise InputError(
            f"The response {response.name!r} does not vary: all {len(response.values):,} rows have one value. "
            "Check the column, and any filter on the rows."
        )
    return response


def with_weights(table: pd.DataFrame, weights: Any) -> tuple[pd.DataFrame, str | None]:
    """The table with the weights as a column, and that column's name."""
    if weights is None or isinstance(weights, str):
        return table, weights
    name, table = unused_name("weights", table.columns), table.copy(deep=False)
    table[name] = one_per_row(weights, "weights", table.index, aligned=True)
    return table, name


def unused_name(name: str, taken: Any) -> str:
    while name in taken:
        name += "_"
    return name


def one_per_row(values: Any, name: str, index: pd.Index, *, aligned: bool) -> pd.Series:
    """If ``aligned``, the index is the user's own, and pandas values must have it too."""
    shape = np.array(values, object).shape if isinstance(values, list | tuple) else np.shape(values)
    if shape not in ((len(index),), (len(index), 1)):
        raise InputError(f"There are {len(index):,} rows, but {name} has the shape {shape}. Give one value a row.")
    if aligned and isinstance(values, pd.Series | pd.DataFrame) and not values.index.equals(index):
        raise InputError(
            f"The data and {name} have different indexes. "
            f"Align them, or pass {name}.to_numpy() to match rows by position."
        )
    return (pd.Series(values) if len(shape) == 1 else pd.DataFrame(values).iloc[:, 0]).set_axis(index)


def read_weights(name: str, columns: Columns, index: pd.Index) -> Floats:
    weights = Evaluator(columns, {}).numbers(Column(name)).copy()
    column = Response(name, weights, index=index)
    column.refuse((weights < 0) | (weights > 1e12), weights, "A weight is from 0 to 1e12", "Correct those rows.")
    if weights.sum() < 2 or np.count_nonzero(weights) < 2:
        raise InputError(
            f"The weights {name!r} add up to {weights.sum():.3g} over {np.count_nonzero(weights):,} rows. A row counts "
            "as often as its weight, so that is too little data. Scale them to add up to the number of rows."
        )
    return weights
