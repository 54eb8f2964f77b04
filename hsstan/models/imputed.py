"""Fit each imputed table, and pool the draws with equal weight."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hsstan.convergence import Diagnostics
from hsstan.design.scaling import is_constant
from hsstan.engines.plan import Plan
from hsstan.engines.segment import most_kept
from hsstan.engines.venue import Venue
from hsstan.errors import DataWarning, InputError, quoted, warn
from hsstan.mixing import Moments
from hsstan.models.refit import Refitter, map_fits, reduced
from hsstan.models.standardised import require_suitable, screen
from hsstan.results.record import Data, Model, Record


def fit_tables(model: Model, stacked: Data, count: int, plan: Plan, venue: Venue) -> Record:
    tables = [stacked.take(rows) for rows in np.split(np.arange(len(stacked.y)), count)]
    notes = [note for table in tables for note in _screen_table(model, table)]
    model = replace(model, notes=tuple(dict.fromkeys([*model.notes, *notes])))
    warn(model.notes, DataWarning)
    width = len(model.terms) * model.family.n_predictors
    kept = plan.chains * most_kept(count * plan.chains, plan.most_stored, width)

    def job(number: int, refitter: Refitter) -> Record:
        return refitter.fit(model, tables[number]).thinned(kept)

    size = 8.0 * (width + 12) * (12 * len(tables[0].y) + plan.chains * plan.most_stored)
    return _pooled(map_fits(job, count, plan, venue, f"Fitting {count} imputed tables", bytes_each=size))


def _screen_table(model: Model, table: Data) -> list[str]:
    require_suitable(model, table)
    constant, labels = is_constant(table.X), np.array(model.terms, object)
    if fixed := labels[constant & model.recipe.free()].tolist():
        raise InputError(f"A free term cannot be constant, but {quoted(fixed)} is in an imputed table. Take it out.")
    note = f"{quoted(labels[constant])} is constant in an imputed table, whose draws give it no effect. Leave it out."
    return [note] * bool(constant.any()) + screen(*reduced(model, table)[:2])


def _pooled(records: Sequence[Record]) -> Record:
    fewest = min(record.n_draws for record in records)
    records = [record.thinned(fewest) for record in records]
    first = records[0]
    # A hard table may have moved to another engine, which has other statistics.
    shared = [name for name in first.stats if all(name in own.stats for own in records)]
    means: dict[str, Any] = {
        name: sum(getattr(own, name) / len(records) for own in records) for name in ("X", "offset", "sd", "shrinkage")
    }
    moments = [own.moments for own in records if own.moments]
    return replace(
        first,
        **means,
        posterior={name: np.concatenate([own.posterior[name] for own in records]) for name in first.posterior},
        stats={name: np.concatenate([own.stats[name] for own in records]) for name in shared},
        diagnostics=Diagnostics.of_tables([own.diagnostics for own in records]),
        moments=_pooled_moments(moments) if len(moments) == len(records) else None,
        tables=tuple(own.data for own in records),
    )


def _pooled_moments(each: Sequence[Moments]) -> Moments:
    mean, sd, ess, r_hat = np.array([[own.mean, own.sd, own.ess, own.r_hat] for own in each]).swapaxes(0, 1)
    return Moments(mean.mean(axis=0), np.sqrt((sd**2).mean(axis=0) + mean.var(axis=0)), ess.sum(0), r_hat.max(0))
