"""``prior_predictive``: what a model expects before it has seen the data."""

from typing import Any

from hsstan.api.fit import Fit
from hsstan.design.design import formula_design
from hsstan.families import Family
from hsstan.models.options import Options
from hsstan.models.regression import sample_design_prior
from hsstan.priors import BasePriors, Prior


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
    return Fit(sample_design_prior(formula_design(formula, data, missing, weights, options.smooth_size), options))
