"""Everything that a regression fit knows, as plain values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hsstan.arrays import Floats
from hsstan.convergence import Diagnostics
from hsstan.design.numeric import Selection
from hsstan.design.recipe import Recipe
from hsstan.families import Family
from hsstan.matrices import Matrix
from hsstan.mixing import Moments
from hsstan.priors import BasePriors, Prior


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

    @cached_property
    def terms(self) -> list[str]:
        return self.recipe.labels()


@dataclass(frozen=True)
class Record:
    """All in the data's own units, except ``tau`` and ``slab``. Draws have the axes (chain, draw, ...)."""

    model: Model
    X: Matrix
    y: Floats
    offset: Floats
    index: pd.Index
    sd: Floats  # of each column of X
    posterior: dict[str, Floats]
    stats: dict[str, Floats]
    shrinkage: Floats
    diagnostics: Diagnostics
    moments: Moments | None = None  # of the intercept and each term over every draw, where few draws could be kept

    @cached_property
    def means(self) -> Floats:
        return posterior_means(self.posterior, self.moments)


def posterior_means(posterior: dict[str, Floats], moments: Moments | None) -> Floats:
    """Of the intercept and each term."""
    return moments.mean if moments else np.append(posterior["intercept"].mean(), posterior["beta"].mean(axis=(0, 1)))
