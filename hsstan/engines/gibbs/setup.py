"""From a problem to what the kernels take."""

import math

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.target import FAMILY_CODES, LOGIT, NO_SLAB, NU, STUDENT_T, Chain, Columns, Target
from hsstan.engines.problem import Problem, Start
from hsstan.families import Quantile
from hsstan.matrices import Centred, CentredSparse, column_squares
from hsstan.priors.base import Slab
from hsstan.priors.laws import Law
from hsstan.priors.tables import Table, tabulate

_FIXED = Table(np.empty(0), np.empty(0), 0.0, 1.0, 1.0)


def build_target(problem: Problem) -> tuple[Target, Centred]:
    """The target, and its columns as a matrix, without the intercept's."""
    X, level, y, offset = _rotated(problem) if problem.rotates else (problem.X, 1.0, problem.y, problem.offset)
    counts = np.ones(len(y)) if problem.rotates else problem.weights
    if y.ndim == 2:
        y, counts = y[:, 0] / np.maximum(y[:, 1], 1), counts * y[:, 1]
    prior, base, shrinks = problem.prior, problem.base, not problem.free.all()
    slab = (shrinks and prior.slab) or Slab(1.0, 0.0)
    target = Target(
        _columns(X, level),
        np.append(column_squares(X, counts), level**2 * counts.sum()),
        np.append(~problem.free, False),
        np.array(y, float),
        np.array(counts, float),
        offset + level * problem.intercept_location[0],
        FAMILY_CODES[problem.family.likelihood],
        float(problem.family.q) if isinstance(problem.family, Quantile) else 0.5,
        problem.observations,
        table_of(prior.local_law if shrinks else None),
        table_of(prior.global_law if shrinks else None),
        math.log(problem.global_scale),
        *map(float, (*slab, base.intercept_scale, base.free_scale, base.sigma_scale)),
    )
    return target, X


def initial_chain(rng: np.random.Generator, target: Target) -> Chain:
    """No effects yet, and scales that are spread about as widely as their priors."""
    size, log_sigma = len(target.shrunk), rng.uniform(-1.5, 0) * (target.family < LOGIT)
    log_tau = target.log_global_scale + log_sigma + at_score(target.global_law, rng.uniform(-1.5, 1.5, 1))[0]
    log_slab = math.log(target.slab_scale) + rng.uniform(-0.5, 0.5) if target.slab_df else NO_SLAB
    log_local = at_score(target.local_law, rng.standard_normal(size)).clip(max=20)
    local = np.where(target.shrunk, np.exp(log_local), target.free_scale)
    log_scales = np.array([log_tau, log_slab, log_sigma, rng.uniform(0.5, 3.5) if target.family == STUDENT_T else 0.0])
    return Chain(np.zeros(size), log_local, local, log_scales, np.zeros(len(target.y)))


def warm_chain(rng: np.random.Generator, target: Target, X: Centred, problem: Problem, start: Start) -> Chain:
    """At one of the draws in ``start``."""
    chain, draw = initial_chain(rng, target), int(rng.integers(len(start.beta)))
    log_tau, slab, log_scales = problem.draw_log_scales(rng, start, draw)
    chain.beta[:-1] = start.beta[draw, 0]
    chain.eta[:] = X @ chain.beta[:-1]
    chain.log_local[target.shrunk] = log_scales - log_tau
    chain.local[target.shrunk] = np.exp(log_scales - log_tau)
    log_sigma = math.log(start.scales["sigma"][draw]) if "sigma" in start.scales else 0.0
    chain.log_scales[:NU] = log_tau, min(math.log(slab), NO_SLAB), log_sigma
    return chain


def table_of(law: Law | None) -> Table:
    return _FIXED if law is None else tabulate(law)


def at_score(law: Table, scores: Floats) -> Floats:
    return law.at_score(scores) if len(law.quantiles) else np.zeros_like(scores)


def _rotated(problem: Problem) -> tuple[Floats, float, Floats, Floats]:
    """The problem's triangle, reflected so that the intercept's column is constant again."""
    R = problem.triangle * np.sign(problem.triangle[0, 0])
    normal = np.eye(1, len(R))[0] - len(R) ** -0.5
    R = np.asfortranarray(R - np.outer(normal, 2 * normal @ R / (normal @ normal)))
    return R[:, 1:-1], math.sqrt(problem.observations / len(R)), R[:, -1], np.zeros(len(R))


def _columns(X: Centred, level: float) -> Columns:
    if isinstance(X, CentredSparse):
        values, rows, starts, centre = X.values.data, X.values.indices.astype(np.uint32), X.values.indptr, X.centre
    else:
        values, rows = X.ravel("F"), np.empty(0, np.uint32)
        starts, centre = len(X) * np.arange(X.shape[1] + 1), np.zeros(X.shape[1])
    return Columns(values, rows, np.append(starts, starts[-1]).astype(np.intp), np.append(centre, -level))
