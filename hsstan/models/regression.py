"""Horseshoe regression, from a design to a record."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from hsstan.design import screening
from hsstan.design.design import Design
from hsstan.engines.choice import choose_method, require_room
from hsstan.engines.cmdstan.programs import regression_code
from hsstan.engines.forward import sample_prior
from hsstan.engines.plan import Plan
from hsstan.engines.problem import Problem
from hsstan.engines.regression import Sampled, sample_regression
from hsstan.engines.venue import Share, Venue
from hsstan.errors import DataWarning, warn
from hsstan.families import Gaussian
from hsstan.models.contrast import LEARNED
from hsstan.models.imputed import fit_tables
from hsstan.models.jobs import carry_out
from hsstan.models.options import Options
from hsstan.models.records import make_record, specify
from hsstan.models.run_folder import Arrays
from hsstan.models.standardised import require_suitable, screen, standardise
from hsstan.models.units import Units
from hsstan.results.record import FROM_PRIOR, Data, Model, Record
from hsstan.results.rows import mean_linear_predictor


@dataclass(frozen=True)
class RegressionJob:
    model: Model
    rows: Callable[[], Data]  # builds them anew
    n_tables: int  # imputed ones, whose rows follow one another
    kind: ClassVar[str] = "regression"

    def run(self, plan: Plan, venue: Venue) -> Record:
        if self.n_tables:
            record = fit_tables(self.model, self.rows(), self.n_tables, plan, venue)
        else:
            record = _fit_rows(self.model, self.rows, plan, venue)
        if not isinstance(self.model.family, Gaussian):
            return record
        first = record.parts[0]
        outliers = screening.outlying_rows(first.y - mean_linear_predictor(first), first.index, self.model.response)
        warn(outliers, DataWarning)
        return replace(record, model=replace(record.model, notes=(*record.model.notes, *outliers)))

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        from hsstan.results import storage  # xarray takes a moment to load

        arrays = {name: values for name, (_, values) in storage.data_arrays(self.rows()).items()}
        return storage.model_to_json(self.model) | {"n_tables": self.n_tables}, arrays

    @classmethod
    def restored(cls, model: dict[str, Any], arrays: Arrays) -> Self:
        from hsstan.results import storage

        own = storage.model_from_json({name: value for name, value in model.items() if name != "n_tables"})
        data = storage.data_from(arrays, own)
        return cls(own, lambda: replace(data, X=copy.deepcopy(data.X)), model["n_tables"])

    def settings(self) -> dict[str, Any]:
        model, terms = self.model, np.array(self.model.terms, object)
        return {
            **{name: getattr(model, name) for name in ("formula", "family", "method", "standardize", "missing")},
            "terms": model.terms,
            "free terms": terms[model.recipe.free()].tolist(),
            "grouped terms": [tuple(terms[bundle]) for bundle in model.recipe.bundles()],
            "groups": [level for grouping in model.groupings for level in grouping.levels],
            "the number of imputed tables": self.n_tables,
            "prior": model.prior,
            "base_priors": model.base_priors,
            LEARNED: [own.to_json() for own in (model.recipe, *model.groupings)],
        }

    def columns(self) -> Iterator[tuple[str, np.ndarray]]:
        data, model = self.rows(), self.model
        yield from ((repr(model.response), data.y), ("the weights", data.weights), ("the offset", data.offset))
        for grouping, rows in zip(model.groupings, data.groups, strict=True):
            yield from ((f"the group {grouping.name!r}", values) for values in (rows.codes, *rows.Z.T))
        if isinstance(data.X, np.ndarray):
            yield from zip(map(repr, model.terms), data.X.T, strict=True)
        else:
            yield from (("the sparse matrix", values) for values in (data.X.data, data.X.indices, data.X.indptr))


def fit_design(design: Design, options: Options) -> Record:
    plan = options.plan()
    model, rows = specify(design, options, plan.seed)
    return carry_out(RegressionJob(replace(model, notes=tuple(design.notes())), rows, design.n_tables), plan, options)


def _standardised(model: Model, data: Data) -> tuple[Problem, Units]:
    require_suitable(model, data)
    return standardise(model, data)


def _fit_rows(model: Model, rows: Callable[[], Data], plan: Plan, venue: Venue) -> Record:
    problem, units = _standardised(model, rows())
    method = choose_method(problem, model.method, plan.threads)
    if venue.share != Share():  # a login node need not have the memory of the nodes that will sample
        require_room(problem, plan, method)
    notes, labels = (*model.notes, *screen(model, problem)), model.family.name_coefficients(model.terms)
    warn(notes, DataWarning)
    sampled = sample_regression(problem, model.method, units.conversion(), labels, plan, venue)
    problem = replace(problem, X=np.empty((0, 0)))  # frees the standardised columns before their originals are built
    return make_record(replace(model, notes=notes), rows(), problem, units, sampled)


def sample_design_prior(design: Design, options: Options) -> Record:
    plan = options.plan()
    model, rows = specify(design, options, plan.seed)
    problem, units = _standardised(model, rows())
    run = sample_prior(np.random.default_rng(plan.seed), problem, units.conversion(), plan.budget)
    return make_record(model, rows(), problem, units, Sampled(run, FROM_PRIOR, regression_code(problem)))
