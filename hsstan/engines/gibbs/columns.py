"""Work on single columns, dense or sparse."""

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import kernel, leaf
from hsstan.engines.gibbs.target import Columns

_CHUNK = 512  # rows of a dense product that stay in the cache


@leaf
def weighted_sums(X: Columns, j: int, weights: Floats, other: Floats) -> tuple[float, float, float]:
    """The weighted sums of x, x^2 and x times ``other``, for the stored values x of column j."""
    values = X.values[X.starts[j] : X.starts[j + 1]]
    total = squares = product = 0.0
    if len(X.rows):
        rows = X.rows[X.starts[j] : X.starts[j + 1]]
        for i in range(len(values)):
            weighted = weights[rows[i]] * values[i]
            total, squares, product = (
                total + weighted,
                squares + weighted * values[i],
                product + weighted * other[rows[i]],
            )
    else:
        for i in range(len(values)):
            weighted = weights[i] * values[i]
            total, squares, product = total + weighted, squares + weighted * values[i], product + weighted * other[i]
    return total, squares, product


@leaf
def add_column(X: Columns, j: int, multiple: float, vector: Floats) -> float:
    """Add a multiple of the stored values of column j. Returns what its centre would add to every row."""
    values = X.values[X.starts[j] : X.starts[j + 1]]
    if len(X.rows):
        rows = X.rows[X.starts[j] : X.starts[j + 1]]
        for i in range(len(values)):
            vector[rows[i]] += multiple * values[i]
    else:
        add(vector, multiple, values)
    return -multiple * X.centre[j]


@leaf
def add(vector: Floats, multiple: float, other: Floats) -> None:
    for i in range(len(other)):
        vector[i] += multiple * other[i]


@leaf
def copy_into(vector: Floats, other: Floats) -> None:
    for i in range(len(other)):
        vector[i] = other[i]


@leaf
def shift(vector: Floats, amount: float) -> None:
    for i in range(len(vector)):
        vector[i] += amount


@leaf
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@leaf
def total(vector: Floats) -> float:
    result = 0.0
    for i in range(len(vector)):
        result += vector[i]
    return result


@leaf
def inner_product(X: Columns, j: int, k: int, scratch: Floats) -> float:
    """Of two columns that sum to zero."""
    values = X.values[X.starts[k] : X.starts[k + 1]]
    if not len(X.rows):
        return dot(X.values[X.starts[j] : X.starts[j + 1]], values)
    scratch[:] = -X.centre[j]
    add_column(X, j, 1.0, scratch)
    product = 0.0
    for i in range(len(values)):
        product += values[i] * scratch[X.rows[X.starts[k] + i]]
    return product


@kernel
def weighted_gram(X: Columns, members: Ints, weights: Floats, residual: Floats) -> tuple[Floats, Floats]:
    """``X'WX`` and ``X'W residual`` for some columns."""
    size, n = len(members), len(weights)
    gram, sums, pull = np.zeros((size, size)), np.empty(size), np.empty(size)
    if len(X.rows):
        scattered = np.zeros(n)
        for a in range(size):
            add_column(X, members[a], 1.0, scattered)
            for b in range(a + 1):
                gram[a, b] = gram[b, a] = weighted_sums(X, members[b], weights, scattered)[2]
            add_column(X, members[a], -1.0, scattered)
    else:
        for first in range(0, n, _CHUNK):
            root, chunk = np.empty(min(_CHUNK, n - first)), np.zeros((size, min(_CHUNK, n - first)))
            for i in range(len(root)):
                root[i] = np.sqrt(weights[first + i])
            for a in range(size):
                values, row = X.values[X.starts[members[a]] + first : X.starts[members[a] + 1]], chunk[a]
                for i in range(min(len(root), len(values))):
                    row[i] = root[i] * values[i]
            product = np.dot(chunk, chunk.T)
            for a in range(size):
                add(gram[a], 1.0, product[a])
    weight, weighted_residual = total(weights), dot(weights, residual)
    for a in range(size):
        sums[a], _, pull[a] = weighted_sums(X, members[a], weights, residual)
        pull[a] -= X.centre[members[a]] * weighted_residual
    for a in range(size):
        centre = X.centre[members[a]]
        if centre != 0:
            for b in range(size):
                correction = centre * (sums[b] - 0.5 * X.centre[members[b]] * weight)
                gram[a, b] -= correction
                gram[b, a] -= correction
    return gram, pull
