"""Variational posteriors of a layer's standard normal weights. Each samples the pre-activations, never the weights.

``mean`` has a row for each input, then one for the bias, and a column for each unit.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from hsstan.deep import divergences
from hsstan.deep.noise import Noise
from hsstan.deep.scales import FIRST_LOG_SD, Params, filled


def affine(inputs: Array, matrix: Array) -> Array:
    return inputs @ matrix[:-1] + matrix[-1]


def _root(variance: Array) -> Array:
    return jnp.sqrt(variance + 1e-12)  # the slope of a root is infinite at 0


class Weights(ABC):
    @abstractmethod
    def start(self, rows: int, columns: int) -> Params:
        """All but the mean."""

    @abstractmethod
    def spread(self, layer: Params, inputs: Array, scale_normal: Array, noise: Noise) -> Array:
        """A draw of the pre-activations, less their mean. ``scale_normal`` moved the units' scales."""

    @abstractmethod
    def divergence(self, layer: Params) -> Array: ...


@dataclass(frozen=True)
class Factorized(Weights):
    def start(self, rows: int, columns: int) -> Params:
        return {"log_sd": filled((rows, columns), FIRST_LOG_SD)}

    def spread(self, layer: Params, inputs: Array, scale_normal: Array, noise: Noise) -> Array:
        sd = _root(affine(inputs**2, jnp.exp(2 * layer["log_sd"])))
        return sd * noise(*sd.shape[1:])

    def divergence(self, layer: Params) -> Array:
        return divergences.from_standard_normal(layer["mean"], layer["log_sd"]).sum()


@dataclass(frozen=True)
class Tied(Weights):
    """Each weight keeps the prior's variance."""

    def start(self, rows: int, columns: int) -> Params:
        return {}

    def spread(self, layer: Params, inputs: Array, scale_normal: Array, noise: Noise) -> Array:
        return _root(affine(inputs**2, jnp.ones((len(layer["mean"]), 1)))) * noise(layer["mean"].shape[1])

    def divergence(self, layer: Params) -> Array:
        return jnp.sum(layer["mean"] ** 2) / 2


@dataclass(frozen=True)
class OneFactor(Factorized):
    """The covariance of all the layer's weights is diagonal plus rank one (Ong, Nott and Smith 2018)."""

    def start(self, rows: int, columns: int) -> Params:
        return super().start(rows, columns) | {"factor": filled((rows, columns), 1e-3)}

    def spread(self, layer: Params, inputs: Array, scale_normal: Array, noise: Noise) -> Array:
        return super().spread(layer, inputs, scale_normal, noise) + affine(inputs, layer["factor"]) * noise(1)

    def divergence(self, layer: Params) -> Array:
        square = layer["factor"] ** 2
        diagonal = super().divergence(layer)
        return diagonal + (square.sum() - jnp.log1p(jnp.sum(square / jnp.exp(2 * layer["log_sd"])))) / 2


@dataclass(frozen=True)
class Structured(Weights):
    """The weights and the units' log scales are one matrix normal (Ghosh, Yao and Doshi-Velez 2019).

    Its row covariance is diag(psi) + g g', scaled to 1 in the scales' row, where g is tanh(link). So a column's
    variance is that of its log scale, and the scales' own divergence holds their share of the entropy.
    """

    def start(self, rows: int, columns: int) -> Params:
        return {"log_psi": filled((rows, 1), 0), "g": filled((rows, 1), 0.01), "link": filled((), 0)}

    def spread(self, layer: Params, inputs: Array, scale_normal: Array, noise: Noise) -> Array:
        along, link = affine(inputs, layer["g"]), jnp.tanh(layer["link"])
        sd = _root(affine(inputs**2, jnp.exp(layer["log_psi"])) + along**2 * (1 - link**2))
        return jnp.exp(layer["scales"]["own"]["log_sd"]) * (
            along * link * scale_normal + sd * noise(scale_normal.shape[1])
        )

    def divergence(self, layer: Params) -> Array:
        log_sd, psi, g = layer["scales"]["own"]["log_sd"], jnp.exp(layer["log_psi"]), layer["g"]
        diagonal = divergences.from_standard_normal(layer["mean"], log_sd + layer["log_psi"] / 2).sum()
        log_widening = jnp.log1p(jnp.sum(g**2 / psi) / jnp.cosh(layer["link"]) ** 2)
        return diagonal + (jnp.sum(g**2) * jnp.exp(2 * log_sd) - log_widening).sum() / 2
