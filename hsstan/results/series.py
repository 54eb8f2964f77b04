"""Everything that a fit of a trend or of moving effects knows, as plain values."""

from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np
import pandas as pd

from hsstan.arrays import Bools, Floats, Ints
from hsstan.convergence import Diagnostics
from hsstan.design.clock import Clock
from hsstan.design.grouping import INTERCEPT
from hsstan.design.recipe import Recipe
from hsstan.mixing import Moments
from hsstan.priors import BasePriors
from hsstan.priors.dynamic import SeriesPrior


def with_intercept(X: Floats) -> Floats:
    return np.column_stack([np.ones(len(X)), X])


@dataclass(frozen=True)
class SeriesModel:
    """A trend is an intercept that moves, with no other term."""

    response: str
    order: int
    prior: SeriesPrior
    volatility: bool
    formula: str | None = None  # None for a trend
    time: str | None = None
    recipe: Recipe = field(default_factory=lambda: Recipe((), (), {}))
    moving: tuple[bool, ...] = (True,)  # for the intercept and each term
    spans: tuple[float, ...] = ()  # the range of each column, which a fit to early rows may find constant
    base_priors: BasePriors = field(default_factory=BasePriors)
    missing: str = "error"
    method: str = "auto"
    seed: int = 0
    stan_code: str = ""

    @cached_property
    def terms(self) -> list[str]:
        return [INTERCEPT if self.formula else "trend", *self.recipe.labels()]

    def labels(self, *, moving: bool) -> list[str]:
        return [term for term, moves in zip(self.terms, self.moving, strict=True) if moves == moving]


@dataclass(frozen=True)
class SeriesData:
    """In the data's own order and units. A missing response is NaN."""

    X: Floats
    y: Floats
    offset: Floats
    times: pd.Index
    index: pd.Index

    @property
    def observed(self) -> Bools:
        return ~np.isnan(self.y)

    @cached_property
    def clock(self) -> Clock:
        """Of the times that are sampled: those from the first response to the last."""
        seen = self.times[self.observed]
        return Clock.of(self.times[(self.times >= seen.min()) & (self.times <= seen.max())])

    def take(self, rows: Ints) -> "SeriesData":
        return SeriesData(*(getattr(self, own.name)[rows] for own in fields(SeriesData)))


@dataclass(frozen=True)
class SeriesRecord(SeriesData):
    """Draws have the axes (chain, draw, ...). ``posterior["beta"]`` has those of the clock and the moving terms."""

    model: SeriesModel
    posterior: dict[str, Floats]
    stats: dict[str, Floats]
    ends: dict[str, Floats]  # standardised: theta, and the states and log variances at the first time and the last
    diagnostics: Diagnostics
    moments: Moments | None = None

    def noise_draws(self, times: Ints | slice = slice(None)) -> Floats:
        """Of the noise's sd, with the axes (draw, time). Without volatility, one time stands for all."""
        return self.draws("noise")[:, times] if self.model.volatility else self.draws("sigma")[:, None]

    def draws(self, name: str) -> Floats:
        """With the chains one after another."""
        values = (self.posterior | self.ends)[name]
        return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])
