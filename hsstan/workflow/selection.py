"""Projection predictive selection (Piironen, Paasiniemi and Vehtari 2020), with the search inside cross-validation."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.errors import InputError, check_count
from hsstan.importance import smooth
from hsstan.machine import one_blas_thread
from hsstan.results.record import PROJECTED, Data, Record
from hsstan.workflow.folds import Held
from hsstan.workflow.holdout import Effort, hold_out, in_row_order
from hsstan.workflow.projection import Projector
from hsstan.workflow.scores import Scorer, Scores, k_limit
from hsstan.workflow.search import Terms, forward_search
from hsstan.workflow.targets import cuts_of
from hsstan.workflow.validation import PSIS, UNRELIABLE, Outcome, Validation

_DRAWS, _FEWEST_DRAWS = 400, 50
# Draws times the numbers that each needs. Where rows are many, a few draws average to the same predictions.
_CURVE_CELLS, _SUBMODEL_CELLS = 3e5, 2e7


@dataclass(frozen=True)
class Curve:
    """Terms are positions in ``terms``."""

    terms: Terms
    ranking: list[int]
    fold_rankings: list[list[int]]  # none, unless the search was validated
    submodels: list[Validation]  # from size 0
    whole: Validation


def select(record: Record, max_terms: int, held: Sequence[Held] | None, effort: Effort) -> Curve:
    check_count("max_terms", max_terms, 1)
    terms, outcome, scorer = Terms.of(record.model), Outcome.of(record), Scorer.of(record)
    if not terms.labels:
        raise InputError("Every term is free, so there is none to select. Take some out of free().")
    size = min(max_terms, len(terms.labels))
    with one_blas_thread():
        ranking = forward_search(record.parts, terms, size, effort.plan.seed)
        if held is None:
            return Curve(terms, ranking, [], *_by_importance(record, outcome, scorer, terms, ranking))

    def search(fits: list[Record], rows: list[Data], seed: int) -> tuple[list[int], list[Scores]]:
        own, each = forward_search(fits, terms, size, seed), []
        for fit, held_out in zip(fits, rows, strict=True):
            # The whole fit has the same draws as the submodels, so that their Monte Carlo errors cancel.
            fit = _thinned(fit, _CURVE_CELLS, len(fits))
            projector, columns = Projector(fit), [terms.columns(own[:count]) for count in range(size + 1)]
            scores = [
                scorer.held_out(projector.onto(some), replace(held_out, X=held_out.X[:, some])) for some in columns
            ]
            each.append([*scores, scorer.held_out(fit, held_out)])
        return own, [Scores.mean_of(tables) for tables in zip(*each, strict=True)]

    rankings, scores = zip(*hold_out(record, held, effort, search), strict=True)
    *submodels, whole = (Validation(outcome, in_row_order(own, held), held=held) for own in zip(*scores, strict=True))
    return Curve(terms, ranking, list(rankings), submodels, whole)


def _thinned(table: Record, cells: float, n_tables: int) -> Record:
    each = len(table.y) * cuts_of(table.model.family) * table.n_predictors
    return table.thinned(max(int(min(_DRAWS, cells / each) / n_tables), _FEWEST_DRAWS))


def _by_importance(
    record: Record, outcome: Outcome, scorer: Scorer, terms: Terms, ranking: Sequence[int]
) -> tuple[list[Validation], Validation]:
    """Leave-one-out with the whole fit's weights. The search saw every row, so this is optimistic."""
    each, ks = [], []
    for table in record.parts:
        table = _thinned(table, _SUBMODEL_CELLS, len(record.parts))
        log_weights, k = smooth(-outcome.units * scorer.all_draws(table, table).log_density)
        projector = Projector(table)
        fits = (projector.onto(terms.columns(ranking[:count])) for count in range(len(ranking) + 1))
        each.append([scorer.all_draws(fit, fit).averaged(log_weights) for fit in itertools.chain(fits, [table])])
        ks.append(k)
    worst: Floats = np.max(ks, axis=0)
    methods = np.where(worst > k_limit(table.n_draws), UNRELIABLE, PSIS)
    *submodels, whole = (
        Validation(outcome, Scores.mean_of(own), pareto_k=worst, methods=methods) for own in zip(*each, strict=True)
    )
    return submodels, whole


def submodel(record: Record, columns: Ints) -> Record:
    """It reads only its own columns from new data."""
    parts = [Projector(_thinned(table, _SUBMODEL_CELLS, len(record.parts))).onto(columns) for table in record.parts]
    recipe = record.model.recipe.without(~np.isin(np.arange(len(record.sd)), columns))
    # A shrunk term now stands in for others, so the whole fit's weight says nothing of it. A spline's judge its shape.
    shrinkage, alone = record.shrinkage.copy(), np.unique(record.effects // record.n_predictors)
    shrinkage[alone[~record.model.recipe.free()[alone]]] = np.nan
    posterior = {name: np.concatenate([part.posterior[name] for part in parts]) for name in parts[0].posterior}
    return replace(
        record,
        model=replace(record.model, recipe=recipe, method=PROJECTED, notes=()),
        X=record.X[:, columns],
        sd=record.sd[columns],
        shrinkage=shrinkage[columns],
        posterior=posterior,
        stats={"diverging": np.concatenate([part.stats["diverging"] for part in parts])},
        moments=None,
        tables=tuple(part.data for part in parts) if record.tables else (),
    )
