"""Weighted tempered Gibbs sampling of models (Zanella and Roberts 2019), which needs the same scan as a search.

Every step flips a column, so a term that the data insist on still leaves now and then, and a similar one can take its
place. Importance weights undo that.
"""

import math

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import entry
from hsstan.engines.search.algorithms import pick
from hsstan.engines.search.problem import NONE
from hsstan.engines.search.scorer import Scorer, flip, own_score, score_flips
from hsstan.engines.search.shortlist import Ledger, end_step, enter_scan

_EXPLORATION = 2.0  # the total rate at which columns flip whatever their odds


@entry
def sample(s: Scorer, ledger: Ledger, uniforms: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """Each step's model, score and weight, and the weighted sum of each column's chance given all the others."""
    p, steps = len(s.scores), len(uniforms)
    models, scores, weights = np.empty((steps, len(s.members)), np.intp), np.empty(steps), np.empty(steps)
    rates, chances, included = np.empty(p), np.empty(p), np.zeros(p)
    for step in range(steps):
        score_flips(s)
        enter_scan(ledger, s, NONE)
        end_step(ledger)
        scores[step], total = own_score(s), 0.0
        for j in range(p):
            odds, inside = math.exp(min(s.scores[j] - scores[step], 300.0)), s.position[j] != NONE
            own = 1.0 if inside else odds
            chances[j] = own / (1 + odds)
            rates[j] = own + _EXPLORATION / p * (1 + odds) if s.scores[j] > -math.inf else 0.0
            total += rates[j]
        weights[step] = 1 / total
        for j in range(p):
            included[j] += weights[step] * chances[j]
        for at in range(len(s.members)):
            models[step, at] = s.members[at]
        flip(s, pick(rates, uniforms[step] * total))
    return models, scores, weights, included
