"""Learns the ratio of the slab's variance to that of the noise, by empirical Bayes. Nothing here is random."""

import numpy as np
from scipy import special

from hsstan.arrays import Floats, Ints
from hsstan.engines.search.direct import by_size
from hsstan.engines.search.problem import Hyperparameters, Problem, in_order, scores_of, sizes_of
from hsstan.engines.search.run import Search, Settings
from hsstan.progress import Progress

MOST_SIGNAL = 1e11  # the ratio times a column's sum of squares. Beyond it, rounding would decide between models.
_CAUCHY_SCALE = 0.5  # of an effect, in noise sds
_STEPS_A_DOUBLING, _DOUBLINGS_APART, _POOLED, _DESCENTS = 4, 5, 20, 3


def learn_ratio(problem: Problem, given: Hyperparameters, progress: Progress) -> tuple[float, Ints]:
    """Maximises its posterior, summed over the models that short searches find. Also returns the best of those.

    Its prior, inverse gamma(1/2, scale^2 / 2), makes an effect Cauchy. Without one, pure noise would take the ratio to
    0, where every model fits alike.
    """
    most = np.log2(MOST_SIGNAL / max(problem.squares.max(), problem.rows))
    ratios = 2.0 ** np.arange(-10, most, 1 / _STEPS_A_DOUBLING)
    log_prior = -(np.log(ratios) + _CAUCHY_SCALE**2 / ratios) / 2
    pending = list(range(int(log_prior.argmax()), len(ratios), _STEPS_A_DOUBLING * _DOUBLINGS_APART))[:3]
    tried, pool = set(), np.empty((0, given.most_terms), np.intp)
    with progress.task("Learning the slab", routine=True):
        while pending:
            found = [_short_search(problem, given, ratios[at], progress) for at in pending]
            pool = np.unique(in_order(np.vstack([pool, *found])), axis=0)
            tried.update(pending)
            scores = _scores(problem, given, pool, ratios)
            best = int((special.logsumexp(scores, axis=1) + log_prior).argmax())
            pending = [] if best in tried else [best]
    return float(ratios[best]), pool[scores[best].argmax()]


def _short_search(problem: Problem, given: Hyperparameters, ratio: float, progress: Progress) -> Ints:
    search = Search(problem, given, given.law(problem, ratio), progress, _POOLED)
    budget = _DESCENTS * len(problem.Xy) * given.most_terms + 1
    search.run(Settings("fbmp", budget, _DESCENTS - 1), np.random.default_rng(0))
    return search.top()[0]


def _scores(problem: Problem, given: Hyperparameters, models: Ints, ratios: Floats) -> Floats:
    """With the axes (ratio, model)."""
    log_det, misfit = np.empty((2, len(ratios), len(models)))
    for which, columns, gram in by_size(problem, models):
        values, vectors = np.linalg.eigh(gram)
        inflation = 1 + ratios[:, None, None] * values.clip(0)
        explained = ratios[:, None] * (np.vecmat(problem.Xy[columns], vectors) ** 2 / inflation).sum(axis=2)
        log_det[:, which], misfit[:, which] = np.log(inflation).sum(axis=2), problem.yy - explained
    sizes, laws = sizes_of(models), (given.law(problem, ratio) for ratio in ratios)
    return np.array([scores_of(problem, law, sizes, log_det[at], misfit[at]) for at, law in enumerate(laws)])
