"""One model, kept so that each neighbour is scored in constant time, and a move is a rank-one update.

For the model's columns S, let A = S'S + I / ratio, and let M be any matrix with M'M = A^-1. The table is
[M S'X, M S'y, M]. An addition appends a row. A deletion reflects the rows so that only the last involves that column,
and drops it. Reflections do not magnify rounding, as subtracting from an inverse would among similar columns.
"""

import math
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import leaf
from hsstan.engines.search.problem import NONE, Law, Problem, score

_MOVES_BETWEEN_REBUILDS = 1000


class Scorer(NamedTuple):
    """Numbers that change are arrays of one entry."""

    problem: Problem
    law: Law
    salts: Ints  # a model's key is the exclusive or of its columns' salts. The last, for NONE, is 0.
    key: Ints
    size: Ints
    moves: Ints
    members: Ints
    position: Ints  # of each column among the members, or NONE
    table: Floats
    left: Floats  # x' F^-1 x + 1 / ratio, for each column x
    cross: Floats  # x' F^-1 y
    log_det: Floats
    misfit: Floats
    direction: Floats  # scratch, with an entry for each row of the table
    row: Floats  # scratch, with one for each of its columns
    scores: Floats  # of the last scan, by the column that changes


def new_scorer(problem: Problem, law: Law) -> Scorer:
    """At the empty model."""
    p, most = len(problem.Xy), len(law.by_size) - 2
    # Even salts and an odd start keep every key from 0, which marks a free slot.
    salts = np.append(2 * np.random.default_rng(0).integers(2**62, size=p), 0)
    return Scorer(
        problem,
        law,
        salts,
        key=np.ones(1, np.intp),
        size=np.zeros(1, np.intp),
        moves=np.zeros(1, np.intp),
        members=np.full(most, NONE),
        position=np.full(p, NONE),
        table=np.zeros((most, p + 1 + most)),
        left=problem.squares + 1 / law.ratio,
        cross=problem.Xy.copy(),
        log_det=np.zeros(1),
        misfit=np.array([problem.yy]),
        direction=np.empty(most),
        row=np.empty(p + 1 + most),
        scores=np.empty(p),
    )


@leaf
def own_score(s: Scorer) -> float:
    return score(s.problem, s.law, s.size[0], s.log_det[0], s.misfit[0])


@leaf
def score_additions(s: Scorer) -> None:
    for j in range(len(s.scores)):
        s.scores[j] = _with_column(s, j, s.size[0], s.log_det[0], s.misfit[0], 0.0, 0.0)


@leaf
def score_deletion(s: Scorer, column: int) -> float:
    log_det, response = _aim(s, column)
    return score(s.problem, s.law, s.size[0] - 1, log_det, s.misfit[0] + response**2)


@leaf
def score_flips(s: Scorer) -> None:
    score_additions(s)
    for at in range(s.size[0]):
        s.scores[s.members[at]] = score_deletion(s, s.members[at])


@leaf
def score_swaps(s: Scorer, column: int) -> None:
    """Of this member for each column outside the model."""
    log_det, response = _aim(s, column)
    _combine_rows(s)
    for j in range(len(s.scores)):
        s.scores[j] = _with_column(s, j, s.size[0] - 1, log_det, s.misfit[0] + response**2, s.row[j], response)


@leaf
def flip(s: Scorer, column: int) -> None:
    if s.position[column] == NONE:
        _add(s, column)
    else:
        _delete(s, column)
    s.key[0] ^= s.salts[column]
    s.moves[0] += 1
    if s.moves[0] % _MOVES_BETWEEN_REBUILDS == 0:
        _rebuild(s)


@leaf
def move_to(s: Scorer, model: Ints) -> None:
    for at in range(s.size[0] - 1, -1, -1):
        wanted = False
        for column in model:
            wanted |= column == s.members[at]
        if not wanted:
            flip(s, s.members[at])
    for column in model:
        if column != NONE and s.position[column] == NONE:
            flip(s, column)


