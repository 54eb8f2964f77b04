"""Pathfinder (Zhang, Carpenter, Gelman and Vehtari 2022): normal approximations along optimisation paths."""

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from hsstan.arrays import Floats
from hsstan.convergence import PARETO_K_LIMIT, Diagnostics
from hsstan.engines.chains import Chains
from hsstan.engines.cmdstan.executable import Executable
from hsstan.engines.plan import ROUND, Plan
from hsstan.engines.problem import Report
from hsstan.engines.rounds import Run
from hsstan.engines.sampler import Starter
from hsstan.engines.segment import Segment
from hsstan.engines.store import Store
from hsstan.engines.venue import Venue
from hsstan.errors import SamplingError
from hsstan.importance import smooth
from hsstan.progress import Advance, Progress

_FEWEST_WEIGHED = 1000  # draws a path: the Pareto k of fewer is mostly noise


@dataclass(frozen=True)
class State:
    positions: Floats  # where the path starts, and then its draws
    log_ratios: Floats


class _Path(Starter[State]):
    """A path runs as a chain's warm-up would."""

    state_type, warmup_iterations, windows = State, 1, 1

    def __init__(self, executable: Executable, draws: int) -> None:
        self._executable, self._draws, self.name = executable, draws, f"pathfinder-{draws}"

    def ready(self, progress: Progress, threads: int) -> AbstractContextManager[None]:
        return self._executable.ready(progress, threads)

    def start(self, rng: np.random.Generator) -> State:
        return State(self._executable.dispersed_start(rng), np.empty(0))

    def adapt(self, state: State, window: int, rng: np.random.Generator, advance: Advance) -> tuple[State, int]:
        method = ["pathfinder", "num_paths=1", f"num_draws={self._draws}"]
        positions, columns, _ = self._executable.run(rng, method, state.positions, self._draws)
        advance(1)
        return State(positions, columns["lp__"] - columns["lp_approx__"]), self.windows


def approximate(executable: Executable, report: Report, plan: Plan, venue: Venue) -> Run:
    """One path for each chain. The draws are pooled, so that a chain of the result is no one path."""
    draws = plan.draws or ROUND
    with Chains(_Path(executable, max(draws, _FEWEST_WEIGHED)), plan, venue) as paths:
        paths.start(f"Following {plan.chains} paths")
    positions = np.concatenate([own.positions for own in paths.states])
    log_ratios = np.concatenate([own.log_ratios for own in paths.states])
    usable = np.flatnonzero(np.isfinite(log_ratios))
    if len(usable) < len(log_ratios) / 2:
        raise SamplingError("Pathfinder found no usable approximation. Use method='auto'.")
    log_weights, k = smooth(log_ratios[usable, None])
    rng, weights, pareto_k = np.random.default_rng([plan.seed, 0, 1]), np.exp(log_weights[:, 0]), float(k[0])
    if pareto_k <= PARETO_K_LIMIT:
        chosen = rng.choice(usable, (plan.chains, draws), p=weights)
    else:  # resampling would repeat a handful of draws
        chosen = np.resize(rng.permutation(usable), (plan.chains, draws))
    reports = [
        report(rng, executable.coefficients(rng, positions[own]), {"log_ratio": log_ratios[own]}) for own in chosen
    ]
    store = Store(plan.chains, draws, reports[0].posterior["beta"][0].size)
    for chain, reported in enumerate(reports):
        store.add(chain, Segment.of([reported], 0, draws, plan.chains))
    nan = math.nan
    diagnostics = Diagnostics(nan, nan, nan, {}, 0, 0, nan, plan.chains, draws, float(plan.min_ess), pareto_k)
    return Run(*store.close(), store.means(), store.moments(), diagnostics)
