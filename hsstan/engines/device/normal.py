"""Update the coefficients and their scales under a normal likelihood. Nothing here looks at a row."""

from typing import NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import linalg, special

from hsstan.arrays import Floats
from hsstan.engines.device.prior import Hierarchy, Scales, log_half_cauchy

Tree = TypeVar("Tree")
_TURNS = 8
_LOG_STEPS = (-3.0, 0.5)  # each proposal draws its step size from this range, so none needs tuning


class Quadratic(NamedTuple):
    """The log likelihood ``linear' theta - theta' precision theta / 2``.

    ``precision + slack slack'`` is the diagonal matrix ``ceiling``.
    """

    linear: Array
    precision: Array
    ceiling: Array
    slack: Array

    @classmethod
    def about(cls, theta: Floats, gradient: Floats, precision: Floats) -> Self:
        """Rounding may have left ``precision`` slightly indefinite."""
        unit = np.sqrt(np.maximum(precision.diagonal(), 1e-300))
        values, vectors = np.linalg.eigh(precision / unit / unit[:, None])
        values, vectors = np.maximum(values, 1e-12), unit[:, None] * vectors
        precision, slack = (vectors * values) @ vectors.T, vectors * np.sqrt(values[-1] - values)
        return cls(*map(jnp.asarray, (gradient + precision @ theta, precision, values[-1] * unit**2, slack)))

    def change(self, old: Array, new: Array) -> Array:
        return (new - old) @ (self.linear - 0.5 * self.precision @ (old + new))


def choose(condition: Array, chosen: Tree, otherwise: Tree) -> Tree:
    return jax.tree.map(lambda first, second: jnp.where(condition, first, second), chosen, otherwise)


def update(key: Array, prior: Hierarchy, likelihood: Quadratic, theta: Array, scales: Scales) -> tuple[Array, Scales]:
    """Turns of every scale, a joint draw of the coefficients, and as many turns again.

    Each step is reversible and their order reads the same backwards, so the whole can serve as a Metropolis proposal.
    """
    uniforms = jax.random.uniform(key, (2, _TURNS, 12, max(len(theta), 2)), minval=1e-300)
    normals = special.ndtri(uniforms[:, :, :3, : len(theta)])

    def turn(now: tuple[Array, Scales], noise: tuple[Array, Array]) -> tuple[tuple[Array, Scales], None]:
        return _turn(prior, likelihood, *now, *noise), None

    def half(now: tuple[Array, Scales], side: Array) -> tuple[tuple[Array, Scales], None]:
        theta, scales = lax.scan(turn, now, (normals[side, :, :2], uniforms[side, :, 3:]))[0]
        noise = normals[0, 0, 2]
        theta = lax.cond(side == 0, lambda: _joint(likelihood, prior.variances(scales), noise), lambda: theta)
        return (theta, scales), None

    return lax.scan(half, (theta, scales), jnp.arange(2))[0]


def _joint(likelihood: Quadratic, variances: Array, noise: Array) -> Array:
    sd = jnp.sqrt(variances)  # in these units a variance may vanish
    root = lax.linalg.cholesky(jnp.eye(len(sd)) + sd[:, None] * likelihood.precision * sd, symmetrize_input=False)
    half = linalg.solve_triangular(root, sd * likelihood.linear, lower=True)
    return sd * linalg.solve_triangular(root, half + noise, lower=True, trans="T")


def _turn(
    prior: Hierarchy, likelihood: Quadratic, theta: Array, scales: Scales, normals: Array, uniforms: Array
) -> tuple[Array, Scales]:
    """Made-up rows complete the design to an orthogonal one, given whose responses the coefficients are independent.

    So all the scales move at once, with the coefficients integrated out.
    """
    size, ceiling, slack = len(theta), likelihood.ceiling, likelihood.slack
    linear = likelihood.linear + slack @ (theta @ slack + normals[0])
    squared_score = linear**2 / ceiling
    suggested = 0.5 * jnp.log((1 + squared_score) / ceiling)

    def log_evidence(scales: Scales) -> Array:
        inflation = 1 + ceiling * prior.variances(scales)
        return -0.5 * (jnp.log(inflation) + squared_score / inflation)

    def move_locals(scales: Scales, uniforms: Array) -> Scales:
        """Each is proposed afresh: near the size that its prior favours, or else the size that its data do."""
        typical, (source, quantile, threshold) = prior.typical_local(scales), uniforms[:, :size]

        def log_weight(local: Array) -> Array:
            proposal = jnp.logaddexp(log_half_cauchy(local - typical), log_half_cauchy(local - suggested))
            own = scales._replace(local=local)
            return log_evidence(own) + prior.log_local(own) - proposal

        proposed = jnp.where(source < 0.5, typical, suggested) + jnp.log(jnp.tan(0.5 * jnp.pi * quantile))
        accepted = jnp.log(threshold) < log_weight(proposed) - log_weight(scales.local)
        return scales._replace(local=jnp.where(accepted, proposed, scales.local))

    def move_shared(scales: Scales) -> Scales:
        (threshold, _), sizes, directions = uniforms[6:, :2]
        steps = jnp.exp(_LOG_STEPS[0] + (_LOG_STEPS[1] - _LOG_STEPS[0]) * sizes)
        proposed = prior.moved(scales, steps * (4 * directions - 2))
        gain = (log_evidence(proposed) - log_evidence(scales)).sum()
        gain += prior.log_shared(proposed) - prior.log_shared(scales)
        return choose(jnp.log(threshold) < gain, proposed, scales)

    scales = move_locals(move_shared(move_locals(scales, uniforms[:3])), uniforms[3:6])
    variances = 1 / (ceiling + 1 / prior.variances(scales))
    return variances * linear + jnp.sqrt(variances) * normals[1], scales
