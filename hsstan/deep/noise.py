"""The standard normal draws of one pass through a network."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array


@dataclass
class Noise:
    """Cuts them from one vector, in turn. With no vector they are zero.

    In training each row has its own. In prediction all rows share them, so a row's answer does not depend on the rest.
    """

    pool: Array | None = None
    rows: int = 1
    used: int = 0

    def __call__(self, *shape: int) -> Array:
        start, self.used = self.used, self.used + self.rows * math.prod(shape)
        return jnp.zeros((1, *shape)) if self.pool is None else self.pool[start : self.used].reshape(self.rows, *shape)


def needed_by(function: Callable[[Noise], Array], rows: int) -> int:
    noise = Noise(rows=rows)
    jax.eval_shape(lambda: function(noise))
    return noise.used
