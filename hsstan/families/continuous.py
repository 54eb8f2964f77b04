"""Responses that have units and a noise scale: Gaussian, Student-t and quantile regression."""

import numbers
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.errors import InputError
from hsstan.families.base import Family, Parameters, Rescaled, by_row, moments
from hsstan.families.response import Response

_NU_SHAPE, _NU_RATE = 2.0, 0.1


class _Continuous(Family):
    has_sigma = True

    def encode(self, response: Response) -> tuple[Self, Floats]:
        return self, response.numbers(self.name)

    def rescale(self, y: Floats, offset: Floats, weights: Floats) -> Rescaled:
        y = y - offset
        low, gap = y.min(), np.ptp(y)  # squares of the raw values could overflow
        mean, variance = moments((y - low) / gap, weights)
        centre, scale = float(low + gap * mean), float(gap * variance**0.5)
        return Rescaled((y - centre) / scale, np.zeros_like(y), centre, scale)

    def restore(self, draws: dict[str, Floats], scale: float) -> dict[str, Floats]:
        return draws | {"sigma": scale * draws["sigma"]}

    def location(self, y: Floats, offset: Floats, weights: Floats) -> float:
        return 0.0

    def information(self, y: Floats, weights: Floats) -> float:
        return 1.0

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        return eta


@dataclass(frozen=True)
class Gaussian(_Continuous):
    """``y ~ normal(eta, sigma)``."""

    name = "gaussian"

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        sigma = by_row(parameters, "sigma")
        return -0.5 * ((y - eta) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        return rng.normal(eta, by_row(parameters, "sigma"))

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        return (y - eta) / parameters["sigma"] ** 2, np.full(len(y), parameters["sigma"] ** -2)


@dataclass(frozen=True)
class StudentT(_Continuous):
    """``y ~ student_t(nu, eta, sigma)``, which outliers barely move. ``nu ~ gamma(2, 0.1)``, above 1."""

    name = "student_t"

    def encode(self, response: Response) -> tuple[Self, Floats]:
        y = response.numbers(self.name)
        values, codes = np.unique(y, return_inverse=True)
        totals = np.bincount(codes, np.ones(len(y)) * response.weights)
        if totals.max() > max(totals.sum() / 2, 2):
            raise InputError(
                f"{response.name!r} is {values[totals.argmax()]:g} in over half of the rows, and a Student-t would "
                "call the rest outliers. Use family='ordinal', or model apart whether a row has that value."
            )
        return self, y

    def describe_priors(self) -> list[str]:
        return [f"nu gamma({_NU_SHAPE:g}, {_NU_RATE:g}) above 1"]

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        sigma, nu = by_row(parameters, "sigma"), by_row(parameters, "nu")
        constant = special.betaln(nu / 2, 0.5) + np.log(sigma * np.sqrt(nu))
        return -0.5 * (nu + 1) * np.log1p(((y - eta) / sigma) ** 2 / nu) - constant

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        return eta + by_row(parameters, "sigma") * rng.standard_t(by_row(parameters, "nu"), eta.shape)

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        variance, nu = parameters["sigma"] ** 2, parameters["nu"]
        return (nu + 1) * (y - eta) / (nu * variance + (y - eta) ** 2), np.full(len(y), (nu + 1) / (nu + 3) / variance)

    def guess_extra(self, y: Floats, weights: Floats) -> tuple[Floats, float]:
        return np.array([2.5]), 0.9

    def parameters(self, extra: Floats) -> dict[str, Floats]:
        return {"nu": 1 + np.exp(extra[..., 0])}

    def draw_extra(self, rng: np.random.Generator, draws: int) -> Floats:
        above = rng.uniform(0, special.gammaincc(_NU_SHAPE, _NU_RATE), (draws, 1))
        return np.log(special.gammainccinv(_NU_SHAPE, above) / _NU_RATE - 1)


@dataclass(frozen=True)
class Quantile(_Continuous):
    """``eta`` is the response's ``q``-th quantile, under an asymmetric Laplace likelihood (Yu and Moyeed 2001)."""

    name = "quantile"

    q: float = 0.5

    def __post_init__(self) -> None:
        if not isinstance(self.q, numbers.Real) or not 0 < self.q < 1:
            raise InputError(f"Quantile({self.q!r}): give a probability between 0 and 1, such as 0.9.")
        object.__setattr__(self, "q", float(self.q))

    def describe(self) -> str:
        return f"quantile {self.q:g}"

    def location(self, y: Floats, offset: Floats, weights: Floats) -> float:
        return float(np.quantile(y - offset, self.q, weights=weights, method="inverted_cdf"))

    def information(self, y: Floats, weights: Floats) -> float:
        return self.q * (1 - self.q)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        sigma = by_row(parameters, "sigma")
        return np.log(self.q * (1 - self.q) / sigma) - (y - eta) * (self.q - (y < eta)) / sigma

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        above, below = rng.standard_exponential((2, *eta.shape))
        return eta + by_row(parameters, "sigma") * (above / self.q - below / (1 - self.q))

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        """The curvature of a sum of kinks is the density of the residuals at zero, whatever their law is."""
        sigma, share = parameters["sigma"], min(self.q, 1 - self.q)
        reach = max(float(np.quantile(np.abs(y - eta), share)), 0.1 * sigma)
        return (self.q - (0.5 - (y - eta) / reach).clip(0, 1)) / sigma, np.full(len(y), share / (2 * reach * sigma))

    def stan_constants(self, y: Floats, weights: Floats) -> Floats:
        return np.array([[self.q]])
