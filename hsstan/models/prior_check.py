"""``prior_predictive``: what a model expects before it has seen the data."""

from typing import Any

import numpy as np

from hsstan.design.design import formula_design
from hsstan.engines.cmdstan.programs import regression_code
from hsstan.engines.forward import sample_prior
from hsstan.engines.regression import Sampled
from hsstan.families import Family
from hsstan.models.options import Options
from hsstan.models.records import make_record
from hsstan.models.standardised import standardise
from hsstan.priors import BasePriors, Prior
from hsstan.results.fit import Fit
from hsstan.results.record import FROM_PRIOR


def prior_predictive(
    formula: str,
    data: Any,
    *,
    family: Family | str | None = None,
    prior: Prior | None = None,
    base_priors: BasePriors | None = None,
    draws: int = 1000,
    seed: int | None = None,
    missing: str = "error",
    standardize: bool = True,
    weights: Any = None,
) -> Fit:
    """Independent draws from the prior of the model that :func:`fit` would fit with these arguments.

    The result has a fit's methods: ``predict_draws(kind="response")`` gives simulated responses, and ``summary()``
    the prior of each effect. The response only sets the priors' centre and scale. Nothing is compiled.
    """
    options = Options(family, prior, base_priors, draws, seed, missing, standardize)
    plan, design = options.plan(), formula_design(formula, data, missing, weights)
    problem, units = standardise(design, family, prior, base_priors, standardize)
    run = sample_prior(np.random.default_rng(plan.seed), problem, units.conversion(), plan.budget)
    sampled = Sampled(run, FROM_PRIOR, regression_code(problem))
    return Fit(make_record(design, options, problem, units, sampled, plan.seed, ()))
