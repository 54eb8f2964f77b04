"""The sampler of ``FunctionalHorseshoe``: each term's weight and coefficients as one exact block, given the others.

A step for the weight given the coefficients would never leave the spike of a tiny b, and nor would NUTS.
"""

import copy
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, Ints, blocks
from hsstan.engines.plan import ROUND
from hsstan.engines.problem import Coefficients, Problem, Report
from hsstan.engines.sampler import Sampler
from hsstan.engines.segment import Draws
from hsstan.priors import FunctionalHorseshoe
from hsstan.progress import Advance

_RANK_TOLERANCE = 1e-6  # a fold may leave a term too few distinct values
_SPIKE = 1e-200  # an escape below this is 0
_COUPLED = 2.0  # where a term's leaving the spike would move sigma by about its posterior sd


class _Term(NamedTuple):
    """Columns that share a weight. The prior is isotropic in ``basis``, whose rows span them and are orthonormal."""

    columns: Ints
    basis: Floats
    to_columns: Floats


@dataclass
class State:
    theta: Floats  # the intercept and the free terms
    curves: list[Floats]  # each term's coefficients in its basis
    escapes: Floats  # one less each term's weight
    sigma: float


class Backfitting(Sampler[State]):
    name, state_type = "backfitting", State
    warmup_iterations, windows = 100, 1

    def __init__(self, problem: Problem, prior: FunctionalHorseshoe, report: Report) -> None:
        self._problem, self._prior, self._report, rows = problem, prior, report, problem.rows
        self._terms = [_term(rows.X, np.flatnonzero(problem.scale_of == own)) for own in np.unique(problem.scale_of)]
        self._lengths = np.linalg.norm(rows.X, axis=0)
        # Centred free columns are orthogonal to the intercept's, so one rotation makes all of theta independent.
        self._rotation = np.eye(rows.U.shape[1])
        self._rotation[1:, 1:] = np.linalg.eigh(rows.U[:, 1:].T @ rows.U[:, 1:])[1]
        self._information = ((rows.U @ self._rotation) ** 2).sum(axis=0)
        self.batch = next(blocks(ROUND, 2 * problem.X.shape[1])).stop

    def start(self, rng: np.random.Generator) -> State:
        """Some terms start at their own least-squares fits, so that chains differ where terms compete for a signal."""
        problem, rows = self._problem, self._problem.rows
        escapes = rng.choice([0.0, 0.99], len(self._terms))
        curves = [own * term.basis @ (rows.y - rows.offset) for term, own in zip(self._terms, escapes, strict=True)]
        state = State(np.zeros(rows.U.shape[1]), curves, escapes, math.exp(rng.uniform(-2, 0.5)))
        state.theta[0] = problem.intercept_location[0]
        return state

    def adapt(self, state: State, window: int, rng: np.random.Generator, advance: Advance) -> tuple[State, int]:
        for _ in range(self.warmup_iterations):
            self.sweep(rng, state)
            advance(1)
        return state, self.windows

    def advance(self, state: State, iterations: int, rng: np.random.Generator, advance: Advance) -> tuple[State, Draws]:
        state, history = copy.deepcopy(state), []
        for _ in range(iterations):
            self.sweep(rng, state)
            history.append((state.theta, state.curves.copy(), state.escapes.copy(), state.sigma))
            advance(1)
        thetas, curves, escapes, sigmas = zip(*history, strict=True)
        beta, sigma = np.empty((iterations, len(self._lengths))), np.array(sigmas)
        for term, own in zip(self._terms, zip(*curves, strict=True), strict=True):
            beta[:, term.columns] = np.array(own) @ term.to_columns
        escape = np.array(escapes)[:, self._problem.scale_of]
        precision = (self._lengths / sigma[:, None]) ** 2 * (1 - escape) / (escape + _SPIKE)
        draws = Coefficients(np.array(thetas), beta, precision, {"sigma": sigma})
        return state, self._report(rng, draws, {"diverging": np.zeros(iterations)})

    def sweep(self, rng: np.random.Generator, state: State) -> None:
        """Update ``state`` in place."""
        problem, rows, curves, escapes = self._problem, self._problem.rows, state.curves, state.escapes
        residual = rows.y - rows.offset - sum(own @ term.basis for term, own in zip(self._terms, curves, strict=True))
        state.theta = self._draw_unshrunk(rng, state, residual)
        residual -= rows.U @ state.theta
        # sigma^2 is a sum of squares over a chi-square. Each term adds to both, as a half-t(3) prior does last.
        prior = 3 * rng.chisquare(4) / (3 / state.sigma**2 + problem.base.sigma_scale**-2), problem.observations + 3
        shares = np.array([*map(_share_of_sigma, curves, escapes), prior])
        for number in rng.permutation(len(curves)).tolist():
            basis, shares[number] = self._terms[number].basis, 0
            step, (squares, count) = basis @ residual, shares.sum(axis=0).tolist()
            fitted, residual = curves[number] + step, residual - step @ basis
            explained, rest = float(fitted @ fitted), squares + float(residual @ residual)
            if count * (explained / (explained + rest)) ** 2 > _COUPLED:
                escape = self._prior.jump(rng, escapes[number], len(fitted), explained, rest, count)
                state.sigma = math.sqrt((rest + (1 - escape) * explained) / rng.chisquare(count))
            escape = self._prior.draw_escape(rng, len(fitted), explained / (2 * state.sigma**2))
            escapes[number] = escape = escape * (escape > _SPIKE)
            curves[number] = escape * fitted + rng.normal(0, state.sigma * math.sqrt(escape), len(fitted))
            residual += (fitted - curves[number]) @ basis
            shares[number] = _share_of_sigma(curves[number], escape)
        squares, count = shares.sum(axis=0)
        state.sigma = math.sqrt((squares + residual @ residual) / rng.chisquare(count))

    def _draw_unshrunk(self, rng: np.random.Generator, state: State, residual: Floats) -> Floats:
        problem, location = self._problem, self._problem.intercept_location[0]
        prior = np.full(len(state.theta), problem.base.free_scale**-2)
        # A Student-t is a normal with an unknown variance.
        prior[0] = rng.chisquare(4) / (3 * problem.base.intercept_scale**2 + (state.theta[0] - location) ** 2)
        pull = residual @ problem.rows.U @ self._rotation / state.sigma**2
        pull[0] += prior[0] * location
        precision = prior + self._information / state.sigma**2
        return self._rotation @ rng.normal(pull / precision, precision**-0.5)


def _term(X: Floats, columns: Ints) -> _Term:
    left, values, right = np.linalg.svd(X[:, columns], full_matrices=False)
    kept = values > _RANK_TOLERANCE * values[0]
    return _Term(columns, np.ascontiguousarray(left.T[kept]), right[kept] / values[kept, None])


def _share_of_sigma(curve: Floats, escape: float) -> tuple[float, float]:
    """A sum of squares and its degrees of freedom. A term in the spike is zero whatever sigma is."""
    return ((1 - escape) * float(curve @ curve) / escape, len(curve)) if escape else (0, 0)
