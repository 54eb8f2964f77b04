"""Poisson and negative binomial regression, with a log link."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.families.base import Family, Parameters, Shaped, by_row, exponential, moments
from hsstan.families.response import Response

_LARGEST_RATE = 1e18  # that NumPy draws from. Beyond it, the noise is below a part in 1e9.


class _Count(Family):
    @property
    def linear_name(self) -> str:
        return "the log rate"

    def encode(self, response: Response) -> tuple[Self, Floats]:
        y = response.numbers(self.name)
        response.require_counts(y, "Correct those rows. For a rate, give the count and add offset(log(exposure)).")
        return self, y

    def location(self, y: Floats, offset: Floats, weights: Floats) -> float:
        return float(np.log(weights @ y) - special.logsumexp(offset, b=weights))

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        return exponential(eta)


def _poisson(rng: np.random.Generator, rate: Floats) -> Floats:
    return np.where(rate < _LARGEST_RATE, rng.poisson(np.minimum(rate, _LARGEST_RATE)), rate)


@dataclass(frozen=True)
class Poisson(_Count):
    """``y ~ poisson(exp(eta))``."""

    name = "poisson"

    def information(self, y: Floats, weights: Floats) -> float:
        return moments(y, weights)[0]

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        return y * eta - exponential(eta) - special.gammaln(y + 1)

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        return _poisson(rng, exponential(eta))

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        return y - exponential(eta), exponential(eta)


@dataclass(frozen=True)
class NegativeBinomial(_Count, Shaped):
    """Counts with the mean ``mu = exp(eta)`` and the variance ``mu + mu^2 / shape``."""

    name = "negative_binomial"

    def information(self, y: Floats, weights: Floats) -> float:
        """``1 / (1 / mu + 1 / shape)``, with the shape that matches the variance."""
        mean, variance = moments(y, weights)
        return mean**2 / max(variance, mean)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        shape, some = by_row(parameters, "shape"), np.maximum(y, 1)
        ways = np.where(y > 0, -special.betaln(some, shape) - np.log(some), 0)
        return ways + y * special.log_expit(eta - np.log(shape)) + shape * special.log_expit(np.log(shape) - eta)

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        shape = by_row(parameters, "shape")
        return _poisson(rng, exponential(eta) * (rng.gamma(shape, size=eta.shape) / shape))

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        shape = parameters["shape"]
        share = special.expit(eta - np.log(shape))
        # The mean of the expected and the observed information. The first alone overshoots wildly for a large count.
        return y - (y + shape) * share, 0.5 * share * (shape + (y + shape) * (1 - share))

    def guess_extra(self, y: Floats, weights: Floats) -> tuple[Floats, float]:
        return np.log([self.information(y, weights) + 0.5]), 2.0

    def stan_constants(self, y: Floats, weights: Floats) -> Floats:
        counts, codes = np.unique(y, return_inverse=True)
        return np.column_stack([counts, np.bincount(codes, weights)])[counts > 0]
