"""Scale updates with the active coefficients integrated out, so that correlated columns can replace each other.

A coefficient is active when its prior variance passes a cut near what the data can resolve. The working set holds
the active shrunk columns, and each other one with the probability ``rates[j]``. Given that set, a member's density is
multiplied by its rate wherever it is inactive, which keeps every step exact. O(n m^2 + m^3) for m members.
"""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Bools, Floats, Ints
from hsstan.engines.gibbs.columns import add, add_column, copy_into, shift, weighted_gram
from hsstan.engines.gibbs.compiled import entry, kernel, leaf
from hsstan.engines.gibbs.local import (
    Shared,
    draw_coefficient,
    evidence,
    from_log,
    prior_variance,
    shared_scales,
    trade_scales,
    update_local,
    variance,
)
from hsstan.engines.gibbs.tableau import change_precision, draw_normal, pivot
from hsstan.engines.gibbs.target import Chain, Target, Tuning

LARGEST_SET = 600
_ROUNDING = 1e-14  # of a column's own information: what is left below this is noise
_ALIKE = 0.09  # the squared correlation above which a swap is tried


class WorkingSet(NamedTuple):
    members: Ints
    cut: float
    gram: Floats
    table: Floats
    active: Bools
    precision: Floats  # the prior's, for active members
    held: Floats  # the coefficients of inactive members


@entry
def choose_members(
    rng: np.random.Generator, target: Target, chain: Chain, tuning: Tuning, members: Ints
) -> tuple[int, float]:
    """Fill the start of ``members``. Returns how many there are (0 if they would not fit), and the cut."""
    shared, size = shared_scales(chain.log_scales), 0
    # A large tau makes a crowd of columns active by chance, and integrating those out gains nothing.
    cut = max(tuning.cut, variance(tuning.crowd, shared) * tuning.typical_information)
    for j in range(len(chain.beta)):
        active = variance(chain.local[j], shared) * tuning.information[j] > cut
        if (active and target.shrunk[j]) or rng.random() < tuning.rates[j]:
            if size == len(members):
                return 0, cut
            members[size], size = j, size + 1
    return size, cut


@kernel
def update_active(
    rng: np.random.Generator,
    target: Target,
    chain: Chain,
    tuning: Tuning,
    members: Ints,
    cut: float,
    weights: Floats,
    residual: Floats,
) -> None:
    """Given every coefficient outside the working set."""
    gram, pull = weighted_gram(target.X, members, weights, residual)
    changes, pending = update_members(rng, target, chain, tuning, members, cut, gram, pull), 0.0
    for a in range(len(members)):
        pending += add_column(target.X, members[a], -changes[a], residual)
    shift(residual, pending)


@entry
def update_members(
    rng: np.random.Generator,
    target: Target,
    chain: Chain,
    tuning: Tuning,
    members: Ints,
    cut: float,
    gram: Floats,
    pull: Floats,
) -> Floats:
    """Changes d in their coefficients have the likelihood ``exp(pull' d - d' gram d / 2)``. Returns those made."""
    shared, size = shared_scales(chain.log_scales), len(members)
    table, active = np.zeros((size + 1, size)), np.zeros(size, np.bool_)
    work = WorkingSet(members, cut, gram, table, active, np.zeros(size), np.zeros(size))
    for a in range(size):
        copy_into(table[a], gram[a])
        work.held[a] = chain.beta[members[a]]
    copy_into(table[size], pull)
    for a in range(size):
        j = members[a]
        v = prior_variance(chain.local[j], target.shrunk[j], shared)
        if not target.shrunk[j] or v * tuning.information[j] > cut:
            _integrate_out(work, a, v)
    if len(target.local_law.quantiles):
        _update_scales(rng, target, chain, tuning, shared, work)
        _swap(rng, target, chain, tuning, work)
    _draw_active(rng, work, chain.beta, pull)
    changes = np.empty(size)
    for a in range(size):
        changes[a], chain.beta[members[a]] = work.held[a] - chain.beta[members[a]], work.held[a]
    return changes


@leaf
def _hold_at(work: WorkingSet, a: int, value: float) -> None:
    add(work.table[-1], work.held[a] - value, work.table[a])
    work.held[a] = value


@leaf
def _integrate_out(work: WorkingSet, a: int, v: float) -> None:
    _hold_at(work, a, 0.0)
    work.active[a], work.precision[a] = True, 1 / v
    pivot(work.table, a, max(work.table[a, a], _ROUNDING * work.gram[a, a]) + 1 / v)


