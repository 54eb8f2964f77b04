"""The order of the steps."""

import numpy as np

from hsstan.engines.gibbs.compiled import entry
from hsstan.engines.graphs.effects import residual_products, update_by_predictor, update_by_response
from hsstan.engines.graphs.precision import update_columns, update_rates
from hsstan.engines.graphs.scales import move_slab, move_tau
from hsstan.engines.graphs.target import Chain, Target, Tuning


@entry
def run_sweeps(
    rng: np.random.Generator, target: Target, chain: Chain, edges: Tuning, effects: Tuning, gain: float, count: int
) -> None:
    S = target.YY
    for _ in range(count):
        if len(target.XX):
            update_by_response(rng, target, chain, effects.cut)
            update_by_predictor(rng, target, chain, effects.cut)
            move_tau(rng, target, chain, S, False, effects, gain)
            move_slab(rng, target.effects, chain.effects, effects, gain)
            S = residual_products(target, chain.effects.values)
        update_columns(rng, target, chain, S, edges.cut)
        move_tau(rng, target, chain, S, True, edges, gain)
        update_rates(rng, target, chain)
