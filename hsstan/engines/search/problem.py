"""The data of a search, and what a model scores.

A list of models is a matrix with a row of columns for each, padded with ``NONE``.
"""

import math
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import leaf

NONE = cast(int, np.intp(-1))  # numba would compile a callee again for a plain literal
_GRAM_CELLS = 2**24


class Problem(NamedTuple):
    """Whatever is in every model has been projected out, which leaves ``rows`` degrees of freedom."""

    columns: Floats  # one in each row. They are left out if ``gram`` is whole.
    gram: Floats  # rows of X'X
    held: Ints  # which those are. Row j can only be at j % len(held).
    squares: Floats
    Xy: Floats
    yy: float
    rows: int


def build_problem(X: Floats, y: Floats, rows: int) -> Problem:
    n, p = X.shape
    sums = np.einsum("ij,ij->j", X, X), y @ X, float(y @ y), rows
    if p <= max(n, 1000):
        return Problem(np.empty((p, 0)), np.ascontiguousarray(X.T @ X), np.arange(p), *sums)
    slots = min(p, max(_GRAM_CELLS // p, 1))
    return Problem(np.ascontiguousarray(X.T), np.empty((slots, p)), np.full(slots, NONE), *sums)


class Law(NamedTuple):
    ratio: float  # of the slab's variance to that of the noise
    noise: float  # its variance, or 0 if that is integrated out under the prior 1 / variance
    by_size: Floats  # the log prior of one model, and the constants. The last size is one too many, and has -inf.


@leaf
def score(problem: Problem, law: Law, size: int, log_det: float, misfit: float) -> float:
    """With F = I + ratio X X' for the model's columns, ``log_det`` is that of F, and ``misfit`` is y' F^-1 y."""
    misfit = np.maximum(misfit, 1e-15 * problem.yy)
    fit = misfit / law.noise if law.noise else problem.rows * np.log(misfit)
    return law.by_size[size] - (log_det + fit) / 2


def scores_of(problem: Problem, law: Law, size: int | Ints, log_det: Floats, misfit: Floats) -> Floats:
    return score.py_func(problem, law, size, log_det, misfit)  # type: ignore[attr-defined]


class Hyperparameters(NamedTuple):
    """On the problem's scale. Those that are None are learned."""

    inclusion: float | None
    slab: float | None
    noise: float | None
    most_terms: int

    def law(self, problem: Problem, ratio: float) -> Law:
        p, half, sizes = len(problem.Xy), problem.rows / 2, np.arange(self.most_terms + 1)
        if self.inclusion is None:
            # It is beta(1, p). Anything flatter rewards terms in large models, and the full one often comes out best.
            prior = special.betaln(1 + sizes, 2 * p - sizes) - special.betaln(1, p)
        else:
            prior = sizes * math.log(self.inclusion) + (p - sizes) * math.log1p(-self.inclusion)
        noise = self.noise or (self.slab or 0.0) / ratio
        constant = -half * math.log(2 * math.pi * noise) if noise else math.lgamma(half) - half * math.log(math.pi)
        return Law(float(ratio), float(noise), np.append(prior + constant, -np.inf))


def in_order(models: Ints) -> Ints:
    """With each model's columns descending, so that equal models are equal rows and ``NONE`` comes last."""
    return -np.sort(-models, axis=1)


def sizes_of(models: Ints) -> Ints:
    return (models != NONE).sum(axis=1)
