"""Everything that a regression fit knows, as plain values."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from hsstan.arrays import Floats, Ints, spaced
from hsstan.convergence import Diagnostics
from hsstan.design.grouping import Grouping, GroupRows
from hsstan.design.numeric import Selection
from hsstan.design.recipe import Recipe
from hsstan.design.smooths import Smooth, find_smooths
from hsstan.families import Family, Parameters
from hsstan.matrices import Matrix
from hsstan.mixing import Moments, flat_draws
from hsstan.priors import BasePriors, Prior
from hsstan.results.axes import Axes, posterior_axes

FROM_PRIOR = "prior"  # the method of prior_predictive
PROJECTED = "projection"  # that of a submodel


@dataclass(frozen=True)
class Model:
    """What was fitted, and how."""

    formula: str | None  # None after fit_matrix, which sets matrix_columns instead
    matrix_columns: tuple[str, ...] | None
    response: str
    recipe: Recipe | Selection
    family: Family
    prior: Prior | None  # None when every term is free
    base_priors: BasePriors
    global_scale: float | None
    expected_nonzero: float | None
    standardize: bool
    missing: str
    n_dropped: int
    method: str
    seed: int
    stan_code: str  # after Gibbs sampling, a program with the same posterior
    notes: tuple[str, ...]  # the data warnings
    groupings: tuple[Grouping, ...] = ()
    totals: str | None = None  # the second argument of Trials

    @property
    def from_prior(self) -> bool:
        return self.method == FROM_PRIOR

    @property
    def projected(self) -> bool:
        return self.method == PROJECTED

    @cached_property
    def terms(self) -> list[str]:
        return self.recipe.labels()

    @cached_property
    def smooths(self) -> list[Smooth]:
        return find_smooths(self.recipe)

    @cached_property
    def axes(self) -> dict[str, Axes]:
        return posterior_axes(self.terms, self.family, self.groupings)


@dataclass(frozen=True)
class Data:
    """The rows of a regression, in the data's own units."""

    X: Matrix
    y: Floats
    offset: Floats
    weights: Floats
    groups: tuple[GroupRows, ...]
    index: pd.Index

    @property
    def data(self) -> "Data":
        return Data(*(getattr(self, field.name) for field in fields(Data)))

    def take(self, rows: Ints) -> "Data":
        groups = tuple(GroupRows(own.Z[rows], own.codes[rows]) for own in self.groups)
        return Data(self.X[rows], self.y[rows], self.offset[rows], self.weights[rows], groups, self.index[rows])


@dataclass(frozen=True)
class Record(Data):
    """All in the data's own units, except ``tau`` and ``slab``. Draws have the axes (chain, draw, ...).

    Imputed ``tables`` each own an equal run of the chains. ``X`` and ``offset`` are then their means.
    """

    model: Model
    sd: Floats  # of each column of X
    posterior: dict[str, Floats]
    stats: dict[str, Floats]
    shrinkage: Floats
    diagnostics: Diagnostics
    moments: Moments | None = None  # of the intercept and each term over every draw, where few draws could be kept
    tables: tuple[Data, ...] = ()

    @property
    def parts(self) -> tuple[Self, ...]:
        """The fit of each imputed table, or else this one."""
        runs = np.arange(len(self.tables) + 1) * len(self.posterior["beta"]) // max(len(self.tables), 1)
        return tuple(
            replace(self._with_draws(slice(start, stop)), **vars(table), moments=None, tables=())
            for table, start, stop in zip(self.tables, runs, runs[1:], strict=False)
        ) or (self,)

    def thinned(self, most: int) -> Self:
        """With about ``most`` draws in all, if it has more."""
        chains, draws = self.posterior["beta"].shape[:2]
        each = math.ceil(most / chains)
        return self if draws <= each else self._with_draws((slice(None), spaced(draws, each)))

    def _with_draws(self, chosen: slice | tuple[slice, Ints]) -> Self:
        posterior, stats = ({name: x[chosen] for name, x in own.items()} for own in (self.posterior, self.stats))
        return replace(self, posterior=posterior, stats=stats)

    @property
    def n_draws(self) -> int:
        return math.prod(self.posterior["beta"].shape[:2])

    @property
    def n_predictors(self) -> int:
        return self.model.family.n_predictors

    @property
    def intercepts(self) -> Floats:
        """Or else the thresholds, with the axes (chain, draw, quantity)."""
        return flat_draws(self.posterior["intercept" if self.model.family.has_intercept else "thresholds"])

    @property
    def coefficients(self) -> Floats:
        """With the axes (chain, draw, coefficient). Where a term has one for each class, they are neighbours."""
        return flat_draws(self.posterior["beta"])

    @cached_property
    def column_sds(self) -> Floats:
        return self.sd.repeat(self.n_predictors)

    @cached_property
    def means(self) -> Floats:
        """Of the coefficients."""
        return self.moments.mean[-len(self.column_sds) :] if self.moments else self.coefficients.mean(axis=(0, 1))

    @cached_property
    def effects(self) -> Ints:
        """Positions of the coefficients that mean something alone, as those of a spline's columns do not."""
        alone = np.ones((len(self.sd), self.n_predictors), bool)
        for smooth in self.model.smooths:
            alone[smooth.shrunk] = False
        return np.flatnonzero(alone)

    @cached_property
    def parameters(self) -> Parameters:
        """As a family takes them, with the chains one after another."""
        return {name: values.reshape(self.n_draws, *values.shape[2:]) for name, values in self.posterior.items()}
