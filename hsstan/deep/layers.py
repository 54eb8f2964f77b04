"""Dense and convolutional layers. A weight is a standard normal times the scale of its group."""

import math
from dataclasses import dataclass
from typing import Literal

import jax
import numpy as np
from jax import Array

from hsstan.deep.noise import Noise
from hsstan.deep.scales import Fixed, Params, Scales
from hsstan.deep.weights import Weights

POOL = 2


@dataclass(frozen=True)
class Layer:
    """Its sizes are those of its parameters. After pruning these may list the ``inputs`` that it takes."""

    scales: Scales
    groups: Literal["units", "inputs", "layer"]  # what has a scale: the weights into a unit, out of an input, or all
    weights: Weights
    window: int = 0  # of a convolution, which is followed by max pooling

    @property
    def area(self) -> int:
        return (self.window or 1) ** 2

    def start(self, rng: np.random.Generator, inputs: int, units: int) -> Params:
        rows, count = inputs * self.area + 1, {"units": units, "inputs": inputs, "layer": 1}[self.groups]
        scale = math.sqrt(1 / rows)
        mean = rng.standard_normal((rows, units)) * (scale if isinstance(self.scales, Fixed) else 1)
        mean[-1] *= scale if self.groups == "inputs" else 1
        return {"mean": mean.astype(np.float32), "scales": self.scales.start(count, scale)} | self.weights.start(
            rows, units
        )

    def taken(self, params: Params, values: Array) -> Array:
        values = values if self.window else values.reshape(len(values), math.prod(values.shape[1:]))
        return values[..., params["inputs"]] if "inputs" in params else values

    def __call__(self, params: Params, values: Array, noise: Noise) -> Array:
        """The pre-activations."""
        normal = noise(len(params["scales"]["own"]["mean"]))
        scales = self.scales.draw(params["scales"], normal, noise)
        scales = scales[:, None, None] if self.window else scales
        values = self.taken(params, values) * (scales if self.groups == "inputs" else 1)
        found = self._product(values, params["mean"]) + self.weights.spread(
            params, values, self._product, normal, noise
        )
        return found if self.groups == "inputs" else found * scales

    def activate(self, values: Array) -> Array:
        if self.window:
            n, height, width, channels = values.shape
            cropped = values[:, : height - height % POOL, : width - width % POOL]
            values = cropped.reshape(n, height // POOL, POOL, width // POOL, POOL, channels).max(axis=(2, 4))
        return jax.nn.relu(values)

    def divergence(self, params: Params) -> Array:
        return self.scales.divergence(params["scales"]) + self.weights.divergence(params)

    def _product(self, values: Array, matrix: Array) -> Array:
        if not self.window:
            return values @ matrix[:-1] + matrix[-1]
        kernel = matrix[:-1].reshape(self.window, self.window, values.shape[-1], matrix.shape[1])
        return (
            jax.lax.conv_general_dilated(values, kernel, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
            + matrix[-1]
        )
