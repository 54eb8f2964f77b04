"""The three searches. Each runs until the ledger counts ``until`` evaluations, or returns False if it ends first."""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import entry, kernel, leaf
from hsstan.engines.search.problem import NONE
from hsstan.engines.search.scorer import (
    Scorer,
    flip,
    move_to,
    own_score,
    score_additions,
    score_deletion,
    score_flips,
    score_swaps,
)
from hsstan.engines.search.shortlist import (
    TIE,
    Ledger,
    Shortlist,
    clear,
    drop_below,
    end_step,
    enter_own,
    enter_scan,
    offer,
    offer_scan,
    slot_for,
)

_FBMP_PATIENCE, _SSS_PATIENCE = 5, 50  # steps without a better model
# Those of the R package genMOSS: how far below the best a model may be, always and at a purge, and a purge's chance.
_KEPT, _KEPT_AT_PURGE, _PURGE = math.log(1e-4), math.log(0.1), 0.1


class Walk(NamedTuple):
    """What a search remembers between calls."""

    temperature: float
    depth: int  # of a descent of FBMP, at least
    restarts: Ints  # that are left
    peak: Floats  # the best score since the last of them
    stale: Ints  # the steps since that
    visited: Ints  # FBMP's set of keys
    room: Ints  # that is left in it
    frontier: Shortlist  # FMOSS's list
    weights: Floats  # scratch


@entry
def fbmp(s: Scorer, ledger: Ledger, walk: Walk, rng: np.random.Generator, until: int) -> bool:
    """Greedy descents from the empty model, none of which enters a model that another did.

    Once every column has begun one, they begin at the best listed model that none has entered.
    """
    while ledger.evaluations[0] < until:
        chosen, best = NONE, -math.inf
        if s.size[0] < len(s.members) and (s.size[0] < walk.depth or walk.stale[0] < _FBMP_PATIENCE):
            score_additions(s)
            enter_scan(ledger, s, NONE)
            end_step(ledger)
            for j in range(len(s.scores)):
                if s.scores[j] > best + TIE and _is_new(walk, s.key[0] ^ s.salts[j]):
                    chosen, best = j, s.scores[j]
        if chosen != NONE:
            flip(s, chosen)
        elif s.size[0]:
            if not _may_restart(walk):
                return False
            move_to(s, s.members[:0])
            continue
        else:
            for at in range(ledger.top.length[0]):
                if ledger.top.scores[at] > best + TIE and _is_new(walk, ledger.top.keys[at]):
                    chosen, best = at, ledger.top.scores[at]
            if chosen == NONE:
                return False
            move_to(s, ledger.top.models[chosen])
        if not walk.room[0]:
            return False
        walk.visited[slot_for(walk.visited, s.key[0])], walk.room[0] = s.key[0], walk.room[0] - 1
        _note_progress(walk, best)
    return True


@entry
def sss(s: Scorer, ledger: Ledger, walk: Walk, rng: np.random.Generator, until: int) -> bool:
    """Draws an addition, a deletion and a swap by their scores, and then one of the three."""
    finalists = np.empty(3)
    swap_totals, swap_scores, swap_columns = np.empty(len(s.members)), np.empty(len(s.members)), s.members.copy()
    while ledger.evaluations[0] < until:
        size = s.size[0]
        score_additions(s)
        enter_scan(ledger, s, NONE)
        added = _draw(s.scores, walk, rng.random())[0]
        finalists[0], finalists[1], finalists[2] = s.scores[added], -math.inf, -math.inf
        deleted = swapped = 0
        if size:
            for at in range(size):
                score_swaps(s, s.members[at])
                enter_scan(ledger, s, s.members[at])
                swap_columns[at], swap_totals[at] = _draw(s.scores, walk, rng.random())
                swap_scores[at] = s.scores[swap_columns[at]]
            for at in range(size):
                s.scores[at] = score_deletion(s, s.members[at])
                offer(ledger.top, s, s.scores[at], s.members[at], NONE)
            ledger.evaluations[0] += size
            deleted = _draw(s.scores[:size], walk, rng.random())[0]
            swapped = _draw(swap_totals[:size], walk, rng.random())[0]
            finalists[1], finalists[2] = s.scores[deleted], swap_scores[swapped]
        move = _draw(finalists, walk, rng.random())[0]
        if move:
            flip(s, s.members[deleted if move == 1 else swapped])
        if move != 1:
            flip(s, swap_columns[swapped] if move else added)
        end_step(ledger)
        _note_progress(walk, finalists[move])
        if walk.stale[0] >= _SSS_PATIENCE and _may_restart(walk):
            _scatter(s, ledger, rng)
    return True


