"""All coefficients at once, after moves of the shared scales in which they are all integrated out."""

import math

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gaussian import Iterative, Kernel, Wide
from hsstan.engines.gibbs.active import LARGEST_SET, choose_members, update_members
from hsstan.engines.gibbs.rows import augment
from hsstan.engines.gibbs.shared import log_hyperprior
from hsstan.engines.gibbs.target import GAUSSIAN, SCALES, SIGMA, SLAB, TAU, Chain, Target, Tuning
from hsstan.matrices import Centred


class Joint:
    def __init__(self, target: Target, X: Centred, kernel: type[Kernel]) -> None:
        self._target, self._X, self._kernel, self._level = target, X, kernel, -float(target.X.centre[-1])
        y, gaussian = target.y - target.offset, target.family == GAUSSIAN
        self._gaussian = kernel(X, self._level, y, target.counts) if gaussian else None
        self.directions = joint_directions(target) if kernel is not Iterative else np.empty((0, SCALES))

    def update(self, rng: np.random.Generator, chain: Chain, tuning: Tuning, steps: Floats) -> Floats:
        """Update ``chain`` in place. Returns 1 for each direction that it moved in, and else 0."""
        target, kernel = self._target, self._gaussian
        if kernel is None:
            weights, z = np.empty((2, len(target.y)))
            augment(rng, target, chain.eta, chain.log_scales, weights, z)
            kernel = self._kernel(self._X, self._level, z, weights)
        if isinstance(kernel, Wide) and len(target.local_law.quantiles):
            self._update_local_scales(rng, kernel, chain, tuning)
        accepted = self._update_shared_scales(rng, kernel, chain, steps)
        chain.eta[:] = self._X @ chain.beta[:-1] + self._level * chain.beta[-1]
        return accepted

    def _update_shared_scales(self, rng: np.random.Generator, kernel: Kernel, chain: Chain, steps: Floats) -> Floats:
        """Then draw the coefficients."""
        target = self._target
        given, first_tau = kernel.given(self._prior_sd(chain, chain.log_scales), target.shrunk), chain.log_scales[TAU]
        current, accepted = given(1.0, self._sigma(chain.log_scales)), np.zeros(len(steps))
        if not current.precise:  # the other steps work on residuals, and keep their accuracy
            return accepted
        density = current.log_evidence + log_hyperprior(target, chain.log_scales)
        for move, direction in enumerate(self.directions):
            new = chain.log_scales + steps[move] * rng.standard_normal() * direction
            if direction[TAU] == direction[SLAB] or not target.slab_df:
                proposed = given(math.exp(new[TAU] - first_tau), self._sigma(new))
            else:
                proposed = kernel.given(self._prior_sd(chain, new), target.shrunk)(1.0, self._sigma(new))
            new_density = proposed.log_evidence + log_hyperprior(target, new)
            if proposed.precise and new_density - density > -rng.standard_exponential():
                chain.log_scales[:], current, density, accepted[move] = new, proposed, new_density, 1
        if (beta := current.draw(rng)) is not None:
            chain.beta[:] = beta
        return accepted

    def _update_local_scales(self, rng: np.random.Generator, kernel: Wide, chain: Chain, tuning: Tuning) -> None:
        """Where thousands of small coefficients outweigh the noise, only integrating them out frees the large ones."""
        room = np.empty(LARGEST_SET, np.intp)
        size, cut = choose_members(rng, self._target, chain, tuning, room)
        if size:
            members, sd = room[:size], self._prior_sd(chain, chain.log_scales)
            gram, pull, precise = kernel.likelihood(members, sd, self._sigma(chain.log_scales))
            if precise:
                update_members(rng, self._target, chain, tuning, members, cut, gram, pull - gram @ chain.beta[members])

    def _prior_sd(self, chain: Chain, log_scales: Floats) -> Floats:
        scale = math.exp(log_scales[TAU]) * chain.local
        return np.where(self._target.shrunk, scale / np.hypot(1, scale * math.exp(-log_scales[SLAB])), chain.local)

    def _sigma(self, log_scales: Floats) -> float:
        """Latent weights have it in them already."""
        return math.exp(log_scales[SIGMA]) if self._gaussian else 1.0


def joint_directions(target: Target) -> Floats:
    """Moving tau with the slab multiplies every prior sd by one number, which is cheap. Any other move comes last."""
    directions, free_tau = [], len(target.global_law.quantiles) > 0
    if free_tau:
        directions.append([1.0, bool(target.slab_df), 0.0])
    if target.family == GAUSSIAN:
        directions.append([0.0, 0.0, 1.0] if free_tau else [1.0, bool(target.slab_df), 1.0])
    if target.slab_df:
        directions.append([1.0, 0.0, 0.0])
    return np.pad(np.reshape(directions, (-1, 3)), [(0, 0), (0, SCALES - 3)])
