"""From a sampler's coefficients to the draws that are judged and stored."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.pilot import Pilot
from hsstan.engines.problem import Coefficients, Problem, Report
from hsstan.engines.segment import Draws
from hsstan.engines.shifts import find_shifts, shift_classes
from hsstan.engines.twins import find_twins, rotate_twins
from hsstan.matrices import column_squares


class GroupDraws(NamedTuple):
    effects: Floats  # (draw, linear predictor, column, level)
    root: Floats  # (draw, linear predictor, column, column): the Cholesky factor of their covariance


class Standardised(NamedTuple):
    intercept: Floats  # (draw, linear predictor)
    beta: Floats  # (draw, linear predictor, column)
    parameters: dict[str, Floats]  # the prior's scales, and the family's parameters
    groups: list[GroupDraws]


class Conversion(NamedTuple):
    """To the units in which draws are judged and stored."""

    restore: Callable[[Standardised], dict[str, Floats]]
    units: Floats | float = 1.0  # what standardised values of 1 become, for any intercepts and each coefficient


def reporter(problem: Problem, conversion: Conversion, pilot: Pilot | None = None) -> Report:
    """With a pilot fit, each draw first takes the exact steps between modes that NUTS cannot cross."""
    twins, shifts = (find_twins(problem, pilot), find_shifts(problem, pilot)) if pilot else ([], [])
    free, K = problem.free, problem.n_predictors
    information = column_squares(problem.X, problem.weights)[~free]
    information = np.tile(information * problem.family.information(problem.y, problem.weights), K)

    def report(rng: np.random.Generator, draws: Coefficients, stats: dict[str, Floats]) -> Draws:
        rotate_twins(rng, problem, twins, draws)
        shift_classes(rng, problem, shifts, draws)
        count, noise = len(draws.beta), draws.scales["sigma"][:, None] ** 2 if problem.family.has_sigma else 1.0
        with np.errstate(over="ignore"):
            escaped = information / (information + noise * draws.precision)
        unshrunk, extra = np.hsplit(draws.theta, [K * (1 + free.sum())])
        unshrunk, beta = unshrunk.reshape(count, K, -1), np.empty((count, K, len(free)))
        beta[..., free], beta[..., ~free] = unshrunk[..., 1:], draws.beta.reshape(count, K, -1)
        parameters = draws.scales | problem.family.parameters(extra)
        posterior = conversion.restore(Standardised(unshrunk[..., 0], beta, parameters, [*_groups(problem, draws)]))
        stats = stats | {"effective_nonzero": escaped.sum(axis=1) / K}
        return Draws(posterior, stats, {"escaped": escaped}, conversion.units)

    return report


def covariance_root(sds: Floats, partial_correlations: Floats, runs: tuple[int, ...]) -> Floats:
    """The last axis of ``partial_correlations`` goes through the lower triangle of each run, a row at a time."""
    root, pairs = np.zeros((*sds.shape, sds.shape[-1])), iter(np.moveaxis(partial_correlations, -1, 0))
    for row, before in enumerate(before for run in runs for before in range(run)):
        rest = sds[..., row]
        for column, correlation in zip(range(row - before, row), pairs, strict=False):
            root[..., row, column], rest = rest * correlation, rest * np.sqrt(1 - correlation**2)
        root[..., row, row] = rest
    return root


def _groups(problem: Problem, draws: Coefficients) -> Iterator[GroupDraws]:
    if not problem.groups:
        return
    shape = len(draws.beta), problem.n_predictors
    effects, sds, pairs = (x.reshape(*shape, -1) for x in (draws.effects, draws.sds, draws.partial_correlations))
    for group in problem.groups:
        width = group.Z.shape[1]
        own, effects = np.dsplit(effects, [width * group.n_levels])
        own_sds, sds = np.dsplit(sds, [width])
        own_pairs, pairs = np.dsplit(pairs, [sum(run * (run - 1) // 2 for run in group.runs)])
        yield GroupDraws(own.reshape(*shape, width, -1), covariance_root(own_sds, own_pairs, group.runs))
