"""What counts as converged, and how to say so in plain words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hsstan.arrays import Floats
from hsstan.mixing import Mixing, flat_draws, measure_mixing

DIVERGENCE_RATE = 1e-3
PARETO_K_LIMIT = 0.7
_LOW_E_BFMI = 0.3
# Their means need not exist, so these are judged by their logarithms.
_HEAVY_TAILED = ("tau", "edge_tau", "slab", "shape", "baseline")


class Worst(NamedTuple):
    value: float
    quantity: str


@dataclass(frozen=True)
class Diagnostics:
    """The worst value of each measure over all coefficients and scales. Print it for plain words."""

    r_hat: float
    ess_bulk: float
    ess_mean: float
    worst: Mapping[str, str]  # the quantity that gave each of the three
    divergences: int
    max_depth_hits: int
    e_bfmi: float  # NaN but for NUTS
    chains: int
    iterations: int  # per chain, after warm-up and before thinning
    min_ess: float
    pareto_k: float | None = None  # only of an approximation, whose R-hat and ESS are NaN
    tables: tuple["Diagnostics", ...] = ()  # of each imputed table. The fields above are then the worst table's.

    @classmethod
    def of_tables(cls, tables: Sequence[Self]) -> Self:
        """Imputed tables have different posteriors, so their chains are never compared."""
        worst = max(tables, key=lambda own: (not own.converged, own.pareto_k or own.r_hat))
        return replace(worst, tables=tuple(tables))

    @property
    def r_hat_limit(self) -> float:
        return max(1.01, 1 + self.chains / self.min_ess)

    @property
    def mixed(self) -> bool:
        return self.r_hat <= self.r_hat_limit and min(self.ess_bulk, self.ess_mean) >= self.min_ess

    @property
    def diverged(self) -> bool:
        return self.divergences > DIVERGENCE_RATE * self.chains * self.iterations

    @property
    def converged(self) -> bool:
        return self.mixed and not self.diverged if self.pareto_k is None else self.pareto_k <= PARETO_K_LIMIT

    @property
    def _has_trajectories(self) -> bool:
        return not math.isnan(self.e_bfmi)

    def verdict(self) -> str:
        """One sentence when converged; otherwise what failed and what to do."""
        if self.tables:
            passed = sum(own.converged for own in self.tables)
            worst = replace(self, tables=()).verdict()
            return f"{passed} of {len(self.tables)} imputed tables converged, each judged alone. The worst: {worst}"
        if self.pareto_k is not None:
            quality = f"Approximate (Pathfinder), with Pareto k {self.pareto_k:.2f}"
            if self.converged:
                return f"{quality}: at most {PARETO_K_LIMIT}, so importance resampling has corrected it."
            return (
                f"{quality}: above {PARETO_K_LIMIT}, so it may be far from the posterior, and its intervals are "
                "often too narrow. Use it for a first look, and method='auto' for an answer."
            )
        if self.converged:
            total = self.chains * self.iterations
            steps = (
                f"{self.divergences} divergent of {total:,} transitions"
                if self._has_trajectories
                else f"{total:,} draws"
            )
            return (
                f"Converged: R-hat at most {self.r_hat:.3f}, ESS at least {min(self.ess_bulk, self.ess_mean):,.0f}, "
                f"{steps}."
            )
        faults, remedies = [], []
        if not self.r_hat <= self.r_hat_limit:
            faults.append(f"R-hat is {self.r_hat:.3f} for {self.worst['r_hat']} (limit {self.r_hat_limit:.3g})")
        ess, measure = min((self.ess_bulk, "ess_bulk"), (self.ess_mean, "ess_mean"))
        if not ess >= self.min_ess:
            faults.append(f"ESS is {ess:,.0f} for {self.worst[measure]} (target {self.min_ess:,.0f})")
        if faults:
            remedies.append(f"Sample longer, with draws={max(4 * self.iterations, 2000)}, or drop redundant columns.")
        if self.diverged:
            faults.append(f"{self.divergences:,} of {self.chains * self.iterations:,} transitions diverged")
            remedies.append(
                "Smaller steps did not remove the divergences: use RegularizedHorseshoe with a smaller slab_scale, "
                "and look for outliers or columns that predict the response exactly."
            )
        return f"Not converged, so do not rely on this fit: {'; '.join(faults)}. {' '.join(remedies)}"

    def __repr__(self) -> str:
        if self.pareto_k is not None:
            return self.verdict()
        agreement = "agree" if self.r_hat <= self.r_hat_limit else "disagree"
        energy = "well" if self.e_bfmi >= _LOW_E_BFMI else "slowly, so the tails may be missed"
        lines = [
            self.verdict(),
            f"R-hat        {self.r_hat:.3f} at worst ({self.worst['r_hat']}): the {self.chains} chains {agreement}",
            f"Bulk ESS     {self.ess_bulk:,.0f} at worst ({self.worst['ess_bulk']}); target {self.min_ess:,.0f}",
            f"ESS of mean  {self.ess_mean:,.0f} at worst ({self.worst['ess_mean']}); target {self.min_ess:,.0f}",
        ]
        if self._has_trajectories:
            lines += [
                f"Divergences  {self.divergences:,}; more than 1 in 1,000 transitions can bias the result",
                f"Tree depth   {self.max_depth_hits:,} transitions hit the limit, which costs time but not accuracy",
                f"E-BFMI       {self.e_bfmi:.2f} at worst: the chains move between energy levels {energy}",
            ]
        return "\n".join(lines)


def worst_mixing(others: Mapping[str, Floats], beta: Mixing, terms: Sequence[str]) -> dict[str, Worst]:
    """The worst R-hat and ESS of the coefficients, and of other draws, which have the axes (chain, draw, ...)."""
    names, columns, worst = [], [], {}
    for name, draws in others.items():
        logged = name in _HEAVY_TAILED
        columns.append(flat_draws(np.log(draws) if logged else draws))
        names += ["log " * logged + name + str(list(at)) * bool(at) for at in np.ndindex(draws.shape[2:])]
    parts, names = [measure_mixing(np.dstack(columns)), beta], [*names, *terms]
    for measure, pick in (("r_hat", np.argmax), ("ess_bulk", np.argmin), ("ess_mean", np.argmin)):
        values = np.concatenate([getattr(part, measure) for part in parts])
        index = pick(values)
        worst[measure] = Worst(float(values[index]), names[index])
    return worst
