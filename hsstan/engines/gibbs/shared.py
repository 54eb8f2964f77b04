"""Metropolis moves of tau, the slab, sigma and nu, under the true likelihood and with the coefficients in tow."""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.columns import add_column, copy_into, shift
from hsstan.engines.gibbs.compiled import entry, kernel, leaf
from hsstan.engines.gibbs.local import from_log, log_density
from hsstan.engines.gibbs.rows import log_likelihood
from hsstan.engines.gibbs.target import LOGIT, NU, SCALES, SIGMA, SLAB, STUDENT_T, TAU, Chain, Target, Tuning
from hsstan.priors.tables import Table

ACCEPTANCE = 0.55
_KNEE = SCALES  # position in a row of Tuning.moves
_NEAR_SLAB = 0.3  # tau lambda over the slab


class Proposal(NamedTuple):
    """Most coefficients grow with tau and keep their local scales. The first few entries list the exceptions."""

    log_scales: Floats
    eta: Floats
    columns: Ints
    beta: Floats
    log_local: Floats


@kernel
def empty_proposal(chain: Chain) -> Proposal:
    n, p = len(chain.eta), len(chain.beta)
    return Proposal(np.empty(len(chain.log_scales)), np.empty(n), np.empty(p, np.intp), np.empty(p), np.empty(p))


@leaf
def log_slab_prior(log_slab: float, scale: float, df: float) -> float:
    return -df * (log_slab + 0.5 * scale**2 * math.exp(-2 * log_slab))


@leaf
def bend(law: Table, u: float, x: float, step: float) -> tuple[float, float, float]:
    """A step of log tau shifts log x below 1 and x - 1 above it, where x is tau lambda in units of a knee.

    So small scales keep lambda, and those that the data resolve barely change. Returns the growth of x, the new
    log lambda in place of u, and the log of the prior ratio and the Jacobian.
    """
    shifted = step + (x - 1 if x > 1 else math.log(x))
    new_x = shifted + 1 if shifted > 0 else math.exp(shifted)
    new_u = u + math.log(new_x / x) - step
    odds = log_density(law, new_u) - log_density(law, u)
    odds += math.log(max(x, 1.0) / max(new_x, 1.0))
    return new_x / x, new_u, odds


@entry
def log_hyperprior(target: Target, log_scales: Floats) -> float:
    """The log density of the log scales, with the likelihood's normalising constant."""
    density = 0.0
    if len(target.global_law.quantiles):
        density += log_density(target.global_law, log_scales[TAU] - target.log_global_scale - log_scales[SIGMA])
    if target.slab_df:
        density += log_slab_prior(log_scales[SLAB], target.slab_scale, target.slab_df)
    if target.family < LOGIT:
        density += log_scales[SIGMA] - 2 * math.log1p(math.exp(2 * log_scales[SIGMA]) / (3 * target.sigma_scale**2))
        density -= target.observations * log_scales[SIGMA]
    if target.family == STUDENT_T:
        nu = 1 + math.exp(log_scales[NU])
        density += log_scales[NU] + math.log(nu) - 0.1 * nu
        density += target.observations * (math.lgamma(0.5 * (nu + 1)) - math.lgamma(0.5 * nu) - 0.5 * math.log(nu))
    return density


