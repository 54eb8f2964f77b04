"""The draws of a run so far, thinned to a bounded number."""

import math
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hsstan.arrays import Floats, thinning
from hsstan.convergence import Diagnostics, worst_mixing
from hsstan.engines.running import Running, pool
from hsstan.engines.segment import Segment, most_kept
from hsstan.mixing import Mixing, Moments, flat_draws, measure_mixing, slowest

_SUSPECTS = 64
_COUNTED = ("diverging", "reached_max_treedepth")


class _Thinned:
    """Keeps the iterations whose number is a multiple of a power of two. Each chain has its own thread."""

    def __init__(self, chains: int, most: int) -> None:
        self._most, self._seen, self._lock = most, [0] * chains, threading.Lock()
        self._arrays: dict[str, Floats] = {}

    def add(self, chain: int, draws: dict[str, Floats], segment: Segment) -> None:
        seen, self._seen[chain] = segment.first, segment.first + segment.count
        old, thin = thinning(seen, self._most), thinning(self._seen[chain], self._most)
        for name, values in draws.items():
            with self._lock:  # memory is not taken until it is written
                if name not in self._arrays:
                    self._arrays[name] = np.empty((len(self._seen), self._most, *values.shape[1:]))
            stored, kept, given = self._arrays[name][chain], math.ceil(seen / thin), segment.thin ** (name == "beta")
            new = values[-seen % thin // given :: thin // given]
            if thin > old:
                stored[:kept] = stored[:: thin // old][:kept]
            stored[kept : kept + len(new)] = new

    def view(self) -> dict[str, Floats]:
        kept = math.ceil(self._seen[0] / thinning(self._seen[0], self._most))
        return {name: values[:, :kept] for name, values in self._arrays.items()}

    def close(self) -> dict[str, Floats]:
        """Contiguous arrays, made in place: a copy would double the memory."""
        closed = {}
        for name, values in self.view().items():
            closed[name] = self._arrays[name].ravel()[: values.size].reshape(values.shape)
            for chain in range(1, len(values)):
                closed[name][chain] = values[chain]
        return closed


@dataclass
class _Totals:
    """These cover every transition of a chain, stored or not."""

    iterations: int = 0
    sums: dict[str, Floats] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    energy: list[Floats] = field(default_factory=list)
    running: Running | None = None


class Store:
    """Each chain may be added to from its own thread.

    Where ``most`` draws of all ``width`` coefficients would not fit, fewer are kept and running sums judge them.
    """

    def __init__(self, chains: int, most: int, width: int) -> None:
        kept = most_kept(chains, most, width)
        self._posterior, self._stats = _Thinned(chains, kept), _Thinned(chains, kept)
        self._others = _Thinned(chains, most) if kept < most else None  # all but the coefficients
        self._totals = [_Totals() for _ in range(chains)]

    @property
    def iterations(self) -> int:
        return self._totals[0].iterations

    def add(self, chain: int, segment: Segment) -> None:
        posterior, stats, totals = segment.posterior, segment.stats, self._totals[chain]
        self._posterior.add(chain, posterior, segment)
        self._stats.add(chain, stats, segment)
        if self._others:
            self._others.add(chain, {name: values for name, values in posterior.items() if name != "beta"}, segment)
            later = segment.running_sums()
            totals.running = totals.running.followed_by(later) if totals.running else later
        totals.iterations += segment.count
        for name, values in segment.sums.items():
            totals.sums[name] = totals.sums.get(name, 0) + values[0]
        totals.counts.update({name: int(np.sum(stats.get(name, 0))) for name in _COUNTED})
        if "energy" in stats:
            totals.energy.append(stats["energy"])

    def close(self) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The posterior and the sampler's statistics. Nothing can be added or diagnosed after this."""
        return self._posterior.close(), self._stats.close()

    def means(self) -> dict[str, Floats]:
        sums = [totals.sums for totals in self._totals]
        return {name: np.mean([chain[name] for chain in sums], axis=0) / self.iterations for name in sums[0]}

    def moments(self) -> Moments | None:
        """Of every draw of the intercept and the coefficients, where the stored ones are too few to judge by."""
        return pool([totals.running for totals in self._totals if totals.running]) if self._others else None

    def diagnose(self, terms: Sequence[str], min_ess: float, *, stop_at_failure: bool = False) -> Diagnostics:
        """With ``stop_at_failure``, a fit that has not mixed may be judged on its slowest few coefficients."""
        if moments := self.moments():
            r_hat, ess = moments.r_hat[-len(terms) :], moments.ess[-len(terms) :]
            return self._diagnostics(Mixing(r_hat, ess, ess), terms, min_ess)
        beta = flat_draws(self._posterior.view()["beta"])
        if stop_at_failure and len(terms) > 4 * _SUSPECTS:
            suspects = slowest(beta, _SUSPECTS)
            found = self._diagnostics(measure_mixing(beta[..., suspects]), [terms[j] for j in suspects], min_ess)
            if not found.mixed:
                return found
        return self._diagnostics(measure_mixing(beta), terms, min_ess)

    def _diagnostics(self, beta: Mixing, terms: Sequence[str], min_ess: float) -> Diagnostics:
        others = {name: x for name, x in (self._others or self._posterior).view().items() if name != "beta"}
        worst = worst_mixing(others, beta, terms)
        counts = sum((totals.counts for totals in self._totals), Counter[str]())
        energies = [np.concatenate(totals.energy) for totals in self._totals if totals.energy]
        return Diagnostics(
            r_hat=worst["r_hat"].value,
            ess_bulk=worst["ess_bulk"].value,
            ess_mean=worst["ess_mean"].value,
            worst={measure: found.quantity for measure, found in worst.items()},
            divergences=counts["diverging"],
            max_depth_hits=counts["reached_max_treedepth"],
            e_bfmi=min((float(np.mean(np.diff(x) ** 2) / max(x.var(), 1e-300)) for x in energies), default=math.nan),
            chains=len(self._totals),
            iterations=self.iterations,
            min_ess=float(min_ess),
        )
