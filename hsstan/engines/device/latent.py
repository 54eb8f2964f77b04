"""Truncated normal draws with no rejection, so that every row takes the same time."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy import special

_FAR = 5.0  # the normal tail underflows single precision at 13


def _hazard(x: Array) -> Array:
    """The normal density over its tail, by Laplace's continued fraction. It has seven digits from 5 on."""
    fraction = x
    for depth in range(8, 0, -1):
        fraction = x + depth / fraction
    return fraction


def normal_above(uniform: Array, cut: Array) -> Array:
    """The standard normal value beyond ``cut`` that this share of such values exceeds, for shares in [0, 1)."""
    share = uniform + np.finfo(uniform.dtype).eps / 2  # the middle of its cell, and so never 0
    near = -special.ndtri(share * special.ndtr(-jnp.minimum(cut, _FAR)))
    # Further out, solve log tail(x) = log tail(cut) + log share. Each step gains a factor of x^2.
    start = jnp.maximum(cut, _FAR)
    far, fall, hazard = start, -jnp.log(share), _hazard(start)
    for _ in range(5):
        excess = 2 * (fall + jnp.log(hazard / _hazard(far)))
        far = start + excess / (start + jnp.sqrt(start**2 + excess))
    return jnp.maximum(jnp.where(cut < _FAR, near, far), cut)
