"""Metropolis steps on the variances with the states integrated out.

Given the states, a small variance holds its step small and is held small by it. These steps are not so pinned.
"""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import kernel, leaf
from hsstan.engines.series.filters import Scratch, assign, backward, begin, forward, join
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
def _leap(rng: np.random.Generator, size: float) -> float:
    """Of many sizes, since a variance that the data do not hold can move far."""
    return size * rng.standard_normal() * math.exp(0.7 * rng.standard_normal())


@leaf
def _adapted(size: float, accepted: float, gain: float) -> float:
    return min(size * math.exp(gain * (accepted - _ACCEPTANCE)), 10.0)


@kernel
def move_blocks(
    rng: np.random.Generator,
    space: Space,
    own: Hierarchy,
    chain: Chain,
    length: int,
    sizes: Floats,
    gain: float,
    variances: Floats,
    scratch: Scratch,
) -> None:
    """In each block of times, add a bump to each process; or for a negative length, reverse it, which moves a jump.

    The filter reaches the block from the left and the likelihood from the right, so a proposal costs O(length).
    """
    H, V, m, width = chain.H, chain.V, space.X.shape[1], abs(length)
    T, shift = H.shape[1], int(rng.random() * width)
    count = (T + shift + width - 1) // width
    likelihoods, beliefs, saved = np.zeros((count, m + 1, m)), np.empty((3, m + 1, m)), np.empty((2, width))
    for block in range(count - 1, 0, -1):
        start = block * width - shift
        assign(likelihoods[block - 1], likelihoods[block])
        backward(space, V, start, min(start + width, T), likelihoods[block - 1], scratch.tape)
    before, after, tried, accepted = beliefs[0], beliefs[1], beliefs[2], np.zeros(len(H))
    laws = [process(own, chain.theta, j) for j in range(len(H))]
    begin(after, variances)
    for block in range(count):
        start, stop = max(block * width - shift, 0), min((block + 1) * width - shift, T)
        assign(before, after)
        fit = forward(space, V, start, stop, after, scratch.u) + join(after, likelihoods[block], scratch)
        for j, law in enumerate(laws):
            if not law.sd:
                continue
            h, height, reach = H[j], _leap(rng, sizes[j]), min(stop + 1, T)
            ratio = -log_steps(law, h, start, reach)
            for t in range(start, stop):
                saved[0, t - start], saved[1, t - start] = h[t], V[j, t]
            for t in range(start, stop):
                if length < 0:
                    h[t], V[j, t] = saved[0, stop - 1 - t], saved[1, stop - 1 - t]
                else:
                    h[t] += height * (1 - abs(2 * (t + shift - block * width) + 1 - width) / (width + 1))
                    V[j, t] = variance(h[t])
            assign(tried, before)
            new = forward(space, V, start, stop, tried, scratch.u) + join(tried, likelihoods[block], scratch)
            if ratio + log_steps(law, h, start, reach) + new - fit > -rng.standard_exponential():
                fit, accepted[j] = new, accepted[j] + 1
                assign(after, tried)
            else:
                for t in range(start, stop):
                    h[t], V[j, t] = saved[0, t - start], saved[1, t - start]
    for j in range(len(H)):
        sizes[j] = _adapted(sizes[j], accepted[j] / count, gain)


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
        _add(theta, moves.directions[move], _leap(rng, moves.sizes[move]))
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
        moves.sizes[move] = _adapted(moves.sizes[move], accepted, gain)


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
    total, product = 0.0, 1.0
    for t in range(len(h)):
        odds = math.exp((h[t] - knee) / _SOFTNESS)
        if rng.random() * (1 + odds) > 1:
            total += log_steps(new, out, t, t + 1) - log_steps(old, h, t, t + 1)
            continue
        (centre, sd), (new_centre, new_sd) = expected(old, h, t), expected(new, out, t)
        out[t] = new_centre + (h[t] - centre) * new_sd / sd
        v[t] = variance(out[t])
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
            _add(tried, moves.directions[move], _leap(rng, moves.sizes[move]))
        first_variances(own, tried, variances)
        begin(belief, variances)
        new = log_hyperprior(own, tried) + join(belief, L, scratch)
        accepted = new - height > -rng.standard_exponential()
        if accepted:
            height = new
            _add(theta, tried - theta, 1.0)
        if move >= 0:
            moves.sizes[move] = _adapted(moves.sizes[move], accepted, gain)
