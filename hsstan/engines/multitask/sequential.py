"""Update the sites of the latent vectors one feature at a time.

All at once they overshoot by about the size of a block of correlated features, and the evidence falls.
"""

import math

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import entry, leaf
from hsstan.engines.multitask.tilted import Grid, tilt

# Negative sites can leave a cavity improper, or nearly so, and the updates then cycle. The prior's variance is 1.
_WIDEST = 4.0


@entry
def sweep(
    grid: Grid,
    loadings: Floats,
    own: Floats,
    tau: float,
    cavities: Floats,
    inverses: Floats,
    sites: Floats,
    moments: Floats,
    found: Floats,
    damping: Floats,
) -> None:
    """``inverses`` has the covariances of the common factors, and ``sites`` the precisions, by (task, u or v)."""
    solved = np.empty((2, loadings.shape[1]))
    common, marginal, cavity = np.empty(2), np.empty(2), np.empty(2)
    for k in range(len(cavities)):
        for j in range(len(loadings)):
            for side in range(2):
                common[side] = _solve(inverses[k, side], loadings[j], solved[side])
                widened = 1 + own[j] * sites[k, side, j]
                marginal[side] = (own[j] + common[side] / widened) / widened
                cavity[side] = 1 / max(1 / marginal[side] - sites[k, side, j], 1 / _WIDEST)
            scale_squared = tau**2 * cavity[0] / cavity[1]
            log_mass, smallness = tilt(grid, cavities[k, j : j + 1], scale_squared, moments[k, j : j + 1])
            found[k, j, 0] = log_mass + math.log(cavity[0] * cavity[1] / (marginal[0] * marginal[1])) / 2
            found[k, j, 1] = smallness
            for side in range(2):
                old, matched = sites[k, side, j], cavity[side] * (smallness if side else 2 - smallness)
                new = sites[k, side, j] = old + damping[k] * (1 / matched - 1 / marginal[side])
                change = (new - old) / ((1 + own[j] * new) * (1 + own[j] * old))
                _subtract_outer(inverses[k, side], solved[side], change / (1 + change * common[side]))


@leaf
def _solve(inverse: Floats, vector: Floats, solved: Floats) -> float:
    form = 0.0
    for a in range(len(vector)):
        total = 0.0
        for b in range(len(vector)):
            total += inverse[a, b] * vector[b]
        solved[a] = total
        form += total * vector[a]
    return form


@leaf
def _subtract_outer(matrix: Floats, vector: Floats, factor: float) -> None:
    for a in range(len(vector)):
        weight = factor * vector[a]
        for b in range(len(vector)):
            matrix[a, b] -= weight * vector[b]
