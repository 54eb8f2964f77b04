"""One local scale, with its coefficient integrated out.

The likelihood of a coefficient b is always ``exp(t b - s b^2 / 2)``.
"""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import leaf
from hsstan.engines.gibbs.target import SLAB, TAU, Chain
from hsstan.priors.tables import IMPOSSIBLE, SCORE_REACH, Table

_WIDTH = 0.7  # of the logistic proposal for a log scale
_PROPOSALS = 2


class Shared(NamedTuple):
    log_tau: float
    tau: float
    slab_precision: float


@leaf
def shared_scales(log_scales: Floats) -> Shared:
    return Shared(log_scales[TAU], math.exp(log_scales[TAU]), math.exp(-2 * log_scales[SLAB]))


@leaf
def trade_scales(chain: Chain, j: int, k: int) -> None:
    chain.log_local[j], chain.log_local[k] = chain.log_local[k], chain.log_local[j]
    chain.local[j], chain.local[k] = chain.local[k], chain.local[j]


@leaf
def from_log(u: float) -> float:
    return math.exp(min(u, 100.0))  # so that a product of two variances stays finite


@leaf
def variance(local: float, shared: Shared) -> float:
    square = (shared.tau * local) ** 2
    return square / (1 + square * shared.slab_precision)


@leaf
def prior_variance(local: float, shrunk: bool, shared: Shared) -> float:
    return variance(local, shared) if shrunk else local * local


@leaf
def evidence(v: float, s: float, t: float) -> float:
    """The log likelihood that a coefficient of prior variance v adds."""
    return 0.5 * (t * t * v / (1 + v * s) - math.log(1 + v * s))


@leaf
def draw_coefficient(rng: np.random.Generator, v: float, s: float, t: float) -> float:
    spread = v / (1 + v * s)
    return spread * t + math.sqrt(spread) * rng.standard_normal()


@leaf
def draw_log_scale(rng: np.random.Generator, law: Table) -> float:
    last = len(law.quantiles) - 1
    position = (rng.standard_normal() / SCORE_REACH + 1) * 0.5 * last
    cell = min(max(int(position), 0), last - 1)
    return law.quantiles[cell] + (position - cell) * (law.quantiles[cell + 1] - law.quantiles[cell])


@leaf
def log_density(law: Table, u: float) -> float:
    last, x = len(law.log_density) - 1, (u - law.centre) / law.width
    position = (math.copysign(math.log(abs(x) + math.sqrt(x * x + 1)), x) / law.reach + 1) * 0.5 * last
    if not 0 <= position < last:
        return IMPOSSIBLE
    cell = int(position)
    return law.log_density[cell] + (position - cell) * (law.log_density[cell + 1] - law.log_density[cell])


@leaf
def propose(rng: np.random.Generator, law: Table, centre: float) -> float:
    """A log scale: from the prior half the time, and else from around ``centre``."""
    if rng.random() < 0.5:
        return draw_log_scale(rng, law)
    return centre + _WIDTH * math.log(1 / (1 - rng.random()) - 1)


@leaf
def log_proposal(log_prior: float, u: float, centre: float) -> float:
    tail = math.exp(-abs(u - centre) / _WIDTH)
    return math.log(math.exp(log_prior) + tail / (_WIDTH * (1 + tail) ** 2) + 1e-300)


@leaf
def update_local(
    rng: np.random.Generator, law: Table, u: float, shared: Shared, s: float, t: float, cut: float, rate: float
) -> float:
    """Metropolis steps for the log scale u. Where its variance is below ``cut``, its density has a factor ``rate``.

    The proposals come from the prior and from around the scale that the data suggest. A last random step
    serves light tails, where the posterior can lie between the two.
    """
    centre = 0.5 * math.log(max(1 / s, (t / s) ** 2, 2 * cut)) - shared.log_tau
    posterior, proposal, log_rate = 0.0, 0.0, math.log(rate)
    for step in range(_PROPOSALS + 2):
        if step == 0:
            new = u
        elif step > _PROPOSALS:
            new = u + _WIDTH * rng.standard_normal() * rng.random()
        else:
            new = propose(rng, law, centre)
        v, prior = variance(from_log(new), shared), log_density(law, new)
        new_posterior = prior + evidence(v, s, t) + (0.0 if v > cut else log_rate)
        new_proposal = log_proposal(prior, new, centre)
        odds = new_posterior - posterior + (0.0 if step > _PROPOSALS else proposal - new_proposal)
        if step == 0 or odds > -rng.standard_exponential():
            u, posterior, proposal = new, new_posterior, new_proposal
    return u
