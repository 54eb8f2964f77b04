"""Posterior predictions, for the fitted rows or for new ones."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hsstan.arrays import Floats, Ints, blocks
from hsstan.design.design import replay
from hsstan.design.matrix import is_matrix, replay_matrix
from hsstan.design.tables import as_table
from hsstan.errors import InputError, check_choice, check_count, check_level
from hsstan.machine import require_memory
from hsstan.results.record import Record
from hsstan.results.summary import interval

KINDS = ("mean", "response", "link")


@dataclass(frozen=True)
class NewRows:
    """``X`` and ``offset`` hold the complete rows, which stand at ``positions`` in ``index``."""

    X: Floats | sparse.csr_array
    offset: Floats
    positions: Ints
    index: pd.Index


def new_rows(record: Record, data: Any, missing: str | None) -> NewRows:
    model = record.model
    missing = model.missing if missing is None else missing
    if data is None:
        X, offset, complete, index = record.X, record.offset, np.ones(len(record.y), bool), record.index
    elif not is_matrix(data):
        table = as_table(data)
        (X, offset, complete), index = replay(model.recipe, table, missing), table.index
    elif model.matrix_columns is None:
        raise InputError("This fit has a formula, so predict from a table with the same column names, not an array.")
    else:
        X, offset, complete = replay_matrix(model.recipe, model.matrix_columns, data, missing)
        index = pd.RangeIndex(len(complete))
    return NewRows(X.tocsr() if isinstance(X, sparse.csc_array) else X, offset, np.flatnonzero(complete), index)


def linear_predictors(record: Record, rows: NewRows) -> Iterator[tuple[Ints, Floats]]:
    """Positions of a block of rows, and their linear predictor with the axes (draw, row)."""
    intercept = record.posterior["intercept"].reshape(-1, 1)
    beta, dense = record.posterior["beta"].reshape(len(intercept), -1), isinstance(rows.X, np.ndarray)
    # A sparse product copies its dense factor, so it takes many rows and few draws at a time.
    for part in blocks(len(rows.offset), len(beta), at_least=64 if dense else 2**23 // len(beta)):
        X, draws = rows.X[part], [slice(None)] if dense else blocks(*beta.shape)
        yield rows.positions[part], np.vstack([(X @ beta[some].T).T for some in draws]) + intercept + rows.offset[part]


def noise_scale(record: Record) -> Floats | float:
    return record.posterior["sigma"].reshape(-1, 1) if record.model.family.has_sigma else 1.0


def _numbers(X: Floats | sparse.csr_array) -> Floats:
    return X if isinstance(X, np.ndarray) else np.concatenate([X.data, X.indices, X.indptr])


def _predictions(record: Record, rows: NewRows, kind: str, seed: int | None) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Block by block: positions, draws of the expected value, and draws of ``kind``."""
    check_choice("kind", kind, KINDS)
    seed = record.model.seed if seed is None else seed
    check_count("seed", seed, 0)
    # Keyed by the rows too, so that predictions made in batches have independent noise.
    batch = zlib.crc32(_numbers(rows.X[:100]).tobytes() + rows.offset[:100].tobytes())
    family, rng = record.model.family, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[batch]))
    for positions, eta in linear_predictors(record, rows):
        expected = eta if kind == "link" else family.mean(eta)
        yield positions, expected, family.draw(rng, eta, noise_scale(record)) if kind == "response" else expected


def prediction_table(record: Record, rows: NewRows, kind: str, level: float, seed: int | None) -> pd.DataFrame:
    check_level(level)
    values = np.full((len(rows.index), 3), np.nan)
    for positions, expected, draws in _predictions(record, rows, kind, seed):
        values[positions] = np.vstack([expected.mean(axis=0), interval(draws, level, discrete=kind == "response")]).T
    if record.moments and (kind == "link" or record.model.family.linear_name is None):
        values[rows.positions, 0] = rows.X @ record.means[1:] + record.means[0] + rows.offset  # over every draw
    return pd.DataFrame(values, rows.index, ["mean", "lower", "upper"])


def empty_draws(record: Record, n_rows: int) -> Floats:
    count = record.posterior["intercept"].size
    require_memory(
        8.0 * count * n_rows, f"Holding {count:,} draws for {n_rows:,} rows", "Use fewer rows, or predict()."
    )
    return np.full((count, n_rows), np.nan)


def prediction_draws(record: Record, rows: NewRows, kind: str, seed: int | None) -> Floats:
    values = empty_draws(record, len(rows.index))
    for positions, _, draws in _predictions(record, rows, kind, seed):
        values[:, positions] = draws
    return values
