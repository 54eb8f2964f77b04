"""Leave-future-out validation: each time is predicted from the times before it alone."""

import math
import numbers

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.convergence import Diagnostics
from hsstan.design.scaling import is_constant
from hsstan.engines.series.problem import variances_of
from hsstan.errors import InputError, check_count
from hsstan.families import Gaussian
from hsstan.models.refit import Refitter, map_fits
from hsstan.models.series import FEWEST_TIMES, sample_rows
from hsstan.models.series_units import standardise_series
from hsstan.results.series import SeriesData, SeriesRecord
from hsstan.workflow.holdout import Effort, warn_of_refits
from hsstan.workflow.scores import Scores
from hsstan.workflow.validation import Outcome, Validation

_PARTICLES = 4000


def leave_future_out(record: SeriesRecord, start: float, refits: int, effort: Effort) -> Validation:
    check_count("refits", refits, 1)
    if not isinstance(start, numbers.Real) or not 0 < start < 1:
        raise InputError(f"start={start!r}: give the share of the times that is only fitted, such as 0.5.")
    positions = record.clock.positions(record.times)
    times = np.unique(positions[record.observed])
    first = math.ceil(start * len(times))
    if (
        first < FEWEST_TIMES
        or first > len(times) - 2
        or is_constant((record.y - record.offset)[record.observed & (positions < times[first])])
    ):
        raise InputError(
            f"start={start!r} splits the {len(times):,} times at {first:,}. It must leave two to predict, "
            f"and at least {FEWEST_TIMES} before them in which the response varies."
        )
    spans = np.array_split(times[first:], min(refits, len(times) - first))
    held = [np.flatnonzero(record.observed & (positions >= span[0]) & (positions <= span[-1])) for span in spans]

    def job(number: int, refitter: Refitter) -> tuple[Scores, Diagnostics]:
        past = record.take(np.flatnonzero(positions < spans[number][0]))
        fit = sample_rows(record.model, past, refitter.plan, refitter.venue)
        return filter_ahead(np.random.default_rng(refitter.plan.seed), fit, record.take(held[number])), fit.diagnostics

    size = 3.0 * record.posterior["beta"].nbytes + 32.0 * _PARTICLES * len(record.model.terms) ** 2
    venue = effort.venue(record, held)
    results = map_fits(job, len(held), effort.plan, venue, f"Refitting {len(held)} times", bytes_each=size)
    warn_of_refits([diagnostics for _, diagnostics in results])
    order, rows = np.concatenate(held).argsort(), np.sort(np.concatenate(held))
    scores, ones, index = Scores.joined([own for own, _ in results]), np.ones(len(rows)), record.times[rows]
    outcome = Outcome(record.model.response, Gaussian(), math.nan, ones > 0, ones, index, record.y[rows], ones, index)
    return Validation(outcome, Scores(*(values[order] for values in scores)), title="Leave-future-out")


def filter_ahead(rng: np.random.Generator, fit: SeriesRecord, rows: SeriesData) -> Scores:
    """Score later rows, a time ahead each. Particles carry the variances, and each has a Kalman filter."""
    found, positions = standardise_series(fit.model, fit), fit.clock.positions(rows.times)
    space, X, y = found.series.space, found.rows(rows.X), (rows.y - rows.offset - found.y_centre) / found.y_scale
    chosen, m = np.arange(_PARTICLES) % len(fit.draws("theta")), X.shape[1]
    theta, a, h = fit.draws("theta")[chosen], fit.draws("states")[chosen, 1], fit.draws("log_variances")[chosen, 1]
    P, now, scores = np.zeros((_PARTICLES, m, m)), fit.clock.grid[-1], np.empty((2, len(y)))
    squares = np.einsum("jk,jl->jkl", space.loadings, space.loadings)
    for time in np.unique(positions):
        gap, h, own = (
            time - now if space.keep else 1.0,
            found.series.next_log_variances(rng, theta, h),
            positions == time,
        )
        move, V = found.series.transition(gap), variances_of(h)
        a, P = space.keep * a @ move.T, move @ (space.keep * P + np.tensordot(gap * V[:, :-1], squares, 1)) @ move.T
        for row in np.flatnonzero(own):
            logs = _log_normal(y[row] - a @ X[row], P @ X[row] @ X[row] + V[:, -1])
            scores[:, row] = special.logsumexp(logs) - math.log(_PARTICLES * found.y_scale), (a @ X[row]).mean()
        log_weights = np.zeros(_PARTICLES)
        for row in np.flatnonzero(own):
            covariance, error = P @ X[row], y[row] - a @ X[row]
            total = covariance @ X[row] + V[:, -1]
            gain, log_weights = covariance / total[:, None], log_weights + _log_normal(error, total)
            a, P = a + gain * error[:, None], P - gain[:, :, None] * covariance[:, None]
        ladder = special.softmax(log_weights).cumsum()[:-1]
        kept = ladder.searchsorted((np.arange(_PARTICLES) + rng.random()) / _PARTICLES)
        theta, a, P, h, now = theta[kept], a[kept], P[kept], h[kept], time
    return Scores(scores[0], found.y_centre + found.y_scale * scores[1] + rows.offset)


def _log_normal(error: Floats, variance: Floats) -> Floats:
    return -0.5 * (error**2 / variance + np.log(2 * np.pi * variance))
