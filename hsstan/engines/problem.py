"""What an engine is given and what it returns: standardised arrays, with no labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hsstan.arrays import Bools, Floats, Ints
from hsstan.engines.segment import Draws
from hsstan.families import Family, Gaussian, Parameters
from hsstan.matrices import Centred, CentredSparse, dense_columns, row_blocks, triangle
from hsstan.priors import BasePriors, Prior
from hsstan.priors.conditional import draw_log_scales

_WIDEST_SPARSE_TRIANGLE = 300  # it costs as much as if the rows were dense


@dataclass(frozen=True)
class Group:
    """Each column of ``Z`` has an effect for each level. ``runs`` counts neighbouring columns that are correlated."""

    Z: Floats
    codes: Ints
    n_levels: int
    runs: tuple[int, ...]


class EffectSet(NamedTuple):
    """One column's effects, for one linear predictor. It is correlated with so many sets before and after it."""

    positions: slice
    before: int
    after: int


@dataclass(frozen=True)
class Rows:
    """The likelihood's rows. ``U`` holds the intercept's column and the free terms, and ``X`` the shrunk ones."""

    U: Floats
    X: Floats
    y: Floats
    offset: Floats
    weights: Floats
    Z: Floats  # the columns of every group
    effect_of: Ints  # for each of those, the position of each row's effect

    @cached_property
    def by_effect(self) -> sparse.csr_array:
        """``Z`` with a column for each effect."""
        rows = np.tile(np.arange(len(self.y)), len(self.effect_of))
        shape = len(self.y), int(self.effect_of.max(initial=-1)) + 1
        return sparse.csr_array((self.Z.T.ravel(), (rows, self.effect_of.ravel())), shape)


class Start(NamedTuple):
    """Draws from a posterior near the one to be sampled, with the draw as the first axis."""

    beta: Floats  # (draw, linear predictor, column)
    scales: dict[str, Floats]  # those in Problem.scale_names


