"""The Dirichlet-Laplace prior."""

from dataclasses import dataclass, replace
from typing import Self

from hsstan.priors.base import Prior
from hsstan.priors.laws import RAYLEIGH, GammaPower, Law


@dataclass(frozen=True, kw_only=True)
class DirichletLaplace(Prior):
    """``beta_j / sigma`` is Laplace with a ``gamma(a, 1/2)`` scale (Bhattacharya, Pati, Pillai and Dunson 2015).

    That equals the paper's Dirichlet(a) weights times a gamma total. By default ``a = 1 / max(n, p)``.
    """

    name = "dirichlet_laplace"
    stretched = True

    a: float | None = None

    def __post_init__(self) -> None:
        self._check_constants()

    def for_data(self, n: float, p: int) -> Self:
        return replace(self, a=self.a or 1 / max(n, p))

    @property
    def local_factors(self) -> tuple[Law, ...]:
        return RAYLEIGH, GammaPower(self._filled("a"), 1.0, 2.0)
