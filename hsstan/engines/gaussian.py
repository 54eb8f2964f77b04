"""Exact draws of Gaussian regression coefficients given their prior sds, by three routes.

The model is ``y ~ normal(X beta + level intercept, sigma / sqrt(weights))``. The intercept is the last coefficient.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from hsstan.arrays import Bools, Floats, Ints
from hsstan.matrices import Centred, CentredSparse, cross_products, dense_columns, row_products, stored_count

LARGEST_FACTOR = 4000  # rows of a Cholesky factor, which takes 128 MB
_TYPICAL_STEPS, _MOST_STEPS = 100, 2000  # of conjugate gradients


class Conditional(NamedTuple):
    """The posterior of the coefficients."""

    log_evidence: float  # of y with the coefficients integrated out, less ``-n log sigma`` and a constant
    draw: Callable[[np.random.Generator], Floats | None]  # None if the solver did not converge
    precise: bool = True  # False where there is so little noise that rounding matters


Stretched = Callable[[float, float], Conditional]


@dataclass(frozen=True)
class Kernel(ABC):
    X: Centred
    level: float
    y: Floats
    weights: Floats

    @staticmethod
    @abstractmethod
    def cost(X: Centred, factors: int) -> float:
        """About how many nanoseconds a draw takes, after the evidence has been worked out ``factors`` times."""

    @abstractmethod
    def given(self, sd: Floats, stretched: Bools) -> Stretched:
        """The conditional as a function of a multiple of ``sd[stretched]``, and of sigma."""

    def _times(self, coefficients: Floats) -> Floats:
        return self.X @ coefficients[:-1] + self.level * coefficients[-1]

    def _transposed_times(self, rows: Floats) -> Floats:
        return np.append(rows @ self.X, self.level * rows.sum())


class Tall(Kernel):
    """A Cholesky factor of the cross-products, which are kept (Makalic and Schmidt 2016). O(p^3) a draw."""

    @staticmethod
    def cost(X: Centred, factors: int) -> float:
        return _direct_cost(X, X.shape[1], factors)

    @cached_property
    def _products(self) -> tuple[Floats, Floats]:
        gram = np.pad(cross_products(self.X, self.weights), (0, 1))
        gram[-1] = gram[:, -1] = self._transposed_times(self.level * self.weights)
        return gram, self._transposed_times(self.weights * self.y)

    def given(self, sd: Floats, stretched: Bools) -> Stretched:
        gram, pull = self._products

        def conditional(multiple: float, sigma: float) -> Conditional:
            scale = np.where(stretched, multiple, 1) * sd / sigma
            root, whitened, precise = _factor(gram * np.outer(scale, scale), scale * pull / sigma)
            mean = _solve(root, whitened, "T")
            # From the residuals, since y'y less what the fit explains would cancel.
            misfit = self.weights @ ((self.y - self._times(sigma * scale * mean)) / sigma) ** 2 + mean @ mean
            return Conditional(
                -np.log(root.diagonal()).sum() - 0.5 * misfit,
                lambda rng: sigma * scale * _solve(root, whitened + rng.standard_normal(len(sd)), "T"),
                precise,
            )

        return conditional


class Wide(Kernel):
    """The ridge solution for perturbed data (Bhattacharya, Chakraborty and Mallick 2016). O(n^2 p) a draw."""

    @staticmethod
    def cost(X: Centred, factors: int) -> float:
        return _direct_cost(X, X.shape[0], factors + 3)

    def given(self, sd: Floats, stretched: Bools) -> Stretched:
        precision, held = np.sqrt(self.weights), np.flatnonzero(~stretched[:-1])
        moving = row_products(self.X, (sd * stretched)[:-1] ** 2) * np.outer(precision, precision)
        columns = np.column_stack([dense_columns(self.X, held) * sd[held], np.full(len(self.y), self.level * sd[-1])])
        columns *= precision[:, None]
        fixed = columns @ columns.T

        def conditional(multiple: float, sigma: float) -> Conditional:
            scale, root_weights = np.where(stretched, multiple, 1) * sd, precision / sigma
            root, whitened, precise = _factor((multiple**2 * moving + fixed) / sigma**2, root_weights * self.y)

            def draw(rng: np.random.Generator) -> Floats:
                prior = scale * rng.standard_normal(len(sd))
                gap = root_weights * (self.y - self._times(prior)) - rng.standard_normal(len(self.y))
                return prior + scale**2 * self._transposed_times(root_weights * _solve(root, _solve(root, gap), "T"))

            return Conditional(-np.log(root.diagonal()).sum() - 0.5 * whitened @ whitened, draw, precise)

        return conditional

    def likelihood(self, members: Ints, sd: Floats, sigma: float) -> tuple[Floats, Floats, bool]:
        """``X'M^-1 X`` and ``X'M^-1 y`` for some columns, the intercept's last, with all others integrated out."""
        root_weights, variances = np.sqrt(self.weights) / sigma, sd[:-1] ** 2
        variances[members[:-1]] = 0
        others = row_products(self.X, variances) * np.outer(root_weights, root_weights)
        columns = np.column_stack([dense_columns(self.X, members[:-1]), np.full(len(self.y), self.level), self.y])
        _, whitened, precise = _factor(others, root_weights[:, None] * columns)
        return whitened[:, :-1].T @ whitened[:, :-1], whitened[:, -1] @ whitened[:, :-1], precise


