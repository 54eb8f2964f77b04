"""The local scales given the coefficients. Fits do not store them, since they can be drawn again."""

import numpy as np
from scipy import special

from hsstan.arrays import Floats, Ints
from hsstan.priors.base import Prior
from hsstan.priors.tables import tabulate

_STEP = 0.1  # of the grid of log scales
_BELOW, _ABOVE = 16.0, 6.0  # its reach from the largest coefficient. A scale below it is as good as zero.


def draw_log_scales(
    rng: np.random.Generator, prior: Prior, beta: Floats, scale_of: Ints, log_tau: float, slab: float
) -> Floats:
    """``log(tau lambda_j)`` for each coefficient of one draw. ``scale_of`` numbers the local scales."""
    if prior.local_law is None or not len(beta):
        return np.full(len(beta), log_tau)
    sharing = np.bincount(scale_of)
    log_size = 0.5 * np.log(np.bincount(scale_of, beta**2) / sharing + 1e-200)
    grid = np.arange(log_size.max() - _BELOW, max(log_size.max(), log_tau) + _ABOVE, _STEP)
    edges = tabulate(prior.local_law).score_at(grid[1:] - _STEP / 2 - log_tau)
    log_masses = np.log(np.diff(special.ndtr(edges), prepend=0, append=1) + 1e-300)
    log_sds, cells = prior.log_sd(grid, slab), np.rint((log_size - grid[0]).clip(0) / _STEP).astype(int)
    drawn = np.empty(len(sharing))
    for count in np.unique(sharing):
        sizes, row = np.unique(cells[sharing == count], return_inverse=True)
        log_density = log_masses - count * (log_sds + 0.5 * np.exp(2 * (grid[sizes, None] - log_sds)))
        below = np.exp(log_density - log_density.max(axis=1, keepdims=True)).cumsum(axis=1)
        # Raising each row by its number lets one search serve them all.
        ladder = below / below[:, -1:] + np.arange(len(sizes))[:, None]
        drawn[sharing == count] = grid[np.searchsorted(ladder.ravel(), row + rng.random(len(row))) % len(grid)]
    return drawn[scale_of]
