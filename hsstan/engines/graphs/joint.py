"""Hamiltonian Monte Carlo on many entries of the precision at once, given their scales.

Where some sum of the columns hardly varies, each column of the precision pins the others, and updating them in turn
would take thousands of sweeps. This costs the cube of the number of entries, so it runs only then.
"""

import math

import numpy as np
from scipy import linalg

from hsstan.arrays import Floats
from hsstan.engines.gibbs.target import TAU
from hsstan.engines.graphs.target import Chain

ACCEPTANCE = 0.75
_MOST_ENTRIES = 700  # off the diagonal: those with the widest priors
_RESOLVED = 4.0  # squared standard errors, below which a prior and not the other entries holds an entry
_LENGTH, _MOST_STEPS = 1.5, 16  # of a trajectory, in posterior sds


def move_jointly(rng: np.random.Generator, rows: float, S: Floats, chain: Chain, typical: Floats, step: float) -> float:
    """Update the precision in place, and return the chance that it had to move. ``typical`` is near its inverse."""
    Omega, q, sd = chain.edges.values, len(S), np.sqrt(np.diag(typical))
    (i, j), variances = np.triu_indices(q, 1), (math.exp(chain.edges.log_scales[TAU]) * chain.edges.local) ** 2
    loads = rows * variances[i, j] * (sd[i] * sd[j]) ** 2
    widest = np.argsort(-loads, kind="stable")[: min(np.count_nonzero(loads > _RESOLVED), _MOST_ENTRIES)]
    i, j = np.append(np.arange(q), i[widest]), np.append(np.arange(q), j[widest])
    share, pull = np.where(i == j, 0.5, 1), np.where(i == j, 0, 1 / (variances[i, j] + 1e-200))
    mass = rows * np.outer(share, share) * (typical[i][:, i] * typical[j][:, j] + typical[i][:, j] * typical[j][:, i])
    mass[np.diag_indices_from(mass)] = (1 + 1e-13) * mass.diagonal() + pull  # its condition is the data's squared
    root, slopes = linalg.cholesky(mass, lower=True, check_finite=False), S + 2 * np.diag(chain.rates)

    def evaluate(point: Floats) -> tuple[float, Floats]:
        """The log density, and its gradient in the coordinates that whiten the mass."""
        factor, entries = linalg.cho_factor(point, check_finite=False), point[i, j]
        gradient = (
            share * (rows * linalg.cho_solve(factor, np.eye(q), check_finite=False) - slopes)[i, j] - pull * entries
        )
        density = rows * np.log(factor[0].diagonal()).sum() - 0.5 * ((slopes * point).sum() + pull @ entries**2)
        return density, linalg.solve_triangular(root, gradient, lower=True, check_finite=False)

    momentum, point, (density, force) = rng.standard_normal(len(i)), Omega.copy(), evaluate(Omega)
    before, steps, size = (
        density - momentum @ momentum / 2,
        min(math.ceil(_LENGTH / step), _MOST_STEPS),
        step * rng.uniform(0.7, 1),
    )
    try:
        for _ in range(steps):
            momentum += size / 2 * force
            point[i, j] = point[j, i] = point[i, j] + size * linalg.solve_triangular(
                root, momentum, "T", True, check_finite=False
            )
            density, force = evaluate(point)
            momentum += size / 2 * force
    except linalg.LinAlgError:  # it left the positive definite matrices
        return 0.0
    chance = float(np.nan_to_num(np.exp(np.minimum(density - momentum @ momentum / 2 - before, 0))))
    if rng.random() < chance:
        Omega[:] = point
    return chance
