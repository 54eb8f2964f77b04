"""Metropolis moves of a matrix's tau, with its entries in tow, and of its slab.

Given thousands of local scales tau could hardly move, so those that the data do not resolve move with it.
"""

import math

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import entry, kernel, leaf
from hsstan.engines.gibbs.local import from_log, log_density, shared_scales, variance
from hsstan.engines.gibbs.shared import ACCEPTANCE, bend, log_slab_prior
from hsstan.engines.gibbs.target import SLAB, TAU
from hsstan.engines.graphs.effects import residual_products
from hsstan.engines.graphs.precision import log_density_of
from hsstan.engines.graphs.target import KNEES, SHRUNK, Chain, Entries, Shrinkage, Target, Tuning


@entry
def carry(prior: Shrinkage, old: Entries, tuning: Tuning, move: int, step: float) -> tuple[Entries, float]:
    """The entries after this step of log tau, and the log of the prior ratio and the Jacobian."""
    new = Entries(old.values.copy(), old.log_local.copy(), old.local.copy(), old.log_scales.copy())
    new.log_scales[TAU] += step
    before, after, knee = shared_scales(old.log_scales), shared_scales(new.log_scales), KNEES[move]
    odds = log_density(prior.global_law, after.log_tau - prior.log_global_scale)
    odds -= log_density(prior.global_law, before.log_tau - prior.log_global_scale)
    factor = math.exp(step)
    straight = (knee / (before.tau * max(factor, 1.0))) ** 2 if len(prior.local_law.quantiles) else math.inf
    for i in range(len(old.values)):
        for j in range(i if prior.symmetric else old.values.shape[1]):
            if prior.kinds[i, j] != SHRUNK:
                continue
            growth, local = factor, old.local[i, j]
            if local * local * tuning.information[i, j] >= straight:
                x = before.tau * local * math.sqrt(tuning.information[i, j]) / knee
                growth, u, change = bend(prior.local_law, old.log_local[i, j], x, step)
                odds, new.log_local[i, j], new.local[i, j] = odds + change, u, from_log(u)
            if prior.slab_df:
                pull = (before.tau * local) ** 2 * before.slab_precision
                growth *= math.sqrt((1 + pull) / (1 + pull * growth * growth))
            new.values[i, j] *= growth
        if prior.symmetric:
            new.values[i, i] += step * tuning.drifts[move, i]
            for j in range(i):
                new.values[j, i] = new.values[i, j]
                new.log_local[j, i], new.local[j, i] = new.log_local[i, j], new.local[i, j]
    return new, odds


@kernel
def move_tau(
    rng: np.random.Generator, target: Target, chain: Chain, S: Floats, of_edges: bool, tuning: Tuning, gain: float
) -> None:
    """``S`` is the residuals' cross products, which a move of the effects' tau does not need."""
    prior, own = (target.edges, chain.edges) if of_edges else (target.effects, chain.effects)
    if not len(prior.global_law.quantiles):
        return
    fit = _fit(target, chain, S, of_edges, own)
    for move in range(len(KNEES)):
        new, odds = carry(prior, own, tuning, move, tuning.steps[move] * (0.5 + rng.random()))
        new_fit = _fit(target, chain, S, of_edges, new)
        accepted = odds + new_fit - fit > -rng.standard_exponential()
        if accepted:
            fit = new_fit
            for old, proposed in ((own.values, new.values), (own.log_local, new.log_local), (own.local, new.local)):
                _overwrite(old, proposed)
            own.log_scales[TAU] = new.log_scales[TAU]
        _retune(tuning.steps, move, accepted, gain)


@kernel
def _fit(target: Target, chain: Chain, S: Floats, of_edges: bool, own: Entries) -> float:
    if of_edges:
        return log_density_of(target, chain.rates, S, own)
    return -0.5 * (chain.edges.values * residual_products(target, own.values)).sum()


@leaf
def _overwrite(old: Floats, new: Floats) -> None:
    for i in range(len(old)):
        for j in range(old.shape[1]):
            old[i, j] = new[i, j]


@leaf
def _retune(steps: Floats, move: int, accepted: bool, gain: float) -> None:
    size = min(abs(steps[move]) * math.exp(gain * (accepted - ACCEPTANCE)), 3.0)
    steps[move] = math.copysign(size, steps[move] if accepted else -steps[move])


@leaf
def move_slab(rng: np.random.Generator, prior: Shrinkage, own: Entries, tuning: Tuning, gain: float) -> None:
    if not prior.slab_df:
        return
    old, before = own.log_scales[SLAB], shared_scales(own.log_scales)
    own.log_scales[SLAB] += tuning.steps[-1] * (0.5 + rng.random())
    extra = shared_scales(own.log_scales).slab_precision - before.slab_precision
    odds = log_slab_prior(own.log_scales[SLAB], prior.slab_scale, prior.slab_df)
    odds -= log_slab_prior(old, prior.slab_scale, prior.slab_df)
    for i in range(len(own.values)):
        for j in range(own.values.shape[1]):
            if prior.kinds[i, j] == SHRUNK:
                odds += 0.5 * (math.log1p(extra * variance(own.local[i, j], before)) - extra * own.values[i, j] ** 2)
    accepted = odds > -rng.standard_exponential()
    if not accepted:
        own.log_scales[SLAB] = old
    _retune(tuning.steps, len(KNEES), accepted, gain)
