"""The ridge prior."""

import math
from dataclasses import dataclass

from hsstan.priors.base import Prior
from hsstan.priors.laws import HALF_CAUCHY, Law


@dataclass(frozen=True, kw_only=True)
class Ridge(Prior):
    """``beta_j ~ normal(0, tau)``, with ``tau ~ half-Cauchy(global_scale sigma)``. Every effect is shrunk alike.

    By default ``global_scale = 1 / sqrt(p)``, which puts even odds on the signal being larger than the noise.
    """

    name = "ridge"

    global_scale: float | None = None

    def __post_init__(self) -> None:
        self._check_constants()

    @property
    def local_factors(self) -> tuple[Law, ...]:
        return ()

    @property
    def global_law(self) -> Law:
        return HALF_CAUCHY

    @property
    def constants(self) -> dict[str, float]:
        return {}

    def resolve_global_scale(self, n: float, p: int, pseudo_sd: float = 1.0) -> float:
        return float(self.global_scale or pseudo_sd / math.sqrt(p))

    def describe(self, global_scale: str) -> str:
        return f"Ridge, global scale {global_scale}"
