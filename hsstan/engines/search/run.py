"""Runs the kernels in short calls, between which Python can be interrupted."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import compiling
from hsstan.engines.search import algorithms
from hsstan.engines.search.problem import Hyperparameters, Law, Problem
from hsstan.engines.search.scorer import new_scorer
from hsstan.engines.search.shortlist import key_set, new_ledger, new_shortlist
from hsstan.progress import Progress

LISTED = 1000
_FRONTIER, _MOST_ENTERED = 256, 500_000
_WORK_A_CALL = 1e8  # multiplications


class Settings(NamedTuple):
    algorithm: str
    evaluations: int
    restarts: int | None = None
    temperature: float = 1.0


class Search:
    """A scorer, with the record of all that it has scored. It starts at the empty model."""

    def __init__(self, problem: Problem, given: Hyperparameters, law: Law, progress: Progress, listed: int) -> None:
        self.problem, self.law, self.progress, self._given, self._listed = problem, law, progress, given, listed
        # More are kept than are listed, since FBMP's later descents begin at them, and may have to begin at poor ones.
        self.scorer, self.ledger = new_scorer(problem, law), new_ledger(3 * listed, given.most_terms)
        self.evaluations_a_call = int(_WORK_A_CALL / (problem.columns.shape[1] + given.most_terms + 50)) + 1
        self._history: list[tuple[Ints, Floats, Ints]] = []
        with compiling(algorithms.visit, "the scorer", progress):
            self.visit(self.scorer.members.copy())

    @property
    def evaluations(self) -> int:
        return int(self.ledger.evaluations[0])

    def visit(self, model: Ints) -> None:
        algorithms.visit(self.scorer, self.ledger, model)
        self.collect()

    def run(self, settings: Settings, rng: np.random.Generator) -> None:
        step, walk, going = getattr(algorithms, settings.algorithm), self._walk(settings), True
        with compiling(step, f"the search {settings.algorithm}", self.progress):
            step(self.scorer, self.ledger, walk, rng, 0)
        with self.progress.task("Searching", settings.evaluations, routine=True) as advance:
            while going and (before := self.evaluations) < settings.evaluations:
                until = min(before + self.evaluations_a_call, settings.evaluations)
                going = step(self.scorer, self.ledger, walk, rng, until)
                self.collect()
                advance(self.evaluations - before)

    def collect(self) -> None:
        """Empty the ledger's history into this one."""
        own, count = self.ledger, self.ledger.length[0]
        if count:
            self._history.append((own.found_at[:count].copy(), own.scores[:count].copy(), own.models[:count].copy()))
        own.length[0] = 0

    def incumbents(self) -> tuple[Ints, Floats, Ints]:
        """When each was found, its score, and the model."""
        found_at, scores, models = map(np.concatenate, zip(*self._history, strict=True))
        return found_at, scores, models

    def top(self) -> tuple[Ints, Floats]:
        """The best models and their scores, best first."""
        own = self.ledger.top
        order = np.argsort(-own.scores[: own.length[0]], kind="stable")[: self._listed]
        return own.models[order], own.scores[order]

    def _walk(self, settings: Settings) -> algorithms.Walk:
        p, most = len(self.problem.Xy), self._given.most_terms
        rate = self._given.inclusion or min(p / 2, self.problem.rows / 10, 20) / p
        depth = 1 + math.ceil(p * rate + special.erfcinv(1e-4) * math.sqrt(2 * p * rate * (1 - rate)))
        restarts = settings.evaluations if settings.restarts is None else min(settings.restarts, settings.evaluations)
        # A step of FBMP enters one model, and scores more than p - most.
        steps = min(_MOST_ENTERED, settings.evaluations // (p - most + 1) + 1) if settings.algorithm == "fbmp" else 0
        return algorithms.Walk(
            float(settings.temperature),
            depth,
            restarts=np.array([restarts]),
            peak=np.array([-np.inf]),
            stale=np.zeros(1, np.intp),
            visited=key_set(steps),
            room=np.array([steps]),
            frontier=new_shortlist(_FRONTIER, most),
            weights=np.empty(max(p, 2 * _FRONTIER)),
        )
