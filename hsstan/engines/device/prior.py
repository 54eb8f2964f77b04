"""The prior of the intercept and all coefficients, each of which is normal given a scale of its own."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from hsstan.engines.problem import Problem

_INTERCEPT_DF = 3.0


class Scales(NamedTuple):
    """As logarithms."""

    local: Array  # tau lambda where shrunk, and for the intercept what makes it Student-t. Free terms ignore theirs.
    shared: Array  # tau and the slab


def log_half_cauchy(u: Array) -> Array:
    """The density of the logarithm of a half-Cauchy(1) variable, up to a constant."""
    return -jnp.logaddexp(u, -u)


def _log_root_inverse_gamma(u: Array, df: Array | float) -> Array:
    """The same for the scale that makes a normal Student-t."""
    return -df * (u + 0.5 * jnp.exp(-2 * u))


class Hierarchy(NamedTuple):
    shrunk: Array
    free: Array
    log_units: Array  # the scales of the priors of tau and the slab
    learned: Array  # for each of those two, 1 if it is a parameter and else 0. No slab is then no bound.
    slab_df: Array
    log_intercept_scale: Array
    free_variance: Array

    @classmethod
    def of(cls, problem: Problem) -> Self:
        slab_scale, slab_df = problem.prior.slab or (1.0, 1.0)
        values = (
            np.append(False, ~problem.free),
            np.append(False, problem.free),
            np.log([problem.global_scale, slab_scale]),
            np.array([name in problem.scale_names for name in ("tau", "slab")], float),
            *np.array([slab_df, np.log(problem.base.intercept_scale), problem.base.free_scale**2], float),
        )
        return cls(*map(jnp.asarray, values))

    def variances(self, scales: Scales) -> Array:
        bound = self.shrunk * self.learned[1] * jnp.exp(-2 * scales.shared[1])
        return jnp.where(self.free, self.free_variance, 1 / (jnp.exp(-2 * scales.local) + bound))

    def typical_local(self, scales: Scales) -> Array:
        return jnp.where(self.shrunk, scales.shared[0], self.log_intercept_scale)

    def log_local(self, scales: Scales) -> Array:
        """The density of each local scale, given the shared ones."""
        u = scales.local - self.typical_local(scales)
        return jnp.where(self.shrunk, log_half_cauchy(u), _log_root_inverse_gamma(u, _INTERCEPT_DF))

    def log_shared(self, scales: Scales) -> Array:
        tau, slab = scales.shared - self.log_units
        return log_half_cauchy(tau) + _log_root_inverse_gamma(slab, self.slab_df)

    def log_density(self, theta: Array, scales: Scales) -> Array:
        variances = self.variances(scales)
        each = self.log_local(scales) - 0.5 * (jnp.log(variances) + theta**2 / variances)
        return each.sum() + self.log_shared(scales)

    def moved(self, scales: Scales, shift: Array) -> Scales:
        """Shift the shared scales that are parameters, and keep each lambda."""
        shift = shift * self.learned
        return Scales(scales.local + self.shrunk * shift[0], scales.shared + shift)
