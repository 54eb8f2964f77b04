"""Which Metropolis steps a model takes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.series.blocks import BUMP, EXCHANGE, REVERSAL
from hsstan.engines.series.moves import Moves
from hsstan.engines.series.problem import Hierarchy, Series

# A process's steps, in order: the piece of theta, the knee and any pivot, both as quantiles of its log variances.
# Holding all of them alternates with holding none, since each frees what the other pins.
_STEPS = (
    ("level", 0, None),
    ("persistence", 0, 0.5),
    ("level", 1, None),
    ("persistence", 1, 0.8),
    ("persistence", 0.95, 0.8),
    ("level", 1, None),
    ("persistence", 1, 0.8),
    ("persistence", 1, 0.65),
    ("persistence", 0, 0.5),
    ("persistence", 1, 0.9),
)


def plan_passes(own: Hierarchy) -> Ints:
    passes = [(REVERSAL, 2), (BUMP, 7), (BUMP, 30)] * (own.volatile or not own.gamma)
    passes += [(EXCHANGE, 3), (EXCHANGE, 10), (EXCHANGE, 30)] * (own.p > 1 and not own.gamma)
    return np.array(passes, int).reshape(-1, 2)


def plan_moves(series: Series, H: Floats) -> tuple[Moves, Moves]:
    """Those that change the processes, and those that do not. ``H`` holds draws of the log variances."""
    own, at = series.hierarchy, {name: [*range(part.start, part.stop)] for name, part in series.pieces.items()}
    processes = [_Move(at["noise"])]
    for j in range(own.p):
        if own.gamma:
            processes += [_Move([j]), _Move([j, at["inner"][j]])]
            continue
        for name, knee, pivot in (step for step in _STEPS if at[step[0]]):
            move = _Move([at[name][j]], _height(H[:, j], knee))
            processes.append(move if pivot is None else move._replace(pivot=j, height=_height(H[:, j], pivot)))
    processes.append(_Move(at["noise"]))
    if own.nested:
        processes.append(_Move(at["shared"][:1] + at["level"] + at["inner"]))
    if own.volatile:
        processes += [_Move([k], -math.inf) for k in at["noise"] + at["volatility"]] + [
            _Move([k]) for k in at["volatility"]
        ]
    first = [_Move([k]) for name in ("initial", "shared", "shape", "inner") for k in at[name]]
    first += [_Move(at["shared"][1:] + at["initial"])] * bool(at["initial"])
    return _table(series, processes), _table(series, 2 * first)


class _Move(NamedTuple):
    entries: list[int]
    knee: float = math.inf
    pivot: int = -1
    height: float = 0.0


def _height(h: Floats, share: float) -> float:
    """A knee at 0 holds every log variance, and one at 1 holds none."""
    return float(np.quantile(h, share)) if 0 < share < 1 else math.copysign(math.inf, share - 0.5)


def _table(series: Series, moves: Sequence[_Move]) -> Moves:
    directions = np.zeros((len(moves), len(series.guess[0])))
    for direction, move in zip(directions, moves, strict=True):
        direction[move.entries] = 1
    knees, pivots, heights = np.array([move[1:] for move in moves], float).reshape(-1, 3).T.copy()
    return Moves(directions, knees, pivots.astype(int), heights, np.full(len(moves), 0.3))
