"""Quasi-sparse counts (Datta and Dunson 2016), from a user's data to a record."""

import math
from typing import Any

import numpy as np

from hsstan.arrays import Floats
from hsstan.design.values import read_scales, read_values
from hsstan.errors import check_between, check_choice
from hsstan.machine import one_blas_thread
from hsstan.models.options import checked_seed
from hsstan.priors.laws import HALF_CAUCHY
from hsstan.quadrature.posterior import Rows
from hsstan.quadrature.shared import Grid, Span, explore, maximise
from hsstan.results.means import CountsModel, MeansRecord

METHODS = {"bayes": "full Bayes", "empirical": "empirical Bayes", "plug-in": "plug-in values"}
_ALLOWED = {"tau": (1e-6, 1e6), "gamma": (1e-3, 1e6), "alpha": (1e-3, 1e3)}
_SEARCHED_GAMMAS = (0.5, 10.0)


def fit_counts(
    y: Any, exposure: Any, method: str, tau: float | None, gamma: float | None, alpha: float, seed: int | None
) -> MeansRecord:
    found = read_values(y)
    found.require_counts(found.values, "Correct those rows. For rates, pass the counts and their exposure=.")
    counts, exposures = found.values, read_scales(1 if exposure is None else exposure, "exposure", found)
    check_choice("method", method, METHODS)
    for name, value in {"tau": tau, "gamma": gamma, "alpha": alpha}.items():
        if value is not None or name == "alpha":
            check_between(name, value, *_ALLOWED[name])
    treatment = "fixed" if tau and gamma else METHODS[method]
    model = CountsModel(alpha=float(alpha), treatment=treatment, seed=checked_seed(seed))
    if method == "plug-in":
        tau, gamma = tau or _root_odds(counts), gamma or _two_means_midpoint(counts)
    with one_blas_thread():
        grid = _shared_grid(model.rows(counts, exposures), method, tau, gamma)
    return MeansRecord(model, counts, exposures, found.index, grid)


def _shared_grid(rows: Rows, method: str, tau: float | None, gamma: float | None) -> Grid:
    log_likelihood, (low, high) = rows.log_likelihood(), np.log(_SEARCHED_GAMMAS)
    # The data fix about gamma log(tau), so the posterior of log(tau) is narrowest near zero.
    spans = [
        Span.at(tau)
        if tau
        else Span(math.log(_ALLOWED["tau"][0]), math.log(_ALLOWED["tau"][1]), points=(33, 129), bend=0.2),
        Span.at(gamma) if gamma else Span(low, high, points=(17, 65)),
    ]
    if method == "empirical":
        return maximise(log_likelihood, spans)

    def log_density(points: Floats) -> Floats:
        log_prior = (0 if tau else HALF_CAUCHY.log_density(points[:, 0])) - (0 if gamma else math.log(high - low))
        return log_likelihood(points) + log_prior

    return explore(log_density, spans)


def _root_odds(counts: Floats) -> float:
    """``tau^2`` is the odds of a count above zero. Neither side counts for less than half a row."""
    return math.sqrt(max(float(np.sum(counts > 0)), 0.5) / max(float(np.sum(counts == 0)), 0.5))


def _two_means_midpoint(counts: Floats) -> float:
    """Between the centres of the best split in two, which in one dimension is one of the sorted splits.

    >>> _two_means_midpoint(np.array([0, 0, 1, 1, 9, 10.0]))
    5.0
    """
    ordered, sizes = np.sort(counts), np.arange(1, len(counts))
    if ordered[0] == ordered[-1]:
        return 1.0
    below = ordered.cumsum()[:-1]
    lower, upper = below / sizes, (ordered.sum() - below) / sizes[::-1]
    best = np.argmax(sizes * sizes[::-1] * (upper - lower) ** 2)
    return min(float(lower[best] + upper[best]) / 2, _ALLOWED["gamma"][1])
