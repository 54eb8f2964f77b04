"""One chain, a round at a time."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, blocks
from hsstan.engines.gibbs.compiled import compiling
from hsstan.engines.graphs.effects import residual_products
from hsstan.engines.graphs.joint import ACCEPTANCE, move_jointly
from hsstan.engines.graphs.setup import initial_chain, plan_joint_moves, tune
from hsstan.engines.graphs.sweep import run_sweeps
from hsstan.engines.graphs.target import Chain, Target, Tuning
from hsstan.engines.plan import ROUND
from hsstan.engines.sampler import Sampler
from hsstan.engines.segment import Draws
from hsstan.errors import SamplingError
from hsstan.progress import Advance, Progress

_WINDOWS = (10, 20, 40, 60, 70)
_CHEAP_ENTRIES, _WIDEST_SPACING = 400, 3  # a draw of fewer entries costs more to keep than its sweep does


@dataclass
class State:
    chain: Chain
    edges: Tuning
    effects: Tuning
    typical: Floats  # covariance
    joint_rate: float
    joint_step: float


class Trace(NamedTuple):
    """Draws, which are the first axis."""

    precision: Floats
    edge_scales: Floats  # log tau and the log slab
    effects: Floats
    effect_scales: Floats
    local: Floats  # of the effects


class Gibbs(Sampler[State]):
    name, state_type = "gibbs", State
    warmup_iterations, windows = sum(_WINDOWS), len(_WINDOWS)

    def __init__(self, target: Target, report: Callable[[np.random.Generator, Trace], Draws]) -> None:
        self._target, self._report, entries = target, report, target.YY.size + 2 * target.YX.size
        self.batch = next(blocks(ROUND, entries)).stop
        self._spacing = min(math.ceil(_CHEAP_ENTRIES / entries), _WIDEST_SPACING)

    @contextmanager
    def ready(self, progress: Progress, threads: int) -> Iterator[None]:
        with compiling(run_sweeps, "the sampler of graphs", progress):
            state = self.start(rng := np.random.default_rng(0))
            run_sweeps(rng, self._target, state.chain, state.edges, state.effects, 0.0, 0)
        yield

    def start(self, rng: np.random.Generator) -> State:
        chain = initial_chain(rng, self._target)
        return State(chain, *tune(self._target, chain), *plan_joint_moves(chain), 0.3)

    def adapt(self, state: State, window: int, rng: np.random.Generator, advance: Advance) -> tuple[State, int]:
        for _ in range(_WINDOWS[window]):
            self._step(state, rng, 1.5 / ((window + 1) ** 1.5 * self._spacing**0.5))
            advance(1)
        tunings = tune(self._target, state.chain, [state.edges.steps, state.effects.steps])
        return State(state.chain, *tunings, *plan_joint_moves(state.chain), state.joint_step), window + 1

    def advance(self, state: State, iterations: int, rng: np.random.Generator, advance: Advance) -> tuple[State, Draws]:
        state = copy.deepcopy(state)
        edges, effects = state.chain.edges, state.chain.effects
        current = edges.values, edges.log_scales, effects.values, effects.log_scales, effects.local
        trace = Trace(*(np.empty((iterations, *values.shape)) for values in current))
        for draw in range(iterations):
            self._step(state, rng, 0.0)
            for kept, values in zip(trace, current, strict=True):
                kept[draw] = values
            advance(1)
        return state, self._report(rng, trace)

    def _step(self, state: State, rng: np.random.Generator, gain: float) -> None:
        try:
            run_sweeps(rng, self._target, state.chain, state.edges, state.effects, gain, self._spacing)
            if rng.random() < state.joint_rate:
                S = residual_products(self._target, state.chain.effects.values)
                chance = move_jointly(rng, self._target.rows, S, state.chain, state.typical, state.joint_step)
                state.joint_step = min(state.joint_step * math.exp(gain * (chance - ACCEPTANCE)), 1.0)
            failed = not np.isfinite(state.chain.edges.values).all()
        except np.linalg.LinAlgError:
            failed = True
        if failed:
            raise SamplingError("A chain's numbers overflowed. Take out any column that others determine exactly.")
