"""Posterior predictions, for the fitted rows or for new ones."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints, blocks
from hsstan.design.design import replay
from hsstan.design.matrix import is_matrix, matrix_table
from hsstan.design.tables import as_table
from hsstan.errors import InputError, check_choice, check_count, check_level
from hsstan.machine import require_memory
from hsstan.results.record import Record
from hsstan.results.summary import interval

KINDS = ("mean", "response", "link")


@dataclass(frozen=True)
class NewRows:
    """``X`` and ``offset`` hold the complete rows, which stand at ``positions`` in ``index``."""

    X: Floats
    offset: Floats
    positions: Ints
    index: pd.Index


def new_rows(record: Record, data: Any, missing: str | None) -> NewRows:
    model = record.model
    if data is None:
        return NewRows(record.X, record.offset, np.arange(len(record.y)), record.index)
    if not is_matrix(data):
        table = as_table(data)
    elif model.matrix_columns is None:
        raise InputError("This fit has a formula, so predict from a table with the same column names, not an array.")
    else:
        table = matrix_table(data, model.matrix_columns)
    X, offset, complete = replay(model.recipe, table, model.missing if missing is None else missing)
    return NewRows(X, offset, np.flatnonzero(complete), table.index)


def linear_predictors(record: Record, rows: NewRows) -> Iterator[tuple[Ints, Floats]]:
    """Positions of a block of rows, and their linear predictor with the axes (draw, row)."""
    intercept = record.posterior["intercept"].reshape(-1, 1)
    beta = record.posterior["beta"].reshape(len(intercept), -1)
    for part in blocks(len(rows.X), len(beta), at_least=64):
        yield rows.positions[part], (rows.X[part] @ beta.T).T + intercept + rows.offset[part]


def noise_scale(record: Record) -> Floats | float:
    return record.posterior["sigma"].reshape(-1, 1) if record.model.family.has_sigma else 1.0


def _predictions(record: Record, rows: NewRows, kind: str, seed: int | None) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Block by block: positions, draws of the expected value, and draws of ``kind``."""
    check_choice("kind", kind, KINDS)
    seed = record.model.seed if seed is None else seed
    check_count("seed", seed, 0)
    # Keyed by the rows too, so that predictions made in batches have independent noise.
    batch = zlib.crc32(rows.X[:100].tobytes() + rows.offset[:100].tobytes())
    family, rng = record.model.family, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[batch]))
    for positions, eta in linear_predictors(record, rows):
        expected = eta if kind == "link" else family.mean(eta)
        yield positions, expected, family.draw(rng, eta, noise_scale(record)) if kind == "response" else expected


def prediction_table(record: Record, rows: NewRows, kind: str, level: float, seed: int | None) -> pd.DataFrame:
    check_level(level)
    values = np.full((len(rows.index), 3), np.nan)
    for positions, expected, draws in _predictions(record, rows, kind, seed):
        values[positions] = np.vstack([expected.mean(axis=0), interval(draws, level, discrete=kind == "response")]).T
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
