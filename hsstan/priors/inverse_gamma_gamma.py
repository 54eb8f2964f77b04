"""The inverse gamma-gamma prior."""

from dataclasses import dataclass, replace
from typing import Self

from hsstan.priors.base import Prior
from hsstan.priors.laws import Law, RootBetaPrime


@dataclass(frozen=True, kw_only=True)
class InverseGammaGamma(Prior):
    """The variance of ``beta_j / sigma`` is ``gamma(a, 1)`` times ``inv_gamma(b, 1)`` (Bai and Ghosh 2017).

    By default ``a = 1 / p`` and ``b = 1 / 2 + 1 / p``. With both 1/2 it is the horseshoe at ``tau = sigma``.
    """

    name = "inverse_gamma_gamma"
    stretched = True

    a: float | None = None
    b: float | None = None

    def __post_init__(self) -> None:
        self._check_constants()

    def for_data(self, n: float, p: int) -> Self:
        return replace(self, a=self.a or 1 / p, b=self.b or 0.5 + 1 / p)

    @property
    def local_factors(self) -> tuple[Law, ...]:
        return (RootBetaPrime(self._filled("a"), self._filled("b")),)
