"""Distributions of a scale, each given by the density of its logarithm, which never underflows."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from hsstan.arrays import Floats, blocks

NEGLIGIBLE = 50.0  # a log density this far below its peak adds nothing in double precision
_NODES = 128


@dataclass(frozen=True)
class Law(ABC):
    @abstractmethod
    def log_density(self, u: Floats) -> Floats:
        """The normalised log density of ``u``, the logarithm of the scale."""


@dataclass(frozen=True)
class GammaPower(Law):
    """``multiple * G ** power`` for ``G ~ gamma(shape, 1)``."""

    shape: float
    power: float
    multiple: float = 1.0

    def log_density(self, u: Floats) -> Floats:
        g = (u - math.log(self.multiple)) / self.power
        with np.errstate(over="ignore"):
            return self.shape * g - np.exp(g) - math.lgamma(self.shape) - math.log(abs(self.power))


@dataclass(frozen=True)
class RootBetaPrime(Law):
    """The square root of ``G / H`` for ``G ~ gamma(a, 1)`` and ``H ~ gamma(b, 1)``."""

    a: float
    b: float

    def log_density(self, u: Floats) -> Floats:
        constant = math.log(2) - special.betaln(self.a, self.b)
        return constant + self.a * special.log_expit(2 * u) + self.b * special.log_expit(-2 * u)


@dataclass(frozen=True)
class Product(Law):
    """The product of two independent scales whose log densities are concave."""

    first: Law
    second: Law

    def log_density(self, u: Floats) -> Floats:
        flat = np.ravel(u)
        return np.concatenate([self._convolve(flat[part]) for part in blocks(len(flat), 8 * _NODES)]).reshape(u.shape)

    def _convolve(self, u: Floats) -> Floats:
        """The trapezoid rule, on a window that closes in on the integrand's one peak."""
        low, high = np.minimum(u, 0) - 2 * NEGLIGIBLE, np.maximum(u, 0) + 2 * NEGLIGIBLE
        result, rows = np.empty(len(u)), np.arange(len(u))
        while len(rows):
            step = (high - low) / (_NODES - 1)
            nodes = low[:, None] + step[:, None] * np.arange(_NODES)
            terms = self.first.log_density(nodes) + self.second.log_density(u[rows, None] - nodes)
            kept = terms >= terms.max(axis=1, keepdims=True) - NEGLIGIBLE
            done = (kept.sum(axis=1) > 0.8 * _NODES) | (step < 1e-6) | (terms.max(axis=1) < -1e13)
            result[rows[done]] = special.logsumexp(terms[done], axis=1) + np.log(step[done])
            low, high = (
                nodes.min(1, where=kept, initial=np.inf) - step,
                nodes.max(1, where=kept, initial=-np.inf) + step,
            )
            rows, low, high = rows[~done], low[~done], high[~done]
        return result


HALF_CAUCHY = RootBetaPrime(0.5, 0.5)
RAYLEIGH = GammaPower(1.0, 0.5, math.sqrt(2))  # a normal with this scale is Laplace(0, 1)
