"""The horseshoe and its two relatives."""

from dataclasses import dataclass

import numpy as np

from hsstan.arrays import Floats
from hsstan.errors import check_positive
from hsstan.priors.base import Prior, Slab


@dataclass(frozen=True, kw_only=True)
class Horseshoe(Prior):
    """``lambda_j ~ half-Cauchy(1)`` (Carvalho, Polson and Scott 2010). Large effects are not shrunk at all."""

    name = "horseshoe"

    def draw_local(self, rng: np.random.Generator, size: int) -> Floats:
        return np.abs(rng.standard_cauchy(size))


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


@dataclass(frozen=True, kw_only=True)
class HorseshoePlus(Prior):
    """``lambda_j`` is a product of two half-Cauchy(1) variables (Bhadra, Datta, Polson and Willard 2017)."""

    name = "horseshoe_plus"

    def draw_local(self, rng: np.random.Generator, size: int) -> Floats:
        return np.abs(rng.standard_cauchy(size) * rng.standard_cauchy(size))
