"""Three ways to weigh the models, once a search has found the good ones."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import compiling
from hsstan.engines.search import tempered
from hsstan.engines.search.direct import solve, spread
from hsstan.engines.search.problem import NONE, in_order
from hsstan.engines.search.run import LISTED, Search
from hsstan.engines.search.shortlist import TIE

MOST_ENUMERATED, DRAWS = 14, 4000
_CHAINS, _FIRST_ROUND, _WARM_UP = 8, 1000, 250
_FEWEST_HITS = 20


class Average(NamedTuple):
    models: Ints
    weights: Floats
    inclusion: Floats
    listed: Ints  # the best models
    scores: Floats  # of those
    covered: float  # their posterior probability, or NaN if that is unknown
    error: float = 0.0  # the largest standard error of an inclusion probability
    steps: int = 0


def over_visited(search: Search) -> Average:
    """As published: the models that were found are taken to be all there are."""
    listed, scores = search.top()
    weights = special.softmax(scores)
    return Average(listed, weights, _inclusion(search, listed, weights), listed, scores, math.nan)


def over_all(search: Search) -> Average:
    p, most = len(search.problem.Xy), len(search.scorer.members)
    inside = (np.arange(2**p)[:, None] >> np.arange(p) & 1).astype(bool)
    models = in_order(np.where(inside[inside.sum(axis=1) <= most], np.arange(p), NONE))[:, :most]
    scores = solve(search.problem, search.law, models).scores
    weights, top = special.softmax(scores), np.argsort(-scores, kind="stable")[:LISTED]
    search.visit(models[top[0]])
    return Average(models, weights, _inclusion(search, models, weights), models[top], scores[top], weights[top].sum())


def by_sampling(search: Search, most_steps: int, tolerance: float, rng: np.random.Generator) -> Average:
    """Chains start from the listed models, and double in length until they agree."""
    with compiling(tempered.sample, "the sampler of models", search.progress):
        tempered.sample(search.scorer, search.ledger, np.empty(0))
    listed, scores = search.top()
    chains = [_Chain(search, listed[at], rng) for at in _resample(special.softmax(scores), _CHAINS, rng)]
    done, most, error = 0, max(most_steps // _CHAINS, 1), math.inf
    with search.progress.task("Averaging over models", most * _CHAINS, routine=True) as advance:
        while error > tolerance and done < most:
            steps = min(max(done, _FIRST_ROUND), most - done)
            for chain in chains:
                chain.advance(steps)
                advance(steps)
            done += steps
            each = np.array([chain.included / chain.total for chain in chains])
            error = float(each.std(axis=0, ddof=1).max() / math.sqrt(_CHAINS))
    drawn = np.vstack([chain.kept for chain in chains])
    models, counts = np.unique(in_order(drawn), axis=0, return_counts=True)
    listed, scores = search.top()
    # Every model that a chain entered was offered to the list, so its score tells whether it is there.
    hits = [np.concatenate(chain.scores) >= scores[-1] - TIE for chain in chains]
    shares = [np.concatenate(chain.weights) @ own / chain.total for chain, own in zip(chains, hits, strict=True)]
    covered = float(np.mean(shares)) if sum(own.sum() for own in hits) >= _FEWEST_HITS else math.nan
    return Average(models, counts / len(drawn), each.mean(axis=0), listed, scores, covered, error, done * _CHAINS)


def draw_models(average: Average, rng: np.random.Generator) -> Ints:
    return rng.permutation(_resample(average.weights, DRAWS, rng))


class _Chain:
    def __init__(self, search: Search, start: Ints, rng: np.random.Generator) -> None:
        self._search, self._model, self._rng = search, start, rng
        self._forget()
        self.advance(_WARM_UP)
        self._forget()

    def _forget(self) -> None:
        self.included, self.total = np.zeros(len(self._search.problem.Xy)), 0.0
        self.scores: list[Floats] = []
        self.weights: list[Floats] = []
        self.kept = np.tile(self._model, (DRAWS // _CHAINS, 1))

    def advance(self, steps: int) -> None:
        search, rng = self._search, self._rng
        most = min(search.evaluations_a_call // len(self.included) + 1, _FIRST_ROUND)
        search.visit(self._model)
        for start in range(0, steps, most):
            uniforms = rng.random(min(most, steps - start))
            models, scores, weights, included = tempered.sample(search.scorer, search.ledger, uniforms)
            search.collect()
            self.included, self.total = self.included + included, self.total + weights.sum()
            self.scores.append(scores)
            self.weights.append(weights)
            # The new steps take their share of the kept models, so memory does not grow with the chain.
            replaced = np.flatnonzero(rng.random(len(self.kept)) < weights.sum() / self.total)
            self.kept[replaced] = models[_resample(weights, len(replaced), rng)]
        self._model = search.scorer.members.copy()


def _resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Systematic, so that each is drawn as nearly in proportion as it can be."""
    ends = weights.cumsum()
    return np.searchsorted(ends[:-1], (np.arange(count) + rng.random()) / max(count, 1) * ends[-1], side="right")


def _inclusion(search: Search, models: Ints, weights: Floats) -> Floats:
    return weights @ spread(models, np.ones(models.shape), len(search.problem.Xy))
