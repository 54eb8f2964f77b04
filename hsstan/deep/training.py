"""Doubly stochastic variational inference: Adam on minibatches and reparameterised draws."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from hsstan.arrays import Floats
from hsstan.deep.network import Network, Rows
from hsstan.deep.noise import Noise, needed_by
from hsstan.deep.scales import Params
from hsstan.errors import SamplingError
from hsstan.progress import Progress

ROUND = 250  # steps in one compiled call
_WARM_ROUNDS, _FIRST_WEIGHT = 4, 0.01  # the divergence is eased in, or units would be shut off before they learn
_WINDOW, _COOLING = 3, 0.3  # rounds that are compared, and the share of the steps in which the rate falls to zero
_POOL = 4  # passes' worth of normal draws in a round. Fresh ones for each step would take longer than the step.
_OPTIMISER = optax.flatten(optax.chain(optax.clip_by_global_norm(10.0), optax.scale_by_adam(b2=0.99)))


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    batch_size: int
    max_steps: int
    temperature: float
    tolerance: float


class Trained(NamedTuple):
    params: Params
    history: Floats  # by round: the objective for each row, as a mean over the members
    levelled: bool


def train(network: Network, params: Params, rows: Rows, schedule: Schedule, key: Array, progress: Progress) -> Trained:
    """The parameters have a first axis for the members, which train side by side."""
    state, history = jax.vmap(_OPTIMISER.init)(params), list[float]()
    total = math.ceil(schedule.max_steps / ROUND)
    warm, cooling = min(_WARM_ROUNDS, total / 4), math.floor(total * (1 - _COOLING))
    batch, levelled, members = min(schedule.batch_size, len(rows.y)), False, len(params["location"])
    with progress.task("Training", total, routine=True) as advance:
        while (done := len(history)) < total:
            times = done + np.arange(ROUND) / ROUND
            rates = schedule.learning_rate * np.minimum((total - times) / (total - cooling), 1)
            weights = schedule.temperature * _FIRST_WEIGHT ** np.maximum(1 - times / warm, 0)
            keys = jax.random.split(jax.random.fold_in(key, done), members)
            params, state, fit, cost = _round(network, batch, params, state, keys, rows, rates, weights)
            history.append(float(np.mean(fit) - schedule.temperature * np.mean(cost)))
            if not math.isfinite(history[-1]):
                raise SamplingError("Training overflowed. Give a lower learning_rate, and look for far outliers.")
            advance(1)
            if not levelled and warm + 2 * _WINDOW <= len(history) <= cooling:
                gain = np.mean(history[-_WINDOW:]) - np.mean(history[-2 * _WINDOW : -_WINDOW])
                if levelled := bool(gain * 1000 / (_WINDOW * ROUND) < schedule.tolerance):
                    cooling, total = len(history), min(math.ceil(len(history) / (1 - _COOLING)), total)
    return Trained(params, np.array(history), levelled)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _round(
    network: Network, batch: int, params: Params, state: Any, keys: Array, rows: Rows, rates: Array, weights: Array
) -> Any:
    return jax.lax.map(
        lambda own: _steps(network, batch, own[0], own[1], own[2], rows, rates, weights), (params, state, keys)
    )


def _steps(
    network: Network, batch: int, params: Params, state: Any, key: Array, rows: Rows, rates: Array, weights: Array
) -> tuple[Params, Any, Array, Array]:
    """Of one member. Also returns the means of the log likelihood and the divergence, for each row."""
    n, keys = len(rows.y), jax.random.split(key, 3)
    needed = needed_by(lambda noise: network.log_likelihood(params, rows, noise), batch)
    pool = jax.random.normal(keys[0], (_POOL * needed,))
    offsets = jax.random.randint(keys[1], (ROUND,), 0, (_POOL - 1) * needed)
    batches = jax.random.randint(keys[2], (ROUND, batch), 0, n)

    def step(carried: tuple[Params, Any], given: Any) -> tuple[tuple[Params, Any], Any]:
        (params, state), (chosen, offset, rate, weight) = carried, given
        some = Rows(*(values[chosen] for values in rows)) if batch < n else rows
        normals = jax.lax.dynamic_slice(pool, (offset,), (needed,))

        def loss(params: Params) -> tuple[Array, tuple[Array, Array]]:
            fit, cost = (
                network.log_likelihood(params, some, Noise(normals, batch)).mean(),
                network.divergence(params) / n,
            )
            return weight * cost - fit, (fit, cost)

        gradient, parts = jax.grad(loss, has_aux=True)(params)
        direction, state = _OPTIMISER.update(gradient, state)
        return (jax.tree.map(lambda value, change: value - rate * change, params, direction), state), parts

    (params, state), (fits, costs) = jax.lax.scan(step, (params, state), (batches, offsets, rates, weights))
    return params, state, jnp.mean(fits), jnp.mean(costs)
