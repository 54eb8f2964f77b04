"""Summaries of every coefficient in memory that does not grow with the number of draws."""

from collections.abc import Sequence

import numpy as np

from hsstan.arrays import Floats
from hsstan.mixing import Moments

_BATCHES = 16


class Running:
    """One chain's sums over 8 to 16 batches of draws. When they fill up, neighbours merge."""

    def __init__(self, width: int) -> None:
        self.count, self.length = 0, 1
        self.units: Floats | float = 1.0
        self.sums, self.squares, self.origin = np.zeros((_BATCHES, width)), np.zeros(width), np.zeros(width)

    def add(self, draws: Floats, units: Floats | float = 1.0) -> None:
        """The sums are kept in ``units``, in which squares neither overflow nor vanish unless they are negligible."""
        draws, self.units = draws / units, units
        if not self.count:
            self.origin[:] = draws[0]  # squares about zero would lose a small variance
        for draw in draws - self.origin:
            if self.count == _BATCHES * self.length:
                for batch in range(_BATCHES // 2):
                    self.sums[batch] = self.sums[2 * batch] + self.sums[2 * batch + 1]
                self.sums[_BATCHES // 2 :], self.length = 0, 2 * self.length
            self.sums[self.count // self.length] += draw
            self.squares += draw * draw
            self.count += 1


def pool(chains: Sequence[Running]) -> Moments:
    """The ESS is by batch means about the mean of all chains, and R-hat compares the halves of the chains."""
    count, length = chains[0].count, chains[0].length
    total, full = count * len(chains), count // length
    offsets = [chain.sums.sum(axis=0) / count for chain in chains]
    mean = np.mean([chain.origin + offset for chain, offset in zip(chains, offsets, strict=True)], axis=0)
    squares, batch_squares, half_squares = np.zeros((3, len(mean)))
    for chain, offset in zip(chains, offsets, strict=True):
        shift = chain.origin - mean
        squares += chain.squares + count * (2 * offset + shift) * shift
        for sums in chain.sums[:full]:
            batch_squares += (sums / length + shift) ** 2
        for half in (chain.sums[: full // 2], chain.sums[full - full // 2 : full]):
            half_squares += (half.mean(axis=0) / length + shift) ** 2
    variance, halves = np.maximum(squares, 0) / (total - 1), 2 * len(chains)
    within = variance - half_squares / halves
    with np.errstate(divide="ignore", invalid="ignore"):
        ess = total * variance / (length * batch_squares / (full * len(chains) - 1))
        r_hat = np.sqrt(1 - 2 / count + half_squares / (halves - 1) / np.maximum(within, 0))
    # A prior with a tiny shape leaves some coefficients at zero to the last bit in every draw.
    still = variance < np.finfo(float).tiny
    ess, units = np.where(still, total, np.minimum(ess, total)), chains[0].units
    return Moments(mean * units, np.sqrt(variance) * units, ess, np.where(still, 1, r_hat))
