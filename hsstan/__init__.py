"""Horseshoe shrinkage on hand-tuned Stan programs. Start with :func:`fit`."""

import importlib
from typing import TYPE_CHECKING, Any

from hsstan.errors import ConvergenceWarning, DataWarning, InputError, SamplingError, ToolchainError
from hsstan.version import __version__

if TYPE_CHECKING:
    from hsstan import datasets
    from hsstan.api.comparison import compare
    from hsstan.api.fit import Fit
    from hsstan.api.graph import Graph, MultiFit
    from hsstan.api.graphical import graphical
    from hsstan.api.loading import load
    from hsstan.api.many import Fits, fit_many
    from hsstan.api.means import normal_means, sparse_counts
    from hsstan.api.means_fit import CountsFit, MeansFit
    from hsstan.api.multitask import multitask
    from hsstan.api.multitask_fit import MultitaskFit
    from hsstan.api.prior_check import prior_predictive
    from hsstan.api.regression import fit, fit_matrix
    from hsstan.api.search import model_search
    from hsstan.api.search_result import ModelSearch
    from hsstan.api.selection import VariableSelection
    from hsstan.api.series import DynamicFit, TrendFit
    from hsstan.api.trend import trend_filter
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
    from hsstan.priors import (
        R2D2,
        BasePriors,
        DirichletLaplace,
        FunctionalHorseshoe,
        GeneralizedDoublePareto,
        Horseshoe,
        HorseshoePlus,
        InverseGammaGamma,
        Lasso,
        RegularizedHorseshoe,
        Ridge,
    )
    from hsstan.priors.dynamic import DoubleGamma, DynamicHorseshoe
    from hsstan.workflow.validation import Validation

__all__ = [
    "R2D2",
    "BasePriors",
    "Bernoulli",
    "Binomial",
    "Categorical",
    "ConvergenceWarning",
    "CountsFit",
    "Cox",
    "DataWarning",
    "DirichletLaplace",
    "DoubleGamma",
    "DynamicFit",
    "DynamicHorseshoe",
    "Fit",
    "Fits",
    "FunctionalHorseshoe",
    "Gamma",
    "Gaussian",
    "GeneralizedDoublePareto",
    "Graph",
    "Horseshoe",
    "HorseshoePlus",
    "InputError",
    "InverseGammaGamma",
    "Lasso",
    "MeansFit",
    "ModelSearch",
    "MultiFit",
    "MultitaskFit",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Quantile",
    "RegularizedHorseshoe",
    "Ridge",
    "SamplingError",
    "StudentT",
    "ToolchainError",
    "TrendFit",
    "Validation",
    "VariableSelection",
    "Weibull",
    "__version__",
    "compare",
    "datasets",
    "fit",
    "fit_many",
    "fit_matrix",
    "graphical",
    "load",
    "model_search",
    "multitask",
    "normal_means",
    "prior_predictive",
    "sparse_counts",
    "trend_filter",
]

# Names load on first use, so that importing the package loads no heavy library.
_HOMES = {
    "api.comparison": ("compare",),
    "api.fit": ("Fit",),
    "api.graph": ("Graph", "MultiFit"),
    "api.graphical": ("graphical",),
    "api.loading": ("load",),
    "api.many": ("Fits", "fit_many"),
    "api.means": ("normal_means", "sparse_counts"),
    "api.means_fit": ("CountsFit", "MeansFit"),
    "api.multitask": ("multitask",),
    "api.multitask_fit": ("MultitaskFit",),
    "api.series": ("DynamicFit", "TrendFit"),
    "api.trend": ("trend_filter",),
    "api.prior_check": ("prior_predictive",),
    "api.regression": ("fit", "fit_matrix"),
    "api.search": ("model_search",),
    "api.search_result": ("ModelSearch",),
    "api.selection": ("VariableSelection",),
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
    "priors": (
        "R2D2",
        "BasePriors",
        "DirichletLaplace",
        "FunctionalHorseshoe",
        "GeneralizedDoublePareto",
        "Horseshoe",
        "HorseshoePlus",
        "InverseGammaGamma",
        "Lasso",
        "RegularizedHorseshoe",
        "Ridge",
    ),
    "priors.dynamic": ("DoubleGamma", "DynamicHorseshoe"),
    "workflow.validation": ("Validation",),
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "deep", "sklearn"):
        return importlib.import_module(f"hsstan.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"hsstan.{home}"), name)
    raise AttributeError(f"module 'hsstan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
