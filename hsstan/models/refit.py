"""Fit a model to some of its rows, as a fold or an imputed table needs; and run many such fits at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar, cast

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.design.grouping import GroupRows
from hsstan.design.numeric import Selection
from hsstan.design.scaling import is_constant
from hsstan.engines.choice import choose_method, gibbs_can_sample, require_room
from hsstan.engines.plan import Plan
from hsstan.engines.problem import Problem
from hsstan.engines.regression import sample_regression
from hsstan.engines.venue import Unfinished, Venue
from hsstan.mixing import Moments
from hsstan.models.jobs import map_jobs
from hsstan.models.records import make_record
from hsstan.models.smooths import spline_scales
from hsstan.models.standardised import standardise
from hsstan.models.units import Units
from hsstan.results.axes import GroupNames
from hsstan.results.record import Data, Model, Record
from hsstan.results.rows import effects_at

T = TypeVar("T")
_WARM_DRAWS = 100


class Reduced(NamedTuple):
    """A problem without the columns that are constant in its rows, or the levels that they lack."""

    model: Model
    problem: Problem
    units: Units
    columns: Ints  # that are left


def reduced(model: Model, data: Data) -> Reduced:
    free, constant = model.recipe.free(), is_constant(data.X)
    bundles = tuple(tuple(bundle.tolist()) for bundle in model.recipe.bundles())
    recipe = Selection(tuple(model.terms), tuple(np.flatnonzero(free).tolist()), (), bundles).without(constant)
    groupings, groups = [], []
    for grouping, rows in zip(model.groupings, data.groups, strict=True):
        present, codes = np.unique(rows.codes, return_inverse=True)
        groupings.append(replace(grouping, levels=tuple(grouping.levels[code] for code in present)))
        groups.append(GroupRows(rows.Z, codes))
    own, columns = replace(model, recipe=recipe, groupings=tuple(groupings)), recipe.kept
    rows_left = replace(data.data, X=data.X[:, columns].astype(float, copy=False), groups=tuple(groups))
    return Reduced(own, *standardise(own, rows_left, int((~free).sum()), spline_scales(model)[columns]), columns)


@dataclass(frozen=True)
class Refitter:
    """Samples the fits of one job. A failure in any job stops them all."""

    plan: Plan
    venue: Venue

    def fit(self, model: Model, data: Data, near: Record | None = None) -> Record:
        """Standardised afresh, and started from the draws of ``near``. It has all of the model's terms and levels."""
        own, problem, units, columns = reduced(model, data)
        method = model.method
        if near is not None:
            draws = near.thinned(_WARM_DRAWS).parameters
            problem = replace(problem, start=units.standardised(problem, {**draws, "beta": draws["beta"][:, columns]}))
            method = method if method == "gibbs" and gibbs_can_sample(problem) else "auto"
        require_room(problem, self.plan, choose_method(problem, method, self.plan.threads))
        labels = model.family.name_coefficients(own.terms)
        sampled = sample_regression(problem, method, units.conversion(), labels, self.plan, self.venue)
        return _widened(make_record(own, data.data, problem, units, sampled), model, columns, self.plan.seed)


def _widened(record: Record, model: Model, columns: Ints, seed: int) -> Record:
    """A constant column has no effect, and an absent level draws its effects afresh."""

    def padded(values: Floats, axis: int, fill: float) -> Floats:
        if len(columns) == len(model.terms):
            return values
        full = np.full((*values.shape[:axis], len(model.terms), *values.shape[axis + 1 :]), fill)
        full[(slice(None),) * axis + (columns,)] = values
        return full

    posterior = record.posterior | {"beta": padded(record.posterior["beta"], 2, 0.0)}
    for whole, own in zip(model.groupings, record.model.groupings, strict=True):
        name, unseen = GroupNames.of(whole).effects, tuple(sorted(set(whole.levels) - set(own.levels)))
        position, shape = {level: code for code, level in enumerate(own.levels + unseen)}, posterior[name].shape
        effects = effects_at(record, own, np.array([position[level] for level in whole.levels]), unseen, seed)
        posterior[name] = effects.reshape(*shape[:2], len(whole.levels), *shape[3:])
    moments, K = record.moments, record.n_predictors
    if moments:
        lead, fills = K * model.family.has_intercept, {"mean": 0.0, "sd": 0.0, "ess": record.n_draws, "r_hat": 1.0}
        moments = Moments(
            **{
                name: np.append(values[:lead], padded(values[lead:].reshape(-1, K), 0, float(fills[name])))
                for name, values in vars(moments).items()
            }
        )
    return replace(
        record,
        model=replace(record.model, recipe=model.recipe, groupings=model.groupings),
        posterior=posterior,
        sd=padded(record.sd, 0, 0.0),
        shrinkage=padded(record.shrinkage, 0, 1.0),
        moments=moments,
    )


def map_fits(
    job: Callable[[int, Refitter], T], count: int, plan: Plan, venue: Venue, title: str, *, bytes_each: float
) -> list[T]:
    """Each job has its own seed, so the results do not depend on how many run at once, or where."""
    seeds = np.random.SeedSequence(plan.seed).generate_state(count)

    def run(argument: tuple[int, Venue], cores: int) -> T | Unfinished:
        number, own = argument
        try:
            return job(number, Refitter(replace(plan, seed=int(seeds[number]), cores=cores), own))
        except Unfinished as waiting:  # a cluster job has its chain of the other fits to run
            return waiting

    arguments = [(number, venue.within(f"fit-{number}")) for number in range(count)]
    results = map_jobs(run, arguments, plan.cores, venue, title, bytes_each=bytes_each)
    if waiting := [own for own in results if isinstance(own, Unfinished)]:
        raise waiting[0]
    return cast(list[T], results)
