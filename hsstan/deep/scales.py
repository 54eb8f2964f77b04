"""Priors on the scales that multiply groups of standard normal weights, each with its variational posterior.

A posterior's ``mean`` and ``log_sd`` are those of the log of the squared scale.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtr

from hsstan.deep import divergences
from hsstan.deep.noise import Noise

Params = dict[str, Any]
FIRST_LOG_SD = -3.0
_SLAB_SHAPE, _SLAB_RATE = 2.0, 6.0  # of its square's inverse gamma
_NEGLIGIBLE = 1e-3


def filled(shape: int | tuple[int, ...], value: Any) -> np.ndarray:
    """In NumPy, since JAX would compile a program for each shape."""
    return np.full(shape, value, np.float32)


def _log_normal(count: int, scale: float) -> Params:
    return {"mean": filled(count, 2 * math.log(scale)), "log_sd": filled(count, FIRST_LOG_SD)}


def _drawn(params: Params, normal: Array) -> Array:
    return params["mean"] + jnp.exp(params["log_sd"]) * normal


class Scales(ABC):
    def start(self, count: int, scale: float) -> Params:
        """``"own"`` has an entry for each group."""
        return {"own": _log_normal(count, scale)}

    def draw(self, params: Params, normal: Array, noise: Noise) -> Array:
        """``normal`` moves each group's own scale."""
        return jnp.exp(_drawn(params["own"], normal) / 2)

    @abstractmethod
    def divergence(self, params: Params) -> Array: ...


@dataclass(frozen=True)
class Fixed(Scales):
    """A scale of 1, which leaves the weights standard normal."""

    def draw(self, params: Params, normal: Array, noise: Noise) -> Array:
        return jnp.ones_like(normal)

    def divergence(self, params: Params) -> Array:
        return jnp.zeros(())


@dataclass(frozen=True)
class HalfCauchy(Scales):
    scale: float

    def divergence(self, params: Params) -> Array:
        return divergences.from_half_cauchy(**params["own"], scale=self.scale).sum()


@dataclass(frozen=True)
class Horseshoe(Scales):
    global_scale: float
    regularized: bool

    def start(self, count: int, scale: float) -> Params:
        slab = {"slab": _log_normal(1, 2.0)} if self.regularized else {}
        return {"own": _log_normal(count, 1.0), "global": _log_normal(1, scale)} | slab

    def draw(self, params: Params, normal: Array, noise: Noise) -> Array:
        log_square = _drawn(params["own"], normal) + _drawn(params["global"], noise(1))
        if not self.regularized:
            return jnp.exp(log_square / 2)
        return (jnp.exp(-log_square.clip(-50)) + jnp.exp(-_drawn(params["slab"], noise(1)))) ** -0.5

    def divergence(self, params: Params) -> Array:
        total = divergences.from_half_cauchy(**params["own"], scale=1.0).sum()
        total += divergences.from_half_cauchy(**params["global"], scale=self.global_scale).sum()
        if self.regularized:
            slab = params["slab"]
            total += divergences.from_gamma(-slab["mean"], slab["log_sd"], _SLAB_SHAPE, math.log(_SLAB_RATE)).sum()
        return total

    @staticmethod
    def probability_negligible(params: Params) -> Array:
        """That each group's scale is below 0.001."""
        own, shared = params["own"], params["global"]
        sd = jnp.hypot(jnp.exp(own["log_sd"]), jnp.exp(shared["log_sd"]))
        return ndtr((2 * math.log(_NEGLIGIBLE) - own["mean"] - shared["mean"]) / sd)


@dataclass(frozen=True)
class Jeffreys(Scales):
    """The log-uniform prior. A scale is normal, and ``log_sd`` is that of its sd over its mean."""

    def draw(self, params: Params, normal: Array, noise: Noise) -> Array:
        return jnp.exp(params["own"]["mean"] / 2) * (1 + jnp.exp(params["own"]["log_sd"]) * normal)

    def divergence(self, params: Params) -> Array:
        return divergences.from_log_uniform(2 * params["own"]["log_sd"]).sum()


@dataclass(frozen=True)
class GroupLasso(Scales):
    """A squared scale is gamma((size + 1) / 2, penalty^2 / 2), and each group has the penalty that suits it best."""

    size: int

    def log_penalty(self, params: Params) -> Array:
        return (math.log(self.size + 1) - divergences.log_mean(**params["own"])) / 2

    def divergence(self, params: Params) -> Array:
        log_rate = 2 * self.log_penalty(params) - math.log(2)
        return divergences.from_gamma(**params["own"], shape=(self.size + 1) / 2, log_rate=log_rate).sum()
