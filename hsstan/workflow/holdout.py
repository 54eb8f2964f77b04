"""Refit without some rows, several times at once."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from hsstan.arrays import Floats, Ints
from hsstan.convergence import Diagnostics
from hsstan.design.scaling import is_constant
from hsstan.engines.journal import RUN_FORMAT, Journal
from hsstan.engines.plan import Plan
from hsstan.engines.venue import Venue
from hsstan.errors import ConvergenceWarning, InputError, quoted, seed_or, warn
from hsstan.families import Binomial, Survival
from hsstan.models.options import Options
from hsstan.models.refit import Refitter, map_fits
from hsstan.models.standardised import has_too_much_weight
from hsstan.results.record import Data, Record
from hsstan.results.series import SeriesRecord
from hsstan.workflow.folds import Held
from hsstan.workflow.scores import Scores

T = TypeVar("T")
_CHAINS, _ROUND = 2, 500  # a sum over many rows needs fewer draws than one coefficient's interval does
_FEWEST_DRAWS = 100


@dataclass(frozen=True)
class Effort:
    """How refits are run."""

    plan: Plan
    options: Options

    @classmethod
    def checked(cls, record: Record | SeriesRecord, arguments: Mapping[str, Any]) -> Self:
        """From a call's arguments."""
        if isinstance(record, Record):
            _require_posterior(record)
        seed = seed_or(arguments["seed"], record.model.seed)
        options = Options.of({**arguments, "seed": seed, "chains": _CHAINS})
        return cls(replace(options.plan(), round=_ROUND), options)

    def venue(self, record: Record | SeriesRecord, rows: Iterable[np.ndarray]) -> Venue:
        """Checkpoints are filed under all that the refits depend on, so one run folder serves any number of calls."""
        if not (folder := self.options.folder):
            return self.options.venue()
        digest = hashlib.sha256(f"{RUN_FORMAT} {self.plan.seed}".encode())
        for values in (*(record.posterior[name] for name in sorted(record.posterior)), *rows):
            digest.update(str(values.shape).encode())
            digest.update(np.ascontiguousarray(values, float).data)
        run = digest.hexdigest()[:16]
        return self.options.venue(Journal(folder.path / "refits" / run, run))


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
    record: Record, held: Sequence[Held], effort: Effort, job: Callable[[list[Record], list[Data], int], T]
) -> list[T]:
    """For each set of rows, ``job`` gets each table's fit without them, each table's copy of them, and a seed."""
    tables = record.parts
    for own in held:
        _require_enough(record, own)
    warn(_lone_rows(record, held), ConvergenceWarning)

    def run(number: int, refitter: Refitter) -> tuple[T, list[Diagnostics]]:
        fits, (rest, left) = [], _rest(record, held[number])
        for position, table in enumerate(tables):
            data = replace(table.take(rest), weights=left)
            if has_too_much_weight(table.model, data):  # weights that add up to n do so only roughly in a fold
                data = replace(data, weights=data.weights / data.weights.mean())
            own = replace(refitter, venue=refitter.venue.within(f"table-{position}")) if record.tables else refitter
            fits.append(own.fit(table.model, data, near=table))
        judged = [own.diagnostics for own in fits]
        rows, weights = held[number]
        return job(fits, [replace(table.take(rows), weights=weights) for table in tables], refitter.plan.seed), judged

    size = 4.0 * record.posterior["beta"].nbytes + 100.0 * record.X.size * len(tables) + 1e8
    title = f"Refitting {len(held)} times" + f", for each of {len(tables)} tables" * (len(tables) > 1)
    results = map_fits(
        run, len(held), effort.plan, effort.venue(record, itertools.chain(*held)), title, bytes_each=size
    )
    warn_of_refits([own for _, each in results for own in each])
    return [result for result, _ in results]


def warn_of_refits(judged: Sequence[Diagnostics]) -> None:
    if failed := [own for own in judged if not own.converged]:
        worst = (
            f"R-hat up to {max(own.r_hat for own in failed):.3f}, {sum(own.divergences for own in failed)} divergences"
        )
        message = f"{len(failed)} of {len(judged)} refits did not converge ({worst}), so this estimate is rough."
        warn([f"{message} Drop redundant columns, or raise min_ess for a longer run."], ConvergenceWarning)


def _rest(record: Record, held: Held) -> tuple[Ints, Floats]:
    """The rows that keep some weight, and that weight."""
    left = record.weights.copy()
    left[held.rows] -= held.weights
    return np.flatnonzero(left), left[left > 0]


def _require_enough(record: Record, held: Held) -> None:
    (rest, weights), rows = _rest(record, held), held.rows
    family, y = record.model.family, record.y[rest]
    if weights.sum() < 2:
        raise InputError(f"A fold leaves a weight of {weights.sum():.3g} to fit. Give more rows, weight or folds.")
    if isinstance(family, Survival | Binomial):
        flat = not y[:, 1].any() if isinstance(family, Survival) else y[:, 0].sum() in (0, y[:, 1].sum())
    else:
        flat = bool(is_constant(y))
    if flat:
        raise InputError(
            f"Without the rows {quoted(record.index[rows].tolist(), 5)}, too little is left of the response "
            f"{record.model.response!r} to fit. Choose other folds, so that each leaves some of every outcome."
        )


def _lone_rows(record: Record, held: Sequence[Held]) -> list[str]:
    """Sigma may then be next to nothing, a funnel that the chains miss without a sign."""
    rests = [_rest(record, own)[0] for own in held] if record.model.family.has_sigma and record.groups else []
    return [
        f"A fold leaves one row for each level of {grouping.name!r}, so its effects cannot be told from the noise, "
        "and this estimate is rough. Use more folds."
        for grouping, rows in zip(record.model.groupings, record.groups, strict=True)
        if any(len(np.unique(rows.codes[rest])) == len(rest) for rest in rests)
    ]


def in_row_order(scores: Sequence[Scores], held: Sequence[Held]) -> Scores:
    """A row whose weight was shared among folds gets their mean."""
    rows, weights = map(np.concatenate, zip(*held, strict=True))
    shares = sparse.csr_array((weights / np.bincount(rows, weights)[rows], (rows, np.arange(len(rows)))))
    return Scores(*(shares @ values for values in Scores.joined(scores)))
