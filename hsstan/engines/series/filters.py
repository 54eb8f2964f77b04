"""The states given the variances: their evidence, and an exact draw, both in O(T).

The states' precision is banded, and ``backward`` eliminates it from the last time to the first. It works with the
variances of the steps and never with their inverses, which reach 1e30 and break an ordinary Cholesky factor.
``V`` has a row of variances for each loading, and a last one for the noise.
"""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import kernel, leaf
from hsstan.engines.series.problem import Space

# A belief about the state is an (m + 1) by m array. Looking forward, that is its covariance and then its mean.
# Looking back, it is the likelihood exp(nu'x - x'Omega x / 2): Omega and then nu.


class Scratch(NamedTuple):
    tape: Floats  # (time, loading, m + 2): what ``absorb`` saw
    first: Floats  # the same for each entry of the first state
    ahead: Floats
    behind: Floats
    u: Floats
    g: Floats


@kernel
def scratch_for(space: Space) -> Scratch:
    p, m = space.loadings.shape
    pair, tape = np.empty((2, m + 1, m)), np.empty((len(space.gaps), p, m + 2))
    return Scratch(tape, np.empty((m, m + 2)), pair[0], pair[1], np.empty(m + 2), np.empty(m))


@leaf
def assign(target: Floats, source: Floats) -> None:
    for k in range(target.shape[0]):
        for j in range(target.shape[1]):
            target[k, j] = source[k, j]


@leaf
def begin(belief: Floats, variances: Floats) -> None:
    belief[:] = 0.0
    for k in range(belief.shape[1]):
        belief[k, k] = variances[k]


@leaf
def forward(space: Space, V: Floats, start: int, stop: int, P: Floats, u: Floats) -> float:
    """The Kalman filter. It updates the belief ``P``, and returns the log density of these times' rows."""
    (p, m), X, G, misfit, product = space.loadings.shape, space.X, space.loadings, 0.0, 1.0
    for t in range(start, stop):
        gap = space.gaps[t]
        if not space.keep:
            P[:] = 0.0
        for j in range(p):
            for k in range(m):
                if G[j, k]:
                    for i in range(m):
                        P[k, i] += V[j, t] * gap * G[j, k] * G[j, i]
        if space.drift:
            P[m, 0] += gap * P[m, 1]
            P[0, 0] += gap * (2 * P[0, 1] + gap * P[1, 1])
            P[0, 1] = P[1, 0] = P[0, 1] + gap * P[1, 1]
        for row in range(space.starts[t], space.starts[t + 1]):
            total, error = V[p, t], space.y[row]
            for k in range(m):
                covariance = 0.0
                for i in range(m):
                    covariance += P[k, i] * X[row, i]
                u[k], total, error = covariance, total + covariance * X[row, k], error - P[m, k] * X[row, k]
            inverse = 1 / total
            for k in range(m):
                P[m, k] += u[k] * inverse * error
                for i in range(m):
                    P[k, i] -= u[k] * inverse * u[i]
            misfit, product = misfit + error * error * inverse, product * total
            if not 1e-100 < product < 1e100:  # one logarithm serves many rows
                misfit, product = misfit + math.log(product), 1.0
    return -0.5 * (misfit + math.log(product))


@leaf
def absorb(L: Floats, g: Floats, v: float, seen: Floats) -> None:
    """Integrate a step of variance v along g out of the likelihood. ``seen`` gets Omega g, g'nu and g'Omega g."""
    m, curvature = len(g), 0.0
    for k in range(m + 1):
        total = 0.0
        for i in range(m):
            total += L[k, i] * g[i]
        seen[k] = total
    for k in range(m):
        curvature += seen[k] * g[k]
    seen[m + 1] = max(curvature, 0.0)
    share = v / (1 + v * seen[m + 1])
    for k in range(m + 1):
        for i in range(m):
            L[k, i] -= share * seen[k] * seen[i]


@leaf
def backward(space: Space, V: Floats, start: int, stop: int, L: Floats, tape: Floats) -> None:
    """Take the likelihood ``L`` back over these times."""
    (p, m), X = space.loadings.shape, space.X
    for t in range(stop - 1, start - 1, -1):
        gap, precision = space.gaps[t], 1 / V[p, t]
        for row in range(space.starts[t], space.starts[t + 1]):
            for k in range(m):
                L[m, k] += precision * X[row, k] * space.y[row]
                for i in range(m):
                    L[k, i] += precision * X[row, k] * X[row, i]
        if space.drift:
            L[m, 1] += gap * L[m, 0]
            L[1, 1] += gap * (2 * L[0, 1] + gap * L[0, 0])
            L[0, 1] = L[1, 0] = L[0, 1] + gap * L[0, 0]
        for j in range(p - 1, -1, -1):
            absorb(L, space.loadings[j], V[j, t] * gap, tape[t, j])
        if not space.keep:
            L[:] = 0.0


@leaf
def join(P: Floats, L: Floats, scratch: Scratch) -> float:
    """The log of the mean of the likelihood ``L`` under the belief ``P``, a column of P's Cholesky factor at a time."""
    m, rest, shifted, g, seen = P.shape[1], scratch.ahead, scratch.behind, scratch.g, scratch.u
    assign(rest, P)
    assign(shifted, L)
    total, product = 0.0, 1.0
    for k in range(m):
        for i in range(m):
            shifted[m, k] -= L[k, i] * P[m, i]
        total += P[m, k] * (L[m, k] + shifted[m, k])
    for k in range(m):
        v = rest[k, k]
        if v <= 0:
            continue
        for i in range(m):
            g[i] = rest[k, i] / v * (i >= k)
        for j in range(k + 1, m):
            for i in range(k + 1, m):
                rest[j, i] -= v * g[j] * g[i]
        absorb(shifted, g, v, seen)
        spread = 1 + v * seen[m + 1]
        total, product = total + v * seen[m] ** 2 / spread, product * spread
        if product > 1e100:
            total, product = total - math.log(product), 1.0
    return 0.5 * (total - math.log(product))


@leaf
def _step(rng: np.random.Generator, x: Floats, g: Floats, v: float, seen: Floats) -> float:
    """Draw a step that ``absorb`` took out, and add it to x. Returns it in units of its prior sd."""
    m, sd = len(x), math.sqrt(v)
    pull, spread = seen[m], 1 + v * seen[m + 1]
    for k in range(m):
        pull -= seen[k] * x[k]
    z = sd * pull / spread + rng.standard_normal() / math.sqrt(spread)
    for k in range(m):
        x[k] += sd * z * g[k]
    return z


@kernel
def draw_states(
    rng: np.random.Generator, space: Space, V: Floats, variances: Floats, L: Floats, scratch: Scratch, states: Floats
) -> Floats:
    """After ``backward`` has taken ``L`` over all times. Returns the standardised steps, a row for each loading."""
    p, m = space.loadings.shape
    x, units, steps = np.zeros(m), np.eye(m), np.empty((p, len(states)))
    for k in range(m - 1, -1, -1):
        absorb(L, units[k], variances[k], scratch.first[k])
    for k in range(m):
        _step(rng, x, units[k], variances[k], scratch.first[k])
    for t in range(len(states)):
        x[0] *= space.keep
        for j in range(p):
            steps[j, t] = _step(rng, x, space.loadings[j], V[j, t] * space.gaps[t], scratch.tape[t, j])
        if space.drift:
            x[0] += space.gaps[t] * x[1]
        for k in range(m):
            states[t, k] = x[k]
    return steps
