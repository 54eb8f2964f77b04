"""A stack of layers under a likelihood, and its evidence lower bound."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hsstan.deep import divergences
from hsstan.deep.layers import POOL, Layer
from hsstan.deep.likelihoods import SIGMA, Likelihood
from hsstan.deep.noise import Noise
from hsstan.deep.scales import HalfCauchy, Params, filled
from hsstan.errors import InputError

SUBJECT_SCALES = HalfCauchy(1.0)


class Rows(NamedTuple):
    X: Array
    y: Array
    subjects: Array  # positions among the groups' effects


@dataclass(frozen=True)
class Network:
    """Its parameters are ``layers``, ``sigma``, ``location``, and any ``subjects``' shifts in the last weights."""

    layers: tuple[Layer, ...]
    likelihood: Likelihood
    image: tuple[int, ...] = ()  # the height, width and channels that a row is read as

    def _fan_ins(self, columns: int, widths: Sequence[int]) -> list[int]:
        """The inputs of each layer: channels for a convolution, and otherwise all the values."""
        if self.image and math.prod(self.image) != columns:
            raise InputError(
                f"An image of {self.image} has {math.prod(self.image):,} values, and X has {columns:,} columns."
            )
        *sides, count = self.image or (columns,)
        found = []
        for layer, width in zip(self.layers, widths, strict=True):
            found.append(count if layer.window else count * math.prod(sides))
            sides, count = [(side - layer.window + 1) // POOL for side in sides if layer.window], width
            if min(sides, default=1) < 1:
                raise InputError(
                    f"The convolutions leave nothing of an image of {self.image}. Use fewer, or a smaller window."
                )
        return found

    def sizes(self, columns: int, widths: Sequence[int]) -> list[int]:
        """Each layer's weights and biases."""
        shapes = zip(self.layers, self._fan_ins(columns, widths), widths, strict=True)
        return [(inputs * layer.area + 1) * units for layer, inputs, units in shapes]

    def start(
        self, rng: np.random.Generator, columns: int, widths: Sequence[int], location: Any, subjects: int
    ) -> Params:
        shapes = zip(self.layers, self._fan_ins(columns, widths), widths, strict=True)
        layers, shape = [layer.start(rng, *sizes) for layer, *sizes in shapes], (subjects, widths[-2] + 1)
        params = {"layers": layers, "sigma": SIGMA.start(1, 0.3), "location": filled(widths[-1], location)}
        effects: Params = {
            "mean": filled(shape, 0),
            "log_sd": filled(shape, -1),
            "scales": SUBJECT_SCALES.start(shape[1], 0.02),
        }
        effects["scales"]["own"]["mean"][-1] = 2 * math.log(0.5)  # the intercept's
        return params | ({"subjects": effects} if subjects else {})

    def activations(self, params: Params, X: Array, noise: Noise) -> list[Array]:
        """What each layer is given."""
        found = [X.reshape(len(X), *self.image) if self.image else X]
        for layer, own in zip(self.layers[:-1], params["layers"], strict=False):
            found.append(layer.activate(layer(own, found[-1], noise)))
        return found

    def __call__(self, params: Params, X: Array, subjects: Array, noise: Noise) -> Array:
        """The linear predictors. A subject of -1 is a new one."""
        top = self.activations(params, X, noise)[-1]
        eta = self.layers[-1](params["layers"][-1], top, noise) + params["location"]
        if "subjects" not in params:
            return eta
        effects, known, count = params["subjects"], subjects[:, None] >= 0, top.shape[1] + 1
        drawn = known * effects["mean"][subjects] + jnp.exp(known * effects["log_sd"][subjects]) * noise(count)
        drawn *= SUBJECT_SCALES.draw(effects["scales"], noise(count), noise)
        return eta + jnp.sum(top * drawn[:, :-1], axis=1, keepdims=True) + drawn[:, -1:]

    def log_likelihood(self, params: Params, rows: Rows, noise: Noise) -> Array:
        return self.likelihood(rows.y, self(params, rows.X, rows.subjects, noise), params["sigma"])

    def divergence(self, params: Params) -> Array:
        total = SIGMA.divergence(params["sigma"])
        for layer, own in zip(self.layers, params["layers"], strict=True):
            total += layer.divergence(own)
        if effects := params.get("subjects"):
            total += divergences.from_standard_normal(effects["mean"], effects["log_sd"]).sum()
            total += SUBJECT_SCALES.divergence(effects["scales"])
        return total
