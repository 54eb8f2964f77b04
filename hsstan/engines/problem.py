"""What an engine is given and what it returns: standardised arrays, with no labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hsstan.arrays import Bools, Floats
from hsstan.engines.store import Draws
from hsstan.families import Family, Gaussian
from hsstan.matrices import Centred, CentredSparse, dense_columns, row_blocks, triangle
from hsstan.priors import BasePriors, Prior

_WIDEST_SPARSE_TRIANGLE = 300  # it costs as much as if the rows were dense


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

    X: Centred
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

    @property
    def scale_names(self) -> list[str]:
        """Which of tau, the slab and sigma are parameters."""
        present = {"tau": self.prior.global_law, "slab": self.prior.slab} if not self.free.all() else {}
        return [name for name, law in present.items() if law] + ["sigma"] * self.family.has_sigma

    @property
    def rotates(self) -> bool:
        """Whether ``triangle`` stands in for the rows, as it can for tall Gaussian data."""
        n, width = self.observations, self.X.shape[1] + 2
        narrow = width <= _WIDEST_SPARSE_TRIANGLE or not isinstance(self.X, CentredSparse)
        return isinstance(self.family, Gaussian) and n >= width and narrow

    @property
    def n_rows(self) -> int:
        """The number of rows that an engine computes with."""
        return self.X.shape[1] + 2 if self.rotates else self.observations

    @cached_property
    def triangle(self) -> Floats:
        """R of the QR decomposition of ``[1, X, y - offset]``. Its last entry is the residual of least squares."""
        y = self.y - self.offset
        stacked = (np.column_stack([np.ones(len(X)), X, y[part]]) for part, X in row_blocks(self.X))
        return triangle(stacked, self.X.shape[1] + 2)

    @cached_property
    def rows(self) -> Rows:
        """The dense rows that Stan computes with."""
        X: Centred
        if self.rotates:
            R = self.triangle
            ones, X, y, offset = R[:, 0], R[:, 1:-1], R[:, -1], np.zeros(len(R))
        else:
            ones, X, y, offset = np.ones(self.observations), self.X, self.y, self.offset
        return Rows(np.column_stack([ones, dense_columns(X, self.free)]), dense_columns(X, ~self.free), y, offset)


@dataclass(frozen=True)
class Coefficients:
    """Some of one chain's draws as a sampler gives them, with the draw as the first axis."""

    theta: Floats  # the intercept, then the free terms
    beta: Floats  # the shrunk terms
    precision: Floats  # their prior precisions
    scales: dict[str, Floats]  # those in Problem.scale_names


# Turns coefficients and sampler statistics into what is stored.
Report = Callable[[np.random.Generator, Coefficients, dict[str, Floats]], Draws]
