"""Large changes to one or two coefficients, under the true likelihood of a binary response.

Where the classes are nearly separated, latent variables pin the fit far more tightly than the data do.
These steps act on the working set, so an inactive member's density has the same factor as in ``active``.
"""

import math

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.columns import add_column, copy_into, inner_product, shift
from hsstan.engines.gibbs.compiled import leaf
from hsstan.engines.gibbs.local import (
    from_log,
    log_density,
    log_proposal,
    prior_variance,
    propose,
    shared_scales,
    trade_scales,
    variance,
)
from hsstan.engines.gibbs.rows import log_likelihood
from hsstan.engines.gibbs.target import Chain, Target, Tuning

_REDRAWS, _TRADES = 3, 10  # tries for each member, at full effort
_LARGE = 1.0  # an effect per sd on the linear predictor


@leaf
def jump(
    rng: np.random.Generator, target: Target, chain: Chain, tuning: Tuning, members: Ints, cut: float, scratch: Floats
) -> None:
    fit = _walk(rng, target, chain, tuning, members, cut, scratch, log_likelihood(target, chain.eta, chain.log_scales))
    if len(target.local_law.quantiles):
        fit = _redraw(rng, target, chain, tuning, members, cut, scratch, fit)
        _trade(rng, target, chain, tuning, members, cut, scratch, fit)


@leaf
def _fit_if(target: Target, chain: Chain, j: int, beta_j: float, k: int, beta_k: float, eta: Floats) -> float:
    """The log likelihood with new values for coefficient j, and for k if that is another. Fills in ``eta``."""
    copy_into(eta, chain.eta)
    pending = add_column(target.X, j, beta_j - chain.beta[j], eta)
    if k != j:
        pending += add_column(target.X, k, beta_k - chain.beta[k], eta)
    shift(eta, pending)
    return log_likelihood(target, eta, chain.log_scales)


@leaf
def _log_factor(chain: Chain, tuning: Tuning, j: int, local: float, cut: float) -> float:
    return (
        0.0
        if variance(local, shared_scales(chain.log_scales)) * tuning.information[j] > cut
        else math.log(tuning.rates[j])
    )


@leaf
def _walk(
    rng: np.random.Generator,
    target: Target,
    chain: Chain,
    tuning: Tuning,
    members: Ints,
    cut: float,
    eta: Floats,
    fit: float,
) -> float:
    """A random step for each active coefficient, of any size between its standard error and its prior sd."""
    shared = shared_scales(chain.log_scales)
    for j in members:
        v = prior_variance(chain.local[j], target.shrunk[j], shared)
        if v * tuning.information[j] > cut or not target.shrunk[j]:
            beta = chain.beta[j] + math.sqrt(v / (v * tuning.information[j]) ** rng.random()) * rng.standard_normal()
            new_fit = _fit_if(target, chain, j, beta, j, beta, eta)
            if new_fit - fit - 0.5 * (beta**2 - chain.beta[j] ** 2) / v > -rng.standard_exponential():
                chain.beta[j], fit = beta, new_fit
                copy_into(chain.eta, eta)
    return fit


@leaf
def _redraw(
    rng: np.random.Generator,
    target: Target,
    chain: Chain,
    tuning: Tuning,
    members: Ints,
    cut: float,
    eta: Floats,
    fit: float,
) -> float:
    """Births and deaths: a new scale, and a coefficient from its prior."""
    law, shared = target.local_law, shared_scales(chain.log_scales)
    for _ in range(int(_REDRAWS * tuning.effort * len(members) + rng.random())):
        j = members[int(rng.random() * len(members))]
        centre = math.log(2 * _LARGE * math.sqrt(len(eta) / target.squares[j])) - shared.log_tau
        old, u = chain.log_local[j], propose(rng, law, centre)
        local = from_log(u)
        if not target.shrunk[j] or variance(max(local, chain.local[j]), shared) * tuning.information[j] <= cut:
            continue
        prior, old_prior = log_density(law, u), log_density(law, old)
        odds = prior - log_proposal(prior, u, centre) - old_prior + log_proposal(old_prior, old, centre)
        odds += _log_factor(chain, tuning, j, local, cut) - _log_factor(chain, tuning, j, chain.local[j], cut)
        needed = fit - odds - rng.standard_exponential()
        if needed < 0:  # or else no likelihood is high enough
            beta = math.sqrt(variance(local, shared)) * rng.standard_normal()
            new_fit = _fit_if(target, chain, j, beta, j, beta, eta)
            if new_fit > needed:
                chain.beta[j], chain.log_local[j], chain.local[j], fit = beta, u, local, new_fit
                copy_into(chain.eta, eta)
    return fit


@leaf
def _trade(
    rng: np.random.Generator,
    target: Target,
    chain: Chain,
    tuning: Tuning,
    members: Ints,
    cut: float,
    eta: Floats,
    fit: float,
) -> None:
    """Two columns trade their scales and coefficients, with the sign of their correlation."""
    beta, local = chain.beta, chain.local
    for _ in range(int(_TRADES * tuning.effort * len(members) + rng.random())):
        j, k = members[int(rng.random() * len(members))], members[int(rng.random() * len(members))]
        size = max(beta[j] ** 2, beta[k] ** 2) * target.squares[j] / len(eta)
        if size < _LARGE**2 or j == k or not (target.shrunk[j] and target.shrunk[k]):
            continue
        odds = _log_factor(chain, tuning, j, local[k], cut) - _log_factor(chain, tuning, j, local[j], cut)
        odds += _log_factor(chain, tuning, k, local[j], cut) - _log_factor(chain, tuning, k, local[k], cut)
        needed = fit - odds - rng.standard_exponential()
        if needed < 0:
            sign = math.copysign(1.0, inner_product(target.X, j, k, eta))
            new_fit = _fit_if(target, chain, j, sign * beta[k], k, sign * beta[j], eta)
            if new_fit > needed:
                beta[j], beta[k], fit = sign * beta[k], sign * beta[j], new_fit
                trade_scales(chain, j, k)
                copy_into(chain.eta, eta)
