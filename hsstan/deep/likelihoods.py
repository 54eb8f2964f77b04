"""The families' log likelihoods in JAX, for training. Constants are left out."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from hsstan.deep.divergences import log_mean
from hsstan.deep.scales import HalfCauchy, Params

NAMES = ("gaussian", "quantile", "bernoulli", "categorical", "poisson")
SIGMA = HalfCauchy(1.0)


@dataclass(frozen=True)
class Likelihood:
    name: str  # as engines know it
    quantile: float = 0.5

    def __call__(self, y: Array, eta: Array, sigma: Params) -> Array:
        """For each row, and expected over the posterior of sigma."""
        mean, log_sd = sigma["own"]["mean"], sigma["own"]["log_sd"]
        if self.name == "categorical":
            return jnp.sum(jax.nn.log_softmax(eta) * jax.nn.one_hot(y.astype(int), eta.shape[1]), axis=1)
        eta = eta[:, 0]
        match self.name:
            case "gaussian":
                return -(mean + (y - eta) ** 2 * jnp.exp(log_mean(-mean, log_sd))) / 2
            case "quantile":
                loss = (y - eta) * (self.quantile - (y < eta))
                return -mean / 2 - loss * jnp.exp(log_mean(-mean / 2, log_sd - jnp.log(2)))
            case "bernoulli":
                return jax.nn.log_sigmoid((2 * y - 1) * eta)
            case "bernoulli_probit":
                return jax.scipy.special.log_ndtr((2 * y - 1) * eta)
            case "hinge":
                return -2 * jax.nn.relu(1 - (2 * y - 1) * eta)
        # Beyond any count, the exponential goes on as a line, so that an early wild draw does not overflow.
        return y * eta - jnp.exp(eta.clip(max=25)) * (1 + jax.nn.relu(eta - 25))
