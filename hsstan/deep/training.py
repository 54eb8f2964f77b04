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

from hsstan.arrays import Floats, Ints
from hsstan.deep.members import stacked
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


def train(
    network: Network,
    members: list[Params],
    rows: Rows,
    used: list[Ints],
    schedule: Schedule,
    rng: np.random.Generator,
    progress: Progress,
) -> Trained:
    """The members train side by side, each on the rows that ``used`` gives it."""
    carried, history = [(own, jax.jit(_OPTIMISER.init)(own)) for own in jax.device_put(members)], list[float]()
    total, batch, levelled = math.ceil(schedule.max_steps / ROUND), min(schedule.batch_size, len(rows.y)), False
    warm, cooling = min(_WARM_ROUNDS, total / 4), math.floor(total * (1 - _COOLING))
    needed = needed_by(lambda noise: network.log_likelihood(carried[0][0], rows, noise), batch)
    with progress.task(f"Training at temperature {schedule.temperature:g}", total, routine=True) as advance:
        while (done := len(history)) < total:
            times, parts = done + np.arange(ROUND) / ROUND, []
            rates = schedule.learning_rate * np.minimum((total - times) / (total - cooling), 1)
            weights = schedule.temperature * _FIRST_WEIGHT ** np.maximum(1 - times / warm, 0)
            for number, own in enumerate(used):
                # From NumPy, since JAX's generator would double the time to compile.
                pool = rng.standard_normal(_POOL * needed, np.float32)
                offsets = rng.integers((_POOL - 1) * needed, size=ROUND)
                steps = rng.choice(own, (ROUND, batch)), offsets, rates, weights / len(own)
                carried[number], fit, cost = _round(network, carried[number], rows, pool, steps)
                parts.append((fit, cost, len(own)))
            # They are read only now, since reading one waits for its member to finish.
            objectives = [float(fit) - schedule.temperature * float(cost) / n for fit, cost, n in parts]
            history.append(float(np.mean(objectives)))
            if not math.isfinite(history[-1]):
                raise SamplingError("Training overflowed. Give a lower learning_rate, and look for far outliers.")
            advance(1)
            if not levelled and warm + 2 * _WINDOW <= len(history) <= cooling:
                gain = np.mean(history[-_WINDOW:]) - np.mean(history[-2 * _WINDOW : -_WINDOW])
                if levelled := bool(gain * 1000 / (_WINDOW * ROUND) < schedule.tolerance):
                    cooling, total = len(history), min(math.ceil(len(history) / (1 - _COOLING)), total)
    return Trained(stacked([own for own, _ in carried]), np.array(history), levelled)


@functools.partial(jax.jit, static_argnums=0)
def _round(network: Network, carried: Any, rows: Rows, pool: Array, steps: Any) -> tuple[Any, Array, Array]:
    """Of one member. Also returns the means of a row's log likelihood, and of the divergence."""

    def step(carried: tuple[Params, Any], given: Any) -> tuple[tuple[Params, Any], Any]:
        (params, state), (chosen, offset, rate, weight) = carried, given
        some = Rows(*(values[chosen] for values in rows))
        normals = jax.lax.dynamic_slice(pool, (offset,), (len(pool) // _POOL,))

        def loss(params: Params) -> tuple[Array, tuple[Array, Array]]:
            fit = network.log_likelihood(params, some, Noise(normals, len(chosen))).mean()
            cost = network.divergence(params)
            return weight * cost - fit, (fit, cost)

        gradient, parts = jax.grad(loss, has_aux=True)(params)
        direction, state = _OPTIMISER.update(gradient, state)
        return (jax.tree.map(lambda value, change: value - rate * change, params, direction), state), parts

    carried, (fits, costs) = jax.lax.scan(step, carried, steps)
    return carried, jnp.mean(fits), jnp.mean(costs)
