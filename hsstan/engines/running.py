"""Summaries of every coefficient in memory that does not grow with the number of draws."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hsstan.arrays import Floats, thinning
from hsstan.mixing import Moments

_BATCHES = 16


@dataclass
class Running:
    """Sums of one chain's draws from iteration ``first`` on. So far, the chain makes 8 to 16 batches of ``length``."""

    first: int
    count: int
    length: int
    units: Floats  # of the sums: in these, squares neither overflow nor vanish unless they are negligible
    origin: Floats  # squares about zero would lose a small variance
    sums: Floats  # for each batch that these draws touch
    squares: Floats

    @classmethod
    def empty(cls, first: int, room: int, width: int, units: Floats) -> Self:
        length = thinning(first + room, _BATCHES)
        sums = np.zeros((math.ceil((first + room) / length) - first // length, width))
        return cls(first, 0, length, units, np.zeros(width), sums, np.zeros(width))

    def add(self, draws: Iterable[Floats]) -> None:
        for draw in draws:
            if not self.count:
                self.origin = draw / self.units
            departure = draw / self.units - self.origin
            self.sums[(self.first % self.length + self.count) // self.length] += departure
            self.squares += departure * departure
            self.count += 1

    def followed_by(self, later: Self) -> Self:
        """These start the chain. As it grows, neighbouring batches merge."""
        whole, shift = self.empty(0, self.count + later.count, len(self.origin), self.units), later.origin - self.origin
        whole.count, whole.origin, length = self.count + later.count, self.origin, whole.length
        for batch, sums in enumerate(self.sums):
            whole.sums[batch * self.length // length] += sums
        for batch, sums in enumerate(later.sums, start=later.first // length):
            count = min((batch + 1) * length, whole.count) - max(batch * length, later.first)
            whole.sums[batch] += sums + count * shift
        whole.squares = self.squares + later.squares + (2 * later.sums.sum(axis=0) + later.count * shift) * shift
        return whole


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
