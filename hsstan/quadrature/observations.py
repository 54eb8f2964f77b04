"""What one observation says about its mean, given the prior's scale.

``x`` is the observation: a z-score or a count. ``r`` is the log of the prior's scale over the noise's,
so that the shrinkage is ``kappa = expit(-2 r)``. Means are in the units of ``x``.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from hsstan.arrays import Floats


class Observation(ABC):
    discrete: ClassVar[bool]
    depth: ClassVar[float]  # a scale e^depth below the noise is as good as zero
    power: ClassVar[int]  # of the noise's scale, which is the unit of a mean

    @abstractmethod
    def log_marginal(self, x: Floats, r: Floats) -> Floats:
        """With the mean integrated out, and less :meth:`log_constant`."""

    @abstractmethod
    def log_constant(self, x: Floats, log_noise: Floats) -> float:
        """The sum over rows of the part that no scale changes."""

    @abstractmethod
    def unshrunk(self, x: Floats) -> Floats:
        """The posterior mean is ``1 - kappa`` times this."""

    @abstractmethod
    def variance(self, x: Floats, kept: Floats) -> Floats:
        """Here and below, given ``kept = 1 - kappa``."""

    @abstractmethod
    def cdf(self, value: Floats, x: Floats, kept: Floats) -> Floats: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator, x: Floats, kept: Floats) -> Floats: ...


@dataclass(frozen=True)
class Normal(Observation):
    """``x ~ normal(mean, 1)`` and ``mean ~ normal(0, e^r)``."""

    discrete, depth, power = False, 14.0, 1

    def log_marginal(self, x: Floats, r: Floats) -> Floats:
        variance = 1 + np.exp(2 * r)
        return -0.5 * (np.log(variance) + x**2 / variance)

    def log_constant(self, x: Floats, log_noise: Floats) -> float:
        return -float(log_noise.sum()) - len(x) * math.log(2 * math.pi) / 2

    def unshrunk(self, x: Floats) -> Floats:
        return x

    def variance(self, x: Floats, kept: Floats) -> Floats:
        return kept

    def cdf(self, value: Floats, x: Floats, kept: Floats) -> Floats:
        return special.ndtr((value - kept * x) / np.sqrt(kept))

    def draw(self, rng: np.random.Generator, x: Floats, kept: Floats) -> Floats:
        return kept * x + np.sqrt(kept) * rng.standard_normal(kept.shape)


@dataclass(frozen=True)
class Poisson(Observation):
    """``x ~ Poisson(mean)`` and ``mean ~ gamma(alpha, scale = e^(2 r))``."""

    discrete, depth, power = True, 24.0, 2

    alpha: float

    def log_marginal(self, x: Floats, r: Floats) -> Floats:
        return -self.alpha * np.log1p(odds := np.exp(2 * r)) - x * np.log1p(1 / odds)

    def log_constant(self, x: Floats, log_noise: Floats) -> float:
        return -float(np.sum(special.betaln(x + 1, self.alpha) + np.log(x + self.alpha)))

    def unshrunk(self, x: Floats) -> Floats:
        return x + self.alpha

    def variance(self, x: Floats, kept: Floats) -> Floats:
        return (x + self.alpha) * kept**2

    def cdf(self, value: Floats, x: Floats, kept: Floats) -> Floats:
        return special.gammainc(x + self.alpha, np.maximum(value, 0) / kept)

    def draw(self, rng: np.random.Generator, x: Floats, kept: Floats) -> Floats:
        return kept * rng.standard_gamma(x + self.alpha, kept.shape)
