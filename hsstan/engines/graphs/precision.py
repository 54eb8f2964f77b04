"""Update the precision a column at a time (Wang 2012), keeping it positive definite."""

import math

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.columns import dot
from hsstan.engines.gibbs.compiled import kernel, leaf
from hsstan.engines.gibbs.local import shared_scales
from hsstan.engines.gibbs.target import TAU
from hsstan.engines.graphs.target import Chain, Entries, Target
from hsstan.engines.graphs.vectors import Vector, empty_marginal, update_vector


@kernel
def update_columns(rng: np.random.Generator, target: Target, chain: Chain, S: Floats, cut: float) -> None:
    """``W`` is the inverse of Omega without the column in hand, and the whole inverse is ``W + u u' / gamma``."""
    own, q = chain.edges, len(S)
    Omega, shared, marginal = own.values, shared_scales(own.log_scales), empty_marginal(q)
    W = np.linalg.inv(Omega)  # afresh, so that rounding does not build up
    W = np.ascontiguousarray(W + W.T) / 2
    u, following, h, gamma = np.zeros(q), np.empty(q), np.empty(q), 1.0
    downwards = rng.random() < 0.5
    for i in range(q):
        corner = W[i, i] + u[i] * u[i] / gamma
        for j in range(q):
            following[j], h[j] = -(W[i, j] + u[i] * u[j] / gamma) / corner, -S[i, j]
        _exchange(W, u, 1 / gamma, following, corner)
        u, following = following, u
        c, Omega[i, i] = S[i, i] + 2 * chain.rates[i], 0.0
        start, stop = (0, i) if downwards else (i + 1, q)  # each pair once a sweep
        scales, rivals = (own.log_local[i], own.local[i]), target.nearest[i, : target.n_rivals[i]]
        column = Vector(W, c, h, Omega[i], u, *scales, target.edges.kinds[i], start, stop, rivals)
        update_vector(rng, target.edges, shared, column, target.y_pairs, cut, marginal)
        gamma, u[i] = rng.standard_gamma(target.rows / 2 + 1) * 2 / c, -1.0
        Omega[i, i] = gamma + dot(Omega[i], u)
        mirror(own, i)


@leaf
def _exchange(W: Floats, added: Floats, weight: float, removed: Floats, other_weight: float) -> None:
    """Two rank-one changes in one pass, since memory is what limits them."""
    for i in range(len(W)):
        row, first, second = W[i], weight * added[i], other_weight * removed[i]
        for j in range(len(row)):
            row[j] += first * added[j] - second * removed[j]


@leaf
def mirror(own: Entries, i: int) -> None:
    for j in range(len(own.values)):
        own.values[j, i], own.log_local[j, i], own.local[j, i] = own.values[i, j], own.log_local[i, j], own.local[i, j]


@leaf
def update_rates(rng: np.random.Generator, target: Target, chain: Chain) -> None:
    for i in range(len(chain.rates)):
        if target.tied:
            chain.rates[i] = math.exp(-chain.edges.log_scales[TAU]) / 2
        elif target.noise_scale:
            chain.rates[i] = rng.standard_gamma(1.5) / (chain.edges.values[i, i] + 0.5 / target.noise_scale**2)


@kernel
def log_density_of(target: Target, rates: Floats, S: Floats, own: Entries) -> float:
    """The likelihood of Omega and the prior of its diagonal: -inf unless it is positive definite."""
    Omega, q, total = own.values, len(S), 0.0
    root, tied_rate = np.empty((q, q)), math.exp(-own.log_scales[TAU]) / 2
    # LAPACK's Cholesky would raise where it fails, and numba leaks memory when that is caught.
    for i in range(q):
        for j in range(i):
            root[i, j] = (Omega[i, j] - dot(root[i, :j], root[j])) * root[j, j]
        square = Omega[i, i] - dot(root[i, :i], root[i])
        if not square > 0:
            return -math.inf
        root[i, i] = 1 / math.sqrt(square)
        total += 0.5 * (target.rows * math.log(square) - dot(S[i], Omega[i]))
        total += math.log(tied_rate) - tied_rate * Omega[i, i] if target.tied else -rates[i] * Omega[i, i]
    return total
