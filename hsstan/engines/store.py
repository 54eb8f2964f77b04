"""The draws of a run so far, thinned to a bounded number."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hsstan.arrays import Floats
from hsstan.convergence import Diagnostics, worst_mixing


@dataclass(frozen=True)
class Draws:
    """One chain's round, with the draw as the first axis. Of ``averaged``, only the means are kept."""

    posterior: dict[str, Floats]
    stats: dict[str, Floats]
    averaged: dict[str, Floats] = field(default_factory=dict)


@dataclass
class _Chain:
    iterations: int = 0
    thin: int = 1
    posterior: dict[str, Floats] = field(default_factory=dict)
    stats: dict[str, Floats] = field(default_factory=dict)
    # These three cover every transition, stored or not.
    sums: dict[str, Floats] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    energy: list[Floats] = field(default_factory=list)


class Store:
    """Each chain may be added to from its own thread."""

    def __init__(self, chains: int, most: int) -> None:
        self._chains, self._most = [_Chain() for _ in range(chains)], most

    @property
    def iterations(self) -> int:
        return self._chains[0].iterations

    def add(self, index: int, draws: Draws) -> None:
        """Keep the iterations whose number is a multiple of ``thin``, doubling it as needed."""
        chain, length = self._chains[index], len(draws.stats["energy"])
        thin = chain.thin
        while chain.iterations + length > thin * self._most:
            thin *= 2
        for stored, new in ((chain.posterior, draws.posterior), (chain.stats, draws.stats)):
            for name, values in new.items():
                old = stored.get(name, values[:0])[:: thin // chain.thin]
                stored[name] = np.concatenate([old, values[-chain.iterations % thin :: thin]])
        for name, values in draws.averaged.items():
            chain.sums[name] = chain.sums.get(name, 0) + values.sum(axis=0)
        chain.counts.update({name: int(draws.stats[name].sum()) for name in ("diverging", "reached_max_treedepth")})
        chain.energy.append(draws.stats["energy"])
        chain.iterations, chain.thin = chain.iterations + length, thin

    def posterior(self) -> dict[str, Floats]:
        return _stack([chain.posterior for chain in self._chains])

    def stats(self) -> dict[str, Floats]:
        return _stack([chain.stats for chain in self._chains])

    def means(self) -> dict[str, Floats]:
        sums = _stack([chain.sums for chain in self._chains])
        return {name: values.mean(axis=0) / self.iterations for name, values in sums.items()}

    def diagnose(self, terms: Sequence[str], min_ess: float) -> Diagnostics:
        worst = worst_mixing(self.posterior(), terms)
        counts = sum((chain.counts for chain in self._chains), Counter[str]())
        energy = np.array([np.concatenate(chain.energy) for chain in self._chains])
        return Diagnostics(
            r_hat=worst["r_hat"].value,
            ess_bulk=worst["ess_bulk"].value,
            ess_mean=worst["ess_mean"].value,
            worst={measure: found.quantity for measure, found in worst.items()},
            divergences=counts["diverging"],
            max_depth_hits=counts["reached_max_treedepth"],
            e_bfmi=float(((np.diff(energy) ** 2).mean(axis=1) / np.maximum(energy.var(axis=1), 1e-300)).min()),
            chains=len(self._chains),
            iterations=self.iterations,
            min_ess=float(min_ess),
        )


def _stack(chains: list[dict[str, Floats]]) -> dict[str, Floats]:
    return {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
