"""One chain on a device, a round at a time."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hsstan.arrays import Floats, blocks
from hsstan.engines.cmdstan.programs import regression_code
from hsstan.engines.device.choice import METHOD, find_device
from hsstan.engines.device.expansion import Expansion, spread
from hsstan.engines.device.normal import Quadratic
from hsstan.engines.device.prior import Hierarchy, Scales
from hsstan.engines.device.sweep import Schedule, Target, Trace, point_at, run_sweeps
from hsstan.engines.plan import ROUND, Plan
from hsstan.engines.problem import Coefficients, Problem, Report
from hsstan.engines.regression import Sampled
from hsstan.engines.report import Conversion, reporter
from hsstan.engines.rounds import sample
from hsstan.engines.sampler import Sampler
from hsstan.engines.segment import Draws
from hsstan.engines.venue import Venue
from hsstan.errors import SamplingError
from hsstan.progress import Advance, ignore

# In turn: the surrogate alone, with no test; a trial of it; and the warm-up of a chain that cannot rely on it.
_APPROACH, _TRIAL, _SETTLING = 10, 30, 150
_UNTESTED, _MIXED = Schedule(ROUND, 1, exact=False), Schedule(3, 1)
# By the least share of the surrogate's proposals that were accepted.
_SCHEDULES = ((0.5, Schedule(8, 1)), (0.01, Schedule(2, 4)), (0.0, Schedule(1, 4)))
_PATIENCE = {"cpu": 2e10, "gpu": 1e12}  # cells of X in one call, after which the bar moves and Ctrl-C is seen


@dataclass
class State:
    theta: Floats
    local: Floats
    shared: Floats
    period: int = 1
    spacing: int = 1
    sweeps: int = 0


class Probit(Sampler[State]):
    name, state_type = METHOD, State
    warmup_iterations, windows = _APPROACH + _TRIAL + _SETTLING, 2

    def __init__(self, problem: Problem, report: Report, device: Any, rng: np.random.Generator) -> None:
        self._problem, self._report, self._device = problem, report, device
        n, p = problem.X.shape
        self.batch = next(blocks(ROUND, 2 * p)).stop
        self._room = min(math.ceil(_PATIENCE[device.platform] / (p * (n + p**2 / 50) + 100 * n)), self.batch)
        with self._on_device():
            self._prepare(rng)

    def start(self, rng: np.random.Generator) -> State:
        """Unshrunk, so that chains differ in which of two similar columns they favour."""
        theta = self._mode + self._spread @ rng.standard_normal(len(self._mode))
        prior = self.target.prior
        shared = np.asarray(prior.log_units) + np.asarray(prior.learned) * rng.standard_normal(2)
        return State(theta, np.log(np.abs(theta)), shared)

    def adapt(self, state: State, window: int, rng: np.random.Generator, advance: Advance) -> tuple[State, int]:
        if window:
            self._run(state, Schedule(state.period, state.spacing), _SETTLING, rng, advance)
            return state, self.windows
        self._run(state, _UNTESTED, _APPROACH, rng, advance)
        accepted = self._run(state, _MIXED, _TRIAL, rng, advance).accepted.mean() / (1 - 1 / _MIXED.period)
        state.period, state.spacing, _ = next(own for least, own in _SCHEDULES if accepted >= least)
        if state.spacing > 1:
            return state, 1
        advance(_SETTLING)
        return state, self.windows

    def advance(self, state: State, iterations: int, rng: np.random.Generator, advance: Advance) -> tuple[State, Draws]:
        state, problem = copy.deepcopy(state), self._problem
        trace = self._run(state, Schedule(state.period, state.spacing), iterations, rng, advance)
        theta, variances, shared, _ = map(np.asarray, trace)
        beta, free = theta[:, 1:], problem.free
        unshrunk = np.hstack([theta[:, :1] + problem.intercept_location, beta[:, free]])
        logs = dict(zip(("tau", "slab"), shared.T, strict=True))
        scales = {name: np.exp(logs[name]) for name in problem.scale_names}
        draws = Coefficients(unshrunk, beta[:, ~free], 1 / (variances[:, 1:][:, ~free] + 1e-300), scales)
        return state, self._report(rng, draws, {"diverging": np.zeros(iterations)})

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        """Both settings are this thread's alone, and end with the block."""
        with jax.enable_x64(True), jax.default_device(self._device):
            yield

    def _prepare(self, rng: np.random.Generator) -> None:
        """Shrinkage takes the posterior many sds from the mode, so a short pilot chain moves the expansion after it."""
        problem, expansion = self._problem, Expansion(self._problem, self._device)
        self._mode, rows = expansion.mode(), expansion.rows
        surrogate, origin = expansion.about(self._mode), np.zeros(len(self._mode))
        self._spread, whole = spread(surrogate), self._mode + np.append(problem.intercept_location, origin[1:])
        self.target = Target(
            rows,
            jnp.asarray((2 * problem.y - 1).astype(rows.head.dtype)),
            jnp.asarray(problem.intercept_location[0]),
            Hierarchy.of(problem),
            Quadratic.about(origin, origin, expansion.gram),
            surrogate,
            jnp.asarray(2 / np.sqrt(4 + whole @ np.asarray(surrogate.precision) @ whole)),
        )
        state = self.start(rng)
        for schedule, draws in ((_UNTESTED, _APPROACH), (_MIXED, _TRIAL)):
            centre = np.asarray(self._run(state, schedule, draws, rng, ignore).theta[draws // 3 :]).mean(axis=0)
            self.target = self.target._replace(surrogate=expansion.about(centre))

    def _run(self, state: State, schedule: Schedule, draws: int, rng: np.random.Generator, advance: Advance) -> Trace:
        """Update ``state`` in place."""
        parts, each = [], max(self._room // schedule.spacing, 1)
        with self._on_device():
            point = point_at(self.target, state.theta, Scales(state.local, state.shared))  # type: ignore[arg-type]
            for done in range(0, draws, each):
                count, seed = min(each, draws - done), int(rng.integers(2**63))
                point, trace = run_sweeps(seed, self.target, point, schedule, state.sweeps, count, room=self._room)
                parts.append(Trace(*(values[:count] for values in jax.device_get(trace))))
                state.sweeps += count * schedule.spacing
                advance(count)
            state.theta, (state.local, state.shared) = jax.device_get((point.theta, point.scales))
        if not np.isfinite(state.theta).all():
            raise SamplingError(
                "A chain's numbers overflowed. Look for columns that fit the response exactly, "
                "and use standardize=True with RegularizedHorseshoe."
            )
        return jax.tree.map(lambda *own: np.concatenate(own), *parts)


def sample_on_device(
    problem: Problem, device: str, conversion: Conversion, terms: Sequence[str], plan: Plan, venue: Venue
) -> Sampled:
    with venue.progress.task(f"Finding the mode, and compiling for the {device.upper()}"):
        rng = np.random.default_rng([plan.seed, 0, 0, 1])  # no chain's round has this seed
        sampler = Probit(problem, reporter(problem, conversion), find_device(device), rng)
    return Sampled(sample([lambda: sampler], terms, plan, venue)[0], METHOD, regression_code(problem))
