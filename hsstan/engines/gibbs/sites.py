"""Every coefficient and its scale in turn, given all the others. O(non-zeros of X)."""

import math

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.columns import add_column, dot, shift, total, weighted_sums
from hsstan.engines.gibbs.compiled import leaf
from hsstan.engines.gibbs.local import (
    draw_coefficient,
    draw_log_scale,
    from_log,
    prior_variance,
    shared_scales,
    update_local,
    variance,
)
from hsstan.engines.gibbs.target import Chain, Target

_NOTABLE = 6.0  # a squared z score, below which the prior is a good enough proposal


@leaf
def update_sites(rng: np.random.Generator, target: Target, chain: Chain, weights: Floats, residual: Floats) -> None:
    X, law, shared = target.X, target.local_law, shared_scales(chain.log_scales)
    # Centres would touch every row, so their part of the residual is held back as one number.
    pending, weight, weighted_residual = 0.0, total(weights), dot(weights, residual)
    for j in range(len(chain.beta)):
        centre, (sum_x, sum_xx, sum_xr) = X.centre[j], weighted_sums(X, j, weights, residual)
        s = sum_xx + centre * (centre * weight - 2 * sum_x)
        t = sum_xr + pending * sum_x - centre * weighted_residual + s * chain.beta[j]
        v = prior_variance(chain.local[j], target.shrunk[j], shared)
        if target.shrunk[j] and len(law.quantiles):
            if t * t > _NOTABLE * s:
                chain.log_local[j] = update_local(rng, law, chain.log_local[j], shared, s, t, 0.0, 1.0)
                chain.local[j] = from_log(chain.log_local[j])
                v = variance(chain.local[j], shared)
            else:
                u = draw_log_scale(rng, law)
                local = from_log(u)
                new = variance(local, shared)
                # exp(evidence(new) - evidence(v)) is exp(gain) / sqrt(ratio). Bounds decide nearly every case.
                ratio = (1 + new * s) / (1 + v * s)
                gain, level = 0.5 * t * t * (new - v) / ((1 + new * s) * (1 + v * s)), -rng.standard_exponential()
                if gain - 0.5 * (ratio - 1) > level or gain - 0.5 * math.log(ratio) > level:
                    chain.log_local[j], chain.local[j], v = u, local, new
        change = draw_coefficient(rng, v, s, t) - chain.beta[j]
        if change != 0:
            chain.beta[j] += change
            pending += add_column(X, j, -change, residual)
            weighted_residual -= change * (sum_x - centre * weight)
    shift(residual, pending)
