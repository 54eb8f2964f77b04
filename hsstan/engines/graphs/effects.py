"""Update the effects given the precision: by response, and then by predictor.

The first alone is slow where the residuals are correlated, and the second alone where the predictors are.
"""

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.columns import add
from hsstan.engines.gibbs.compiled import entry, kernel
from hsstan.engines.gibbs.local import shared_scales
from hsstan.engines.graphs.target import Chain, Pairs, Target
from hsstan.engines.graphs.vectors import Vector, empty_marginal, update_vector


@kernel
def update_by_response(rng: np.random.Generator, target: Target, chain: Chain, cut: float) -> None:
    own, Omega, prior = chain.effects, chain.edges.values, target.effects
    shared, marginal, fitted = shared_scales(own.log_scales), empty_marginal(len(target.XX)), own.values @ target.XX
    nobody = np.empty(0, np.intp)
    for k in range(len(Omega)):
        h = Omega[k, k] * fitted[k]
        for other in range(len(Omega)):
            add(h, Omega[k, other], target.YX[other])
            add(h, -Omega[k, other], fitted[other])
        scales = own.log_local[k], own.local[k]
        row = Vector(target.XX, Omega[k, k], h, own.values[k], fitted[k], *scales, prior.kinds[k], 0, len(h), nobody)
        update_vector(rng, prior, shared, row, target.x_pairs, cut, marginal)


@kernel
def update_by_predictor(rng: np.random.Generator, target: Target, chain: Chain, cut: float) -> None:
    own, Omega, prior, q = chain.effects, chain.edges.values, target.effects, len(target.YY)
    shared, marginal, fitted = shared_scales(own.log_scales), empty_marginal(q), own.values @ target.XX
    none, nobody = Pairs(target.x_pairs.columns[:0], target.x_pairs.rates[:0]), np.empty(0, np.intp)
    b, product, h, log_local, local = np.empty(q), np.empty(q), np.empty(q), np.empty(q), np.empty(q)
    for j in range(len(target.XX)):
        c, product[:], h[:] = target.XX[j, j], 0.0, 0.0
        for k in range(q):
            b[k], log_local[k], local[k] = own.values[k, j], own.log_local[k, j], own.local[k, j]
            add(product, b[k], Omega[k])
            add(h, target.YX[k, j] - fitted[k, j] + c * b[k], Omega[k])
        column = Vector(Omega, c, h, b, product, log_local, local, prior.kinds[:, j].copy(), 0, q, nobody)
        update_vector(rng, prior, shared, column, none, cut, marginal)
        for k in range(q):
            add(fitted[k], b[k] - own.values[k, j], target.XX[j])
            own.values[k, j], own.log_local[k, j], own.local[k, j] = b[k], log_local[k], local[k]


@entry
def residual_products(target: Target, B: Floats) -> Floats:
    half = (target.YX - 0.5 * (B @ target.XX)) @ B.T
    return target.YY - half - half.T
