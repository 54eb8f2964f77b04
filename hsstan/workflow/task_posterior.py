"""Predictions and draws from each task's normal approximation, with the correlations between its coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints, blocks
from hsstan.design.matrix import is_matrix, replay_any
from hsstan.design.tables import as_table
from hsstan.design.tasks import task_codes, with_a_task
from hsstan.engines.multitask.task import Task
from hsstan.errors import InputError, check_choice, check_level
from hsstan.results.multitask import MultitaskRecord, normal_interval


def predict(
    record: MultitaskRecord, data: Any, task: Any, kind: str, level: float, missing: str | None
) -> pd.DataFrame:
    check_choice("kind", kind, ("mean", "link", "response"))
    check_level(level)
    X, codes, positions, index = _rows(record, data, task, record.model.missing if missing is None else missing)
    (mean, sd), fitted, found = np.full((2, len(index)), np.nan), record.data, record.found
    for k, rows in pd.Series(codes).groupby(codes).indices.items():
        if not isinstance(k, int | np.integer) or k < 0:
            continue
        own, variance, unit = Task.of(*fitted.standardised(int(k))), found.site_variance[k], fitted.outcomes.sd[k]
        explained = own.whitened(variance, found.sigma[k])[1] * variance
        noise = found.sigma[k] ** 2 * (1 / (own.n + 1) + (kind == "response"))
        for part in blocks(len(rows), X.shape[1]):
            Z, places = (X[rows[part]] - fitted.centres[k]) / fitted.scale, positions[rows[part]]
            spread = np.square(Z) @ variance - np.square(Z @ explained.T).sum(axis=1)
            mean[places] = fitted.outcomes.centre[k] + unit * (Z @ found.mean[k])
            sd[places] = unit * np.sqrt(spread.clip(0) + noise)
    return pd.DataFrame({"mean": mean} | normal_interval(mean, sd, level), index)


def _rows(record: MultitaskRecord, data: Any, task: Any, missing: str) -> tuple[Floats, Ints, Ints, pd.Index]:
    """The complete rows, their tasks and their positions in the index."""
    model, fitted = record.model, record.data
    if data is None:
        codes = fitted.codes if task is None else task_codes(task, model.tasks, fitted.index, aligned=bool(model.task))
        return fitted.X, codes, np.arange(len(codes)), fitted.index
    data = data if is_matrix(data) else as_table(data)
    found, index = replay_any(model.recipe, model.matrix_columns, data, missing)
    if task is None and model.task:
        with_a_task(data, model.task, missing)
        task = data[model.task]
    elif task is None and len(model.tasks) > 1:
        raise InputError(f"Say which task these rows are of, such as task={model.tasks[0]!r}.")
    codes = task_codes(model.tasks[0] if task is None else task, model.tasks, index, aligned=not is_matrix(data))
    X = found.X if isinstance(found.X, np.ndarray) else found.X.toarray()
    return X, codes[found.complete], np.flatnonzero(found.complete), index


def draws(record: MultitaskRecord, count: int) -> tuple[Floats, Floats]:
    """Of the coefficients and the intercepts, in the data's units, by draw and task (Bhattacharya et al. 2016)."""
    found, fitted, rng = record.found, record.data, np.random.default_rng(record.model.seed)
    beta = rng.standard_normal((count, *found.mean.shape)) * np.sqrt(found.site_variance)
    for k, (variance, sigma) in enumerate(zip(found.site_variance, found.sigma, strict=True)):
        own = Task.of(*fitted.standardised(k))
        inverse, X = own.whitened(variance, sigma)
        beta[:, k] -= (beta[:, k] @ X.T + sigma * rng.standard_normal((count, len(X))) @ inverse.T) @ X * variance
    beta += found.mean
    beta *= record.units
    error = found.sigma * fitted.outcomes.sd / np.sqrt(np.bincount(fitted.codes))
    return beta, rng.normal(fitted.outcomes.centre - np.vecdot(beta, fitted.centres), error)
