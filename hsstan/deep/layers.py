"""Dense and convolutional layers. A weight is a standard normal times the scale of its group."""

import math
from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hsstan.deep.noise import Noise
from hsstan.deep.scales import Fixed, Params, Scales
from hsstan.deep.weights import Weights, affine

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
        params = {"mean": mean.astype(np.float32), "scales": self.scales.start(count, scale)}
        return params | self.weights.start(rows, units)

    def taken(self, params: Params, values: Array) -> Array:
        """The last axis has what a unit weighs. XLA's own convolution is far slower than this inside a CPU's loop."""
        values = values if self.window else values.reshape(len(values), math.prod(values.shape[1:]))
        values = values[..., params["inputs"]] if "inputs" in params else values
        if not self.window:
            return values
        height, width = (side - self.window + 1 for side in values.shape[1:3])
        shifts = np.ndindex(self.window, self.window)
        return jnp.concatenate([values[:, i : i + height, j : j + width] for i, j in shifts], axis=-1)

    def __call__(self, params: Params, values: Array, noise: Noise) -> Array:
        """The pre-activations."""
        normal = noise(len(params["scales"]["own"]["mean"]))
        scales = self.scales.draw(params["scales"], normal, noise)
        scales = scales[:, None, None] if self.window else scales
        values = self.taken(params, values) * (scales if self.groups == "inputs" else 1)
        found = affine(values, params["mean"]) + self.weights.spread(params, values, normal, noise)
        return found if self.groups == "inputs" else found * scales

    def activate(self, values: Array) -> Array:
        if self.window:
            n, height, width, channels = values.shape
            cropped = values[:, : height - height % POOL, : width - width % POOL]
            values = cropped.reshape(n, height // POOL, POOL, width // POOL, POOL, channels).max(axis=(2, 4))
        return jax.nn.relu(values)

    def divergence(self, params: Params) -> Array:
        return self.scales.divergence(params["scales"]) + self.weights.divergence(params)