@entry
def fmoss(s: Scorer, ledger: Ledger, walk: Walk, rng: np.random.Generator, until: int) -> bool:
    """Draws an unexplored model from those near the best by its score, and lists its additions and deletions."""
    own = walk.frontier
    while ledger.evaluations[0] < until:
        if not own.length[0]:
            offer(own, s, own_score(s), NONE, NONE)
        open_scores = walk.weights[: own.length[0]]
        for at in range(own.length[0]):
            open_scores[at] = -math.inf if own.explored[at] or own.scores[at] < own.floor[0] else own.scores[at]
        chosen, total = _draw(open_scores, walk, rng.random())
        if total == -math.inf:
            if not _may_restart(walk):
                return False
            clear(own)
            _scatter(s, ledger, rng)
            continue
        own.explored[chosen] = True
        move_to(s, own.models[chosen])
        score_flips(s)
        enter_scan(ledger, s, NONE)
        end_step(ledger)
        best = max(own.scores[own.best[0]], _largest(s.scores))
        own.floor[0] = max(own.floor[0], best + walk.temperature * _KEPT)
        offer_scan(own, s, NONE)
        if rng.random() < _PURGE:
            drop_below(own, best + walk.temperature * _KEPT_AT_PURGE, own.length[0])
    return True


@entry
def visit(s: Scorer, ledger: Ledger, model: Ints) -> None:
    move_to(s, model)
    enter_own(ledger, s)
    end_step(ledger)


@leaf
def pick(weights: Floats, target: float) -> int:
    """The first place at which the running total passes the target."""
    chosen = 0
    for at in range(len(weights)):
        if weights[at] > 0:
            chosen, target = at, target - weights[at]
            if target < 0:
                break
    return chosen


@leaf
def _is_new(walk: Walk, key: int) -> bool:
    return walk.visited[slot_for(walk.visited, key)] == 0


@leaf
def _largest(scores: Floats) -> float:
    best = -math.inf
    for score in scores:
        best = score if score > best else best
    return best


@leaf
def _draw(scores: Floats, walk: Walk, uniform: float) -> tuple[int, float]:
    """In proportion to exp(score / temperature). Also returns the score that all of them together would have."""
    best, total = _largest(scores), 0.0
    for at in range(len(scores)):
        gap = (scores[at] - best) / walk.temperature
        walk.weights[at] = math.exp(gap) if gap > -30 else 0.0
        total += walk.weights[at]
    return pick(walk.weights[: len(scores)], uniform * total), best + walk.temperature * math.log(max(total, 1.0))


@leaf
def _note_progress(walk: Walk, score: float) -> None:
    walk.stale[0] = 0 if score > walk.peak[0] + TIE else walk.stale[0] + 1
    walk.peak[0] = max(walk.peak[0], score)


@leaf
def _may_restart(walk: Walk) -> bool:
    if not walk.restarts[0]:
        return False
    walk.restarts[0], walk.peak[0], walk.stale[0] = walk.restarts[0] - 1, -math.inf, 0
    return True


@kernel
def _scatter(s: Scorer, ledger: Ledger, rng: np.random.Generator) -> None:
    """Go to a random part of the best model, with a few columns flipped at random."""
    move_to(s, ledger.top.models[ledger.top.best[0]])
    share = rng.random()
    for at in range(s.size[0] - 1, -1, -1):
        if rng.random() < share:
            flip(s, s.members[at])
    while s.size[0] < len(s.members) and rng.random() < 0.75:
        flip(s, int(rng.random() * len(s.scores)))
    enter_own(ledger, s)
