"""Priors on how a trend or a coefficient moves."""

from dataclasses import dataclass
from typing import ClassVar

from hsstan.errors import check_positive
from hsstan.priors.horseshoe import Horseshoe


class _PositiveConstants:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_positive(name, value)


@dataclass(frozen=True, kw_only=True)
class DynamicHorseshoe(_PositiveConstants):
    """Each step has its own variance, and large ones cluster in time (Kowal, Matteson and Ruppert 2019).

    The log variance is an AR(1) with Fisher-Z innovations. Its coefficient phi has ``(phi + 1) / 2 ~ beta(a, b)``.
    """

    name: ClassVar[str] = "dynamic_horseshoe"

    a: float = 10.0
    b: float = 2.0


@dataclass(frozen=True, kw_only=True)
class DoubleGamma(_PositiveConstants):
    """A coefficient is a steady random walk, a constant or zero (Bitto and Fruehwirth-Schnatter 2019).

    The gamma shape of the variances has the prior ``gamma(shape, rate)``.
    """

    name: ClassVar[str] = "double_gamma"

    shape: float = 5.0
    rate: float = 50.0


SeriesPrior = DynamicHorseshoe | DoubleGamma | Horseshoe
