"""Priors as frozen values, with their maths. They know no engine."""

from hsstan.priors.base import BasePriors, Prior
from hsstan.priors.horseshoe import Horseshoe, HorseshoePlus, RegularizedHorseshoe

PRIORS: dict[str, type[Prior]] = {prior.name: prior for prior in (RegularizedHorseshoe, Horseshoe, HorseshoePlus)}

__all__ = ["PRIORS", "BasePriors", "Horseshoe", "HorseshoePlus", "Prior", "RegularizedHorseshoe"]
