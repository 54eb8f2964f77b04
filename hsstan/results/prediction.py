"""Posterior predictions, for the fitted rows or for new ones."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints
from hsstan.errors import InputError, check_choice, check_level, seed_or
from hsstan.families import Categorical, Family, Ordinal, Survival
from hsstan.machine import require_memory
from hsstan.results.record import Record
from hsstan.results.rows import NewRows, linear_predictors
from hsstan.results.summary import interval

KINDS = ("mean", "response", "link")
SURVIVAL_KINDS = ("survival", "hazard_ratio")
_COLUMNS = ["mean", "lower", "upper"]


@dataclass(frozen=True)
class Request:
    kind: str
    times: Floats  # empty but for survival curves
    seed: int

    @classmethod
    def checked(cls, record: Record, kind: str | None, times: Any, seed: int | None) -> Self:
        kind = ("mean" if times is None else "survival") if kind is None else kind
        check_choice("kind", kind, KINDS + SURVIVAL_KINDS * isinstance(record.model.family, Survival))
        if (times is None) == (kind == "survival"):
            raise InputError(
                "kind='survival' and times= go together, as in predict(data, 'survival', times=[30, 365])."
            )
        values = np.atleast_1d([] if times is None else times)
        valid = values.ndim == 1 and values.dtype.kind in "iuf" and (np.isfinite(values) & (values >= 0)).all()
        if times is not None and not (valid and len(values)):
            raise InputError(
                f"times={times!r}: give one or more numbers, 0 or above, in the units of the fitted times."
            )
        return cls(kind, values, seed_or(seed, record.model.seed))

    def classes(self, family: Family) -> list[str]:
        """Those that the expected value has, as its last axis."""
        per_class = isinstance(family, Categorical) or (isinstance(family, Ordinal) and self.kind != "link")
        return list(family.classes) if per_class and isinstance(family, Categorical | Ordinal) else []


def _predictions(
    record: Record, rows: NewRows, request: Request, *, means: bool
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Block by block: positions, draws of the expected value, and draws of what was asked for.

    Without ``means``, a new response comes with its linear predictor instead, since an expected time is costly.
    """
    family, parameters, X = record.model.family, record.parameters, rows.X[:100]
    # Keyed by the rows too, so that predictions made in batches have independent noise.
    keys = [X] if isinstance(X, np.ndarray) else [np.concatenate([X.data, X.indices, X.indptr])]
    keys += [rows.offset[:100], *(values[:100] for own in rows.groups for values in own[:2])]
    batch = zlib.crc32(b"".join(values.tobytes() for values in keys))
    rng = np.random.default_rng(np.random.SeedSequence(request.seed, spawn_key=[batch]))
    reference = _typical_eta(record) if request.kind == "hazard_ratio" else 0.0
    outputs = max(len(request.times), len(request.classes(family)), 1)
    for part, eta in linear_predictors(record, rows, request.seed, outputs):
        if request.kind == "link" or (request.kind == "response" and not means):
            expected = eta
        elif request.kind == "hazard_ratio":
            with np.errstate(over="ignore"):
                expected = np.exp(eta - reference)
        elif request.kind == "survival" and isinstance(family, Survival):
            expected = family.survival(request.times, eta, parameters)
        else:
            expected = family.mean(eta, parameters)
        if rows.totals is not None:
            expected, parameters = expected * rows.totals[part], {"total": rows.totals[part]}
        draws = family.draw(rng, eta, parameters) if request.kind == "response" else expected
        yield rows.positions[part], expected, draws


def _typical_eta(record: Record) -> Floats:
    """At the means of the fitted columns and offset, with no group effect."""
    shares = record.weights / record.weights.sum()
    eta = record.posterior["intercept"] + record.posterior["beta"] @ (shares @ record.X) + shares @ record.offset
    return eta.reshape(-1, 1)


def prediction_table(record: Record, rows: NewRows, request: Request, level: float) -> pd.DataFrame:
    check_level(level)
    classes, times, family = request.classes(record.model.family), request.times, record.model.family
    columns = pd.MultiIndex.from_product([_COLUMNS, times], names=[None, "time"]) if len(times) else classes or _COLUMNS
    values = np.full((len(rows.index), len(columns)), np.nan)
    for positions, expected, draws in _predictions(record, rows, request, means=True):
        bounds = np.empty(0) if classes else interval(draws, level, discrete=request.kind == "response")
        values[positions] = np.column_stack([expected.mean(axis=0), *bounds])
    is_linear = (request.kind == "link" or family.has_sigma) and not (classes or rows.groups or rows.tables)
    if record.moments and is_linear and family.has_intercept:
        values[rows.positions, 0] = _linear_means(record, rows)
    return pd.DataFrame(values, rows.index, columns)


def mean_predictions(record: Record, rows: NewRows) -> Floats:
    """The means of ``prediction_table`` for a fit with no group effects, without the cost of intervals."""
    if record.model.family.has_sigma:
        return _linear_means(record, rows)
    request = Request.checked(record, "mean", None, None)
    return np.concatenate([own.mean(axis=0) for _, own, _ in _predictions(record, rows, request, means=True)])


def _linear_means(record: Record, rows: NewRows) -> Floats:
    """Over every draw, stored or not."""
    return (
        rows.X @ record.means + (record.moments.mean[0] if record.moments else record.intercepts.mean()) + rows.offset
    )


def empty_draws(record: Record, n_rows: int, last: int = 0) -> Floats:
    job = f"Holding {record.n_draws:,} draws for {n_rows:,} rows"
    require_memory(8.0 * record.n_draws * n_rows * max(last, 1), job, "Use fewer rows, or predict().")
    return np.full((record.n_draws, n_rows, *[last] * bool(last)), np.nan)


def prediction_draws(record: Record, rows: NewRows, request: Request) -> Floats:
    last = 0 if request.kind == "response" else len(request.times) + len(request.classes(record.model.family))
    values = empty_draws(record, len(rows.index), last)
    for positions, _, draws in _predictions(record, rows, request, means=False):
        values[:, positions] = draws
    return values
