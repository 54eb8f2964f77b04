"""What the warm-up learns: where the data's resolution lies, and which columns are worth watching."""

import math

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.engines.gibbs.target import LOGIT, SCALES, STUDENT_T, Target, Tuning
from hsstan.matrices import Centred, dense_columns

_CUT = 9.0  # in squared standard errors
_KNEES = (0.5, 1.0)  # in standard errors
_MOST_ACTIVE = 150
_CROWD = 15  # columns that may be active by chance alone
_GUESTS, _WATCHED = 25, 30  # members of the working set, on average: drawn at random, and for their record
_LEADERS, _NEIGHBOURS = 50, 5
_CHEAP_ROWS = 150  # a jump costs a pass over the rows, so beyond this there are fewer


def initial_tuning(target: Target) -> Tuning:
    p, crowd = len(target.shrunk), 2.0
    if len(target.local_law.quantiles):
        score = -special.ndtri(_CROWD / p if p > _MOST_ACTIVE else 1)
        crowd = math.exp(min(float(target.local_law.at_score(score)), 100))
    moves = _moves(target)
    return Tuning(
        information=target.squares.copy(),
        cut=math.inf,
        crowd=crowd,
        typical_information=1.0,
        rates=_rates(target, np.zeros(p)),
        turns=int(np.clip(round(p / 1000 + 1), 1, 3)),
        effort=0.0,
        moves=moves,
        steps=np.full(len(moves), 0.2),
    )


def _moves(target: Target) -> Floats:
    """Rows of a direction in the log scales, and a knee. With an infinite knee, every coefficient grows with tau."""
    free_tau, local = len(target.global_law.quantiles) > 0, len(target.local_law.quantiles) > 0
    moves: list[tuple[float, ...]] = []
    if free_tau:
        moves += [(1, 0, 0, 0, knee) for knee in (_KNEES if local else [0])] + [
            (1, bool(target.slab_df), 0, 0, math.inf)
        ]
    if target.family < LOGIT:
        # A tau that is not free is a multiple of sigma.
        moves += [(0, 0, 1, 0, math.inf)] if free_tau else [(1, 0, 1, 0, knee) for knee in _KNEES]
    if target.family == STUDENT_T:
        # Lighter tails go with a larger sigma.
        moves += [(0, 0, 0, 1, math.inf), (0.15 * (not free_tau), 0, 0.15, 1, _KNEES[0])]
    if target.slab_df:
        moves += [(0, 1, 0, 0, math.inf), (1, 0, 0, 0, math.inf)]
    return np.array(moves, float).reshape(-1, SCALES + 1)


def retune(
    tuning: Tuning, target: Target, X: Centred, weight: float, true_weight: float, variances: Floats, visits: Floats
) -> Tuning:
    """The weights are a row's precision given its latent variable, and without it.

    ``visits`` is the share of recent draws in which each column stood out.
    """
    information, watched = weight * target.squares, _interest(target, X, visits * target.shrunk) ** 0.5
    # The data may resolve thousands of columns, and the working set must stay small.
    most = min(_MOST_ACTIVE, len(information) - 1)
    cut = max(_CUT, float(np.partition(variances * information * target.shrunk, -most - 1)[-most - 1]))
    affordable = min(max(_CHEAP_ROWS, len(visits) / 10) / len(target.y), 1.0)
    return tuning._replace(
        information=information,
        cut=cut,
        typical_information=float(np.median(information)),
        rates=_rates(target, watched),
        effort=affordable * (1 - true_weight / weight) ** 2,
    )


def _rates(target: Target, watched: Floats) -> Floats:
    shrunk = _GUESTS / len(watched) + watched * min(_WATCHED / max(watched.sum(), 1e-9), 4)
    rates = np.where(target.shrunk, shrunk, _MOST_ACTIVE / np.count_nonzero(~target.shrunk))
    return np.append(rates[:-1].clip(max=1), 1)  # the intercept always joins


def inactive_load(tuning: Tuning, target: Target, variances: Floats) -> float:
    """The prior variance that all but the largest few coefficients give a row, over that of its noise."""
    loads = np.sort(variances * tuning.information)
    return float(loads[: -min(_MOST_ACTIVE, len(target.y))].sum() / len(target.y))


def _interest(target: Target, X: Centred, visits: Floats) -> Floats:
    """Near copies of a real effect's column count with it: among a million columns, chance would never offer them."""
    interest = visits.copy()
    for leader in np.argsort(-visits, kind="stable")[: min(_LEADERS, np.count_nonzero(visits > 0.3))]:
        alike = (dense_columns(X, leader[None])[:, 0] @ X) ** 2 / target.squares[:-1] / target.squares[leader]
        nearest = np.argpartition(-alike, min(_NEIGHBOURS, len(alike) - 1))[: _NEIGHBOURS + 1]
        nearest = np.union1d(nearest, np.flatnonzero(alike > 0.99))
        interest[nearest] = np.maximum(interest[nearest], visits[leader] * alike[nearest] ** 4)
    return interest * target.shrunk
