"""Leave-one-out by importance sampling, with repairs for the rows on which that fails."""

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.errors import ConvergenceWarning, warn
from hsstan.results.record import Data, Record
from hsstan.workflow.holdout import Effort, hold_out
from hsstan.workflow.integrated import can_integrate, integrated_draws
from hsstan.workflow.scores import Scorer, Scores, k_limit, smooth
from hsstan.workflow.validation import METHODS, Outcome, Validation

PSIS, INTEGRATED, REFIT, BLOCK, UNRELIABLE = range(len(METHODS))


class _Estimates:
    """Those of one table, which each step improves."""

    def __init__(self, record: Record, scorer: Scorer) -> None:
        parts, self.k = [], np.empty(len(record.y))
        for part, draws in scorer.draws(record, record):
            log_weights, self.k[part] = smooth(-record.weights[part] * draws.log_density)
            parts.append(draws.averaged(log_weights))
        self.scores, self.methods = Scores.joined(parts), np.where(self.k > k_limit(record.n_draws), UNRELIABLE, PSIS)

    def update(self, rows: Ints, scores: Scores, k: Floats, methods: Ints) -> None:
        self.scores.log_density[rows], self.scores.prediction[rows] = scores
        self.k[rows], self.methods[rows] = k, methods


def leave_one_out(record: Record, refits: int, effort: Effort) -> Validation:
    outcome, scorer, rng = Outcome.of(record), Scorer.of(record), np.random.default_rng(effort.plan.seed)
    tables = [_Estimates(table, scorer) for table in record.parts]
    for table, found in zip(record.parts, tables, strict=True):
        rows = np.flatnonzero((found.methods == UNRELIABLE) & outcome.observed)
        if len(rows) and can_integrate(table):
            with effort.progress.task(f"Integrating the coefficients out for {len(rows):,} rows"):
                draws, log_ratios = integrated_draws(rng, table, rows)
            log_weights, k = smooth(log_ratios)
            found.update(
                rows, draws.averaged(log_weights), k, np.where(k > k_limit(len(log_ratios)), UNRELIABLE, INTEGRATED)
            )
    rows = np.flatnonzero(np.any([found.methods == UNRELIABLE for found in tables], axis=0) & outcome.observed)
    if len(rows) and refits:
        held = _blocks(record, rows, refits)
        results = hold_out(
            record,
            held,
            effort,
            lambda fits, data, _: [_added_back(scorer, *own) for own in zip(fits, data, strict=True)],
        )
        for block, each in zip(held, results, strict=True):
            for found, own in zip(tables, each, strict=True):
                found.update(block, *own)
    elif len(rows):
        problem = f"Importance sampling failed for {len(rows):,} rows, so this elpd is probably too high."
        warn([f"{problem} Allow some refits=, or use kfold()."], ConvergenceWarning)
    k, methods = np.max([found.k for found in tables], axis=0), np.max([found.methods for found in tables], axis=0)
    return Validation(outcome, Scores.mean_of([found.scores for found in tables]), pareto_k=k, methods=methods)


def _blocks(record: Record, rows: Ints, most: int) -> list[Ints]:
    """Rows of one level or one class go to different blocks, so that the rest can stand in for each."""
    keys = [record.y.reshape(len(record.y), -1)[:, 0], *(own.codes for own in record.groups)]
    rows = rows[np.lexsort([key[rows] for key in keys])]
    # A block never holds more than half of the data, whatever the limit.
    count = min(len(rows), max(most, 2 if 2 * len(rows) > len(record.y) else 1))
    return [rows[start::count] for start in range(count)]


def _added_back(scorer: Scorer, fit: Record, block: Data) -> tuple[Scores, Floats, Ints]:
    """For each row of a block that was left out together, weight the draws by the likelihood of the others.

    Such weights are bounded, where those that take a row out are not. If they fail too, the others stay out.
    """
    draws = scorer.all_draws(fit, block)
    weighted = (block.weights * draws.log_density).clip(-1e12)
    log_weights, k = smooth(weighted.sum(axis=1, keepdims=True) - weighted)
    failed = k > k_limit(fit.n_draws)
    log_weights[:, failed] = -np.log(fit.n_draws)
    return draws.averaged(log_weights), np.where(failed, 0, k), np.where(failed, BLOCK, REFIT)
