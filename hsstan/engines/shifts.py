"""Move a categorical column's coefficients between the modes that differ in which classes are at zero.

The likelihood cannot tell (1, 0, 0, 1) from (0, -1, -1, 0). A sparse prior likes both and nothing between them,
so on tall data a chain stays in one. As with twins, an exact step between them is applied to every draw.

In the pilot's approximation, a column's likelihood is that of ``estimate_c ~ normal(beta_c + shift, 1 / h_c)``
with a flat prior on the shift. Given the shift the classes are independent, so it and the local scales are chosen among
candidates that include the current ones, with the coefficients integrated out. The true likelihood has the last word.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from hsstan.arrays import Floats, Ints, blocks
from hsstan.engines.pilot import Pilot
from hsstan.engines.problem import Coefficients, Problem
from hsstan.priors.tables import Table, tabulate

_TRAPPED = 100  # a column's chi-square, above which the modes are far apart
_REPEATS, _SCALES = 3, 8
_SPREAD = 1.5  # of the proposed log scales of escaped coefficients


@dataclass(frozen=True)
class Shift:
    """The estimates are ``by_others @ [1, theta, beta, effects]``, in which this column has no part."""

    column: int
    positions: Ints  # in beta, for each class
    h: Floats
    by_others: Floats


def find_shifts(problem: Problem, pilot: Pilot) -> list[Shift]:
    K, p, k, quadratic = problem.n_predictors, problem.rows.X.shape[1], len(pilot.theta), pilot.quadratic
    if K == 1 or problem.prior.local_law is None:
        return []
    found = []
    for column in np.flatnonzero(~problem.bundled):
        positions = column + p * np.arange(K)
        own = quadratic.A[:, k + positions]
        if np.linalg.norm(own @ pilot.beta[positions]) ** 2 > _TRAPPED:
            others = [] if quadratic.Z is None else [-own.T @ quadratic.Z]
            pull = np.column_stack([own.T @ quadratic.target, -own.T @ quadratic.A, *others])
            pull[:, 1 + k + positions] = 0
            h = diagonal = (own**2).sum(axis=0)
            for _ in range(5):  # until diag(h) - h h' / sum(h) has about that diagonal
                h = diagonal / np.maximum(1 - h / h.sum(), 0.2)
            found.append(Shift(int(column), positions, h, np.linalg.pinv(own.T @ own, 1e-9) @ pull))
    return found


def shift_classes(rng: np.random.Generator, problem: Problem, shifts: list[Shift], draws: Coefficients) -> None:
    """Update ``draws`` in place."""
    if not shifts or problem.prior.local_law is None:
        return
    law, rows, count = tabulate(problem.prior.local_law), problem.rows, len(draws.beta)
    log_tau = np.log(draws.scales.get("tau", np.full(count, problem.global_scale)))[:, None]
    slab = draws.scales.get("slab", np.full(count, np.inf))[:, None] ** -2
    chosen = rows.weights * problem.family.stan_columns(rows.y).T
    for part in blocks(count, problem.n_predictors * max(len(rows.y), 2 * _SCALES * problem.n_predictors)):
        theta, beta, effects, precision = (x[part] for x in (draws.theta, draws.beta, draws.effects, draws.precision))
        shares = special.softmax(problem.eta(theta, beta, effects).swapaxes(1, 2), axis=1)
        for shift in shifts * _REPEATS:
            x, old = rows.X[:, shift.column], beta[:, shift.positions]
            estimates = np.hstack([np.ones((len(old), 1)), theta, beta, effects]) @ shift.by_others.T
            local = -0.5 * np.log(np.maximum(precision[:, shift.positions] - slab[part], 1e-300)) - log_tau[part]
            new, new_precision = _propose(rng, law, shift.h, estimates, old, local, log_tau[part], slab[part])
            change = new - old - (new - old).mean(axis=1, keepdims=True)
            with np.errstate(all="ignore"):  # an overflow is a rejection
                moved = shares * np.exp(change[..., None] * x)
                totals = moved.sum(axis=1)
                gain = change @ (chosen @ x) - np.log(totals) @ rows.weights
            gain -= _approximate(shift.h, estimates - new) - _approximate(shift.h, estimates - old)
            taken = np.flatnonzero(np.isfinite(gain) & (gain > -rng.standard_exponential(len(gain))))
            beta[np.ix_(taken, shift.positions)] = new[taken]
            precision[np.ix_(taken, shift.positions)] = new_precision[taken]
            shares[taken] = moved[taken] / totals[taken, None]


def _approximate(h: Floats, gaps: Floats) -> Floats:
    """The pilot's log likelihood, with the shift integrated out."""
    return -0.5 * (gaps**2 @ h - (gaps @ h) ** 2 / h.sum())


def _propose(
    rng: np.random.Generator,
    law: Table,
    h: Floats,
    estimates: Floats,
    beta: Floats,
    local: Floats,
    log_tau: Floats,
    slab: Floats,
) -> tuple[Floats, Floats]:
    """Coefficients and prior precisions, by a step that is reversible under the pilot's approximation."""
    (count, K), draws = beta.shape, np.arange(len(beta))[:, None]
    # Candidate log local scales (draw, class, candidate): from their prior, or large enough to escape.
    size, large = (count, K, _SCALES), np.log(np.ptp(estimates, axis=1, keepdims=True) + h.max() ** -0.5) - log_tau
    scores = rng.standard_normal(size)
    scales = np.where(rng.random(size) < 0.5, law.at_score(scores), large[..., None] + _SPREAD * scores)
    scales[..., 0] = local
    rise = _log_normal(scales - large[..., None], _SPREAD**2) - law.log_density_at(scales)
    variance = 1 / (np.exp(-2 * (scales + log_tau[..., None]).clip(-300, 300)) + slab[..., None])
    # Candidate shifts (draw, candidate): each puts a class near zero.
    near = rng.integers(K, size=(count, 2 * K))
    shifts = estimates[draws, near] + rng.standard_normal(near.shape) * np.sqrt(2 / h[near])
    shifts[:, 0] = (estimates - beta) @ h / h.sum() + rng.standard_normal(count) / np.sqrt(h.sum())
    gaps = estimates[:, None] - shifts[..., None]
    fits = _log_normal(gaps[..., None], (variance + 1 / h[:, None])[:, None]) - np.logaddexp(0, rise)[:, None]
    odds = special.logsumexp(fits, axis=3).sum(axis=2) - special.logsumexp(_log_normal(gaps, 2 / h), axis=2)
    best = draws[:, 0], rng.gumbel(odds).argmax(axis=1)
    precision = 1 / np.take_along_axis(variance, rng.gumbel(fits[best]).argmax(axis=2)[..., None], 2)[..., 0]
    return rng.normal(gaps[best] * h / (h + precision), (h + precision) ** -0.5), precision


def _log_normal(x: Floats, variance: Floats | float) -> Floats:
    return -0.5 * (x**2 / variance + np.log(2 * np.pi * variance))
