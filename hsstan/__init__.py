"""Horseshoe shrinkage on hand-tuned Stan programs. Start with :func:`fit`."""

import importlib
from typing import TYPE_CHECKING, Any

from hsstan.errors import ConvergenceWarning, DataWarning, InputError, SamplingError, ToolchainError
from hsstan.version import __version__

if TYPE_CHECKING:
    from hsstan import datasets
    from hsstan.families import (
        Bernoulli,
        Binomial,
        Categorical,
        Cox,
        Gamma,
        Gaussian,
        NegativeBinomial,
        Ordinal,
        Poisson,
        Quantile,
        StudentT,
        Weibull,
    )
    from hsstan.models.prior_check import prior_predictive
    from hsstan.models.regression import fit, fit_matrix
    from hsstan.priors import (
        R2D2,
        BasePriors,
        DirichletLaplace,
        GeneralizedDoublePareto,
        Horseshoe,
        HorseshoePlus,
        InverseGammaGamma,
        Lasso,
        RegularizedHorseshoe,
        Ridge,
    )
    from hsstan.results.fit import Fit, load

__all__ = [
    "R2D2",
    "BasePriors",
    "Bernoulli",
    "Binomial",
    "Categorical",
    "ConvergenceWarning",
    "Cox",
    "DataWarning",
    "DirichletLaplace",
    "Fit",
    "Gamma",
    "Gaussian",
    "GeneralizedDoublePareto",
    "Horseshoe",
    "HorseshoePlus",
    "InputError",
    "InverseGammaGamma",
    "Lasso",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Quantile",
    "RegularizedHorseshoe",
    "Ridge",
    "SamplingError",
    "StudentT",
    "ToolchainError",
    "Weibull",
    "__version__",
    "datasets",
    "fit",
    "fit_matrix",
    "load",
    "prior_predictive",
]

# Names load on first use, so that importing the package loads no heavy library.
_HOMES = {
    "families": (
        "Bernoulli",
        "Binomial",
        "Categorical",
        "Cox",
        "Gamma",
        "Gaussian",
        "NegativeBinomial",
        "Ordinal",
        "Poisson",
        "Quantile",
        "StudentT",
        "Weibull",
    ),
    "models.prior_check": ("prior_predictive",),
    "models.regression": ("fit", "fit_matrix"),
    "priors": (
        "R2D2",
        "BasePriors",
        "DirichletLaplace",
        "GeneralizedDoublePareto",
        "Horseshoe",
        "HorseshoePlus",
        "InverseGammaGamma",
        "Lasso",
        "RegularizedHorseshoe",
        "Ridge",
    ),
    "results.fit": ("Fit", "load"),
}


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return importlib.import_module("hsstan.datasets")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"hsstan.{home}"), name)
    raise AttributeError(f"module 'hsstan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
