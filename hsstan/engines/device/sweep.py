"""The sweeps of one chain, as one compiled program.

A sweep updates everything under a normal likelihood, which is one of two:

- That of Albert and Chib's latent responses. It always moves, but slowly where the classes are well separated.
- The surrogate, an expansion of the true likelihood. The move is then a proposal, which one pass over the rows
  accepts or rejects (Liu's surrogate transition). With many rows it is nearly always accepted, and forgets its start.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import special

from hsstan.engines.device.latent import normal_above
from hsstan.engines.device.normal import Quadratic, choose, update
from hsstan.engines.device.prior import Hierarchy, Scales
from hsstan.engines.device.rows import Rows


class Target(NamedTuple):
    """``theta`` has the intercept less ``location``, and then the coefficients."""

    rows: Rows
    signs: Array  # 1 for an event, and else -1
    location: Array
    prior: Hierarchy
    latent: Quadratic  # of which each use sets the linear term
    surrogate: Quadratic
    stretch: Array  # a step in the logarithm of the linear predictor's size


class Point(NamedTuple):
    theta: Array
    scales: Scales
    eta: Array
    log_likelihood: Array


class Schedule(NamedTuple):
    period: int  # one sweep in so many draws the latent responses, and the rest use the surrogate
    spacing: int  # sweeps a draw
    exact: bool = True  # False accepts every proposal, to reach the posterior's neighbourhood quickly


class Trace(NamedTuple):
    theta: Array
    variances: Array
    shared: Array
    accepted: Array  # proposals from the surrogate since the last draw


def _log_likelihood(target: Target, eta: Array) -> Array:
    return special.log_ndtr(target.signs * eta).sum(dtype=float)


@jax.jit
def point_at(target: Target, theta: Array, scales: Scales) -> Point:
    eta = target.rows.times(theta.at[0].add(target.location))
    return Point(theta, scales, eta, _log_likelihood(target, eta))


def stretched(key: Array, target: Target, point: Point) -> Point:
    """Multiply the linear predictor, and the scales with it. Latent responses hold this direction the hardest."""
    prior, (direction, threshold) = target.prior, jax.random.uniform(key, (2,))
    shift = target.stretch * (4 * direction - 2)
    factor, scales = jnp.exp(shift), prior.moved(point.scales, jnp.full(2, shift))
    theta = (factor * point.theta).at[0].add((factor - 1) * target.location)
    eta = point.eta * factor.astype(point.eta.dtype)
    proposed = Point(theta, scales, eta, _log_likelihood(target, eta))
    gain = prior.log_density(theta, scales) - prior.log_density(point.theta, point.scales) + len(theta) * shift
    return choose(jnp.log(threshold) < gain + proposed.log_likelihood - point.log_likelihood, proposed, point)


def _augmented(key: Array, target: Target, point: Point) -> tuple[Point, Quadratic]:
    stretch_key, latent_key = jax.random.split(key)
    point, signs = stretched(stretch_key, target, point), target.signs
    residuals = signs * normal_above(jax.random.uniform(latent_key, signs.shape, signs.dtype), -signs * point.eta)
    # X'z itself is far larger than its noise, and single precision would lose that.
    linear = target.latent.precision @ point.theta + target.rows.transposed_times(residuals)
    return point, target.latent._replace(linear=linear)


def _sweep(key: Array, target: Target, point: Point, augments: Array, exact: bool) -> tuple[Point, Array]:
    keys = jax.random.split(key, 3)
    point, likelihood = lax.cond(
        augments, lambda: _augmented(keys[0], target, point), lambda: (point, target.surrogate)
    )
    proposed = point_at(target, *update(keys[1], target.prior, likelihood, point.theta, point.scales))
    gain = proposed.log_likelihood - point.log_likelihood - target.surrogate.change(point.theta, proposed.theta)
    accepted = ~augments & (jnp.log(jax.random.uniform(keys[2])) < jnp.where(exact, gain, 0))
    return choose(augments | accepted, proposed, point), accepted


@functools.partial(jax.jit, static_argnames="room")
def run_sweeps(
    seed: int, target: Target, point: Point, schedule: Schedule, first: int, draws: int, *, room: int
) -> tuple[Point, Trace]:
    """Fill the leading ``draws`` rows of a trace with ``room`` for more. ``first`` counts the chain's sweeps so far."""
    key, size = jax.random.key(seed, impl="threefry2x32"), len(point.theta)

    def sweep(number: Array, now: tuple[Point, Trace]) -> tuple[Point, Trace]:
        (point, trace), draw = now, number // schedule.spacing
        augments = (first + number + 1) % schedule.period == 0
        point, accepted = _sweep(jax.random.fold_in(key, number), target, point, augments, schedule.exact)
        variances = target.prior.variances(point.scales)
        row = Trace(point.theta, variances, point.scales.shared, trace.accepted[draw] + accepted)
        return point, jax.tree.map(lambda rows, own: rows.at[draw].set(own), trace, row)

    empty = Trace(*(jnp.zeros((room, *shape)) for shape in ((size,), (size,), (2,), ())))
    return lax.fori_loop(0, draws * schedule.spacing, sweep, (point, empty))
