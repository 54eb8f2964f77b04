"""Update one row or column, whose likelihood is ``exp(h'b - c b'Wb / 2)``, in O(p^2) where a joint draw takes O(p^3).

Entries whose prior variance the data can resolve are few. They are integrated out while each entry's scale and value
are drawn in turn, so correlated columns do not pin each other, and they are drawn together at the end.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.columns import add
from hsstan.engines.gibbs.compiled import kernel, leaf
from hsstan.engines.gibbs.local import (
    Shared,
    draw_coefficient,
    draw_log_scale,
    evidence,
    from_log,
    update_local,
    variance,
)
from hsstan.engines.graphs.target import FREE, SHRUNK, SKIPPED, Pairs, Shrinkage
from hsstan.priors.tables import Table

_QUIET = 3.0  # squared standard errors from zero, within which the prior is a good proposal
_TURNS = 3  # of each rival
_RESOLUTION = 1e-12  # of what is left of a column's precision once others are integrated out


class Vector(NamedTuple):
    W: Floats
    c: float
    h: Floats
    b: Floats  # an entry that is integrated out is 0
    product: Floats  # W b
    log_local: Floats
    local: Floats
    kinds: NDArray[np.int8]
    start: int  # the entries whose scales are drawn
    stop: int
    rivals: Ints  # entries that compete to explain the same thing, and so are slow to mix


class Marginal(NamedTuple):
    """The normal law of the entries that are integrated out, given the rest."""

    size: Ints
    members: Ints
    position: Ints  # of each entry among the members, or -1
    mean: Floats
    covariance: Floats
    overlap: Floats  # of the entry in hand with each member
    slopes: Floats  # of the members' means on that entry, negated


@kernel
def empty_marginal(p: int) -> Marginal:
    size, members, position = np.zeros(1, np.intp), np.empty(p, np.intp), np.full(p, -1, np.intp)
    return Marginal(size, members, position, np.empty(p), np.empty((p, p)), np.empty(p), np.empty(p))


@leaf
def update_vector(
    rng: np.random.Generator, prior: Shrinkage, shared: Shared, v: Vector, pairs: Pairs, cut: float, m: Marginal
) -> None:
    for j in range(len(v.b)):
        own = prior.free_scale**2 if v.kinds[j] == FREE else variance(v.local[j], shared)
        if v.kinds[j] != SKIPPED and _is_resolved(v, j, own, cut):
            s, t = _likelihood(v, m, j)
            _integrate(v, m, j, own, s, t)
    for j in range(v.start, v.stop):
        _update_entry(rng, prior, shared, v, m, j, cut)
    for pair in range(len(pairs.rates)):
        if (
            _may_trade(shared, v, pairs.columns[pair, 0], pairs.columns[pair, 1], cut)
            and rng.random() < pairs.rates[pair]
        ):
            _trade(rng, shared, v, m, pairs.columns[pair, 0], pairs.columns[pair, 1], cut)
    for turn in range(_TURNS * len(v.rivals)):
        j, k = v.rivals[turn % len(v.rivals)], v.rivals[int(rng.random() * len(v.rivals))]
        _update_entry(rng, prior, shared, v, m, j, cut)
        if j != k and _may_trade(shared, v, j, k, cut):
            _trade(rng, shared, v, m, j, k, cut)
    while m.size[0]:
        _draw(rng, v, m, m.members[m.size[0] - 1])


@leaf
def _update_entry(
    rng: np.random.Generator, prior: Shrinkage, shared: Shared, v: Vector, m: Marginal, j: int, cut: float
) -> None:
    if v.kinds[j] != SHRUNK:
        return
    _release(v, m, j)
    s, t = _likelihood(v, m, j)
    if len(prior.local_law.quantiles):
        _update_scale(rng, prior.local_law, shared, v, j, s, t)
    own = variance(v.local[j], shared)
    if _is_resolved(v, j, own, cut):
        _integrate(v, m, j, own, s, t)
    else:
        _place(v, m, j, draw_coefficient(rng, own, s, t))


@leaf
def _may_trade(shared: Shared, v: Vector, j: int, k: int, cut: float) -> bool:
    """Whether one scale is large and the other far smaller. The answer is the same after they swap."""
    if v.kinds[j] != SHRUNK or v.kinds[k] != SHRUNK:
        return False
    small, large = min(v.local[j], v.local[k]), max(v.local[j], v.local[k])
    return large > 3 * small and variance(large, shared) * v.c * min(v.W[j, j], v.W[k, k]) > 4 * cut


@leaf
def _is_resolved(v: Vector, j: int, own: float, cut: float) -> bool:
    return v.kinds[j] == FREE or own * v.c * v.W[j, j] > cut


@leaf
def _update_scale(rng: np.random.Generator, law: Table, shared: Shared, v: Vector, j: int, s: float, t: float) -> None:
    if t * t > _QUIET * s:
        u = update_local(rng, law, v.log_local[j], shared, s, t, 0.0, 1.0)
        v.log_local[j], v.local[j] = u, from_log(u)
        return
    u = draw_log_scale(rng, law)
    local = from_log(u)
    old, new = 1 / (1 + s * variance(v.local[j], shared)), 1 / (1 + s * variance(local, shared))
    odds = math.log(new / old) + t * t / s * (old - new)
    if odds > -2 * rng.standard_exponential():
        v.log_local[j], v.local[j] = u, local


@leaf
def _trade(rng: np.random.Generator, shared: Shared, v: Vector, m: Marginal, j: int, k: int, cut: float) -> None:
    """Offer to swap two entries' scales, with both of them integrated out."""
    for own in (j, k):
        _release(v, m, own)
        _place_alone(v, m, own)
    s_k, t_k = _likelihood(v, m, k)
    s_j, t_j = _likelihood(v, m, j)
    between = v.c * v.W[j, k]
    for a in range(m.size[0]):
        between -= v.c * v.W[k, m.members[a]] * m.slopes[a]
    first, second, odds = variance(v.local[j], shared), variance(v.local[k], shared), 0.0
    for sign, v_j, v_k in ((-1.0, first, second), (1.0, second, first)):
        spread = v_j / (1 + v_j * s_j)
        s = max(s_k - between * between * spread, _RESOLUTION * s_k)
        odds += sign * (evidence(v_j, s_j, t_j) + evidence(v_k, s, t_k - between * spread * t_j))
    if odds > -rng.standard_exponential():
        v.log_local[j], v.log_local[k], v.local[j], v.local[k] = v.log_local[k], v.log_local[j], v.local[k], v.local[j]
        first, second = second, first
    _integrate(v, m, j, first, s_j, t_j)
    s_k, t_k = _likelihood(v, m, k)
    _integrate(v, m, k, second, s_k, t_k)
    for own, own_variance in ((j, first), (k, second)):
        if not _is_resolved(v, own, own_variance, cut):
            _draw(rng, v, m, own)


