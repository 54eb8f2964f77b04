"""The generalized double Pareto prior."""

from dataclasses import dataclass

from hsstan.priors.base import Prior
from hsstan.priors.laws import RAYLEIGH, GammaPower, Law


@dataclass(frozen=True, kw_only=True)
class GeneralizedDoublePareto(Prior):
    """``beta_j / sigma`` is Laplace with a ``gamma(alpha, eta)`` rate (Armagan, Dunson and Lee 2013).

    Its density is ``alpha / (2 eta) (1 + |t| / eta)^-(alpha + 1)``. There is no global scale to learn.
    """

    name = "generalized_double_pareto"

    alpha: float = 1.0
    eta: float = 1.0

    def __post_init__(self) -> None:
        self._check_constants()

    @property
    def local_factors(self) -> tuple[Law, ...]:
        return RAYLEIGH, GammaPower(self.alpha, -1.0, self.eta)
