"""Share an effect fairly among columns that are copies, or near copies, of each other.

A chain gives a strong effect to one twin and stays there, and R-hat misses that whenever all chains
pick the same one. Rotating the coefficients and their scales among twins leaves the prior unchanged,
so choosing a rotation in proportion to its likelihood is an exact Gibbs step. It is applied to every draw.
"""

from dataclasses import dataclass

import numpy as np

from hsstan.arrays import Floats, Ints, blocks
from hsstan.engines.pilot import Pilot
from hsstan.engines.problem import Coefficients, Problem

_NEAR, _EXACT = 0.98, 1 - 1e-12  # correlations
_SEARCHED = 100  # only columns with a sizeable effect can trap a chain
_LARGEST_NEAR_GROUP = 8


@dataclass(frozen=True)
class Twins:
    columns: Ints
    signs: Floats
    exact: bool  # if so, every rotation has the same likelihood


def find_twins(problem: Problem, pilot: Pilot) -> list[Twins]:
    X = problem.rows.X
    norms = np.linalg.norm(X, axis=0)
    leaders = np.argsort(-np.abs(pilot.beta) * norms)[:_SEARCHED]
    correlations = X[:, leaders].T @ X / norms / norms[leaders, None]
    # Chains start with the certain effects in place, so for those any column that could stand in counts:
    # a swap costs about (1 - correlation) beta^2 cavity in log likelihood.
    strength = np.maximum(pilot.beta**2 * pilot.cavity, 1)
    nearness = np.where(pilot.certain, (1 - 15 / strength).clip(0.7, _NEAR), _NEAR)
    groups: dict[frozenset[int], Twins] = {}
    # A rotation of a wide group moves all of it, so closer twins within it get groups of their own.
    for floor in (0, 1 - 1e-3, 1 - 1e-6, _EXACT):
        taken = np.zeros(X.shape[1], bool)
        for leader, correlation in zip(leaders, correlations, strict=True):
            closeness = np.where(taken | taken[leader], 0, np.abs(correlation))
            columns = np.flatnonzero(closeness > max(floor, nearness[leader]))
            exact = closeness[columns].min(initial=1) > _EXACT and np.allclose(norms[columns], norms[leader], 1e-9, 0)
            if not exact:
                columns = columns[np.argsort(-closeness[columns], kind="stable")][:_LARGEST_NEAR_GROUP]
            if len(columns) > 1:
                taken[columns] = True
                groups[frozenset(columns.tolist())] = Twins(columns, np.sign(correlation[columns]), bool(exact))
    return list(groups.values())


def rotate_twins(rng: np.random.Generator, problem: Problem, groups: list[Twins], draws: Coefficients) -> None:
    """Update ``draws`` in place."""
    if not groups:
        return
    rows = problem.rows
    for part in blocks(len(draws.beta), len(rows.y)):
        beta, precision = draws.beta[part], draws.precision[part]
        sigma = draws.scales["sigma"][part, None] if problem.family.has_sigma else 1.0
        eta = rows.offset + draws.theta[part] @ rows.U.T + beta @ rows.X.T
        for twins in groups:
            size, X = len(twins.columns), rows.X[:, twins.columns] * twins.signs
            effects = beta[:, twins.columns] * twins.signs
            if twins.exact:
                shift = rng.integers(size, size=len(beta))
            else:
                etas = (eta + (np.roll(effects, shift, axis=1) - effects) @ X.T for shift in range(size))
                fits = np.array([problem.family.log_likelihood(rows.y, moved, sigma).sum(axis=1) for moved in etas])
                shift = (fits + rng.gumbel(size=fits.shape)).argmax(axis=0)
            source = (np.arange(size) - shift[:, None]) % size
            rotated = np.take_along_axis(effects, source, axis=1)
            eta += (rotated - effects) @ X.T
            beta[:, twins.columns] = rotated * twins.signs
            precision[:, twins.columns] = np.take_along_axis(precision[:, twins.columns], source, axis=1)