@leaf
def move_shared(
    rng: np.random.Generator, target: Target, chain: Chain, tuning: Tuning, move: int, fit: float, proposal: Proposal
) -> tuple[bool, float]:
    """One move, from a state whose log likelihood is ``fit``. Returns whether it was made, and the new ``fit``."""
    step, old, new = tuning.steps[move] * (0.5 + rng.random()), chain.log_scales, proposal.log_scales
    for k in range(len(old)):
        new[k] = old[k] + step * tuning.moves[move, k]
    odds, exceptions, eta = 0.0, 0, chain.eta
    if new[TAU] != old[TAU] or new[SLAB] != old[SLAB]:
        odds, exceptions = _carry(target, chain, tuning.information, tuning.moves[move, _KNEE], proposal)
        eta = proposal.eta
    slab_alone = new[TAU] == old[TAU] and new[SLAB] != old[SLAB]
    new_fit = fit if slab_alone else log_likelihood(target, eta, new)
    odds += log_hyperprior(target, new) - log_hyperprior(target, old) + new_fit - fit
    if not odds > -rng.standard_exponential():
        tuning.steps[move] *= -1
        return False, fit
    if new[TAU] != old[TAU]:
        factor = math.exp(new[TAU] - old[TAU])
        for j in range(len(chain.beta)):
            chain.beta[j] *= factor
        for i in range(exceptions):
            j, u = proposal.columns[i], proposal.log_local[i]
            chain.beta[j] = proposal.beta[i]
            if u != chain.log_local[j]:
                chain.log_local[j], chain.local[j] = u, from_log(u)
        copy_into(chain.eta, eta)
    copy_into(old, new)
    return True, new_fit


@leaf
def _carry(target: Target, chain: Chain, information: Floats, knee: float, proposal: Proposal) -> tuple[float, int]:
    """Fill in what goes with the proposed scales. Returns the log prior ratio and Jacobian, and the exceptions' count.

    The local scales follow ``bend``, and each coefficient keeps its ratio to tau lambda. Nearly all grow by one
    factor, which costs no pass over X.

    With an infinite knee every lambda stays, and coefficients near the slab keep their ratio to their prior sd.
    A knee of 0 is for a prior with no local scales and no slab, and leaves the coefficients as they are.
    """
    step = proposal.log_scales[TAU] - chain.log_scales[TAU]
    factor, tau = math.exp(step), math.exp(chain.log_scales[TAU])
    slab, new_slab = math.exp(-2 * chain.log_scales[SLAB]), math.exp(-2 * proposal.log_scales[SLAB])  # precisions
    straight, tau_alone = (knee / max(factor, 1.0)) ** 2, knee == math.inf and step != 0 and new_slab == slab
    near_slab = _NEAR_SLAB**2 / (slab * max(factor, 1.0) ** 2) if tau_alone else math.inf
    for i in range(len(chain.eta)):
        proposal.eta[i] = factor * chain.eta[i]
    odds, pending, count = 0.0, 0.0, 0
    above, below, pull, new_pull = 1.0, 1.0, 0.0, 0.0  # the slab's part of the coefficients' prior, new and old
    for j in range(len(chain.beta)):
        beta, square, growth, weighed = chain.beta[j], (tau * chain.local[j]) ** 2, factor, target.shrunk[j]
        if not weighed or square > near_slab or square * information[j] >= straight:
            u = chain.log_local[j]
            if not weighed:
                growth = 1.0
            elif square > near_slab:
                growth, weighed = factor * math.sqrt((1 + square * slab) / (1 + square * factor**2 * slab)), False
            elif knee == 0:
                growth, odds = 1.0, odds - step - 0.5 * (beta / tau) ** 2 * (factor**-2 - 1)
            else:
                growth, u, change = bend(target.local_law, u, math.sqrt(square * information[j]) / knee, step)
                odds += change
            proposal.columns[count], proposal.beta[count], proposal.log_local[count] = j, growth * beta, u
            pending, count = pending + add_column(target.X, j, (growth - factor) * beta, proposal.eta), count + 1
        if weighed:
            pull, new_pull = pull + beta * beta, new_pull + (growth * beta) ** 2
            above, below = above * (1 + square * growth * growth * new_slab), below * (1 + square * slab)
            if above + below > 1e100:
                odds, above, below = odds + 0.5 * math.log(above / below), 1.0, 1.0
    shift(proposal.eta, pending)
    return odds + 0.5 * (math.log(above / below) - new_pull * new_slab + pull * slab), count
