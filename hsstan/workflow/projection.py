"""Project draws onto a few columns: the submodel whose predictions are nearest to each draw's own."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hsstan.arrays import Bools, Floats, Ints, blocks
from hsstan.design.scaling import is_constant
from hsstan.families import Gaussian, StudentT
from hsstan.matrices import Matrix
from hsstan.results.axes import GroupNames
from hsstan.results.record import Record
from hsstan.results.rows import linear_predictors, rows_of, shifts
from hsstan.workflow.targets import Expansion, Target, cuts_of, target_of

RANK_TOLERANCE = 1e-8  # a column with less than this share of its length left is a combination of the others
_TOLERANCE = 1e-5  # in the log likelihood, before the last Newton step
_MOST_STEPS = 100
_TALL, _MOST_CONDENSED = 4, 500  # rows for each column; and columns, beyond which condensing costs more than it saves


def take_columns(X: Matrix, columns: Ints) -> Floats:
    return X[:, columns] if isinstance(X, np.ndarray) else X[:, columns].toarray()


class Unit(NamedTuple):
    """Columns with a weighted mean of 0 and a weighted length of 1, or else all zeros."""

    values: Floats
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, X: Floats, weights: Floats) -> Self:
        centre, gap = weights @ X / weights.sum(), np.where(is_constant(X), np.inf, np.ptp(X, axis=0))
        values = (X - centre) / gap
        length = np.sqrt(weights @ values**2) + np.isinf(gap)
        return cls(values / length, centre, gap * length)


def orthonormaliser(X: Floats, weights: Floats) -> Floats:
    """The matrix that takes unit columns to an orthonormal basis of their span, under the weights."""
    _, values, vectors = np.linalg.svd(X * np.sqrt(weights)[:, None], full_matrices=False)
    return vectors[values > RANK_TOLERANCE].T / values[values > RANK_TOLERANCE]


@dataclass(frozen=True)
class Basis:
    """Orthonormal columns, in which collinear terms do no harm. Those that are dependent share their effect."""

    columns: Floats
    weights: Floats
    to_terms: Floats  # takes its coefficients to the intercept's and the original columns'

    @classmethod
    def of(cls, X: Floats, weights: Floats) -> Self:
        unit, level = Unit.of(X, weights), weights.sum() ** -0.5
        change = orthonormaliser(unit.values, weights)
        slopes = np.pad(change / unit.scale[:, None], ((0, 0), (1, 0)))
        intercept = level * np.eye(1, slopes.shape[1]) - unit.centre @ slopes
        columns = np.column_stack([np.full(len(X), level), unit.values @ change])
        return cls(columns, weights, np.vstack([intercept, slopes]))


class Projected(NamedTuple):
    coefficients: Floats  # (draw, linear predictor, column of the basis)
    extra: Floats
    eta: Floats
    loss: Floats


def solve(target: Target, basis: Basis, near: Projected | None = None) -> Projected:
    """Newton's method for all draws at once, from least squares or from a smaller submodel."""
    Q, (count, K, _) = basis.columns, target.eta.shape
    guess = target if near is None or target.least_squares else near
    start = (guess.eta - target.fixed).reshape(count * K, -1) @ (Q * basis.weights[:, None])
    point, size = np.hstack([start.reshape(count, -1), guess.extra]), K * Q.shape[1]

    def at(own: Target, point: Floats) -> tuple[Floats, Floats]:
        return own.fixed + (point[:, :size].reshape(-1, Q.shape[1]) @ Q.T).reshape(len(point), K, -1), point[:, size:]

    step, loss, gain, active = np.zeros_like(point), np.full(count, np.inf), np.zeros(count), np.arange(count)
    for _ in range(_MOST_STEPS):
        own = target[active]
        with np.errstate(all="ignore"):  # a wild step gives NaN
            found = own.expand(*at(own, point[active] + step[active]))
            better = found.loss <= loss[active] + 1e-12 * np.abs(loss[active])
            newton, promise = (step, gain) if target.least_squares else _newton_step(found, Q, better)
        moved, stuck = active[better], active[~better]
        point[moved] += step[moved]
        step[moved], gain[moved], loss[moved] = newton[better], promise[better], found.loss[better]
        step[stuck], gain[stuck] = step[stuck] / 3, gain[stuck] / 3
        # Where most rows are predicted with certainty, there is almost no curvature to hold a step back.
        reach = np.linalg.norm(point[moved], axis=1) + 3 * np.sqrt(basis.weights.sum())
        step[moved] /= np.maximum(np.linalg.norm(step[moved], axis=1) / reach, 1)[:, None]
        if not len(active := active[gain[active] > _TOLERANCE]):
            break
    # A last step is safe where it is short. A long one that promises nothing runs along a flat direction.
    point += step * (np.abs(step).max(axis=1, keepdims=True) < 0.1)
    eta, extra = at(target, point)
    return Projected(point[:, :size].reshape(count, K, -1), extra, eta, loss)


