"""The hidden units of each row by mean field, and the bound that this maximises. These run on JAX's default device.

Given its Polya-Gamma variable, a child's log likelihood is quadratic in its logit. With that variable at its best,
``log p(child) >= (child - 1/2) E logit - log(2 cosh(r / 2))``, where ``r^2 = E logit^2``.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import special

from hsstan.arrays import Floats
from hsstan.deep.belief.layers import Layer, Network, with_bias
from hsstan.deep.padding import padded

_ROWS = 256  # at a time
_COLD_STEPS, _FIRST_WEIGHT, _TEMPERED = 20, 0.1, 0.6  # the last is a share of the steps

States = list[Any]  # the probability of each unit in each row: the visible layer, the hidden ones, and an empty one


def _product(left: Any, right: Any) -> Array:
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)  # or else a GPU keeps three digits


def _second_moments(parents: Array) -> Array:
    """Of the parents and the bias's 1, flattened. A binary unit is its own square."""
    own = with_bias(parents)
    return (own[:, :, None] * jnp.where(jnp.eye(own.shape[1], dtype=bool), 1, own[:, None])).reshape(len(own), -1)


def _logit_moments(layer: Layer, parents: Array) -> tuple[Array, Array]:
    """The mean, and the root of the mean square."""
    mean = _product(with_bias(parents), layer.mean.T)
    square = mean**2 + _product(parents * (1 - parents), layer.mean[:, :-1].T ** 2)
    if layer.covariance is not None:
        square += _product(_second_moments(parents), layer.covariance.reshape(len(layer.mean), -1).T)
    return mean, jnp.sqrt(jnp.maximum(square, 1e-12))


def _polya_gamma_mean(size: Array) -> Array:
    return jnp.tanh(size / 2) / (2 * size)


def _updated(layer: Layer, children: Array, parents: Array, from_above: Array, weight: Array) -> Array:
    """One unit after another, in all rows at once."""
    (mean, size), weights, width = _logit_moments(layer, parents), layer.mean.T, parents.shape[1] + 1
    latent = _polya_gamma_mean(size)
    curvature = _product(latent, layer.mean**2)
    if layer.covariance is not None:
        doubt = _product(latent, layer.covariance.reshape(len(layer.mean), -1)).reshape(-1, width, width)

    def unit(k: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        own, residual = now
        logit = from_above[:, k] + _product(residual, weights[k]) + (own[:, k] - 0.5) * curvature[:, k]
        if layer.covariance is not None:
            logit += (own[:, k] - 0.5) * doubt[:, k, k] - (doubt[:, k] * own).sum(axis=1)
        new = special.expit(weight * logit)
        return own.at[:, k].set(new), residual - latent * (new - own[:, k])[:, None] * weights[k]

    return lax.fori_loop(0, width - 1, unit, (with_bias(parents), children - 0.5 - latent * mean))[0][:, :-1]


@jax.jit
def improve(network: Network, states: States, steps: int, first: float) -> tuple[States, list[Array], Array]:
    """Also returns the means of each layer's Polya-Gamma variables, and each row's bound.

    Logits are multiplied by a weight that rises from ``first`` to 1, which avoids many poor optima.
    """

    def step(number: Array, states: States) -> States:
        states, weight = list(states), first ** jnp.maximum(1 - number / (_TEMPERED * steps), 0)
        for at in range(1, len(network)):
            from_above = _product(with_bias(states[at + 1]), network[at].mean.T)
            states[at] = _updated(network[at - 1], states[at - 1], states[at], from_above, weight)
        return states

    states, latents = lax.fori_loop(0, steps, step, states), []
    bound = sum((special.entr(own) + special.entr(1 - own)).sum(axis=1) for own in states[1:])
    for layer, children, parents in zip(network, states, states[1:], strict=False):
        mean, size = _logit_moments(layer, parents)
        bound += ((children - 0.5) * mean - jnp.logaddexp(size / 2, -size / 2)).sum(axis=1)
        latents.append(_polya_gamma_mean(size))
    return states, latents, jnp.asarray(bound)


@jax.jit
def add_evidence(sums: Any, states: States, latents: list[Array], count: int) -> list[tuple[Array, Array]]:
    """To each layer's sums, add the linear and quadratic terms in its weights of the leading ``count`` rows."""
    real = jnp.arange(_ROWS)[:, None] < count
    return [
        (
            linear + _product((real * (children - 0.5)).T, with_bias(parents)),
            quadratic + _product((real * latent).T, _second_moments(parents)).reshape(quadratic.shape),
        )
        for (linear, quadratic), children, parents, latent in zip(sums, states, states[1:], latents, strict=False)
    ]


def on_device(arrays: Any) -> Any:
    return jax.device_put(jax.tree.map(lambda own: np.asarray(own, np.float32), arrays))


def padded_blocks(states: Sequence[np.ndarray]) -> Iterator[tuple[slice, States]]:
    return ((rows, on_device(block)) for rows, block in padded(states, _ROWS))


def infer(network: Network, visible: np.ndarray) -> tuple[list[Floats], Floats]:
    """Each hidden layer's probabilities, which start from the prior's; and each row's bound."""
    n, prior = len(visible), [np.empty(0)]
    for layer in network[:0:-1]:
        prior.insert(0, 0.5 + 0.5 * np.tanh(0.5 * layer.mean @ np.append(prior[0], 1)))
    hidden, bounds, network = [np.tile(own, (n, 1)) for own in prior], np.empty(n), on_device(network)
    for part, block in padded_blocks([visible, *hidden]):
        states, _, bound = improve(network, block, _COLD_STEPS, _FIRST_WEIGHT)
        for whole, own in zip([*hidden, bounds], [*states[1:], bound], strict=True):
            whole[part] = np.asarray(own)[: part.stop - part.start]
    return hidden[:-1], bounds
