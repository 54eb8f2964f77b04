"""Mean-field variational Bayes, by coordinate ascent."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.deep.belief.layers import Layer, Network, prior_precisions
from hsstan.deep.belief.meanfield import add_evidence, improve, on_device, padded_blocks

_STEPS = 2  # of the hidden units, for each of the weights


class Scales(NamedTuple):
    """Expectations under ``W ~ normal(0, variance zeta)``, where each of zeta, xi, phi and omega is gamma(1/2) with
    the next as its rate. That is a horseshoe with a global scale for each parent."""

    precision: Floats  # 1 / zeta
    xi: Floats
    phi: Floats
    omega: float

    @classmethod
    def initial(cls, children: int, parents: int) -> Self:
        return cls(np.ones((children, parents)), np.ones((children, parents)), np.ones(parents), 1.0)

    def given(self, squares: Floats) -> Self:
        """``squares`` is the weights' second moments. Zeta is generalised inverse Gaussian, of order 0."""
        (children, parents), rate = squares.shape, 2 * self.xi
        argument, typical = np.sqrt(rate * squares), np.sqrt(squares / rate)
        ratio = special.k1e(argument) / special.k0e(argument)
        xi = 1 / (typical * ratio + self.phi)
        phi = 0.5 * (children + 1) / (self.omega + xi.sum(axis=0))
        return type(self)(ratio / typical, xi, phi, 0.5 * (parents + 1) / (1 + phi.sum()))


class Variational:
    """``states`` has the probabilities of each layer's units, from the visible one up."""

    def __init__(self, states: Sequence[np.ndarray], start: Network) -> None:
        self.states = [*states, np.empty((len(states[0]), 0))]
        self._scales = [Scales.initial(*layer.mean[:, :-1].shape) for layer in start]
        self.network = tuple(Layer(own.mean, 0 * prior_precisions(own.mean[:, :-1])) for own in start)
        self.step(0)

    def step(self, unit_steps: int = _STEPS) -> None:
        network = on_device(self.network)
        sums = [(0 * layer.mean, 0 * layer.covariance) for layer in network]
        for part, block in padded_blocks(self.states):
            (states, latents, _), count = improve(network, block, unit_steps, 1.0), part.stop - part.start
            sums = add_evidence(sums, states, latents, count)
            for whole, own in zip(self.states[1:], states[1:], strict=True):
                whole[part] = np.asarray(own)[:count]
        layers = []
        for at, (linear, quadratic) in enumerate(sums):
            covariance = np.linalg.inv(np.asarray(quadratic, float) + prior_precisions(self._scales[at].precision))
            layers.append(Layer(mean := np.matvec(covariance, np.asarray(linear, float)), covariance))
            self._scales[at] = self._scales[at].given((mean**2 + covariance.diagonal(0, 1, 2))[:, :-1])
        self.network = tuple(layers)
