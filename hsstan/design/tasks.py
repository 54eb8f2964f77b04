"""Tasks with the same columns, from pairs of X and y or from a table with a task column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats, Ints
from hsstan.design.columns import Columns, Labels, to_labels
from hsstan.design.design import Design, build_design, complete_rows, read_formula
from hsstan.design.matrix import is_matrix, matrix_design, matrix_table
from hsstan.design.numeric import as_numeric
from hsstan.design.response import one_per_row, read_response
from hsstan.design.syntax import label
from hsstan.design.tables import as_table
from hsstan.design.terms import expand
from hsstan.errors import InputError, quoted, suggestion

Name = int | str


class Membership(NamedTuple):
    names: tuple[Name, ...]
    codes: Ints  # each row's task, as a position in the names


def formula_tasks(formula: str, data: Any, task: str | None, missing: str) -> tuple[Design, Membership]:
    if data is None or not isinstance(task, str):
        raise InputError("A formula needs a table and its task column, as in multitask('y ~ .', data, task='site').")
    table = with_a_task(whole := as_table(data), task, missing)
    terms = read_formula(formula, table, missing, time=task)  # as a time, it stays out of '.'
    if task in terms.columns():
        raise InputError(
            f"{task!r} names the tasks, and each has its own intercept and effects. Take it out of the formula."
        )
    design = build_design(terms, table, missing)
    design = replace(design, formula=formula, n_dropped=design.n_dropped + len(whole) - len(table))
    assert design.used is not None
    return design, named_tasks(table[task][design.used])


def with_a_task(table: pd.DataFrame, task: str, missing: str) -> pd.DataFrame:
    return table[complete_rows(table, [task], missing, least=0)[1]]


def task_labels(values: pd.Series | list[Any]) -> Labels:
    """The one spelling of tasks' names. Dates are written as a file would have them."""
    column = pd.Series(values)
    return to_labels(column.astype("string") if column.dtype.kind == "M" else column, "task")


def spelt(names: Iterable[Any]) -> list[str]:
    labels = task_labels(list(names))
    return [labels.levels[code] if code >= 0 else "" for code in labels.codes]


def named_tasks(column: pd.Series) -> Membership:
    labels = task_labels(column)
    used, codes = np.unique(labels.codes, return_inverse=True)
    return Membership(_names([labels.levels[code] for code in used], column.astype(object).infer_objects()), codes)


def _names(texts: list[str], given: pd.Series) -> tuple[Name, ...]:
    """Whole numbers stay numbers, so that they index the results as they did the data."""
    whole = given.dtype.kind in "iuf" and all(text.lstrip("-").isdecimal() for text in texts)
    return tuple(map(int, texts) if whole else texts)


def new_response(formula: str, table: pd.DataFrame, missing: str) -> tuple[Floats, Bools]:
    """The left of a formula in another table, and the rows that have it."""
    left = replace(expand(formula, table.columns.tolist())[0], terms=())
    if re.search(r"\b(scale|center)\(", label(left.response)):
        raise InputError(
            f"The response {label(left.response)!r} would mean something else in new rows. "
            "Fit the first tasks without scale() or center(): each response is standardised anyway."
        )
    columns, complete = complete_rows(table, left.columns(), missing, least=2)
    return read_response(left.response, columns, table[complete]).numbers("Gaussian"), complete


def matrix_tasks(tasks: Any, free: Any, missing: str) -> tuple[Design, Membership]:
    X, y, (names, codes) = stack(tasks)
    design = matrix_design(X, y, free, None, missing)
    return design, Membership(names, codes[design.index])


def stack(tasks: Any, columns: Sequence[str] | None = None) -> tuple[Any, pd.Series, Membership]:
    """Tables are matched by their column names and arrays by position: to ``columns``, or else to the first task."""
    if not isinstance(tasks, Mapping | list | tuple) or not len(tasks):
        raise InputError("tasks is a list of (X, y), a dict of them by name, or a formula with data= and task=.")
    given = list(tasks.items() if isinstance(tasks, Mapping) else enumerate(tasks))
    keys = [key for key, _ in given]
    names = _names(spelt(keys), pd.Series(keys))
    if len(set(map(str, names))) < len(names):
        raise InputError(f"Two tasks have the same name, among {quoted(names)}. Rename one.")
    Xs, ys, source = [], [], "the fit" if columns else f"task {names[0]!r}"
    for name, (_, pair) in zip(names, given, strict=True):
        try:
            X, y = _pair(pair)
            columns = columns or (
                X.columns.tolist() if isinstance(X, pd.DataFrame) else matrix_table(X[:1]).columns.tolist()
            )
            Xs.append(_matched(X, columns, source))
        except InputError as error:
            raise InputError(f"Task {name!r}: {error}") from None
        ys.append(y)
    codes = np.repeat(np.arange(len(ys)), [len(y) for y in ys])
    rest = pd.concat(ys, ignore_index=True), Membership(names, codes)
    if all(isinstance(X, np.ndarray) for X in Xs):
        return np.vstack(Xs), *rest
    return pd.concat(
        [X if isinstance(X, pd.DataFrame) else matrix_table(X, columns) for X in Xs], ignore_index=True
    ), *rest


def _pair(pair: Any) -> tuple[np.ndarray | pd.DataFrame, pd.Series]:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise InputError(f"it must be a pair (X, y), not a {type(pair).__name__}.")
    given, y = pair
    if not is_matrix(given):
        table = as_table(given)
        return table, one_per_row(y, "y", table.index, aligned=isinstance(given, pd.DataFrame))
    X = given if isinstance(as_numeric(given), np.ndarray) else matrix_table(given).to_numpy()
    return np.asarray(X), one_per_row(y, "y", pd.RangeIndex(len(X)), aligned=False)


def _matched(X: np.ndarray | pd.DataFrame, columns: Sequence[str], source: str) -> np.ndarray | pd.DataFrame:
    remedy = "Give every task the same columns."
    if isinstance(X, np.ndarray):
        if X.shape[1] != len(columns):
            raise InputError(f"X has {X.shape[1]:,} columns, and {source} has {len(columns):,}. {remedy}")
        return X
    own, wanted = X.columns.tolist(), pd.Index(columns)
    Columns(X.iloc[:0], own)  # refuses repeated names
    lacking, extra = wanted.difference(own, sort=False), X.columns.difference(wanted, sort=False)
    faults = [f"lacks {quoted(lacking)}"] * bool(len(lacking)) + [f"adds {quoted(extra)}"] * bool(len(extra))
    if faults:
        raise InputError(f"beside the columns of {source}, X {' and '.join(faults)}. {remedy}")
    return X[wanted]


def task_codes(values: Any, names: Sequence[Name], index: pd.Index, *, aligned: bool) -> Ints:
    """From one task's name or a name for each row. A missing one is -1."""
    one = isinstance(values, tuple) or np.ndim(values) == 0
    known = [str(name) for name in names]
    labels = task_labels([values] * len(index) if one else one_per_row(values, "task", index, aligned=aligned))
    labels = labels.spelt_as(known)
    used = [labels.levels[code] for code in np.unique(labels.codes[labels.codes >= 0])]
    if unknown := [level for level in used if level not in known]:
        raise InputError(
            f"There is no task {quoted(unknown)}.{suggestion(unknown[0], known)} "
            f"The tasks are {quoted(names)}. For another, call fit_new with some of its rows."
        )
    return np.append(pd.Index(known).get_indexer(pd.Index(labels.levels)), -1)[labels.codes]
