"""Horseshoe regression, from a design to a record."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from hsstan.design import screening
from hsstan.design.design import Design
from hsstan.design.recipe import Recipe
from hsstan.engines.choice import choose_method, require_room
from hsstan.engines.cmdstan.programs import regression_code
from hsstan.engines.forward import sample_prior
from hsstan.engines.problem import Problem
from hsstan.engines.regression import Sampled, sample_regression
from hsstan.engines.rounds import Plan
from hsstan.errors import ConvergenceWarning, DataWarning, warn
from hsstan.families import Gaussian
from hsstan.models.imputed import fit_tables
from hsstan.models.options import Options
from hsstan.models.records import make_record, specify
from hsstan.models.standardised import require_suitable, screen, standardise
from hsstan.models.units import Units
from hsstan.progress import Progress
from hsstan.results.record import FROM_PRIOR, Data, Model, Record
from hsstan.results.rows import mean_linear_predictor


def fit_design(design: Design, options: Options) -> Record:
    plan, progress = options.plan(), Progress(options.progress)
    model, rows = specify(design, options, plan.seed)
    notes = screening.constant_columns(design.constant)
    if isinstance(design.recipe, Recipe):
        notes += screening.similar_levels(design.recipe, design.groupings)
    model = replace(model, notes=tuple(notes))
    # The chains have the CPUs, and BLAS rounds differently with each number of threads.
    with threadpool_limits(1, "blas"):
        if design.n_tables:
            record = fit_tables(model, rows(), design.n_tables, plan, progress)
        else:
            record = _fit_rows(model, rows, plan, progress)
    if isinstance(model.family, Gaussian):
        first = record.parts[0]
        outliers = screening.outlying_rows(first.y - mean_linear_predictor(first), first.index, model.response)
        warn(outliers, DataWarning)
        record = replace(record, model=replace(record.model, notes=(*record.model.notes, *outliers)))
    if not record.diagnostics.converged:
        warn([record.diagnostics.verdict()], ConvergenceWarning)
    return record


def _standardised(model: Model, data: Data) -> tuple[Problem, Units]:
    require_suitable(model, data)
    return standardise(model, data)


def _fit_rows(model: Model, rows: Callable[[], Data], plan: Plan, progress: Progress) -> Record:
    problem, units = _standardised(model, rows())
    require_room(problem, plan, choose_method(problem, model.method, plan.threads))
    notes, labels = (*model.notes, *screen(model, problem)), model.family.name_coefficients(model.terms)
    warn(notes, DataWarning)
    sampled = sample_regression(problem, model.method, units.conversion(), labels, plan, progress)
    problem = replace(problem, X=np.empty((0, 0)))  # frees the standardised columns before their originals are built
    return make_record(replace(model, notes=notes), rows(), problem, units, sampled)


def sample_design_prior(design: Design, options: Options) -> Record:
    plan = options.plan()
    model, rows = specify(design, options, plan.seed)
    problem, units = _standardised(model, rows())
    run = sample_prior(np.random.default_rng(plan.seed), problem, units.conversion(), plan.budget)
    return make_record(model, rows(), problem, units, Sampled(run, FROM_PRIOR, regression_code(problem)))