@leaf
def _release(work: WorkingSet, a: int, value: float) -> None:
    pivot(work.table, a, work.table[a, a])
    work.table[a, a] -= work.precision[a]
    work.active[a] = False
    _hold_at(work, a, value)


@leaf
def _likelihood(work: WorkingSet, a: int) -> tuple[float, float]:
    """s and t for member a, with the other active members integrated out."""
    diagonal, pull = work.table[a, a], work.table[-1, a]
    if work.active[a]:
        s, t = -1 / diagonal - work.precision[a], -pull / diagonal
    else:
        s, t = diagonal, pull + diagonal * work.held[a]
    return max(s, _ROUNDING * work.gram[a, a]), t


@leaf
def _update_scales(
    rng: np.random.Generator, target: Target, chain: Chain, tuning: Tuning, shared: Shared, work: WorkingSet
) -> None:
    for a in range(len(work.members)):
        j = work.members[a]
        if not target.shrunk[j]:
            continue
        (s, t), cut = _likelihood(work, a), work.cut / tuning.information[j]
        u = update_local(rng, target.local_law, chain.log_local[j], shared, s, t, cut, tuning.rates[j])
        if u == chain.log_local[j] and work.active[a]:
            continue
        chain.log_local[j], chain.local[j] = u, from_log(u)
        v = variance(chain.local[j], shared)
        if v > cut and work.active[a]:
            change_precision(work.table, a, 1 / v - work.precision[a])
            work.precision[a] = 1 / v
        elif v > cut:
            _integrate_out(work, a, v)
        elif work.active[a]:
            _release(work, a, draw_coefficient(rng, v, s, t))
        else:
            _hold_at(work, a, draw_coefficient(rng, v, s, t))


@leaf
def _swap(rng: np.random.Generator, target: Target, chain: Chain, tuning: Tuning, work: WorkingSet) -> None:
    """Let correlated pairs, one active and one not, trade their scales and roles. The prior does not change."""
    gram, table, shared = work.gram, work.table, shared_scales(chain.log_scales)
    for first in range(len(work.members)):
        for second in range(first):
            if work.active[first] == work.active[second]:
                continue
            a, b = (first, second) if work.active[first] else (second, first)
            j, k = work.members[a], work.members[b]
            if gram[a, b] ** 2 < _ALIKE * gram[a, a] * gram[b, b] or not target.shrunk[j]:
                continue
            v, small, held = 1 / work.precision[a], variance(chain.local[k], shared), work.held[b]
            if v * tuning.information[k] <= work.cut or small * tuning.information[j] > work.cut:
                continue
            # The pair's likelihood with both coefficients at zero.
            s_a, t_a = _likelihood(work, a)
            s_ab = -table[a, b] / table[a, a]
            s_b = max(table[b, b] + s_ab * table[a, b], _ROUNDING * gram[b, b])
            t_a, t_b = t_a + s_ab * held, table[-1, b] + s_ab * table[-1, a] + s_b * held
            now = held * (t_b - 0.5 * s_b * held) + evidence(v, s_a, t_a - s_ab * held)
            traded = held * (t_a - 0.5 * s_a * held) + evidence(v, s_b, t_b - s_ab * held)
            # Barker's rule: under Metropolis's, exact copies would trade on every sweep and never mix.
            if rng.random() * (1 + math.exp(now - traded) * tuning.rates[k] / tuning.rates[j]) < 1:
                _release(work, a, held)
                _integrate_out(work, b, v)
                trade_scales(chain, j, k)


@kernel
def _draw_active(rng: np.random.Generator, work: WorkingSet, before: Floats, pull: Floats) -> None:
    """Draw the active coefficients into ``held``, from a new factor: the table has gathered rounding errors."""
    active, count = np.empty(len(pull), np.intp), 0
    for a in range(len(pull)):
        add(pull, before[work.members[a]] - work.held[a], work.gram[a])
        if work.active[a]:
            active[count], count = a, count + 1
    precision, draw = np.zeros((count, count)), np.empty(count)
    for a in range(count):
        for b in range(a + 1):
            precision[a, b] = work.gram[active[a], active[b]]
        precision[a, a] += work.precision[active[a]]
        draw[a] = pull[active[a]]
    draw_normal(rng, precision, draw)
    for a in range(count):
        work.held[active[a]] = draw[a]
