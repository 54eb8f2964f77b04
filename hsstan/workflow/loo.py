"""Leave-one-out by importance sampling, with repairs for the rows on which that fails."""

from collections.abc import Iterable

import numpy as np

from hsstan.arrays import Bools, Floats, Ints
from hsstan.errors import ConvergenceWarning, warn
from hsstan.importance import smooth
from hsstan.progress import Progress
from hsstan.results.record import Data, Record
from hsstan.workflow.folds import Held
from hsstan.workflow.holdout import Effort, hold_out
from hsstan.workflow.integrated import can_integrate, integrated_draws
from hsstan.workflow.scores import Scorer, Scores, k_limit
from hsstan.workflow.validation import BLOCK, INTEGRATED, PSIS, REFIT, UNRELIABLE, Outcome, Validation

_MANY, _DOUBTFUL_K = 0.05, 0.5
# A row that alone informs a parameter has log ratios of variance 0.5. Its k is 1, but luck can halve the estimate.
_ALONE, _ALONE_K = 0.4, 0.3
_CELLS, _FEWEST_DRAWS = 2e7, 1000  # among many rows, each moves the posterior little, and few draws take it out


class _Estimates:
    """Those of one table, which each step improves."""

    def __init__(self, parts: Iterable[tuple[Scores, Floats]], method: int) -> None:
        """Each part has the draws' scores for some rows, and the log ratios that take those rows out."""
        scores, ks, variances = [], [], []
        for draws, log_ratios in parts:
            log_weights, k = smooth(log_ratios)
            scores.append(draws.averaged(log_weights))
            ks.append(k)
            variances.append(log_ratios.clip(-1e12, 1e12).var(axis=0))
        self.scores, self.k = Scores.joined(scores), np.concatenate(ks)
        alone = (method == PSIS) & (np.concatenate(variances) > _ALONE) & (self.k > _ALONE_K)
        self.methods = np.where(alone | (self.k > k_limit(len(log_ratios))), UNRELIABLE, method)

    @property
    def doubtful(self) -> Bools:
        """k is noisy. Where many rows fail, those that barely pass have missed their tails, and come out too high."""
        failed = self.methods == UNRELIABLE
        return failed | ((self.k > _DOUBTFUL_K) & (failed.mean() > _MANY))

    def update(self, rows: Ints, scores: Scores, k: Floats, methods: Ints) -> None:
        better = (methods == REFIT) | (self.methods[rows] == UNRELIABLE)
        for own, new in zip((*self.scores, self.k, self.methods), (*scores, k, methods), strict=True):
            own[rows[better]] = new[better]


def leave_one_out(record: Record, refits: int, effort: Effort) -> Validation:
    outcome, scorer, rng = Outcome.of(record), Scorer.of(record), np.random.default_rng(effort.plan.seed)
    tables = [_by_importance(rng, table, outcome.units, scorer, effort) for table in record.parts]
    rows = np.flatnonzero(np.any([found.doubtful for found in tables], axis=0) & outcome.observed)
    if len(rows) and refits:

        def score(fits: list[Record], blocks: list[Data], seed: int) -> list[tuple[Scores, Floats, Ints]]:
            return [_added_back(scorer, *table) for table in zip(fits, blocks, strict=True)]

        held = [Held(block, outcome.units[block]) for block in _blocks(record, rows, refits)]
        for block, each in zip(held, hold_out(record, held, effort, score), strict=True):
            for found, own in zip(tables, each, strict=True):
                found.update(block.rows, *own)
    elif len(rows):
        problem = f"Importance sampling is unreliable for {len(rows):,} rows, so this elpd is probably too high."
        warn([f"{problem} Allow some refits=, or use kfold()."], ConvergenceWarning)
    k, methods = np.max([found.k for found in tables], axis=0), np.max([found.methods for found in tables], axis=0)
    return Validation(outcome, Scores.mean_of([found.scores for found in tables]), pareto_k=k, methods=methods)


def _by_importance(
    rng: np.random.Generator, table: Record, units: Floats, scorer: Scorer, effort: Effort
) -> _Estimates:
    fewer = table.thinned(max(int(_CELLS / len(table.y)), _FEWEST_DRAWS))
    parts = ((draws, -units[part] * draws.log_density) for part, draws in scorer.draws(fewer, table))
    found = _Estimates(parts, PSIS)
    if not (found.doubtful.any() and can_integrate(table) and (units == table.weights).all()):
        return found
    with Progress(effort.options.progress).task("Integrating the coefficients out"):
        return _Estimates([integrated_draws(rng, table)], INTEGRATED)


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
