"""Closed-form KL divergences, entry by entry. LN(m, s) is the law of x where log x is normal(m, s)."""

import math

import jax.numpy as jnp
from jax import Array
from jax.nn import sigmoid, softplus
from jax.typing import ArrayLike


def _log_entropy(log_sd: Array) -> Array:
    return log_sd + math.log(2 * math.pi * math.e) / 2


def from_standard_normal(mean: Array, log_sd: Array) -> Array:
    return (mean**2 + jnp.exp(2 * log_sd) - 1) / 2 - log_sd


def log_mean(mean: Array, log_sd: Array) -> Array:
    """Of LN(mean, sd). With the mean negated, it is that of 1 / x."""
    return mean + jnp.exp(2 * log_sd) / 2


def from_gamma(mean: Array, log_sd: Array, shape: float, log_rate: ArrayLike) -> Array:
    """Of LN(mean, sd). With the mean negated, it is that from an inverse gamma whose scale is this rate."""
    expected = math.lgamma(shape) - shape * (log_rate + mean) + jnp.exp(log_rate + log_mean(mean, log_sd))
    return expected - _log_entropy(log_sd)


def from_half_cauchy(mean: Array, log_sd: Array, scale: float) -> Array:
    """Of LN(mean, sd) for the *square*, with the best inverse gamma for the auxiliary variable (Wand et al. 2011)."""
    log_rate = jnp.logaddexp(log_mean(-mean, log_sd), -2 * math.log(scale))
    return math.log(math.pi * scale) + mean / 2 + log_rate - _log_entropy(log_sd)


def from_log_uniform(log_alpha: Array) -> Array:
    """Of a normal whose variance is alpha times its squared mean, as fitted by Molchanov, Ashukha and Vetrov (2017)."""
    return 0.63576 * sigmoid(-1.87320 - 1.48695 * log_alpha) + softplus(-log_alpha) / 2
