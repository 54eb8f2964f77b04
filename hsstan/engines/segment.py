"""One round of one chain, in bounded memory: what a worker returns and a checkpoint keeps."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from hsstan.arrays import Floats, thinning
from hsstan.engines.running import Running

MOST_NUMBERS = 2**28  # stored draws of coefficients, 2.1 GB
_FEWEST_KEPT = 8


@dataclass(frozen=True)
class Draws:
    """Some of one chain's draws, which are the first axis. Of ``averaged``, only the means are kept."""

    posterior: dict[str, Floats]
    stats: dict[str, Floats]
    averaged: dict[str, Floats] = field(default_factory=dict)
    units: Floats | float = 1.0  # what standardised values of 1 became, for the intercept and each coefficient


def most_kept(chains: int, most: int, width: int) -> int:
    """How many draws of ``width`` coefficients each chain keeps, where ``most`` are wanted."""
    return min(most, max(MOST_NUMBERS // max(chains * width, 1), _FEWEST_KEPT))


def least_thinning(chains: int, iterations: int, width: int) -> int:
    """That which memory forces, however many draws are asked for. So a longer run can use a shorter one's rounds."""
    return thinning(iterations, most_kept(chains, iterations, width))


@dataclass
class Segment:
    """``posterior["beta"]`` has only the iterations whose number is a multiple of ``thin``."""

    first: int
    count: int
    thin: int
    units: Floats
    posterior: dict[str, Floats] = field(default_factory=dict)
    stats: dict[str, Floats] = field(default_factory=dict)
    sums: dict[str, Floats] = field(default_factory=dict)  # of the averaged quantities
    running: Running | None = None  # where draws were dropped

    @classmethod
    def of(cls, batches: Iterable[Draws], first: int, count: int, chains: int) -> Self:
        """From batches that hold ``count`` iterations in all, starting at the chain's iteration ``first``."""
        segment, done = None, 0
        for draws in batches:
            beta = draws.posterior["beta"]
            thin = least_thinning(chains, first + count, beta[0].size)
            segment = segment or cls(first, count, thin, np.asarray(draws.units, float))
            segment._add(draws, done)
            done += len(beta)
        assert segment
        return segment

    def _add(self, draws: Draws, done: int) -> None:
        for held, new in ((self.posterior, draws.posterior), (self.stats, draws.stats)):
            for name, values in new.items():
                thin = self.thin if name == "beta" else 1
                start, end = (
                    math.ceil((self.first + n) / thin) - math.ceil(self.first / thin) for n in (done, self.count)
                )
                if name not in held:
                    held[name] = np.empty((end, *values.shape[1:]))
                kept = values[-(self.first + done) % thin :: thin]
                held[name][start : start + len(kept)] = kept
        for name, values in draws.averaged.items():
            self.sums[name] = self.sums.get(name, 0) + values.sum(axis=0, keepdims=True)
        if self.thin > 1:
            self.running = self._summed(draws.posterior, self.running)

    def running_sums(self) -> Running:
        return self.running or self._summed(self.posterior, None)

    def _summed(self, posterior: dict[str, Floats], running: Running | None) -> Running:
        linear = [
            posterior[name].reshape(len(posterior[name]), -1) for name in ("intercept", "beta") if name in posterior
        ]
        running = running or Running.empty(self.first, self.count, sum(x.shape[1] for x in linear), self.units)
        running.add(map(np.concatenate, zip(*linear, strict=True)))
        return running
