"""What counts as converged, and how to say so in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats
from hsstan.mixing import measure_mixing

DIVERGENCE_RATE = 1e-3
_LOW_E_BFMI = 0.3
# Their means need not exist, so these are judged by their logarithms.
_HEAVY_TAILED = ("tau", "slab")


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
    e_bfmi: float
    chains: int
    iterations: int  # per chain, after warm-up and before thinning
    min_ess: float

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
        return self.mixed and not self.diverged

    def verdict(self) -> str:
        """One sentence when converged; otherwise what failed and what to do."""
        if self.converged:
            return (
                f"Converged: R-hat at most {self.r_hat:.3f}, ESS at least {min(self.ess_bulk, self.ess_mean):,.0f}, "
                f"{self.divergences} divergent of {self.chains * self.iterations:,} transitions."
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
        agreement = "agree" if self.r_hat <= self.r_hat_limit else "disagree"
        energy = "well" if self.e_bfmi >= _LOW_E_BFMI else "slowly, so the tails may be missed"
        return "\n".join(
            [
                self.verdict(),
                f"R-hat        {self.r_hat:.3f} at worst ({self.worst['r_hat']}): the {self.chains} chains {agreement}",
                f"Bulk ESS     {self.ess_bulk:,.0f} at worst ({self.worst['ess_bulk']}); target {self.min_ess:,.0f}",
                f"ESS of mean  {self.ess_mean:,.0f} at worst ({self.worst['ess_mean']}); target {self.min_ess:,.0f}",
                f"Divergences  {self.divergences:,}; more than 1 in 1,000 transitions can bias the result",
                f"Tree depth   {self.max_depth_hits:,} transitions hit the limit, which costs time but not accuracy",
                f"E-BFMI       {self.e_bfmi:.2f} at worst: the chains move between energy levels {energy}",
            ]
        )


def worst_mixing(posterior: Mapping[str, Floats], terms: Sequence[str]) -> dict[str, Worst]:
    """The worst R-hat and ESS. Each variable has the axes (chain, draw), and ``beta`` also has ``terms``."""
    scalars = {
        f"log {name}" if name in _HEAVY_TAILED else name: np.log(draws) if name in _HEAVY_TAILED else draws
        for name, draws in posterior.items()
        if name != "beta"
    }
    parts = [measure_mixing(np.stack(list(scalars.values()), axis=-1)), measure_mixing(posterior["beta"])]
    names, worst = [*scalars, *terms], {}
    for measure, pick in (("r_hat", np.argmax), ("ess_bulk", np.argmin), ("ess_mean", np.argmin)):
        values = np.concatenate([getattr(part, measure) for part in parts])
        index = pick(values)
        worst[measure] = Worst(float(values[index]), names[index])
    return worst
