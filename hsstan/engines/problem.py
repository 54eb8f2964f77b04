"""What an engine is given and what it returns: standardised arrays, with no labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from hsstan.arrays import Bools, Floats, blocks
from hsstan.families import Family, Gaussian
from hsstan.priors import BasePriors, Prior


@dataclass(frozen=True)
class Rows:
    """The likelihood's rows. ``U`` holds the intercept's column and the free terms, ``X`` the shrunk ones."""

    U: Floats
    X: Floats
    y: Floats
    offset: Floats


@dataclass(frozen=True)
class Problem:
    """A regression posterior. The columns of ``X`` are centred."""

    X: Floats
    free: Bools
    y: Floats
    offset: Floats
    family: Family
    prior: Prior
    base: BasePriors
    global_scale: float
    intercept_location: float

    @property
    def observations(self) -> int:
        return len(self.y)

    @cached_property
    def rows(self) -> Rows:
        """The rows to compute with. Tall Gaussian data are rotated to one row a column, plus the residual's."""
        n, width = self.observations, self.X.shape[1] + 2
        if not isinstance(self.family, Gaussian) or n < width:
            return Rows(np.column_stack([np.ones(n), self.X[:, self.free]]), self.X[:, ~self.free], self.y, self.offset)
        R = np.empty((0, width))
        for part in blocks(n, width, at_least=4 * width):
            y = self.y[part] - self.offset[part]
            stacked = np.vstack([R, np.column_stack([np.ones_like(y), self.X[part], y])])
            R = linalg.qr(stacked, mode="r")[0][:width]
        X = R[:, 1:-1]
        return Rows(np.column_stack([R[:, 0], X[:, self.free]]), X[:, ~self.free], R[:, -1], np.zeros(width))


@dataclass(frozen=True)
class Coefficients:
    """One chain's round as a regression program gives it, with the draw as the first axis."""

    theta: Floats  # the intercept, then the free terms
    beta: Floats  # the shrunk terms
    precision: Floats  # their prior precisions
    scales: dict[str, Floats]  # tau, and slab and sigma where the model has them
