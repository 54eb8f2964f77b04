"""The horseshoe and its two relatives."""

import math
import numbers
from dataclasses import dataclass

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.errors import InputError, check_positive
from hsstan.priors.base import Prior, Slab
from hsstan.priors.laws import HALF_CAUCHY, Law


@dataclass(frozen=True, kw_only=True)
class _SparsityGuess(Prior):
    """``tau ~ half-Cauchy(global_scale sigma)``.

    Give either ``expected_nonzero``, a guess at how many effects are real, or ``global_scale`` itself.
    With neither, the guess is ``min(p / 2, n / 10)`` for n rows and p shrunk columns.
    """

    expected_nonzero: float | None = None
    global_scale: float | None = None

    def __post_init__(self) -> None:
        if self.expected_nonzero is not None and self.global_scale is not None:
            raise InputError(
                f"expected_nonzero={self.expected_nonzero} and global_scale={self.global_scale} "
                "both set the global scale. Give one of them."
            )
        if self.global_scale is not None:
            check_positive("global_scale", self.global_scale)
        # Its range depends on the number of columns, so resolve_global_scale checks that.
        if not isinstance(self.expected_nonzero, numbers.Real | None):
            check_positive("expected_nonzero", self.expected_nonzero)

    @property
    def global_law(self) -> Law:
        return HALF_CAUCHY

    @property
    def constants(self) -> dict[str, float]:
        return self.slab._asdict() if self.slab else {}

    def resolve_global_scale(self, n: float, p: int, pseudo_sd: float = 1.0) -> float:
        r"""Scale of tau's prior for n rows and p shrunk columns (Piironen and Vehtari 2017).

        .. math:: \tau_0 = \frac{p_0}{p - p_0} \frac{s}{\sqrt{n}}

        >>> RegularizedHorseshoe(expected_nonzero=5).resolve_global_scale(n=100, p=105)
        0.005
        """
        if self.global_scale is not None:
            return float(self.global_scale)
        nonzero = min(p / 2, n / 10) if self.expected_nonzero is None else float(self.expected_nonzero)
        if not 0 < nonzero < p:
            raise InputError(
                f"expected_nonzero={self.expected_nonzero} with {p:,} shrunk columns: "
                f"give a value above 0 and below {p:,}."
            )
        return nonzero / (p - nonzero) * pseudo_sd / math.sqrt(n)

    def guessed_nonzero(self, n: float, p: int, pseudo_sd: float) -> float:
        """
        >>> Horseshoe(global_scale=0.005).guessed_nonzero(n=100, p=105, pseudo_sd=1)
        5.0
        """
        odds = self.resolve_global_scale(n, p, pseudo_sd) * math.sqrt(n) / pseudo_sd
        return p * odds / (1 + odds)

    def describe(self, global_scale: str) -> str:
        slab = f", slab scale {self.slab.scale:g} with {self.slab.df:g} df" if self.slab else ""
        return f"{type(self).__name__}, global scale {global_scale}{slab}"


@dataclass(frozen=True, kw_only=True)
class Horseshoe(_SparsityGuess):
    """``lambda_j ~ half-Cauchy(1)`` (Carvalho, Polson and Scott 2010). Large effects are not shrunk at all.

    Give ``expected_nonzero``, a guess at how many effects are real, or the ``global_scale`` of tau's prior.
    """

    name = "horseshoe"

    @property
    def local_factors(self) -> tuple[Law, ...]:
        return (HALF_CAUCHY,)


@dataclass(frozen=True, kw_only=True)
class RegularizedHorseshoe(Horseshoe):
    """The default: a horseshoe whose large effects meet a Student-t slab (Piironen and Vehtari 2017).

    The prior variance is ``1 / (1 / (tau lambda_j)^2 + 1 / c^2)``,
    with ``c^2 ~ inv_gamma(slab_df / 2, slab_df slab_scale^2 / 2)``.
    """

    name = "regularized_horseshoe"

    slab_scale: float = 2.0
    slab_df: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("slab_scale", self.slab_scale)
        check_positive("slab_df", self.slab_df)

    @property
    def slab(self) -> Slab:
        return Slab(self.slab_scale, self.slab_df)


@dataclass(frozen=True)
class _HalfCauchyProduct(Law):
    def log_density(self, u: Floats) -> Floats:
        """``2 u / (pi^2 sinh u)``, in a form with no 0 / 0 and no overflow."""
        return math.log(2 / math.pi**2) - np.abs(u) - np.log(special.exprel(-2 * np.abs(u)))


@dataclass(frozen=True, kw_only=True)
class HorseshoePlus(_SparsityGuess):
    """``lambda_j`` is a product of two half-Cauchy(1) variables (Bhadra, Datta, Polson and Willard 2017)."""

    name = "horseshoe_plus"

    @property
    def local_factors(self) -> tuple[Law, ...]:
        return (_HalfCauchyProduct(),)
