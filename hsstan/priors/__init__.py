"""Priors as frozen values, with their maths. They know no engine."""

from hsstan.priors.base import PRIORS, BasePriors, Prior
from hsstan.priors.dirichlet_laplace import DirichletLaplace
from hsstan.priors.functional_horseshoe import FunctionalHorseshoe
from hsstan.priors.generalized_double_pareto import GeneralizedDoublePareto
from hsstan.priors.horseshoe import Horseshoe, HorseshoePlus, RegularizedHorseshoe
from hsstan.priors.inverse_gamma_gamma import InverseGammaGamma
from hsstan.priors.lasso import Lasso
from hsstan.priors.r2d2 import R2D2
from hsstan.priors.ridge import Ridge

__all__ = [
    "PRIORS",
    "R2D2",
    "BasePriors",
    "DirichletLaplace",
    "FunctionalHorseshoe",
    "GeneralizedDoublePareto",
    "Horseshoe",
    "HorseshoePlus",
    "InverseGammaGamma",
    "Lasso",
    "Prior",
    "RegularizedHorseshoe",
    "Ridge",
]
