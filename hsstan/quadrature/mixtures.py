"""A row's posterior over its log scale, cut down to a few weighted points however many went into it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hsstan.arrays import Floats

_WIDTH = 0.2  # of a bin


class Mixture(NamedTuple):
    """A row's posterior puts these weights on these log scales."""

    log_scale: Floats
    weight: Floats


class Bins:
    """Four moments of the log scale in each bin. They give the two-point Gauss rule for whatever fell there."""

    def __init__(self, rows: int, low: float, high: float) -> None:
        self.centres = _WIDTH * np.arange(round(low / _WIDTH), round(high / _WIDTH) + 1)
        self.sums = np.zeros((rows, 4 * len(self.centres)))

    def add(self, rows: Any, mass: Any, log_scale: Floats) -> None:
        """``mass`` has a column for each log scale."""
        log_scale, count = log_scale.clip(self.centres[0], self.centres[-1]), len(log_scale)
        place = np.rint((log_scale - self.centres[0]) / _WIDTH).astype(int)
        powers = np.vander(log_scale - self.centres[place], 4, increasing=True)
        columns = place[:, None] + len(self.centres) * np.arange(4)
        spread = sparse.csr_array(
            (powers.ravel(), columns.ravel(), 4 * np.arange(count + 1)), (count, self.sums.shape[1])
        )
        sums = mass @ spread
        self.sums[rows] += sums.toarray() if isinstance(sums, sparse.csr_array) else sums

    def mixture(self) -> Mixture:
        sums = self.sums.reshape(len(self.sums), 4, -1)
        used = sums[:, 0].max(axis=0) > 1e-18
        mass = sums[:, 0, used]
        mean, square, cube = (sums[:, power, used] / np.maximum(mass, 1e-300) for power in (1, 2, 3))
        variance, centre = square - mean**2, self.centres[used] + mean
        variance[(variance < 1e-13) | (mass < 1e-200)] = 0
        lean = (cube - mean * (3 * variance + mean**2)) / np.where(variance > 0, 2 * variance, np.inf)
        half_gap = np.sqrt(variance + lean**2)
        upper_share = np.divide(half_gap - lean, 2 * half_gap, out=np.zeros_like(mass), where=variance > 0)
        two = variance.any(axis=0)
        return Mixture(
            np.hstack([centre + lean - half_gap, (centre + lean + half_gap)[:, two]]),
            np.hstack([mass * (1 - upper_share), (mass * upper_share)[:, two]]),
        )
