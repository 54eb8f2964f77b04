"""Standardise columns, so that no answer depends on their units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hsstan.arrays import Bools, Floats, blocks


def is_constant(values: Floats, tolerance: float = 1e-14) -> Bools:
    """Whether each column varies by no more than rounding error."""
    low, high = values.min(axis=0), values.max(axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.isfinite(high - low) & (high - low <= tolerance * np.maximum(-low, high))


@dataclass(frozen=True)
class Scaling:
    """Standardised values are ``(value - centre) / scale``. ``sd`` differs from ``scale`` for two-valued columns."""

    centre: Floats
    scale: Floats
    sd: Floats

    @classmethod
    def of(cls, X: Floats, *, standardize: bool = True) -> Self:
        """A column with two values is divided by half their gap: by its sd, a rare one could have any effect."""
        centre, sd, scale = np.empty((3, X.shape[1]))
        for part in blocks(X.shape[1], len(X)):
            block = X[:, part]
            low, high = block.min(axis=0), block.max(axis=0)
            unit = (block - low) / (high - low)  # squares of the raw values could overflow
            centre[part] = low + unit.mean(axis=0) * (high - low)
            sd[part] = unit.std(axis=0, ddof=1) * (high - low)
            two_valued = (np.minimum(unit, 1 - unit) < 1e-12).all(axis=0)
            scale[part] = np.where(two_valued, (high - low) / 2, sd[part])
        return cls(centre, scale if standardize else np.ones_like(scale), sd)

    def apply(self, X: Floats) -> Floats:
        standardised = X - self.centre
        standardised -= standardised.mean(axis=0)  # what rounding left, where values are far from zero
        standardised /= self.scale
        return standardised
