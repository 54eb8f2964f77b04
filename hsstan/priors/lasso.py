"""The Bayesian lasso."""

import math
from dataclasses import dataclass

from hsstan.priors.base import Prior
from hsstan.priors.laws import RAYLEIGH, GammaPower, Law


@dataclass(frozen=True, kw_only=True)
class Lasso(Prior):
    """``beta_j ~ Laplace(0, tau)``, with ``(sigma / tau)^2 ~ gamma(shape, rate)`` (Park and Casella 2008).

    Its tails are light, so even the largest effects are pulled towards zero.
    """

    name = "lasso"

    shape: float = 1.0
    rate: float = 1.0

    def __post_init__(self) -> None:
        self._check_constants()

    @property
    def local_factors(self) -> tuple[Law, ...]:
        return (RAYLEIGH,)

    @property
    def global_law(self) -> Law:
        return GammaPower(self.shape, -0.5, math.sqrt(self.rate))
