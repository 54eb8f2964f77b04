"""A Gaussian likelihood in which chosen coefficients are integrated out, by the sweep operator (Goodnight 1979).

``table`` starts as ``X'WX``, with ``X'W residual`` as a last row. Once some columns are swept, their block
is minus their posterior covariance and their part of the last row is their posterior mean. The other entries are
the same products as before, with the swept columns integrated out. Each change costs O(columns^2).
"""

import math

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.columns import add, dot
from hsstan.engines.gibbs.compiled import leaf


@leaf
def _add_outer(table: Floats, k: int, multiple: float) -> None:
    """Add a multiple of the outer product of column and row k to every other row."""
    pivot = table[k]
    for a in range(len(table)):
        if a != k:
            add(table[a], multiple * table[a, k], pivot)


@leaf
def pivot(table: Floats, k: int, diagonal: float) -> None:
    """Sweep column k if ``diagonal`` is positive, or undo that if it is negative."""
    table[k, k] = 0.0  # so that column k is left as it is
    _add_outer(table, k, -1 / diagonal)
    for a in range(len(table)):
        table[a, k] /= abs(diagonal)
    for a in range(table.shape[1]):
        table[k, a] = table[a, k]
    table[k, k] = -1 / diagonal


@leaf
def change_precision(table: Floats, k: int, change: float) -> None:
    """Change the prior precision of the swept column k."""
    shrink = 1 / (1 - change * table[k, k])
    _add_outer(table, k, change * shrink)
    for a in range(table.shape[1]):
        table[k, a] *= shrink


@leaf
def draw_normal(rng: np.random.Generator, precision: Floats, pull: Floats) -> None:
    """Overwrite ``pull`` with a normal draw whose mean is ``precision^-1 pull``, and ``precision`` with its root."""
    size = len(pull)
    for a in range(size):
        row = precision[a]
        for b in range(a):
            row[b] = (row[b] - dot(row[:b], precision[b, :b])) / precision[b, b]
        row[a] = math.sqrt(max(row[a] - dot(row[:a], row[:a]), 1e-15 * size * row[a]))
        pull[a] = (pull[a] - dot(row[:a], pull[:a])) / row[a]
    for a in range(size):
        pull[a] += rng.standard_normal()
    for a in range(size - 1, -1, -1):
        pull[a] /= precision[a, a]
        add(pull, -pull[a], precision[a, :a])
