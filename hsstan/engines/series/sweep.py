"""What Python calls: Gibbs sweeps, and the states for draws of the variances."""

from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.engines.gibbs.compiled import entry
from hsstan.engines.series.blocks import move_blocks
from hsstan.engines.series.filters import assign, backward, draw_states, scratch_for
from hsstan.engines.series.hierarchy import first_variances, process, variance
from hsstan.engines.series.moves import Chain, Moves, exchange_processes, move_first, move_theta
from hsstan.engines.series.polya import draw_log_variances
from hsstan.engines.series.problem import Hierarchy, Space, Trace


class Tuning(NamedTuple):
    passes: Ints  # the kind of block move in each, and its width
    bumps: Floats  # their typical heights: (pass, process)
    processes: Moves
    first: Moves


@entry
def run_sweeps(
    rng: np.random.Generator,
    space: Space,
    leading: Space,
    own: Hierarchy,
    chain: Chain,
    tuning: Tuning,
    gain: float,
    spacing: int,
    trace: Trace,
) -> None:
    """``leading`` is the space of the state's first few entries. Block moves hold the rest, which never move."""
    (T, m), few, scratch, small = chain.states.shape, leading.X.shape[1], scratch_for(space), scratch_for(leading)
    variances = np.empty(m)
    for sweep in range(len(trace.theta) * spacing):
        for row in range(len(space.y)):
            leading.y[row] = space.y[row]
            for k in range(few, m):
                leading.y[row] -= space.X[row, k] * chain.states[0, k]
        first_variances(own, chain.theta, variances)
        for at in range(len(tuning.passes)):
            kind, width = tuning.passes[at, 0], tuning.passes[at, 1]
            move_blocks(rng, leading, own, chain, kind, width, tuning.bumps[at], gain, variances, small)
        if own.p > 1:
            exchange_processes(rng, space, own, chain, scratch)
        move_theta(rng, space, own, chain, tuning.processes, gain, scratch)
        likelihood = np.zeros((m + 1, m))
        backward(space, chain.V, 0, T, likelihood, scratch.tape)
        move_first(rng, own, chain.theta, tuning.first, gain, likelihood, scratch)
        first_variances(own, chain.theta, variances)
        steps = draw_states(rng, space, chain.V, variances, likelihood, scratch, chain.states)
        for j in range(own.p * (not own.gamma)):
            draw_log_variances(rng, process(own, chain.theta, j), chain.H[j], steps[j])
            for t in range(T):
                chain.V[j, t] = variance(chain.H[j, t])
        for k in range(len(chain.theta)):
            trace.theta[sweep // spacing, k] = chain.theta[k]
        assign(trace.log_variances[sweep // spacing], chain.H)
        assign(trace.states[sweep // spacing], chain.states)


@entry
def fill_states(rng: np.random.Generator, space: Space, own: Hierarchy, V: Floats, trace: Trace) -> None:
    """``V`` holds each draw's variances."""
    m, scratch = space.X.shape[1], scratch_for(space)
    variances = np.empty(m)
    for draw in range(len(V)):
        likelihood = np.zeros((m + 1, m))
        first_variances(own, trace.theta[draw], variances)
        backward(space, V[draw], 0, V.shape[2], likelihood, scratch.tape)
        draw_states(rng, space, V[draw], variances, likelihood, scratch, trace.states[draw])
