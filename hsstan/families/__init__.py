"""Response families, with their maths. They know no engine."""

import numpy as np

from hsstan.errors import InputError, check_choice
from hsstan.families.base import FAMILIES, Family, Parameters
from hsstan.families.bernoulli import Bernoulli
from hsstan.families.binomial import Binomial
from hsstan.families.categorical import Categorical
from hsstan.families.continuous import Gaussian, Quantile, StudentT
from hsstan.families.counts import NegativeBinomial, Poisson
from hsstan.families.cox import Cox
from hsstan.families.gamma import Gamma
from hsstan.families.ordinal import Ordinal
from hsstan.families.response import SEVERAL, Response
from hsstan.families.survival import Survival, Weibull

__all__ = [
    "FAMILIES",
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Cox",
    "Family",
    "Gamma",
    "Gaussian",
    "NegativeBinomial",
    "Ordinal",
    "Parameters",
    "Poisson",
    "Quantile",
    "Response",
    "StudentT",
    "Survival",
    "Weibull",
    "resolve_family",
]


def resolve_family(family: Family | str | None, response: Response) -> Family:
    """The family that was asked for, or else the one that the response calls for."""
    if response.wrapper == SEVERAL:
        raise InputError(
            f"This model takes one response, not {response.name!r}. For their sum, write I({response.name})."
        )
    if isinstance(family, Family):
        return family
    if family is not None:
        check_choice("family", family, sorted(FAMILIES))
        return FAMILIES[family]()
    if response.wrapper:
        return Cox() if response.wrapper == "Surv" else Binomial()
    if not response.parts and len(np.unique(response.values)) == 2:
        return Bernoulli()
    if response.levels is None:
        return Gaussian()
    return Ordinal() if response.ordered else Categorical()