@leaf
def _with_column(s: Scorer, j: int, size: int, log_det: float, misfit: float, freed: float, response: float) -> float:
    """``freed`` and ``response`` are the entries for j and y in a row that is taken to be deleted."""
    if s.position[j] != NONE:
        return -math.inf
    left, cross = max(s.left[j] + freed**2, 1 / s.law.ratio), s.cross[j] + freed * response
    return score(s.problem, s.law, size + 1, log_det + math.log(s.law.ratio * left), misfit - cross**2 / left)


@leaf
def _aim(s: Scorer, column: int) -> tuple[float, float]:
    """Set the direction that deleting this member removes. Returns the log determinant after that, and y's part."""
    p, square, response = len(s.left), 0.0, 0.0
    own = p + 1 + s.position[column]
    for at in range(s.size[0]):
        square += s.table[at, own] ** 2
    inverse = 1 / math.sqrt(square)
    for at in range(s.size[0]):
        s.direction[at] = s.table[at, own] * inverse
        response += s.direction[at] * s.table[at, p]
    return s.log_det[0] + math.log(square / s.law.ratio), response


@leaf
def _combine_rows(s: Scorer) -> None:
    row, width = s.row, len(s.left) + 1 + s.size[0]
    for j in range(width):
        row[j] = 0.0
    for at in range(s.size[0]):
        weight, own = s.direction[at], s.table[at]
        for j in range(width):
            row[j] += weight * own[j]


@leaf
def _gram_slot(problem: Problem, column: int) -> int:
    slot = column % len(problem.held)
    if problem.held[slot] != column:
        for j in range(len(problem.Xy)):
            total = 0.0
            for i in range(problem.columns.shape[1]):
                total += problem.columns[column, i] * problem.columns[j, i]
            problem.gram[slot, j] = total
        problem.held[slot] = column
    return slot


@leaf
def _account_for(s: Scorer, row: Floats, sign: float) -> None:
    """A row joins the table (1) or leaves it (-1)."""
    left, cross, response = s.left, s.cross, row[len(s.left)]
    for j in range(len(left)):
        left[j] -= sign * row[j] ** 2
        cross[j] -= sign * row[j] * response
    s.misfit[0] -= sign * response**2


@leaf
def _add(s: Scorer, column: int) -> None:
    p, size, left = len(s.left), s.size[0], max(s.left[column], 1 / s.law.ratio)
    for at in range(size):
        s.direction[at], s.table[at, p + 1 + size] = s.table[at, column], 0.0
    _combine_rows(s)
    new, row, gram, inverse = s.table[size], s.row, s.problem.gram[_gram_slot(s.problem, column)], 1 / math.sqrt(left)
    for j in range(p):
        new[j] = (gram[j] - row[j]) * inverse
    new[p], new[p + 1 + size] = s.cross[column] * inverse, inverse
    for j in range(p + 1, p + 1 + size):
        new[j] = -row[j] * inverse
    _account_for(s, new, 1.0)
    s.log_det[0] += math.log(s.law.ratio * left)
    s.members[size], s.position[column], s.size[0] = column, size, size + 1


@leaf
def _delete(s: Scorer, column: int) -> None:
    p, last, vacated, row = len(s.left), s.size[0] - 1, s.position[column], s.row
    s.log_det[0] = _aim(s, column)[0]
    _combine_rows(s)
    _account_for(s, row, -1.0)
    sign, width = math.copysign(1.0, s.direction[last]), p + 2 + last
    for j in range(width):
        row[j] += sign * s.table[last, j]
    for at in range(last):
        weight, own = s.direction[at] / (1 + abs(s.direction[last])), s.table[at]
        for j in range(width):
            own[j] -= weight * row[j]
        own[p + 1 + vacated] = own[p + 1 + last]
    s.members[vacated], s.position[s.members[last]] = s.members[last], vacated
    s.members[last], s.position[column], s.size[0] = NONE, NONE, last


@leaf
def _rebuild(s: Scorer) -> None:
    size = s.size[0]
    s.size[0], s.log_det[0], s.misfit[0] = 0, 0.0, s.problem.yy
    for j in range(len(s.left)):
        s.left[j], s.cross[j] = s.problem.squares[j] + 1 / s.law.ratio, s.problem.Xy[j]
    for at in range(size):
        _add(s, s.members[at])
