"""The law of a row's log scale ``v``, given the two hyperparameters that all rows share.

A point holds their logarithms on its last axis: ``tau``, and then the slab or ``gamma``.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import interpolate, special

from hsstan.arrays import Floats, blocks
from hsstan.priors import Prior
from hsstan.priors.laws import Law
from hsstan.priors.tables import tabulate

Density = Callable[[Floats, np.ndarray], Floats]  # of v, given the positions of some points


class Extent(NamedTuple):
    """Where ``v`` lies, over a set of points."""

    least: float
    lowest_mode: float
    highest_mode: float


class Hierarchy(ABC):
    @abstractmethod
    def log_density(self, points: Floats) -> Density | None:
        """None if ``v`` is just log tau."""

    @abstractmethod
    def extent(self, points: Floats) -> Extent: ...

    def slabs(self, points: Floats) -> Floats:
        return np.full(len(points), math.inf)


@dataclass(frozen=True)
class GlobalLocal(Hierarchy):
    """``v = log(tau lambda)``."""

    prior: Prior

    def log_density(self, points: Floats) -> Density | None:
        if (law := self.prior.local_law) is None:
            return None
        return lambda v, which: _interpolated(law)(v - points[which, 0])

    def extent(self, points: Floats) -> Extent:
        low, high, law = points[:, 0].min(), points[:, 0].max(), self.prior.local_law
        least, mode = (0, 0) if law is None else (tabulate(law).quantiles[0], tabulate(law).centre)
        return Extent(low + least, low + mode, high + mode)

    def slabs(self, points: Floats) -> Floats:
        return np.exp(points[:, 1]) if self.prior.slab else super().slabs(points)


@functools.lru_cache(maxsize=32)
def _interpolated(law: Law) -> Callable[[Floats], Floats]:
    """The law's table read by cubics, since a million rows add up the error of lines. Its tails go on straight."""
    table = tabulate(law)
    knots = table.centre + table.width * np.sinh(np.linspace(-table.reach, table.reach, len(table.log_density)))
    curve = interpolate.CubicHermiteSpline(knots, table.log_density, np.gradient(table.log_density, knots))
    left, right = np.diff(table.log_density)[[0, -1]] / np.diff(knots)[[0, -1]]

    def log_density(u: Floats) -> Floats:
        inside = u.clip(knots[0], knots[-1])
        return curve(inside) + (u - inside) * np.where(u < inside, left, right)

    return log_density


@dataclass(frozen=True)
class GaussHypergeometric(Hierarchy):
    """``p(kappa) ~ (kappa (1 - kappa))^(-1/2) (1 - (1 - tau^2) kappa)^-gamma``, where ``kappa = expit(-2 v)``."""

    def log_density(self, points: Floats) -> Density:
        def unnormalised(v: Floats, which: np.ndarray) -> Floats:
            tilt = np.log(special.expit(2 * v) + special.expit(-2 * v) * np.exp(2 * points[which, 0]))
            return -np.logaddexp(v, -v) - np.exp(points[which, 1]) * tilt

        extent, step, everyone = self.extent(points), 0.2, np.arange(len(points))
        grid = np.arange(extent.least, extent.highest_mode + 25, step)[:, None]
        totals = [special.logsumexp(unnormalised(grid, everyone[part]), 0) for part in blocks(len(points), len(grid))]
        log_total = np.concatenate(totals) + math.log(step)
        return lambda v, which: unnormalised(v, which) - log_total[which]

    def extent(self, points: Floats) -> Extent:
        spread = max(points[:, 1].max(), 0) / 2 + 1
        low, high = min(points[:, 0].min(), 0) - spread, max(points[:, 0].max(), 0) + spread
        return Extent(low - 25, low, high)
