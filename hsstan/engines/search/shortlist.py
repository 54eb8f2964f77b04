"""The best distinct models that have been scored, and the history of the very best."""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Bools, Floats, Ints
from hsstan.engines.gibbs.compiled import leaf
from hsstan.engines.search.problem import NONE
from hsstan.engines.search.scorer import Scorer, own_score

_HISTORY = 256
TIE = 1e-7  # scores this close differ only by rounding


class Shortlist(NamedTuple):
    """When it fills up, the worse half goes."""

    length: Ints
    floor: Floats  # what a model must beat to join
    best: Ints  # its place
    scores: Floats
    keys: Ints
    models: Ints
    explored: Bools
    slots: Ints  # the keys, as a set


class Ledger(NamedTuple):
    """The history has a row for each step that found a better model, and is emptied between calls."""

    top: Shortlist
    evaluations: Ints
    incumbent: Floats  # its score
    length: Ints
    found_at: Ints
    scores: Floats
    models: Ints


def key_set(most: int) -> Ints:
    return np.zeros(2 << most.bit_length(), np.intp)


def new_shortlist(kept: int, most_terms: int) -> Shortlist:
    room = 2 * kept
    rows = np.empty(room), np.empty(room, np.intp), np.empty((room, most_terms), np.intp), np.zeros(room, bool)
    return Shortlist(np.zeros(1, np.intp), np.array([-np.inf]), np.zeros(1, np.intp), *rows, key_set(room - 1))


def new_ledger(kept: int, most_terms: int) -> Ledger:
    history = np.empty(_HISTORY, np.intp), np.empty(_HISTORY), np.empty((_HISTORY, most_terms), np.intp)
    top = new_shortlist(kept, most_terms)
    return Ledger(top, np.zeros(1, np.intp), np.array([-np.inf]), np.zeros(1, np.intp), *history)


@leaf
def slot_for(slots: Ints, key: int) -> int:
    """Where the key is, or else where it would go."""
    at = (key >> 1) & (len(slots) - 1)
    while slots[at] != 0 and slots[at] != key:
        at = (at + 1) & (len(slots) - 1)
    return at


@leaf
def offer(own: Shortlist, s: Scorer, score: float, first: int, second: int) -> None:
    """The scorer's model with these two columns flipped. Either may be NONE, and only the second can be added."""
    key, at = s.key[0] ^ s.salts[first] ^ s.salts[second], own.length[0]
    slot = slot_for(own.slots, key)
    if not score > own.floor[0] or own.slots[slot] != 0:
        return
    own.slots[slot], own.keys[at], own.scores[at], own.explored[at], size = key, key, score, False, 0
    for column in s.members[: s.size[0]]:
        if column != first and column != second:
            own.models[at, size] = column
            size += 1
    for rest in range(size, len(s.members)):
        own.models[at, rest] = NONE
    if second != NONE and s.position[second] == NONE:
        own.models[at, size] = second
    if at == 0 or score > own.scores[own.best[0]]:
        own.best[0] = at
    own.length[0] += 1
    if own.length[0] == len(own.scores):
        _halve(own)


@leaf
def offer_scan(own: Shortlist, s: Scorer, deleted: int) -> None:
    for j in range(len(s.scores)):
        if s.scores[j] > own.floor[0]:
            offer(own, s, s.scores[j], deleted, j)


@leaf
def drop_below(own: Shortlist, least: float, most: int) -> None:
    """Keeps the best, and at most ``most`` others."""
    for slot in range(len(own.slots)):
        own.slots[slot] = 0
    kept, best = 0, own.best[0]
    for at in range(own.length[0]):
        if at == best or (own.scores[at] >= least and kept < most):
            own.scores[kept], own.keys[kept], own.explored[kept] = own.scores[at], own.keys[at], own.explored[at]
            for place in range(own.models.shape[1]):
                own.models[kept, place] = own.models[at, place]
            own.slots[slot_for(own.slots, own.keys[kept])] = own.keys[kept]
            if at == best:
                own.best[0] = kept
            kept += 1
    own.length[0] = kept


@leaf
def clear(own: Shortlist) -> None:
    own.length[0], own.floor[0] = 0, -math.inf
    drop_below(own, math.inf, own.length[0])


@leaf
def _halve(own: Shortlist) -> None:
    """Bisects for the median. Copies of columns can tie any number of models, so some room is freed regardless."""
    low = high = own.scores[own.best[0]]
    for score in own.scores:
        low = min(low, score)
    for _ in range(50):
        middle, above = (low + high) / 2, 0
        for at in range(len(own.scores)):
            above += own.scores[at] >= middle
        low, high = (middle, high) if 2 * above >= len(own.scores) else (low, middle)
    own.floor[0] = max(own.floor[0], low)
    drop_below(own, low, 7 * len(own.scores) // 8)


@leaf
def enter_scan(ledger: Ledger, s: Scorer, deleted: int) -> None:
    for score in s.scores:
        ledger.evaluations[0] += score > -math.inf
    offer_scan(ledger.top, s, deleted)


@leaf
def enter_own(ledger: Ledger, s: Scorer) -> None:
    ledger.evaluations[0] += 1
    offer(ledger.top, s, own_score(s), NONE, NONE)


@leaf
def end_step(ledger: Ledger) -> None:
    """Records any better model. A full history overwrites its last row."""
    best, at = ledger.top.best[0], min(ledger.length[0], _HISTORY - 1)
    if ledger.top.scores[best] <= ledger.incumbent[0] + TIE:
        return
    ledger.incumbent[0] = ledger.scores[at] = ledger.top.scores[best]
    ledger.found_at[at], ledger.length[0] = ledger.evaluations[0], at + 1
    for place in range(ledger.models.shape[1]):
        ledger.models[at, place] = ledger.top.models[best, place]
