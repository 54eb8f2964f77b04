"""The Polya-Gamma Gibbs sampler, on the CPU."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hsstan.arrays import Floats, blocks
from hsstan.deep.belief.kernels import draw_latents, draw_units
from hsstan.deep.belief.layers import Layer, Network, logits, prior_precisions, with_bias


class Scales(NamedTuple):
    """Of the hierarchy that ``variational.Scales`` describes."""

    zeta: Floats
    phi: Floats

    def given(self, rng: np.random.Generator, weights: Floats) -> Self:
        """Given phi, the root of zeta is half-Cauchy. Its inverse gamma mixture spares a slow draw of a Bessel law."""
        children, parents = shape = weights.shape
        mixing = rng.standard_exponential(shape) / (1 / self.zeta + 1 / self.phi)
        zeta = (mixing + weights**2 / 2) / rng.standard_exponential(shape)
        xi = rng.standard_exponential(shape) / (zeta + self.phi)
        omega = rng.standard_gamma((parents + 1) / 2) / (1 + self.phi.sum())
        return type(self)(zeta, rng.standard_gamma((children + 1) / 2, parents) / (omega + xi.sum(axis=0)))


class Gibbs:
    """``states`` has each layer's units, from the visible one up. The hidden ones may start as probabilities."""

    def __init__(self, states: Sequence[np.ndarray], start: Network, rng: np.random.Generator) -> None:
        hidden = [1.0 * (rng.random(own.shape) < own) for own in states[1:]]
        self.states, self.network, self._rng = [states[0], *hidden, np.empty((len(states[0]), 0))], start, rng
        self.scales = [Scales(np.ones_like(own.mean[:, :-1]), np.ones_like(own.mean[0, :-1])) for own in start]
        self.step(move_units=False)

    def step(self, *, move_units: bool = True) -> None:
        self.network = tuple(Layer(self._updated(at, move_units)) for at in range(len(self.network)))

    def _updated(self, at: int, move_units: bool) -> Floats:
        """A layer's latent variables, its parents, its weights and their scales.

        The latent variables above are integrated out here, and are drawn afresh before their next use.
        """
        rng, weights, n = self._rng, self.network[at].mean, len(self.states[0])
        linear, precision = np.zeros_like(weights), prior_precisions(1 / self.scales[at].zeta)
        by_parent = np.ascontiguousarray(weights[:, :-1].T)
        for part in blocks(n, len(weights) + weights.shape[1] ** 2, at_least=128):
            centred, parents = self.states[at][part] - 0.5, self.states[at + 1][part]
            own, latents = logits(weights, parents), np.empty(centred.shape)
            draw_latents(rng, own, latents)
            if move_units and parents.size:
                from_above = logits(self.network[at + 1].mean, self.states[at + 2][part])
                noisy = from_above + rng.logistic(size=parents.shape)
                draw_units(by_parent, latents, centred - latents * own, noisy, parents)
            parents = with_bias(parents)
            linear += centred.T @ parents
            pairs = (parents[:, :, None] * parents[:, None]).reshape(len(parents), -1)
            precision += (latents.T @ pairs).reshape(precision.shape)
        noise = np.matvec(np.linalg.cholesky(precision), rng.standard_normal(weights.shape))
        weights = np.linalg.solve(precision, (linear + noise)[..., None])[..., 0]
        self.scales[at] = self.scales[at].given(rng, weights[:, :-1])
        return weights
