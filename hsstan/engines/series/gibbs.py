"""One Gibbs chain, a round at a time."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from hsstan.arrays import blocks
from hsstan.engines.gibbs.compiled import compiling
from hsstan.engines.plan import ROUND
from hsstan.engines.problem import Report
from hsstan.engines.sampler import Sampler
from hsstan.engines.segment import Draws
from hsstan.engines.series.moves import Chain
from hsstan.engines.series.plan import plan_moves, plan_passes
from hsstan.engines.series.problem import Series, Trace, variances_of
from hsstan.engines.series.sweep import Tuning, run_sweeps
from hsstan.errors import SamplingError
from hsstan.progress import Advance, Progress, ignore

_WINDOWS = (10, 20, 30, 50, 50)
_SPACING = (2, 3)  # sweeps a draw, for one process and for several
_HELD_CONSTANTS = 3  # that block moves integrate out too
_CELLS = 20_000  # of the state in one call, after which the bar moves and Ctrl-C is seen


@dataclass
class State:
    chain: Chain
    tuning: Tuning


class Gibbs(Sampler[State]):
    name, state_type = "gibbs", State
    warmup_iterations, windows = sum(_WINDOWS), len(_WINDOWS)

    def __init__(self, series: Series, report: Report) -> None:
        self._series, self._report, self._spacing = series, report, _SPACING[series.hierarchy.p > 1]
        self.batch = next(blocks(ROUND, self._series.cells // 4)).stop

    @contextmanager
    def ready(self, progress: Progress, threads: int) -> Iterator[None]:
        with compiling(run_sweeps, "the time series sampler", progress):
            self._run(self.start(rng := np.random.default_rng(0)), 1, rng, ignore, 0.0)
        yield

    def start(self, rng: np.random.Generator) -> State:
        series, (mean, sd), p = self._series, self._series.guess, self._series.hierarchy.p
        theta = mean + sd * rng.uniform(-2, 2, len(mean))
        H = np.repeat(theta[: p + 1, None], series.n_times, axis=1)
        chain = Chain(theta, H, variances_of(H), np.zeros((series.n_times, series.space.X.shape[1])))
        passes = plan_passes(series.hierarchy)
        return State(chain, Tuning(passes, np.ones((len(passes), p + 1)), *plan_moves(series, H[None])))

    def adapt(self, state: State, window: int, rng: np.random.Generator, advance: Advance) -> tuple[State, int]:
        for part in blocks(_WINDOWS[window], self._series.cells):
            H = self._run(state, part.stop - part.start, rng, advance, 0.6 / (window + 1)).log_variances
        planned = plan_moves(self._series, H)[0]
        state.tuning = state.tuning._replace(processes=planned._replace(sizes=state.tuning.processes.sizes))
        return state, window + 1

    def advance(self, state: State, iterations: int, rng: np.random.Generator, advance: Advance) -> tuple[State, Draws]:
        state = copy.deepcopy(state)
        return state, self._report(
            rng, self._run(state, iterations, rng, advance, 0.0), {"diverging": np.zeros(iterations)}
        )

    def _run(self, state: State, draws: int, rng: np.random.Generator, advance: Advance, gain: float) -> Trace:
        """Update ``state`` in place."""
        space, own, chain = self._series.space, self._series.hierarchy, state.chain
        few = own.p + _HELD_CONSTANTS
        leading = space._replace(X=space.X[:, :few].copy(), y=space.y.copy(), loadings=space.loadings[:, :few].copy())
        trace = Trace(*(np.empty((draws, *values.shape)) for values in (chain.theta, chain.H, chain.states)))
        size = math.ceil(_CELLS / self._series.cells / self._spacing)
        for start in range(0, draws, size):
            part = Trace(*(values[start : start + size] for values in trace))
            run_sweeps(rng, space, leading, own, chain, state.tuning, gain, self._spacing, part)
            if not np.isfinite(chain.states).all():
                raise SamplingError(
                    "A chain's numbers overflowed. Look for a huge gap in time, or a series with no noise."
                )
            advance(len(part.theta))
        return trace