@dataclass(frozen=True)
class Problem:
    """A regression posterior. The columns of ``X`` are centred, under the weights.

    Where there are several linear predictors, a vector of coefficients or effects lists each one's in turn.
    """

    X: Centred
    free: Bools
    y: Floats
    offset: Floats
    weights: Floats
    family: Family
    prior: Prior
    base: BasePriors
    global_scale: float
    intercept_location: Floats  # for each linear predictor
    groups: tuple[Group, ...] = ()
    bundles: tuple[Ints, ...] = ()  # positions among the shrunk columns of those that share a local scale
    start: Start | None = None

    @cached_property
    def observations(self) -> float:
        return float(self.weights.sum())

    @property
    def n_predictors(self) -> int:
        return len(self.intercept_location)

    @property
    def scale_names(self) -> list[str]:
        """Which of tau, the slab and sigma are parameters."""
        present = {"tau": self.prior.global_law, "slab": self.prior.slab} if not self.free.all() else {}
        return [name for name, law in present.items() if law] + ["sigma"] * self.family.has_sigma

    @cached_property
    def scale_of(self) -> Ints:
        """Which local scale each shrunk coefficient has. A bundle has one for all linear predictors."""
        owners = np.arange(self.n_predictors * np.count_nonzero(~self.free)).reshape(self.n_predictors, -1)
        for bundle in self.bundles:
            owners[:, bundle] = bundle[0]
        return np.unique(owners.ravel(), return_inverse=True)[1]

    def draw_log_scales(self, rng: np.random.Generator, start: Start, draw: int) -> tuple[float, float, Floats]:
        """Log tau and the slab in one draw, and a draw of each shrunk coefficient's ``log(tau lambda)`` given it."""
        scales = {name: float(values[draw]) for name, values in start.scales.items()}
        log_tau = math.log(scales.get("tau", self.global_scale * scales.get("sigma", 1)))
        slab, beta = scales.get("slab", math.inf), start.beta[draw][:, ~self.free].ravel()
        return log_tau, slab, draw_log_scales(rng, self.prior, beta, self.scale_of, log_tau, slab)

    @property
    def bundled(self) -> Bools:
        """Which shrunk columns share their local scale."""
        return np.isin(np.arange(np.count_nonzero(~self.free)), np.concatenate([[-1], *self.bundles]))

    @cached_property
    def effect_sets(self) -> list[EffectSet]:
        sets, start = [], 0
        for group in self.groups * self.n_predictors:
            for run in group.runs:
                for before in range(run):
                    sets.append(EffectSet(slice(start, start + group.n_levels), before, run - 1 - before))
                    start += group.n_levels
        return sets

    @property
    def n_effects(self) -> int:
        return self.effect_sets[-1].positions.stop if self.groups else 0

    @property
    def rotates(self) -> bool:
        """Whether ``triangle`` stands in for the rows, as it can for tall Gaussian data."""
        n, width = len(self.y), self.X.shape[1] + 2
        narrow = width <= _WIDEST_SPARSE_TRIANGLE or not isinstance(self.X, CentredSparse)
        return isinstance(self.family, Gaussian) and n >= width and narrow and not self.groups

    @property
    def n_rows(self) -> int:
        """The number of rows that an engine computes with."""
        return self.X.shape[1] + 2 if self.rotates else len(self.y)

    @cached_property
    def triangle(self) -> Floats:
        """R of the QR decomposition of the weighted ``[1, X, y - offset]``. Its last entry is the residual."""
        y, root = self.y - self.offset, np.sqrt(self.weights)[:, None]
        stacked = (root[part] * np.column_stack([np.ones(len(X)), X, y[part]]) for part, X in row_blocks(self.X))
        return triangle(stacked, self.X.shape[1] + 2)

    @cached_property
    def rows(self) -> Rows:
        """The dense rows that Stan computes with. Gaussian ones have their weights multiplied in."""
        if self.rotates:
            R, X = self.triangle, self.triangle[:, 1:-1]
            U, n = np.column_stack([R[:, 0], X[:, self.free]]), len(R)
            return Rows(U, X[:, ~self.free], R[:, -1], np.zeros(n), np.ones(n), np.empty((n, 0)), np.empty((0, n), int))
        n, y, offset, weights = len(self.y), self.y, self.offset, self.weights
        U, X = np.column_stack([np.ones(n), dense_columns(self.X, self.free)]), dense_columns(self.X, ~self.free)
        Z = np.hstack([np.empty((n, 0)), *(group.Z for group in self.groups)])
        codes = [group.codes for group in self.groups for _ in group.Z.T]
        effect_of = [own + effects.positions.start for own, effects in zip(codes, self.effect_sets, strict=False)]
        if isinstance(self.family, Gaussian):
            root = np.sqrt(weights)
            for columns in (U, X, Z):
                columns *= root[:, None]
            y, offset, weights = root * y, root * offset, np.ones(n)
        return Rows(U, X, y, offset, weights, Z, np.array(effect_of, int).reshape(-1, n))

    def eta(self, theta: Floats, beta: Floats, effects: Floats) -> Floats:
        """At ``rows``, for one draw or many. Several linear predictors make a last axis."""
        rows, K, leading = self.rows, self.n_predictors, theta.shape[:-1]
        count = K * int(np.prod(leading))
        eta = theta[..., : K * rows.U.shape[1]].reshape(count, -1) @ rows.U.T + beta.reshape(count, -1) @ rows.X.T
        if self.groups:
            eta += effects.reshape(count, -1) @ rows.by_effect.T
        eta = eta.reshape(*leading, K, -1) + rows.offset
        return eta.swapaxes(-1, -2) if self.family.predictors else eta[..., 0, :]

    def parameters(self, theta: Floats, sigma: Floats | float) -> Parameters:
        return self.family.parameters(theta[..., self.n_predictors * (1 + self.free.sum()) :]) | {"sigma": sigma}

    def log_likelihood(self, eta: Floats, parameters: Parameters) -> Floats:
        """Up to terms in sigma alone."""
        return self.family.log_likelihood(self.rows.y, eta, parameters) @ self.rows.weights


@dataclass(frozen=True)
class Coefficients:
    """Some of one chain's draws as a sampler gives them, with the draw as the first axis."""

    theta: Floats  # the intercept and the free terms, then the family's extra parameters
    beta: Floats  # the shrunk terms
    precision: Floats  # their prior precisions
    scales: dict[str, Floats]  # those in Problem.scale_names
    effects: Floats = field(default_factory=lambda: np.empty(0))
    sds: Floats = field(default_factory=lambda: np.empty(0))  # of each set of effects
    partial_correlations: Floats = field(default_factory=lambda: np.empty(0))  # of each set with those before it


# Turns a sampler's draws, which for a regression are Coefficients, and its statistics into what is stored.
Report = Callable[[np.random.Generator, Any, dict[str, Floats]], Draws]
