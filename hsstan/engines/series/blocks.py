"""Metropolis steps on a few neighbouring log variances, with the states integrated out.

The filter reaches a block from the left and the likelihood from the right, so a proposal costs only its length.
"""

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import kernel, leaf
from hsstan.engines.series.filters import Scratch, assign, backward, begin, forward, join
from hsstan.engines.series.hierarchy import log_steps, process, variance
from hsstan.engines.series.moves import Chain, adapted, leap, swap
from hsstan.engines.series.problem import Hierarchy, Space

# A bump makes or ends a change, a reversal moves it in time, and an exchange gives it to another coefficient.
BUMP, REVERSAL, EXCHANGE = range(3)


@kernel
def move_blocks(
    rng: np.random.Generator,
    space: Space,
    own: Hierarchy,
    chain: Chain,
    kind: int,
    width: int,
    sizes: Floats,
    gain: float,
    variances: Floats,
    scratch: Scratch,
) -> None:
    """One proposal for each process in each block of ``width`` times."""
    H, V, m = chain.H, chain.V, space.X.shape[1]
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
        for j in range(own.p if kind == EXCHANGE else len(H)):
            if not laws[j].sd:
                continue
            other = (j + 1 + int(rng.random() * (own.p - 1))) % own.p if kind == EXCHANGE else j
            ratio = -log_steps(laws[j], H[j], start, min(stop + 1, T))
            if kind == BUMP:
                _bump(chain, j, start, stop, (block + 0.5) * width - shift - 0.5, width, leap(rng, sizes[j]), saved)
            else:
                ratio -= log_steps(laws[other], H[other], start, min(stop + 1, T)) if other != j else 0.0
                swap(chain, j, other, start, stop)
                ratio += log_steps(laws[other], H[other], start, min(stop + 1, T)) if other != j else 0.0
            assign(tried, before)
            new = forward(space, V, start, stop, tried, scratch.u) + join(tried, likelihoods[block], scratch)
            if ratio + log_steps(laws[j], H[j], start, min(stop + 1, T)) + new - fit > -rng.standard_exponential():
                fit, accepted[j] = new, accepted[j] + 1
                assign(after, tried)
            elif kind == BUMP:
                for t in range(start, stop):
                    H[j, t], V[j, t] = saved[0, t - start], saved[1, t - start]
            else:
                swap(chain, j, other, start, stop)
    for j in range(len(H)):
        sizes[j] = adapted(sizes[j], accepted[j] / count, gain)


@leaf
def _bump(chain: Chain, j: int, start: int, stop: int, middle: float, width: int, height: float, saved: Floats) -> None:
    for t in range(start, stop):
        saved[0, t - start], saved[1, t - start] = chain.H[j, t], chain.V[j, t]
        chain.H[j, t] += height * (1 - 2 * abs(t - middle) / (width + 1))
        chain.V[j, t] = variance(chain.H[j, t])
