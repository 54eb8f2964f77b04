"""Gamma regression, with a log link."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.families.base import Parameters, Shaped, by_row, exponential, moments
from hsstan.families.response import Response


@dataclass(frozen=True)
class Gamma(Shaped):
    """Positive numbers with the mean ``mu = exp(eta)`` and the variance ``mu^2 / shape``."""

    name = "gamma"

    @property
    def linear_name(self) -> str:
        return "the log mean"

    def encode(self, response: Response) -> tuple[Self, Floats]:
        y = response.numbers(self.name)
        response.refuse(y <= 0, y, "A gamma response is above 0", "Correct those rows, or use another family.")
        return self, y

    def location(self, y: Floats, offset: Floats, weights: Floats) -> float:
        return float(special.logsumexp(np.log(y), b=weights) - special.logsumexp(offset, b=weights))

    def information(self, y: Floats, weights: Floats) -> float:
        mean, variance = moments(y / y.max(), weights)
        return mean**2 / variance

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        return exponential(eta)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        shape, log_ratio = by_row(parameters, "shape"), np.log(y) - eta
        return shape * (np.log(shape) + log_ratio - exponential(log_ratio)) - special.gammaln(shape) - np.log(y)

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        shape = by_row(parameters, "shape")
        return exponential(eta) * (rng.gamma(shape, size=eta.shape) / shape)

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        ratio = exponential(np.log(y) - eta)
        # The mean of the expected and the observed information, as for the negative binomial.
        return parameters["shape"] * (ratio - 1), 0.5 * parameters["shape"] * (ratio + 1)

    def guess_extra(self, y: Floats, weights: Floats) -> tuple[Floats, float]:
        return np.log([self.information(y, weights)]), 3.0

    def stan_columns(self, y: Floats) -> Floats:
        return np.log(y)[:, None]
