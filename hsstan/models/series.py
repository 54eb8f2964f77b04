"""Trends and moving effects, from a user's data to a record."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from hsstan.design.clock import as_times
from hsstan.design.columns import Columns, require_columns
from hsstan.design.design import formula_design
from hsstan.design.recipe import Recipe
from hsstan.design.response import one_per_row
from hsstan.design.scaling import is_constant
from hsstan.design.tables import as_table
from hsstan.engines.plan import Plan
from hsstan.engines.segment import most_kept
from hsstan.engines.venue import Venue
from hsstan.errors import DataWarning, InputError, check_choice, check_flag, quoted, refuse_any, warn
from hsstan.families import Gaussian, resolve_family
from hsstan.machine import require_memory
from hsstan.models.contrast import LEARNED
from hsstan.models.jobs import carry_out
from hsstan.models.options import Options
from hsstan.models.run_folder import Arrays
from hsstan.models.series_units import ENDS, standardise_series
from hsstan.priors import BasePriors, Horseshoe
from hsstan.priors.dynamic import DoubleGamma, DynamicHorseshoe, SeriesPrior
from hsstan.results.series import SeriesData, SeriesModel, SeriesRecord

MOST_MOVING, MOST_TERMS, FEWEST_TIMES = 20, 50, 4


def fit_trend(y: Any, time: Any, order: int, prior: Any, volatility: bool, options: Options) -> SeriesRecord:
    if isinstance(order, bool) or order not in (0, 1, 2):
        raise InputError(f"order={order!r}: give 0 for spikes, 1 for steps, or 2 for lines and curves.")
    values = y.iloc[:, 0] if isinstance(y, pd.DataFrame) and y.shape[1] == 1 else y
    if np.ndim(values) != 1:
        raise InputError("y must be one series of numbers. From a table, pass data.set_index('date')['column'].")
    values = values if isinstance(values, pd.Series) else pd.Series(values if np.ma.isMaskedArray(y) else list(values))
    name, index = "y" if values.name is None else str(values.name), values.index
    numbers = Columns(values.to_frame(name), [name]).numbers(name).copy()
    if np.isinf(numbers).any():
        raise InputError(
            f"{name!r} is infinite in the rows {quoted(index[np.isinf(numbers)], 5)}. Correct or blank them."
        )
    if time is None:
        times = as_times(index, "The index of y")
    else:
        times = as_times(one_per_row(time, "time", index, aligned=values is y), "time")
    data = SeriesData(np.empty((len(index), 0)), numbers, np.zeros(len(index)), times, index)
    return _fit(
        SeriesModel(response=name, order=int(order), prior=_checked(prior), volatility=volatility), data, options
    )


def fit_moving(
    formula: str, data: Any, time: Any, weights: Any, prior: Any, volatility: bool, options: Options
) -> SeriesRecord:
    table = as_table(data)
    if not isinstance(time, str):
        raise InputError("time= is the name of the column of dates or times. Add them to the table as a column.")
    if time not in table.columns and time in table.index.names:
        table = table.assign(**{time: table.index.get_level_values(time)})
    require_columns([time], table.columns.tolist())
    table = table[table[time].notna()] if options.missing == "drop" else table
    design = formula_design(formula, table, options.missing, time=time)
    recipe, family = design.recipe, resolve_family(options.family, design.response)
    assert isinstance(recipe, Recipe)
    unsupported = {
        f"the {family.name} family": not isinstance(family, Gaussian),
        "group effects": design.groupings,
        "grouped() or s() terms": recipe.bundles(),
        "weights": weights is not None,
        "threads": options.threads,
        "standardize=False": not options.standardize,
    }
    refuse_any(unsupported, "A model with tv() terms cannot have {}. It takes a Gaussian response and plain terms.")
    if not any(design.moving):
        raise InputError(f"No term in tv() varies: {quoted(design.constant)}. Write tv(1) for an intercept that moves.")
    if sum(design.moving) > MOST_MOVING or len(design.moving) > MOST_TERMS:
        raise InputError(
            f"The formula has {len(design.moving):,} columns, of which {sum(design.moving):,} move. "
            f"The limits are {MOST_TERMS} and {MOST_MOVING}. Name fewer."
        )
    warn(design.notes(), DataWarning)
    times, y = as_times(table[time][np.asarray(design.used)], repr(time)), family.encode(design.response)[1]
    rows = SeriesData(np.asarray(design.matrix()), y, design.offset, times, design.index)
    model = SeriesModel(response=design.response.name, order=1, prior=_checked(prior), volatility=volatility)
    spans = tuple(np.ptp(rows.X, axis=0).tolist())
    return _fit(
        replace(model, formula=formula, time=time, recipe=recipe, moving=design.moving, spans=spans), rows, options
    )


def _checked(prior: Any) -> SeriesPrior:
    if not (isinstance(prior, DynamicHorseshoe | DoubleGamma | None) or prior == Horseshoe()):
        raise InputError(
            f"prior={prior!r}: give hsstan.DynamicHorseshoe(), hsstan.DoubleGamma() or hsstan.Horseshoe()."
        )
    return prior or DynamicHorseshoe()


def _fit(model: SeriesModel, data: SeriesData, options: Options) -> SeriesRecord:
    check_choice("method", options.method, ("auto", "nuts", "gibbs"))
    check_flag("volatility", model.volatility)
    if (count := data.times[data.observed].nunique()) < FEWEST_TIMES:
        raise InputError(f"{model.response!r} has values at {count} distinct times. Give at least {FEWEST_TIMES}.")
    if is_constant((data.y - data.offset)[data.observed]):
        raise InputError(f"{model.response!r} does not vary, so it has no trend to fit. Check the column.")
    plan, base = options.plan(), options.base_priors or BasePriors()
    model = replace(model, base_priors=base, missing=options.missing, method=options.method, seed=int(plan.seed))
    return carry_out(SeriesJob(model, data), plan, options)


@dataclass(frozen=True)
class SeriesJob:
    model: SeriesModel
    data: SeriesData
    kind: ClassVar[str] = "series"

    def run(self, plan: Plan, venue: Venue) -> SeriesRecord:
        return sample_rows(self.model, self.data, plan, venue)

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        from hsstan.results import series_storage  # xarray takes a moment to load

        arrays = {name: values for name, (_, values) in series_storage.data_arrays(self.data).items()}
        return series_storage.model_to_json(self.model), arrays

    @classmethod
    def restored(cls, model: dict[str, Any], arrays: Arrays) -> Self:
        from hsstan.results import series_storage

        return cls(series_storage.model_from_json(model), series_storage.data_from(arrays))

    def settings(self) -> dict[str, Any]:
        names = ("formula", "time", "order", "prior", "volatility", "method", "missing", "base_priors", "terms")
        return {name: getattr(self.model, name) for name in ("response", *names)} | {
            LEARNED: self.model.recipe.to_json()
        }

    def columns(self) -> Iterator[tuple[str, np.ndarray]]:
        data = self.data
        yield from ((repr(self.model.response), data.y), ("the offset", data.offset))
        yield "the times", np.array(data.times.astype(str), str)
        yield from zip(map(repr, self.model.terms[1:]), data.X.T, strict=True)


def sample_rows(model: SeriesModel, data: SeriesData, plan: Plan, venue: Venue) -> SeriesRecord:
    from hsstan.engines.series.run import sample_series  # numba takes a moment to load

    found, times, terms = standardise_series(model, data), data.clock.times, model.labels(moving=True)
    T, width = len(times), len(times) * len(terms)
    stored = plan.chains * (
        most_kept(plan.chains, plan.most_stored, width) * width + 2 * plan.most_stored * T * model.volatility
    )
    working = min(plan.cores, plan.chains) * width * (len(model.terms) + 2) * 60
    require_memory(8.0 * (1.2 * stored + working), f"Fitting {T:,} times", "Average them over longer periods.")
    labels = [f"{term} at {time}" for time in times.astype(str) for term in terms]
    run, method, code = sample_series(found.series, model.method, found.report, labels, plan, venue)
    return SeriesRecord(
        data.X,
        data.y,
        data.offset,
        data.times,
        data.index,
        replace(model, method=method, stan_code=code),
        run.posterior,
        {name: values for name, values in run.stats.items() if name not in ENDS},
        {name: run.stats[name] for name in ENDS},
        run.diagnostics,
        run.moments,
    )
