"""One task's regression under normal sites. It costs rows^2 x columns, with no more rows than columns."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack

from hsstan.arrays import Bools, Floats

LEAST_SIGMA = 1e-5  # of a standardised response. Less would leave its covariance singular.
_WIDEST = 10.0**2  # the cavity variance of a column that a task says nothing about


class Cavities(NamedTuple):
    """What the rows and all other sites say of each coefficient."""

    mean: Floats
    variance: Floats
    log_mass: Floats  # the density of y under the sites
    residual_squares: Floats
    spare_rows: Floats  # those left after the effective number of coefficients
    cost: Floats  # in rows, of a unit more of variance in each coefficient

    def pairs(self, columns: Bools) -> Floats:
        """The means and variances, along a last axis."""
        return np.ascontiguousarray(np.stack([self.mean[..., columns], self.variance[..., columns]], axis=-1))


class Task(NamedTuple):
    X: Floats
    y: Floats
    n: int  # independent rows, which may be more or fewer than X has
    unexplained: float  # squares of the part of y that no column reaches

    @classmethod
    def of(cls, X: Floats, y: Floats) -> Self:
        """From centred columns. Their flat intercept takes one row."""
        n, p = X.shape
        if n <= p:
            return cls(np.ascontiguousarray(X), y, n - 1, 0.0)
        rotated = np.asarray(np.linalg.qr(np.column_stack([X, y]), mode="r"))
        return cls(np.ascontiguousarray(rotated[:p, :p]), rotated[:p, p].copy(), n - 1, float(rotated[p, p] ** 2))

    def whitened(self, site_variance: Floats, sigma: float) -> tuple[Floats, Floats]:
        """The inverse Cholesky factor of y's covariance, and X multiplied by it."""
        covariance = blas.dsyrk(1.0, (self.X * np.sqrt(site_variance)).T, trans=1, lower=1)
        covariance.flat[:: len(self.y) + 1] += sigma**2
        root, failed = lapack.dpotrf(covariance, lower=1, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("The sites leave no proper covariance.")
        inverse = lapack.dtrtri(root, lower=1, overwrite_c=1)[0]
        return inverse, inverse @ self.X

    def cavities(self, site_mean: Floats, site_variance: Floats, sigma: float) -> Cavities:
        inverse, X = self.whitened(site_variance, sigma)
        residual, information = inverse @ (self.y - self.X @ site_mean), np.einsum("ij,ij->j", X, X)
        resolved = (site_variance * information).clip(max=1 - 1e-12)
        # The same as dividing the posterior by the site, without the cancellation.
        precision = np.maximum(information / (1 - resolved), 1 / _WIDEST)
        mean = (residual @ X + information * site_mean) / (1 - resolved) / precision
        log_determinant = 2 * (self.n - len(self.y)) * math.log(sigma) - 2 * np.log(inverse.diagonal()).sum()
        squares = residual @ residual + self.unexplained / sigma**2
        errors = sigma**2 * (residual @ inverse)
        log_mass = -(self.n * math.log(2 * math.pi) + log_determinant + squares) / 2
        solved = inverse.T @ X
        cost = sigma**2 * np.einsum("ij,ij->j", solved, solved) / (1 - resolved) ** 2
        residual_squares, spare_rows = errors @ errors + self.unexplained, self.n - resolved.sum()
        return Cavities(mean, 1 / precision, log_mass, residual_squares, spare_rows, cost)
