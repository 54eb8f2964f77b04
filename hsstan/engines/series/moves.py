"""Metropolis steps on theta with the states integrated out.

Given the states, a small variance holds its step small and is held small by it. These steps are not so pinned.
"""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import kernel, leaf
from hsstan.engines.series.filters import Scratch, assign, begin, forward, join
from hsstan.engines.series.hierarchy import (
    Process,
    expected,
    first_variances,
    log_hyperprior,
    log_steps,
    process,
    variance,
)
from hsstan.engines.series.problem import Hierarchy, Space

_ACCEPTANCE = 0.35
_SOFTNESS = 1.5  # of the knee, in log variance


class Chain(NamedTuple):
    """Kernels update these arrays in place."""

    theta: Floats
    H: Floats  # log variances: (process, time)
    V: Floats  # their exponentials
    states: Floats


class Moves(NamedTuple):
    """Steps in theta, one a row."""

    directions: Floats
    # Log variances above about this stay put, since the data hold them. The rest keep their innovations.
    knees: Floats
    pivots: Ints  # a process whose level changes with its persistence, to keep its drift at ``heights``; or else -1
    heights: Floats
    sizes: Floats


@leaf
def leap(rng: np.random.Generator, size: float) -> float:
    """Of many sizes, since a variance that the data do not hold can move far."""
    return size * rng.standard_normal() * math.exp(0.7 * rng.standard_normal())


@leaf
def adapted(size: float, accepted: float, gain: float) -> float:
    return min(size * math.exp(gain * (accepted - _ACCEPTANCE)), 10.0)


