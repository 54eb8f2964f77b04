"""Refit without some rows, several times at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from hsstan.arrays import Ints
from hsstan.design.scaling import is_constant
from hsstan.engines.rounds import Plan
from hsstan.errors import ConvergenceWarning, InputError, quoted, warn
from hsstan.families import Binomial, Survival
from hsstan.models.options import Options
from hsstan.models.refit import Refitter, map_fits
from hsstan.models.standardised import has_too_much_weight
from hsstan.progress import Progress
from hsstan.results.record import Data, Record
from hsstan.workflow.scores import Scores

T = TypeVar("T")
_CHAINS, _ROUND = 2, 500  # a sum over many rows needs fewer draws than one coefficient's interval does
_FEWEST_DRAWS = 100


@dataclass(frozen=True)
class Effort:
    """How refits are run."""

    plan: Plan
    progress: Progress

    @classmethod
    def checked(cls, record: Record, min_ess: float, seed: int | None, cores: int | None, progress: bool) -> Self:
        _require_posterior(record)
        seed = record.model.seed if seed is None else seed
        options = Options(seed=seed, chains=_CHAINS, min_ess=min_ess, cores=cores, progress=progress)
        return cls(replace(options.plan(), round=_ROUND), Progress(progress))


def _require_posterior(record: Record) -> None:
    if record.model.from_prior:
        raise InputError("These are draws from the prior, which predict no row. Call hsstan.fit first.")
    if record.model.projected:
        raise InputError(
            "A submodel's terms were chosen on these rows, so validating it on them would flatter it. "
            "Use selection.validation(size), which repeats the choice in each fold."
        )
    if record.diagnostics.pareto_k is not None:
        raise InputError("Validation needs the posterior, and Pathfinder only approximates it. Fit with method='auto'.")
    if (draws := record.parts[0].n_draws) < _FEWEST_DRAWS:
        raise InputError(f"Validation needs {_FEWEST_DRAWS} draws or more, and this fit has {draws}. Fit with more.")
    if not record.diagnostics.converged:
        warn([record.diagnostics.verdict()], ConvergenceWarning)


def hold_out(
    record: Record, held: Sequence[Ints], effort: Effort, job: Callable[[list[Record], list[Data], int], T]
) -> list[T]:
    """For each set of rows, ``job`` gets each table's fit without them, each table's copy of them, and a seed."""
    tables, n = record.parts, len(record.y)
    for rows in held:
        _require_enough(record, rows)

    def run(number: int, refitter: Refitter) -> tuple[T, list[str]]:
        fits, rest = [], np.delete(np.arange(n), held[number])
        for table in tables:
            data = table.take(rest)
            if has_too_much_weight(table.model, data):  # weights that add up to n do so only roughly in a fold
                data = replace(data, weights=data.weights / data.weights.mean())
            fits.append(refitter.fit(table.model, data, near=table))
        faults = [own.diagnostics.verdict() for own in fits if not own.diagnostics.converged]
        return job(fits, [table.take(held[number]) for table in tables], refitter.plan.seed), faults

    size = 4.0 * record.posterior["beta"].nbytes + 100.0 * record.X.size * len(tables) + 1e8
    title = f"Refitting {len(held)} times" + f", for each of {len(tables)} tables" * (len(tables) > 1)
    results = map_fits(run, len(held), effort.plan, effort.progress, title, bytes_each=size)
    if faults := [fault for _, own in results for fault in own]:
        cause = faults[0].partition(": ")[2].partition(". ")[0]
        message = (
            f"{len(faults)} of {len(held) * len(tables)} refits did not converge ({cause}), so this estimate is rough."
        )
        warn([f"{message} Drop redundant columns, or raise min_ess for a longer run."], ConvergenceWarning)
    return [result for result, _ in results]


def _require_enough(record: Record, rows: Ints) -> None:
    family, y, weights = record.model.family, np.delete(record.y, rows, axis=0), np.delete(record.weights, rows)
    if isinstance(family, Survival | Binomial):
        flat = not y[:, 1].any() if isinstance(family, Survival) else y[:, 0].sum() in (0, y[:, 1].sum())
    else:
        flat = bool(is_constant(y))
    if flat or len(y) < 2 or weights.sum() < 2:
        raise InputError(
            f"Without the rows {quoted(record.index[rows].tolist(), 5)}, too little is left of the response "
            f"{record.model.response!r} to fit. Choose other folds, so that each leaves some of every outcome."
        )


def rows_by_fold(folds: Ints) -> list[Ints]:
    return [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]


def in_row_order(scores: Sequence[Scores], held: Sequence[Ints]) -> Scores:
    order = np.concatenate(held).argsort()
    return Scores(*(values[order] for values in Scores.joined(scores)))
