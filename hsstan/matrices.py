"""The kinds of design matrix, and the few products that need code for each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from hsstan.arrays import Bools, Floats, Ints, blocks

Matrix = Floats | sparse.csc_array  # in the data's own units


@dataclass(frozen=True)
class CentredSparse:
    """``values - centre``, which is never formed. It multiplies like an array."""

    values: sparse.csc_array
    centre: Floats

    __array_ufunc__ = None  # so that NumPy leaves ``array @ self`` to __rmatmul__

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def __matmul__(self, right: Floats) -> Floats:
        return self.values @ right - self.centre @ right

    def __rmatmul__(self, left: Floats) -> Floats:
        return left @ self.values - left.sum(axis=-1, keepdims=True) * self.centre


@dataclass(frozen=True)
class Rescaled:
    """``(values - centre) / scale``, formed a few rows at a time. ``values`` may be in single precision."""

    values: np.ndarray
    centre: Floats
    scale: Floats

    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, cells: slice | tuple[slice, Bools | Ints]) -> Floats:
        columns = cells[1] if isinstance(cells, tuple) else slice(None)
        return (self.values[cells] - self.centre[columns]) / self.scale[columns]

    def __rmatmul__(self, left: Floats) -> Floats:
        return sum(left[..., part] @ self[part] for part in blocks(*self.shape))  # type: ignore[return-value]


Centred = Floats | CentredSparse  # A Rescaled stands in for the first on a device, and in the checks before that.


def stored_count(X: Centred) -> int:
    return X.values.nnz if isinstance(X, CentredSparse) else X.size


def column_range(X: Matrix) -> tuple[Floats, Floats]:
    if isinstance(X, sparse.csc_array):
        return X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
    return X.min(axis=0), X.max(axis=0)


def dense_columns(X: Centred, columns: Bools | Ints) -> Floats:
    return X.values[:, columns].toarray() - X.centre[columns] if isinstance(X, CentredSparse) else X[:, columns]


def row_blocks(X: Centred, columns: Bools | None = None) -> Iterator[tuple[slice, Floats]]:
    """Dense rows of all columns or of some, with their positions: a few megabytes or a few square blocks at a time."""
    chosen = np.arange(X.shape[1]) if columns is None else np.flatnonzero(columns)
    width = len(chosen)
    parts = blocks(X.shape[0], width, at_least=4 * width)
    if isinstance(X, CentredSparse):
        rows = X.values[:, chosen].tocsr()
        return ((part, rows[part].toarray() - X.centre[chosen]) for part in parts)
    return ((part, X[part] if columns is None else X[part, chosen]) for part in parts)


def triangle(row_blocks: Iterable[Floats], width: int) -> Floats:
    """R of the QR decomposition of the stacked blocks."""
    R = np.empty((0, width))
    for rows in row_blocks:
        R = linalg.qr(np.vstack([R, rows]), mode="r", check_finite=False)[0][:width]
    return R


def column_squares(X: Centred, weights: Floats | None = None) -> Floats:
    weights = np.ones(X.shape[0]) if weights is None else weights
    if isinstance(X, CentredSparse):
        return weights @ X.values.power(2) - X.centre * (2 * weights @ X.values - weights.sum() * X.centre)
    if isinstance(X, Rescaled):
        return sum(column_squares(X[part], weights[part]) for part in blocks(*X.shape))
    return np.einsum("i,ij,ij->j", weights, X, X)


def cross_products(X: Centred, weights: Floats) -> Floats:
    """``X' diag(weights) X``."""
    if isinstance(X, CentredSparse):
        return _less_outer(_sandwich(X.values.T, weights), X.centre, weights @ X.values, weights.sum())
    gram = np.zeros((X.shape[1], X.shape[1]))
    for part, rows in row_blocks(X):
        root = rows * np.sqrt(weights[part, None])
        gram += root.T @ root
    return gram


def row_products(X: Centred, variances: Floats) -> Floats:
    """``X diag(variances) X'``."""
    if isinstance(X, CentredSparse):
        pull = variances * X.centre
        return _less_outer(_sandwich(X.values, variances), np.ones(X.shape[0]), X.values @ pull, float(X.centre @ pull))
    return cross_products(X.T, variances)


def _sandwich(values: sparse.csc_array | sparse.csr_array, diagonal: Floats) -> Floats:
    return (values @ sparse.diags_array(diagonal) @ values.T).toarray()


def _less_outer(product: Floats, a: Floats, b: Floats, total: float) -> Floats:
    """What centring does to a product of uncentred columns."""
    half = np.outer(a, b - 0.5 * total * a)
    return product - half - half.T
