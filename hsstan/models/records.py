"""Gather what a regression's steps made into the record that a ``Fit`` holds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hsstan.design.design import Design
from hsstan.engines.problem import Problem
from hsstan.engines.regression import Sampled
from hsstan.errors import InputError
from hsstan.families import resolve_family
from hsstan.models.options import Options
from hsstan.models.smooths import fitted_to_smooths
from hsstan.models.units import Units
from hsstan.priors import BasePriors, Prior, RegularizedHorseshoe
from hsstan.results.record import Data, Model, Record


def choose_prior(options: Options, n_shrunk: int) -> Prior | None:
    if not n_shrunk and options.prior is not None:
        raise InputError("A prior was given, but no term is left to shrink. Take a term out of free(), or drop prior=.")
    return options.prior or RegularizedHorseshoe() if n_shrunk else None


def specify(design: Design, options: Options, seed: int) -> tuple[Model, Callable[[], Data]]:
    """The model, less what sampling settles; and a function that builds its rows anew."""
    family, y = resolve_family(options.family, design.response).encode(design.response)
    p, n = int((~design.recipe.free()).sum()), float(design.weights.sum()) / max(design.n_tables, 1)
    prior = choose_prior(options, p)
    model = Model(
        formula=design.formula,
        matrix_columns=design.matrix_columns,
        response=design.response.name,
        recipe=design.recipe,
        family=family,
        prior=prior and fitted_to_smooths(prior, design, family, n).for_data(n, p),
        base_priors=options.base_priors or BasePriors(),
        global_scale=None,
        expected_nonzero=None,
        standardize=bool(options.standardize),
        missing=options.missing,
        n_dropped=design.n_dropped,
        method=options.method,
        seed=int(seed),
        stan_code="",
        notes=(),
        groupings=design.groupings,
        totals=design.totals,
    )
    return model, lambda: Data(design.matrix(), y, design.offset, design.weights, design.groups, design.index)


def make_record(model: Model, data: Data, problem: Problem, units: Units, sampled: Sampled) -> Record:
    family, run, p = problem.family, sampled.run, int((~problem.free).sum())
    shrinkage = np.zeros((len(problem.free), problem.n_predictors))
    shrinkage[~problem.free] = 1 - run.means["escaped"].reshape(problem.n_predictors, p).T
    model = replace(model, method=sampled.method, stan_code=sampled.stan_code)
    if p:
        pseudo_sd = family.information(problem.y, problem.weights) ** -0.5
        expected = problem.prior.guessed_nonzero(problem.observations, p, pseudo_sd)
        model = replace(model, global_scale=problem.global_scale, expected_nonzero=expected)
    return Record(
        **vars(data),
        model=model,
        sd=units.columns.sd,
        posterior=run.posterior,
        stats=run.stats,
        shrinkage=shrinkage if family.predictors else shrinkage[:, 0],
        diagnostics=run.diagnostics,
        moments=run.moments,
    )
