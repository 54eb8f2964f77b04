"""Share an effect fairly among columns that are copies, or near copies, of each other.

A chain gives a strong effect to one twin and stays there, and R-hat misses that whenever all chains
pick the same one. Rotating the coefficients and their scales among twins leaves the prior unchanged,
so choosing a rotation in proportion to its likelihood is an exact Gibbs step. It is applied to every draw.
"""

from dataclasses import dataclass

import numpy as np

from hsstan.arrays import Bools, Floats, Ints, blocks
from hsstan.engines.pilot import Pilot
from hsstan.engines.problem import Coefficients, Problem
from hsstan.matrices import column_squares

_NEAR, _EXACT = 0.98, 1 - 1e-12  # correlations
_SEARCHED = 100  # only columns with a sizeable effect can trap a chain
_LARGEST_NEAR_GROUP = 8


@dataclass(frozen=True)
class Twins:
    predictor: int
    columns: Ints
    signs: Floats
    exact: bool  # if so, every rotation has the same likelihood


def find_twins(problem: Problem, pilot: Pilot) -> list[Twins]:
    by_predictor = (x.reshape(problem.n_predictors, -1) for x in (pilot.beta, pilot.cavity, pilot.certain))
    return [
        twins
        for predictor, estimates in enumerate(zip(*by_predictor, strict=True))
        for twins in _find(predictor, problem.rows.X, problem.bundled, *estimates)
    ]


def _find(predictor: int, X: Floats, bundled: Bools, beta: Floats, cavity: Floats, certain: Bools) -> list[Twins]:
    norms = np.sqrt(column_squares(X))
    leaders = np.argsort(-np.abs(beta) * norms)[:_SEARCHED]
    correlations = X[:, leaders].T @ X / norms / norms[leaders, None]
    # Chains start with the certain effects in place, so for those any column that could stand in counts:
    # a swap costs about (1 - correlation) beta^2 cavity in log likelihood.
    strength = np.maximum(beta**2 * cavity, 1)
    nearness = np.where(certain, (1 - 15 / strength).clip(0.7, _NEAR), _NEAR)
    paired = (np.abs(correlations) > nearness[leaders, None]).sum(axis=1) > 1
    groups: dict[frozenset[int], Twins] = {}
    # A rotation of a wide group moves all of it, so closer twins within it get groups of their own.
    for floor in (0, 1 - 1e-3, 1 - 1e-6, _EXACT):
        taken = bundled.copy()  # these cannot trade their scale
        for leader, correlation in zip(leaders[paired], correlations[paired], strict=True):
            closeness = np.where(taken | taken[leader], 0, np.abs(correlation))
            columns = np.flatnonzero(closeness > max(floor, nearness[leader]))
            exact = closeness[columns].min(initial=1) > _EXACT and np.allclose(norms[columns], norms[leader], 1e-9, 0)
            if not exact:
                columns = columns[np.argsort(-closeness[columns], kind="stable")][:_LARGEST_NEAR_GROUP]
            if len(columns) > 1:
                taken[columns] = True
                signs = np.sign(correlation[columns])
                groups[frozenset(columns.tolist())] = Twins(predictor, columns, signs, bool(exact))
    return list(groups.values())


def rotate_twins(rng: np.random.Generator, problem: Problem, groups: list[Twins], draws: Coefficients) -> None:
    """Update ``draws`` in place."""
    if not groups:
        return
    rows = problem.rows
    for part in blocks(len(draws.beta), len(rows.y) * problem.n_predictors):
        theta, beta, precision = draws.theta[part], draws.beta[part], draws.precision[part]
        parameters = problem.parameters(theta, draws.scales["sigma"][part] if problem.family.has_sigma else 1.0)
        eta = problem.eta(theta, beta, draws.effects[part])
        for twins in groups:
            size, X = len(twins.columns), rows.X[:, twins.columns] * twins.signs
            columns = twins.predictor * rows.X.shape[1] + twins.columns
            effects = beta[:, columns] * twins.signs
            if twins.exact:
                shift = rng.integers(size, size=len(beta))
            else:
                changes = ((np.roll(effects, shift, axis=1) - effects) @ X.T for shift in range(size))
                fits = np.array([problem.log_likelihood(_moved(eta, twins, change), parameters) for change in changes])
                shift = (fits + rng.gumbel(size=fits.shape)).argmax(axis=0)
            source = (np.arange(size) - shift[:, None]) % size
            rotated = np.take_along_axis(effects, source, axis=1)
            eta = _moved(eta, twins, (rotated - effects) @ X.T)
            beta[:, columns] = rotated * twins.signs
            precision[:, columns] = np.take_along_axis(precision[:, columns], source, axis=1)


def _moved(eta: Floats, twins: Twins, change: Floats) -> Floats:
    return eta + (change if eta.ndim == 2 else change[..., None] * np.eye(eta.shape[2])[twins.predictor])
