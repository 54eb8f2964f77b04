"""Gather what a regression's steps made into the record that a ``Fit`` holds."""

from collections.abc import Sequence

import numpy as np

from hsstan.design.design import Design
from hsstan.engines.problem import Problem
from hsstan.engines.regression import Sampled
from hsstan.models.options import Options
from hsstan.models.units import Units
from hsstan.results.record import Model, Record


def make_record(
    design: Design, options: Options, problem: Problem, units: Units, sampled: Sampled, seed: int, notes: Sequence[str]
) -> Record:
    family, run, p = problem.family, sampled.run, int((~problem.free).sum())
    shrinkage = np.zeros((len(problem.free), problem.n_predictors))
    shrinkage[~problem.free] = 1 - run.means["escaped"].reshape(problem.n_predictors, p).T
    pseudo_sd = family.information(problem.y, problem.weights) ** -0.5
    model = Model(
        formula=design.formula,
        matrix_columns=design.matrix_columns,
        response=design.response.name,
        recipe=design.recipe,
        family=family,
        prior=problem.prior if p else None,
        base_priors=problem.base,
        global_scale=problem.global_scale if p else None,
        expected_nonzero=problem.prior.guessed_nonzero(problem.observations, p, pseudo_sd) if p else None,
        standardize=bool(options.standardize),
        missing=options.missing,
        n_dropped=design.n_dropped,
        method=sampled.method,
        seed=int(seed),
        stan_code=sampled.stan_code,
        notes=tuple(notes),
        groupings=design.groupings,
        totals=design.totals,
    )
    return Record(
        model=model,
        X=design.matrix(),
        y=family.encode(design.response)[1],
        offset=design.offset,
        weights=design.weights,
        groups=design.groups,
        index=design.index,
        sd=units.columns.sd,
        posterior=run.posterior,
        stats=run.stats,
        shrinkage=shrinkage if family.predictors else shrinkage[:, 0],
        diagnostics=run.diagnostics,
        moments=run.moments,
    )
