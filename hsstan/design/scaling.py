"""Standardise columns, so that no answer depends on their units."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from hsstan.arrays import Bools, Floats, blocks
from hsstan.errors import InputError
from hsstan.matrices import Centred, CentredSparse, Matrix, Rescaled, column_range


def is_constant(values: Matrix, stored_as: np.dtype[Any] | None = None) -> Bools:
    """Whether each column varies by no more than the rounding error of the type that it came in."""
    tolerance = 5e-7 if stored_as is not None and stored_as.kind == "f" and stored_as.itemsize == 4 else 1e-14
    low, high = (np.asarray(end, float) for end in column_range(values))
    with np.errstate(over="ignore", invalid="ignore"):
        return np.isfinite(high - low) & (high - low <= tolerance * np.maximum(-low, high))


@dataclass(frozen=True)
class Scaling:
    """Standardised values are ``(value - centre) / scale``. ``sd`` differs from ``scale`` for two-valued columns."""

    centre: Floats
    scale: Floats
    sd: Floats

    @classmethod
    def of(cls, X: Matrix, weights: Floats, *, standardize: bool = True) -> Self:
        """A column with two values is divided by half their gap: by its sd, a rare one could have any effect.

        A row counts as often as its weight.
        """
        low, high = (np.asarray(end, float) for end in column_range(X))
        if max(-low.min(initial=0), high.max(initial=0)) > 1e300:
            raise InputError("The data have values beyond 1e300, which cannot be standardised. Rescale or remove them.")
        # Squares of the raw values could overflow, so the moments are those of values from 0 to 1.
        gap, moments = high - low, _sparse_moments if isinstance(X, sparse.csc_array) else _dense_moments
        mean, sd, two_valued = moments(X, weights, low, gap)  # type: ignore[arg-type]
        scale = np.where(two_valued, 0.5, sd) * gap if standardize else np.ones_like(gap)
        return cls(low + mean * gap, scale, sd * gap)

    def viewing(self, X: np.ndarray) -> tuple[Self, Rescaled]:
        """Leaves ``X`` as it is. The centres are rounded to its precision, so that a device subtracts the same ones."""
        own = replace(self, centre=self.centre.astype(X.dtype).astype(float))
        return own, Rescaled(X, own.centre, own.scale)

    def apply_in_place(self, X: Matrix, weights: Floats) -> Centred:
        if not isinstance(X, sparse.csc_array):
            X -= self.centre
            X -= weights @ X / weights.sum()  # what rounding left, where values are far from zero
            X /= self.scale
            return X
        # Only a column with no zeros can lie far from zero, and centring that one stores nothing more.
        counts = np.diff(X.indptr)
        X.data -= np.repeat(self.centre * (counts == X.shape[0]), counts)
        X.data /= np.repeat(self.scale, counts)
        return CentredSparse(X, weights @ X / weights.sum())


def _at_an_end(unit: Floats) -> Bools:
    return np.minimum(unit, 1 - unit) < 1e-12


def _dense_moments(X: Floats, weights: Floats, low: Floats, gap: Floats) -> tuple[Floats, Floats, Bools]:
    (mean, sd), two_valued = np.empty((2, X.shape[1])), np.empty(X.shape[1], bool)
    for part in blocks(X.shape[1], len(X)):
        unit = (X[:, part] - low[part]) / gap[part]
        mean[part], two_valued[part] = weights @ unit / weights.sum(), _at_an_end(unit).all(0)
        sd[part] = np.sqrt(weights @ (unit - mean[part]) ** 2 / (weights.sum() - 1))
    return mean, sd, two_valued


def _sparse_moments(X: sparse.csc_array, weights: Floats, low: Floats, gap: Floats) -> tuple[Floats, Floats, Bools]:
    """No column is empty, since constant ones were left out."""
    n, counts, starts = X.shape[0], np.diff(X.indptr), X.indptr[:-1]
    unit, zero = (X.data - np.repeat(low, counts)) / np.repeat(gap, counts), np.where(counts < n, -low / gap, 0)
    own, total = weights[X.indices], weights.sum()
    unstored = np.where(counts < n, total - np.add.reduceat(own, starts), 0)
    mean = (np.add.reduceat(own * unit, starts) + unstored * zero) / total
    squares = np.add.reduceat(own * (unit - np.repeat(mean, counts)) ** 2, starts) + unstored * (zero - mean) ** 2
    return mean, np.sqrt(squares / (total - 1)), np.logical_and.reduceat(_at_an_end(unit), starts) & _at_an_end(zero)
