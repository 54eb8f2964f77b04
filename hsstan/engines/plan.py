"""How many chains run, and for how long."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from hsstan.errors import InputError, check_count, check_positive

ROUND = 1000
# Memory binds long before the last two do, but its estimate must not overflow.
_MOST = {"chains": 1000, "threads": 1024, "cores": 100_000, "draws": 10**12, "min_ess": 10**12}


@dataclass(frozen=True, kw_only=True)
class Plan:
    chains: int
    draws: int | None
    min_ess: float
    seed: int
    cores: int
    threads: int | None = None  # inside a chain
    round: int = ROUND

    def __post_init__(self) -> None:
        check_count("chains", self.chains, 1)
        check_positive("min_ess", self.min_ess)
        check_count("seed", self.seed, 0)
        check_count("cores", self.cores, 1)
        if self.draws is not None:
            check_count("draws", self.draws, 10)
        for name, most in _MOST.items():
            if (getattr(self, name) or 0) > most:
                raise InputError(f"{name}={getattr(self, name)!r}: the limit is {most:,}. Ask for fewer.")
        for name, value in vars(self).items():  # NumPy's numbers are no JSON
            object.__setattr__(self, name, value and (float if name == "min_ess" else int)(value))

    @property
    def budget(self) -> int:
        """The most iterations that one chain runs between restarts."""
        return self.draws or ROUND * max(16, math.ceil(0.16 * self.min_ess / self.chains))

    @property
    def most_stored(self) -> int:
        """The most draws kept of one chain. That is enough for thinning to cost little of ``min_ess``."""
        return self.draws or max(2 * ROUND, math.ceil(8 * self.min_ess / self.chains))

    def schedule(self, after: int = 0) -> Iterator[int]:
        """Round lengths, from that many draws on. Many fits just miss after the first, so the next two are short."""
        done = 0
        for length in itertools.chain([self.round, self.round // 2, self.round // 2], itertools.repeat(self.round)):
            if done >= self.budget:
                return
            if done >= after:
                yield min(length, self.budget - done)
            done += length