class Iterative(Kernel):
    """Conjugate gradients, preconditioned by the prior (Nishimura and Suchard 2023). O(non-zeros of X) a step.

    It has no determinant, so the evidence is NaN.
    """

    @staticmethod
    def cost(X: Centred, factors: int) -> float:
        return _TYPICAL_STEPS * (4e4 + pass_cost(X) * 2 + 10 * sum(X.shape))

    def given(self, sd: Floats, stretched: Bools) -> Stretched:
        def conditional(multiple: float, sigma: float) -> Conditional:
            scale, weights, size = np.where(stretched, multiple, 1) * sd, self.weights / sigma**2, len(sd)

            def apply(x: Floats) -> Floats:
                return x + scale * self._transposed_times(weights * self._times(scale * x))

            def draw(rng: np.random.Generator) -> Floats | None:
                perturbed = weights * self.y + np.sqrt(weights) * rng.standard_normal(len(self.y))
                b = scale * self._transposed_times(perturbed) + rng.standard_normal(size)
                # No eigenvalue is below 1, so the residual bounds the error in posterior sds.
                system = LinearOperator((size, size), apply, dtype=float)
                x, unconverged = cg(system, b, rtol=0, atol=1e-5 * math.sqrt(size), maxiter=_MOST_STEPS)
                return None if unconverged else scale * x

            return Conditional(math.nan, draw)

        return conditional


def cheapest_kernel(X: Centred, factors: int = 1) -> type[Kernel]:
    """A factorisation is worth several times its cost: it gives the evidence, and collinearity does not slow it."""
    handicaps: dict[type[Kernel], int] = {Tall: 1, Wide: 1, Iterative: 5}
    return min(handicaps, key=lambda kernel: handicaps[kernel] * kernel.cost(X, factors))


def pass_cost(X: Centred) -> float:
    """About how many nanoseconds a product with a vector takes."""
    return stored_count(X) * (1.5 if isinstance(X, CentredSparse) else 0.25)


def _direct_cost(X: Centred, size: int, factors: int) -> float:
    if size > LARGEST_FACTOR:
        return math.inf
    if isinstance(X, CentredSparse):
        products = 1e6 + 30 * X.values.nnz + 8 * X.values.nnz**2 * size / math.prod(X.shape)
    else:
        products = X.size * (1.5 + 0.03 * size)
    return products * math.ceil(factors / 3) + 100 * max(X.shape) + factors * (1e5 + 10 * size**2 + 0.015 * size**3)


def _factor(signal: Floats, b: Floats) -> tuple[Floats, Floats, bool]:
    """The Cholesky factor of ``I + signal``, ``b`` whitened by it, and whether rounding left it precise.

    Prior variances may underflow in this form.
    """
    guard = np.finfo(float).eps * (len(b) + 10) * signal.diagonal()  # outweighs the rounding in the products
    signal.flat[:: len(b) + 1] += 1 + guard
    root = np.asarray(np.linalg.cholesky(signal), float)
    return root, _solve(root, b), bool(np.sum(guard / root.diagonal() ** 2) < 0.01)


def _solve(root: Floats, b: Floats, transpose: str = "N") -> Floats:
    return linalg.lapack.dtrtrs(root.T, b, trans=int(transpose == "N"))[0]
