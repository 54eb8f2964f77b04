"""The rows to predict, and draws of their linear predictor."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hsstan.arrays import Floats, Ints, blocks
from hsstan.design.grouping import Grouping, GroupRows
from hsstan.design.matrix import replay_any
from hsstan.errors import InputError, check_choice, quoted
from hsstan.families import Binomial
from hsstan.results.axes import GroupNames
from hsstan.results.record import Data, Record


@dataclass(frozen=True)
class NewRows:
    """The arrays hold the complete rows, which stand at ``positions`` in ``index``."""

    X: Floats | sparse.csr_array
    offset: Floats
    groups: tuple[GroupRows, ...]
    totals: Floats | None  # of a binomial response
    positions: Ints
    index: pd.Index
    tables: tuple["NewRows", ...] = ()  # the fitted rows as each imputed table has them


def rows_of(data: Data, *, totals: bool = False) -> NewRows:
    X = data.X.tocsr() if isinstance(data.X, sparse.csc_array) else data.X
    return NewRows(X, data.offset, data.groups, data.y[:, 1] if totals else None, np.arange(len(data.y)), data.index)


def new_rows(
    record: Record, data: Any, missing: str | None, new_groups: str = "error", *, needs_totals: bool = False
) -> NewRows:
    check_choice("new_groups", new_groups, ("error", "sample"))
    model, missing = record.model, record.model.missing if missing is None else missing
    needs_totals &= isinstance(model.family, Binomial)
    if data is None:
        return replace(rows_of(record, totals=needs_totals), tables=tuple(map(rows_of, record.tables)))
    if needs_totals and model.totals is None:
        raise InputError(
            "A new binomial response needs its total, which X lacks. Predict kind='mean', the probability."
        )
    totals = model.totals if needs_totals else None
    found, index = replay_any(model.recipe, model.matrix_columns, data, missing, model.groupings, totals)
    for grouping, own in zip(model.groupings, found.groups, strict=True):
        if own.unseen and new_groups == "error":
            raise InputError(
                f"The group {grouping.name!r} has the level {quoted(own.unseen)}, which the fit has not seen. "
                "Pass new_groups='sample' to draw effects for it afresh, or correct those rows."
            )
    X = found.X.tocsr() if isinstance(found.X, sparse.csc_array) else found.X
    return NewRows(X, found.offset, found.groups, found.totals, np.flatnonzero(found.complete), index)


def linear_predictors(record: Record, rows: NewRows, seed: int, outputs: int = 1) -> Iterator[tuple[slice, Floats]]:
    """A block of the complete rows, and its linear predictor with the axes (draw, row) and any class.

    ``outputs`` is how many numbers the caller will make of each.
    """
    count, K = record.n_draws, record.n_predictors
    # A sparse product copies its dense factor, so it takes many rows and few draws at a time.
    fewest = max((64 if isinstance(rows.X, np.ndarray) else 2**23 // count) // (K * outputs), 1)
    tables = list(zip(record.parts, rows.tables, strict=True)) if rows.tables else []
    for part in blocks(len(rows.offset), count * K * outputs, at_least=fewest):
        eta = np.vstack([_eta(*own, part, seed) for own in tables]) if tables else _eta(record, rows, part, seed)
        yield part, eta if record.model.family.predictors else eta[..., 0]


def _eta(record: Record, rows: NewRows, part: slice, seed: int) -> Floats:
    count, K, X = record.n_draws, record.n_predictors, rows.X[part]
    # A row's draws are neighbours in memory, since callers sort and sum them.
    beta, eta = record.posterior["beta"].reshape(count, -1, K), np.empty((K, part.stop - part.start, count)).T
    for some in [slice(None)] if isinstance(X, np.ndarray) else blocks(count, beta[0].size):
        for k in range(K):
            eta[some, :, k] = (X @ np.ascontiguousarray(beta[some, :, k]).T).T
    if record.model.family.has_intercept:
        eta += record.posterior["intercept"].reshape(count, 1, K)
    eta += shifts(record, rows, part, seed)
    return eta


def shifts(record: Record, rows: NewRows, part: slice = slice(None), seed: int = 0) -> Floats:
    """The offset and the group effects. They broadcast over (draw, row, linear predictor)."""
    total = rows.offset[None, part, None]
    for grouping, own in zip(record.model.groupings, rows.groups, strict=True):
        effects = effects_at(record, grouping, own.codes[part], own.unseen, seed)
        total = total + np.einsum("drjk,rj->drk", effects, own.Z[part])
    return total


def mean_linear_predictor(record: Record) -> Floats:
    """Of the fitted rows, for a family with one intercept."""
    eta = record.offset + record.intercepts.mean() + record.X @ record.means
    for grouping, own in zip(record.model.groupings, record.groups, strict=True):
        effects = record.posterior[GroupNames.of(grouping).effects].mean(axis=(0, 1))
        eta += np.vecdot(own.Z, effects.reshape(len(effects), -1)[own.codes])
    return eta


def effects_at(record: Record, grouping: Grouping, codes: Ints, unseen: tuple[str, ...], seed: int) -> Floats:
    """With the axes (draw, row, effect, linear predictor)."""
    known, shape = len(grouping.levels), (record.n_draws, len(grouping.labels()), record.n_predictors)
    fitted = record.posterior[GroupNames.of(grouping).effects].reshape(shape[0], known, *shape[1:])
    effects = fitted[:, np.minimum(codes, known - 1)]
    if (codes >= known).any():
        root = _covariance_root(record, grouping)
        for code in np.unique(codes[codes >= known]):
            # Keyed by name, so that a new level has the same effects in every row and in every call.
            key = [zlib.crc32(text.encode()) for text in (grouping.name, unseen[code - known])]
            noise = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key)).standard_normal(shape)
            effects[:, codes == code] = np.einsum("dkij,djk->dik", root, noise)[:, None]
    return effects


def _covariance_root(record: Record, grouping: Grouping) -> Floats:
    """With the axes (draw, linear predictor, effect, effect)."""
    names, shape = GroupNames.of(grouping), (record.n_draws, -1, record.n_predictors)
    sd = record.posterior[names.sd].reshape(shape).swapaxes(1, 2)
    if not grouping.pairs():
        return sd[..., None] * np.eye(sd.shape[2])
    lower, (later, earlier) = np.tile(np.eye(sd.shape[2]), (*sd.shape[:2], 1, 1)), np.transpose(grouping.pairs())
    lower[..., later, earlier] = record.posterior[names.cor].reshape(shape).swapaxes(1, 2)
    values, vectors = np.linalg.eigh(lower)  # rounding can leave a correlation of 1, which has no Cholesky factor
    return sd[..., None] * vectors * np.sqrt(values.clip(0))[..., None, :]
