"""What a posterior says of rows. Each of its networks infers their units for itself, since units can trade places."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from hsstan.arrays import Floats, blocks
from hsstan.deep.belief.layers import Network, log_probability, logits
from hsstan.deep.belief.meanfield import infer

_DRAWS = 200
_DEFENCE = 0.01  # the least chance that a proposal gives either state of a unit


def hidden_probabilities(networks: Sequence[Network], visible: np.ndarray) -> list[Floats]:
    totals = infer(networks[0], visible)[0]
    for network in networks[1:]:
        totals = [total + own for total, own in zip(totals, infer(network, visible)[0], strict=True)]
    return [total / len(networks) for total in totals]


def log_bound(networks: Sequence[Network], visible: np.ndarray) -> Floats:
    return np.logaddexp.reduce([infer(network, visible)[1] for network in networks]) - math.log(len(networks))


def _weight_draws(rng: np.random.Generator, network: Network, count: int) -> Iterator[tuple[Floats, ...]]:
    for part in blocks(count, network[0].mean.size, at_least=50):
        yield from zip(*(layer.draw(rng, part.stop - part.start) for layer in network), strict=True)


def log_estimate(rng: np.random.Generator, networks: Sequence[Network], visible: np.ndarray, draws: int) -> Floats:
    """By importance sampling from mean field. All rows share their random numbers, so none depends on the others."""
    each, total = math.ceil(draws / len(networks)), np.full(len(visible), -np.inf)
    for network in networks:
        proposals = [own.clip(_DEFENCE, 1 - _DEFENCE) for own in infer(network, visible)[0]]
        for weights in _weight_draws(rng, network, each):
            hidden: list[np.ndarray] = [1.0 * (rng.random(own.shape[1]) < own) for own in proposals]
            states: list[np.ndarray] = [visible, *hidden, np.empty((len(visible), 0))]
            joint = [log_probability(states[at], logits(own, states[at + 1])) for at, own in enumerate(weights)]
            proposed = [log_probability(hidden[at], special.logit(own)) for at, own in enumerate(proposals)]
            total = np.logaddexp(total, np.sum(joint, axis=0) - np.sum(proposed, axis=0))
    return total - math.log(each * len(networks))


def reconstructions(
    rng: np.random.Generator, networks: Sequence[Network], visible: np.ndarray
) -> Iterator[tuple[slice, Floats]]:
    """A block of rows, and draws of each cell's probability with the axes (draw, row, column)."""
    each = math.ceil(_DRAWS / len(networks))
    weights = np.concatenate([network[0].draw(rng, each) for network in networks])
    thresholds = rng.random((len(weights), 1, weights.shape[2] - 1))
    for outer in blocks(len(visible), len(networks) * weights.shape[2], at_least=256):
        hidden = np.array([infer(network, visible[outer])[0][0] for network in networks])
        for part in blocks(hidden.shape[1], len(weights) * visible.shape[1], at_least=16):
            states = 1.0 * (thresholds < hidden[:, part].repeat(each, axis=0))
            draws = special.expit(states @ weights[..., :-1].swapaxes(1, 2) + weights[:, None, :, -1])
            yield slice(outer.start + part.start, outer.start + part.stop), draws


def generate(rng: np.random.Generator, networks: Sequence[Network], n: int) -> np.ndarray:
    """From the top down, with up to ``_DRAWS`` draws of the weights."""
    rows, owners = np.empty((n, len(networks[0][0].mean)), np.int8), rng.integers(len(networks), size=n)
    for number in np.unique(owners):
        own = np.flatnonzero(owners == number)
        count = min(len(own), math.ceil(_DRAWS / len(networks)))
        for first, weights in enumerate(_weight_draws(rng, networks[number], count)):
            states: np.ndarray = np.empty((len(own[first::count]), 0))
            for layer in weights[::-1]:
                states = 1.0 * (rng.logistic(size=(len(states), len(layer))) < logits(layer, states))
            rows[own[first::count]] = states
    return rows