@leaf
def _likelihood(v: Vector, m: Marginal, j: int) -> tuple[float, float]:
    """The s and t of ``exp(t b_j - s b_j^2 / 2)``, for an entry that is no member. It is then the entry in hand."""
    size, whole, row = m.size[0], v.c * v.W[j, j], v.W[j]
    for a in range(size):
        m.overlap[a] = v.c * row[m.members[a]]
    explained = pull = 0.0
    for a in range(size):
        slope, own = 0.0, m.covariance[a]
        for other in range(size):
            slope += own[other] * m.overlap[other]
        m.slopes[a], explained, pull = slope, explained + m.overlap[a] * slope, pull + m.overlap[a] * m.mean[a]
    s = max(whole - explained, _RESOLUTION * whole)
    return s, v.h[j] - v.c * v.product[j] - pull + s * v.b[j]


@leaf
def _place(v: Vector, m: Marginal, j: int, value: float) -> None:
    """Give the entry in hand this value."""
    add(m.mean, v.b[j] - value, m.slopes[: m.size[0]])
    _set(v, j, value)


@leaf
def _place_alone(v: Vector, m: Marginal, j: int) -> None:
    """Set to 0 an entry that is neither a member nor in hand."""
    if v.b[j]:
        _likelihood(v, m, j)
        _place(v, m, j, 0.0)


@leaf
def _set(v: Vector, j: int, value: float) -> None:
    if value != v.b[j]:
        add(v.product, value - v.b[j], v.W[j])
        v.b[j] = value


@leaf
def _integrate(v: Vector, m: Marginal, j: int, own: float, s: float, t: float) -> None:
    """Make the entry in hand a member, with this prior variance."""
    _place(v, m, j, 0.0)
    size, spread = m.size[0], own / (1 + own * s)
    slopes = m.slopes[:size]
    for a in range(size):
        add(m.covariance[a], spread * slopes[a], slopes)
        m.covariance[a, size] = m.covariance[size, a] = -spread * slopes[a]
    add(m.mean, -spread * t, slopes)
    m.covariance[size, size], m.mean[size] = spread, spread * t
    m.members[size], m.position[j], m.size[0] = j, size, size + 1


@leaf
def _release(v: Vector, m: Marginal, j: int) -> None:
    if m.position[j] >= 0:
        _fix(v, m, j, 0.0)


@leaf
def _draw(rng: np.random.Generator, v: Vector, m: Marginal, j: int) -> None:
    at = m.position[j]
    _fix(v, m, j, m.mean[at] + math.sqrt(max(m.covariance[at, at], 0.0)) * rng.standard_normal())


@leaf
def _fix(v: Vector, m: Marginal, j: int, value: float) -> None:
    """Condition the other members on this one's value. The last member takes its place."""
    at, last, G = m.position[j], m.size[0] - 1, m.covariance
    spread, departure, column = max(G[at, at], 1e-300), value - m.mean[at], m.slopes[:last]
    for a in range(last):
        column[a] = G[at, last if a == at else a]
    if at != last:
        for a in range(last):
            G[at, a] = G[a, at] = G[last, last if a == at else a]
        m.mean[at], m.members[at] = m.mean[last], m.members[last]
        m.position[m.members[at]] = at
    for a in range(last):
        add(G[a], -column[a] / spread, column)
    add(m.mean, departure / spread, column)
    m.position[j], m.size[0] = -1, last
    _set(v, j, value)