def _newton_step(found: Expansion, Q: Floats, wanted: Bools) -> tuple[Floats, Floats]:
    """For the ``wanted`` draws: the step, and what it should take off the loss."""
    (count, K, n), width = found.score.shape, Q.shape[1]
    slope = (found.score.reshape(-1, n) @ Q).reshape(count, -1)
    curvature = cross_products(Q, found.information.reshape(-1, n)).reshape(count, K, K, width, width)
    curvature = curvature.swapaxes(2, 3).reshape(count, K * width, -1)
    if found.extra and found.extra[0].size:
        score, information, cross = found.extra
        cross, slope = cross @ Q, np.hstack([slope, score])
        curvature = np.block([[curvature, cross.swapaxes(1, 2)], [cross, information]])
    # Classes and thresholds leave one direction free. Damping settles it, and does not move the solution.
    diagonal = np.einsum("dii->di", curvature)
    diagonal += 1e-10 * diagonal + 1e-14 * diagonal.max(axis=1, keepdims=True) + 1e-300
    step = np.zeros_like(slope)
    step[wanted] = np.linalg.solve(curvature[wanted], slope[wanted, :, None])[..., 0]
    return step, np.vecdot(step, slope) / 2


def cross_products(Q: Floats, weights: Floats) -> Floats:
    """``Q' diag(w) Q`` for each row of ``weights``, as one matrix product."""
    rows, columns, position = _triangle(Q.shape[1])
    upper = sum(weights[:, part] @ (Q[part, rows] * Q[part, columns]) for part in blocks(len(Q), len(rows)))
    return np.take(upper, position, axis=1)


@functools.lru_cache(maxsize=64)
def _triangle(width: int) -> tuple[Ints, Ints, Ints]:
    """The rows and the columns of the upper triangle, and where in them each entry of a symmetric matrix is."""
    (rows, columns), position = np.triu_indices(width), np.empty((width, width), int)
    position[rows, columns] = position[columns, rows] = np.arange(len(rows))
    return rows, columns, position


def condensed(record: Record) -> Record:
    """Least squares sees only the columns' weighted means and covariances, which two rows for each column can hold."""
    (n, p), weights = record.X.shape, record.weights
    is_least_squares = isinstance(record.model.family, Gaussian | StudentT) and not record.groups
    if not (is_least_squares and isinstance(record.X, np.ndarray) and 0 < p <= min(n / _TALL, _MOST_CONDENSED)):
        return record
    unit, zeros = Unit.of(record.X, weights), np.zeros(2 * p)
    root = np.linalg.qr(unit.values * np.sqrt(weights)[:, None], mode="r")
    spread = root * np.nan_to_num(unit.scale, posinf=0) * np.sqrt(p / weights.sum())
    X, shares = unit.centre + np.vstack([spread, -spread]), np.full(2 * p, weights.sum() / (2 * p))
    return replace(record, X=X, y=zeros, offset=zeros, weights=shares, index=record.index[: 2 * p])


def target_for(record: Record) -> Target:
    """That of each draw of one table's fit."""
    rows, shape = rows_of(record), (record.n_draws, len(record.y), record.n_predictors)
    eta = np.concatenate([own for _, own in linear_predictors(record, rows, 0)], axis=1).reshape(shape)
    fixed = np.broadcast_to(shifts(record, rows).swapaxes(1, 2), (shape[0], shape[2], shape[1]))
    eta = np.ascontiguousarray(eta.swapaxes(1, 2))
    return target_of(record.model.family, record.y, record.weights, eta, fixed, record.parameters)


class Projector:
    """Projects every draw of one table's fit."""

    def __init__(self, record: Record) -> None:
        self._record, self._condensed = record, condensed(record)
        self._target = target_for(self._condensed)

    def onto(self, columns: Ints) -> Record:
        """With only these columns, and their draws. Its model still lists every term."""
        record, basis = self._record, Basis.of(take_columns(self._condensed.X, columns), self._condensed.weights)
        parts, shape = list(self._draws(basis)), record.posterior["beta"].shape[:2]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        posterior = {name: values.reshape(*shape, *values.shape[1:]) for name, values in joined.items()}
        kept = {name for grouping in record.model.groupings for name in GroupNames.of(grouping)}
        posterior |= {name: values for name, values in record.posterior.items() if name in kept}
        return replace(
            record,
            X=record.X[:, columns],
            sd=record.sd[columns],
            shrinkage=record.shrinkage[columns],
            posterior=posterior,
            moments=None,
        )

    def _draws(self, basis: Basis) -> Iterator[dict[str, Floats]]:
        record, family = self._condensed, self._record.model.family
        cells = max(len(record.y) * cuts_of(family), basis.columns.shape[1] ** 2 * record.n_predictors)
        for part in blocks(record.n_draws, 4 * cells * record.n_predictors, at_least=16):
            target = self._target[np.arange(record.n_draws)[part]]
            found, own = solve(target, basis), {name: values[part] for name, values in record.parameters.items()}
            terms = (found.coefficients @ basis.to_terms.T).swapaxes(1, 2)
            terms = terms if family.predictors else terms[..., 0]
            draws = {"beta": terms[:, 1:], "intercept": terms[:, 0]} | target.parameters(found.eta, found.extra, own)
            yield draws if family.has_intercept else family.restore(draws, 1.0)
