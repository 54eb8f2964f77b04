"""Sweeps of the sampler, many to a call."""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.active import LARGEST_SET, choose_members, update_active
from hsstan.engines.gibbs.compiled import entry, leaf
from hsstan.engines.gibbs.jumps import jump
from hsstan.engines.gibbs.local import prior_variance, shared_scales
from hsstan.engines.gibbs.rows import augment, log_likelihood
from hsstan.engines.gibbs.shared import ACCEPTANCE, empty_proposal, move_shared
from hsstan.engines.gibbs.sites import update_sites
from hsstan.engines.gibbs.target import LOGIT, Chain, Target, Tuning


class Trace(NamedTuple):
    """A row for each draw."""

    beta: Floats
    variance: Floats
    log_scales: Floats


@entry
def run_sweeps(
    rng: np.random.Generator,
    target: Target,
    chain: Chain,
    tuning: Tuning,
    gain: float,
    first: int,
    last: int,
    spacing: int,
    trace: Trace,
) -> None:
    """Sweeps ``first`` up to ``last``, of which every ``spacing`` make a draw. A ``gain`` above 0 adapts the steps."""
    n, proposal = len(chain.eta), empty_proposal(chain)
    weights, z, residual, members = np.empty(n), np.empty(n), np.empty(n), np.empty(LARGEST_SET, np.intp)
    for sweep in range(first, last):
        for turn in range(tuning.turns):
            augment(rng, target, chain.eta, chain.log_scales, weights, z)
            _draw_intercept_scale(rng, target, chain)
            _subtract(z, chain.eta, residual)
            if turn == 0:
                update_sites(rng, target, chain, weights, residual)
            size, cut = choose_members(rng, target, chain, tuning, members)
            if size:
                update_active(rng, target, chain, tuning, members[:size], cut, weights, residual)
            _subtract(z, residual, chain.eta)
            # From here on the latent variables are integrated out.
            if target.family >= LOGIT:
                jump(rng, target, chain, tuning, members[:size], cut, residual)
            fit = log_likelihood(target, chain.eta, chain.log_scales)
            for move in range(len(tuning.steps)):
                accepted, fit = move_shared(rng, target, chain, tuning, move, fit, proposal)
                tuning.steps[move] *= math.exp(gain * (accepted - ACCEPTANCE))
        if (sweep + 1) % spacing == 0:
            _record(target, chain, trace, sweep // spacing)


@leaf
def _draw_intercept_scale(rng: np.random.Generator, target: Target, chain: Chain) -> None:
    """A Student-t(3) prior is a normal whose variance is inverse gamma."""
    spread = 3 * target.intercept_scale**2 + chain.beta[-1] ** 2
    chain.local[-1] = math.sqrt(0.5 * spread / (rng.standard_exponential() + rng.standard_exponential()))


@leaf
def _subtract(first: Floats, second: Floats, difference: Floats) -> None:
    for i in range(len(first)):
        difference[i] = first[i] - second[i]


@leaf
def _record(target: Target, chain: Chain, trace: Trace, draw: int) -> None:
    shared = shared_scales(chain.log_scales)
    for j in range(len(chain.beta)):
        trace.beta[draw, j] = chain.beta[j]
        trace.variance[draw, j] = prior_variance(chain.local[j], target.shrunk[j], shared)
    for k in range(len(chain.log_scales)):
        trace.log_scales[draw, k] = chain.log_scales[k]
