"""What all shrinkage priors share, and the priors on everything that is not shrunk."""

import math
import numbers
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from hsstan.arrays import Floats
from hsstan.errors import InputError, check_positive


@dataclass(frozen=True, kw_only=True)
class BasePriors:
    """Scales of the priors on the intercept, the ``free()`` terms and sigma, for standardised data.

    ``intercept ~ student_t(3, link(mean y), intercept_scale)``, ``free ~ normal(0, free_scale)``
    and ``sigma ~ half-student_t(3, 0, sigma_scale)``.
    """

    intercept_scale: float = 2.5
    free_scale: float = 2.5
    sigma_scale: float = 2.5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_positive(name, value)


class Slab(NamedTuple):
    scale: float
    df: float


@dataclass(frozen=True, kw_only=True)
class Prior(ABC):
    """A global-local prior: ``beta_j ~ normal(0, tau lambda_j)`` and ``tau ~ half-Cauchy(global_scale sigma)``.

    Give either ``expected_nonzero``, a guess at how many effects are real, or ``global_scale`` itself.
    With neither, the guess is ``min(p / 2, n / 10)`` for n rows and p shrunk columns.
    """

    name: ClassVar[str]  # also its folder under stan/priors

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
    def slab(self) -> Slab | None:
        """The prior on the largest scale that any coefficient can have, if there is such a bound."""
        return None

    @abstractmethod
    def draw_local(self, rng: np.random.Generator, size: int) -> Floats:
        """Independent prior draws of lambda."""

    def draw_coefficients(self, rng: np.random.Generator, size: int, tau: float) -> Floats:
        """One prior draw of ``size`` standardised coefficients, given tau."""
        precision = (tau * self.draw_local(rng, size)) ** -2.0
        if self.slab:
            precision += rng.chisquare(self.slab.df) / (self.slab.df * self.slab.scale**2)
        return rng.standard_normal(size) / np.sqrt(precision)

    def resolve_global_scale(self, n: int, p: int, pseudo_sd: float = 1.0) -> float:
        r"""Scale of tau's prior for n rows and p shrunk columns (Piironen and Vehtari 2017).

        .. math:: \tau_0 = \frac{p_0}{p - p_0} \frac{s}{\sqrt{n}}

        >>> from hsstan import RegularizedHorseshoe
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


def implied_nonzero(global_scale: float, n: int, p: int, pseudo_sd: float) -> float:
    """The guess at the number of real effects that gives this global scale.

    >>> implied_nonzero(0.005, n=100, p=105, pseudo_sd=1)
    5.0
    """
    odds = global_scale * math.sqrt(n) / pseudo_sd
    return p * odds / (1 + odds)
