"""Linear regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hsstan.arrays import Floats
from hsstan.errors import InputError, quoted
from hsstan.families.base import Family, Response


@dataclass(frozen=True)
class Gaussian(Family):
    """``y ~ normal(eta, sigma)``."""

    name = "gaussian"
    has_sigma = True

    def encode(self, response: Response) -> tuple[Self, Floats]:
        if response.levels is not None:
            raise InputError(
                f"A Gaussian response must be numbers, but {response.name!r} holds the labels "
                f"{quoted(response.levels)}. Convert it to numbers, or use family='bernoulli' for two classes."
            )
        return self, response.values

    def describe(self) -> str:
        return "gaussian"

    def linear(self, mean: float) -> float:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def fisher_weight(self, eta: Floats, sigma: float) -> Floats:
        return np.full(eta.shape, sigma**-2)

    def score(self, y: Floats, eta: Floats, sigma: float) -> Floats:
        return (y - eta) / sigma**2

    def log_likelihood(self, y: Floats, eta: Floats, sigma: Floats | float) -> Floats:
        return -0.5 * ((y - eta) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))

    def draw(self, rng: np.random.Generator, eta: Floats, sigma: Floats | float) -> Floats:
        return rng.normal(eta, sigma)