@leaf
def swap(chain: Chain, j: int, other: int, start: int, stop: int) -> None:
    """Exchange these times of two processes, or reverse those of one. To do it again undoes it."""
    H, V = chain.H, chain.V
    for t in range(start, stop if other != j else (start + stop) // 2):
        s = t if other != j else start + stop - 1 - t
        H[j, t], H[other, s], V[j, t], V[other, s] = H[other, s], H[j, t], V[other, s], V[j, t]


@kernel
def log_evidence(space: Space, own: Hierarchy, theta: Floats, V: Floats, scratch: Scratch) -> float:
    first_variances(own, theta, scratch.g)
    begin(scratch.ahead, scratch.g)
    return forward(space, V, 0, V.shape[1], scratch.ahead, scratch.u)


@kernel
def move_theta(
    rng: np.random.Generator, space: Space, own: Hierarchy, chain: Chain, moves: Moves, gain: float, scratch: Scratch
) -> None:
    """Steps that change the processes."""
    fit, H, V = log_evidence(space, own, chain.theta, chain.V, scratch), chain.H.copy(), chain.V.copy()
    for move in range(len(moves.sizes)):
        theta = chain.theta.copy()
        _add(theta, moves.directions[move], leap(rng, moves.sizes[move]))
        ratio = _pivot(own, chain.theta, theta, moves.pivots[move], moves.heights[move])
        ratio += log_hyperprior(own, theta) - log_hyperprior(own, chain.theta)
        carried, changed = _follow(rng, own, chain, theta, moves.knees[move], H, V)
        new_fit = log_evidence(space, own, theta, V, scratch) if changed else fit
        accepted = ratio + carried + new_fit - fit > -rng.standard_exponential()
        if accepted:
            fit = new_fit
            _add(chain.theta, theta - chain.theta, 1.0)
            assign(chain.H, H)
            assign(chain.V, V)
        elif changed:
            assign(H, chain.H)
            assign(V, chain.V)
        moves.sizes[move] = adapted(moves.sizes[move], accepted, gain)


@kernel
def exchange_processes(rng: np.random.Generator, space: Space, own: Hierarchy, chain: Chain, scratch: Scratch) -> None:
    """Correlated columns can stand in for one another's movements. The prior is the same either way."""
    fit, theta = log_evidence(space, own, chain.theta, chain.V, scratch), chain.theta
    last = len(theta) - 2 * own.volatile - own.p  # where the persistences or the inner variances start
    for j in range(own.p):
        other = (j + 1 + int(rng.random() * (own.p - 1))) % own.p
        swap(chain, j, other, 0, chain.H.shape[1])
        new = log_evidence(space, own, theta, chain.V, scratch)
        if not new - fit > -rng.standard_exponential():
            swap(chain, j, other, 0, chain.H.shape[1])
            continue
        fit, theta[j], theta[other] = new, theta[other], theta[j]
        if own.gamma or own.persistent:
            theta[last + j], theta[last + other] = theta[last + other], theta[last + j]


@leaf
def _pivot(own: Hierarchy, old: Floats, theta: Floats, j: int, height: float) -> float:
    """Move process j's level with its persistence, and return the log Jacobian."""
    if j < 0:
        return 0.0
    stretch = (1 - process(own, old, j).phi) / (1 - process(own, theta, j).phi)
    theta[j] = height + (theta[j] - height) * stretch
    return math.log(stretch)


@leaf
def _follow(
    rng: np.random.Generator, own: Hierarchy, chain: Chain, theta: Floats, knee: float, H: Floats, V: Floats
) -> tuple[float, bool]:
    """Change the copies H and V to go with theta. Returns the log ratio of their prior, and whether they changed."""
    ratio, changed = 0.0, False
    for j in range(len(H)):
        old, new = process(own, chain.theta, j), process(own, theta, j)
        if old.mu == new.mu and old.phi == new.phi and old.sd == new.sd:
            continue
        if new.sd and knee == -math.inf:
            ratio += log_steps(new, H[j], 0, H.shape[1]) - log_steps(old, H[j], 0, H.shape[1])
            continue
        if new.sd:
            ratio += _carry(rng, old, new, knee, chain.H[j], H[j], V[j])
        else:
            H[j, :] = new.mu
            V[j, :] = variance(new.mu)
        changed = True
    return ratio, changed


@leaf
def _add(theta: Floats, direction: Floats, size: float) -> None:
    for k in range(len(theta)):
        theta[k] += size * direction[k]


@leaf
def _carry(
    rng: np.random.Generator, old: Process, new: Process, knee: float, h: Floats, out: Floats, v: Floats
) -> float:
    """Write the process that ``h`` becomes, and return the log ratio of its prior.

    Each time is held with a probability that rises at the knee. That choice is an auxiliary variable.
    """
    total, product, holds = 0.0, 1.0, knee < math.inf
    for t in range(len(h)):
        odds = math.exp((h[t] - knee) / _SOFTNESS) if holds else 0.0
        if holds and rng.random() * (1 + odds) > 1:
            total += log_steps(new, out, t, t + 1) - log_steps(old, h, t, t + 1)
            continue
        (centre, sd), (new_centre, new_sd) = expected(old, h, t), expected(new, out, t)
        out[t] = new_centre + (h[t] - centre) * (new_sd / sd)
        v[t] = variance(out[t])
        if holds:
            product *= (1 + odds) / (1 + math.exp((out[t] - knee) / _SOFTNESS))
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def move_first(
    rng: np.random.Generator, own: Hierarchy, theta: Floats, moves: Moves, gain: float, L: Floats, scratch: Scratch
) -> None:
    """Steps that change no process. ``L`` is the likelihood of the first state."""
    belief, variances, height = np.empty_like(L), np.empty(L.shape[1]), -math.inf
    for move in range(-1, len(moves.sizes)):
        tried = theta.copy()
        if move >= 0:
            _add(tried, moves.directions[move], leap(rng, moves.sizes[move]))
        first_variances(own, tried, variances)
        begin(belief, variances)
        new = log_hyperprior(own, tried) + join(belief, L, scratch)
        accepted = new - height > -rng.standard_exponential()
        if accepted:
            height = new
            _add(theta, tried - theta, 1.0)
        if move >= 0:
            moves.sizes[move] = adapted(moves.sizes[move], accepted, gain)
