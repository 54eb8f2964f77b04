"""The R2-induced Dirichlet decomposition prior."""

import math
from dataclasses import dataclass, replace
from typing import Self

from hsstan.priors.base import Prior
from hsstan.priors.laws import RAYLEIGH, GammaPower, Law


@dataclass(frozen=True, kw_only=True)
class R2D2(Prior):
    """``R^2 ~ beta(p a, b)``, shared among Laplace coefficients by Dirichlet(a) weights (Zhang et al. 2022).

    Equivalently ``beta_j`` is Laplace with the variance ``tau^2 G_j``, where ``G_j ~ gamma(a, 1)``
    and ``(sigma / tau)^2 ~ gamma(b, 1)``. By default ``a = 1 / ((p n)^(b / 2) log n)``.
    """

    name = "r2d2"
    stretched = True

    a: float | None = None
    b: float = 0.5

    def __post_init__(self) -> None:
        self._check_constants()

    def for_data(self, n: float, p: int) -> Self:
        return replace(self, a=self.a or (p * n) ** (-self.b / 2) / math.log(n))

    @property
    def local_factors(self) -> tuple[Law, ...]:
        return RAYLEIGH, GammaPower(self._filled("a"), 0.5, math.sqrt(0.5))

    @property
    def global_law(self) -> Law:
        return GammaPower(self.b, -0.5)
