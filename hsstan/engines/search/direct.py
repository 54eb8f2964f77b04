"""Scores and coefficients of listed models, which need not be neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hsstan.arrays import Floats, Ints, blocks
from hsstan.engines.search.problem import NONE, Law, Problem, scores_of, sizes_of


class Solved(NamedTuple):
    scores: Floats
    means: sparse.csr_array  # of the coefficients, given each model
    draws: sparse.csr_array
    sigma: Floats  # for each draw


def by_size(problem: Problem, models: Ints) -> Iterator[tuple[Ints, Ints, Floats]]:
    """For each batch of equal size: which models they are, their columns, and those columns' cross products."""
    sizes, n = sizes_of(models), problem.columns.shape[1]
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        for part in blocks(len(alike), size * (size + n)):
            columns = models[alike[part], :size]
            own = problem.columns[columns]
            yield alike[part], columns, own @ own.mT if n else problem.gram[columns[..., None], columns[:, None]]


def solve(
    problem: Problem, law: Law, models: Ints, drawn: Ints | None = None, rng: np.random.Generator | None = None
) -> Solved:
    """``drawn`` has the model of each draw that is wanted."""
    drawn, rng = np.empty(0, np.intp) if drawn is None else drawn, rng or np.random.default_rng(0)
    scores, means, sigma = np.empty(len(models)), np.zeros(models.shape), np.empty(len(drawn))
    draws = np.zeros((len(drawn), models.shape[1]))
    for which, columns, gram in by_size(problem, models):
        size = columns.shape[1]
        root = np.linalg.inv(np.linalg.cholesky(gram + np.eye(size) / law.ratio))
        explained = np.matvec(root, problem.Xy[columns])
        misfit = np.maximum(problem.yy - (explained**2).sum(axis=1), 0)
        log_det = size * np.log(law.ratio) - 2 * np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        scores[which], means[which, :size] = scores_of(problem, law, size, log_det, misfit), np.vecmat(explained, root)
        wanted = np.flatnonzero(np.isin(drawn, which))
        for part in blocks(len(wanted), size**2):
            places = wanted[part]
            own = np.searchsorted(which, drawn[places])
            sigma[places] = np.sqrt(law.noise or misfit[own] / rng.chisquare(problem.rows, len(own)))
            noise = sigma[places, None] * rng.standard_normal((len(own), size))
            draws[places, :size] = np.vecmat(explained[own] + noise, root[own])
    p = len(problem.Xy)
    return Solved(scores, spread(models, means, p), spread(models[drawn], draws, p), sigma)


def spread(models: Ints, values: Floats, p: int) -> sparse.csr_array:
    """With each value under its own column."""
    used, starts = models != NONE, np.append(0, sizes_of(models).cumsum())
    return sparse.csr_array((values[used], models[used], starts), (len(models), p))
