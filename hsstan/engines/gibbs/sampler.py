"""One Gibbs chain, a round at a time."""

import copy
import math
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from hsstan.arrays import Floats, blocks
from hsstan.engines.gaussian import cheapest_kernel, pass_cost
from hsstan.engines.gibbs.compiled import compiling
from hsstan.engines.gibbs.joint import Joint, joint_directions
from hsstan.engines.gibbs.setup import build_target, initial_chain, warm_chain
from hsstan.engines.gibbs.shared import ACCEPTANCE
from hsstan.engines.gibbs.sweep import Trace, run_sweeps
from hsstan.engines.gibbs.target import GAUSSIAN, LOGIT, NU, QUANTILE, SCALES, SIGMA, STUDENT_T, Chain, Tuning
from hsstan.engines.gibbs.tuning import inactive_load, initial_tuning, retune
from hsstan.engines.plan import ROUND
from hsstan.engines.problem import Coefficients, Problem, Report
from hsstan.engines.sampler import Sampler
from hsstan.engines.segment import Draws
from hsstan.errors import SamplingError
from hsstan.families import Bernoulli
from hsstan.progress import Advance, Progress

_WINDOWS = (5, 10, 15, 30, 60, 120)  # draws of one sweep each
_SPACED_WINDOWS = (80, 80)  # draws at the spacing that the chain seems to need
_WARM_WINDOWS, _WARM_SPACED_WINDOWS = (10, 20, 60), (60,)  # for a chain that starts in the posterior
_WIDEST_SPACING = 20
_MEMORY = 0.65  # the autocorrelation of the slowest quantity from draw to draw
_WATCHED = 10  # coefficients whose memory counts
_STANDS_OUT = 9  # squared standard errors from zero
_PATIENCE = 1e8  # nanoseconds in one call, after which the bar moves and Ctrl-C is seen


@dataclass
class State:
    chain: Chain
    tuning: Tuning
    joint_steps: Floats
    joint_gap: int  # sweeps between joint draws
    visits: Floats  # the share of the warm-up's recent draws in which each column stood out
    spacings: list[int]  # that its windows found
    spacing: int = 1  # sweeps a draw
    sweeps: int = 0


class Gibbs(Sampler[State]):
    name, state_type = "gibbs", State

    def __init__(self, problem: Problem, report: Report) -> None:
        self._problem, self._report = problem, report
        self._windows: Sequence[int] = _WARM_WINDOWS if problem.start else _WINDOWS
        self._spaced: Sequence[int] = _WARM_SPACED_WINDOWS if problem.start else _SPACED_WINDOWS
        self.warmup_iterations = sum(self._windows) + sum(self._spaced)
        self.windows = len(self._windows) + len(self._spaced)
        self.target, self._X = build_target(problem)
        factors = 1 + len(joint_directions(self.target))
        self.kernel = cheapest_kernel(self._X, factors)
        self._joint = Joint(self.target, self._X, self.kernel)
        n, p = self._X.shape
        # In nanoseconds, from the shape alone: a clock would keep a seed from reproducing a fit.
        turn = 2e4 + 20 * p + 3e3 * min(p, 60) + (100 if self.target.family == GAUSSIAN else 500) * n
        turn += 100 * max(self.target.counts.sum() - n, 0) * (self.target.family == LOGIT)
        self._sweep_cost = 3 * pass_cost(self._X) + 90 * p + initial_tuning(self.target).turns * turn
        self._joint_cost = self.kernel.cost(self._X, factors)
        self.batch = next(blocks(ROUND, 2 * p)).stop

    @contextmanager
    def ready(self, progress: Progress, threads: int) -> Iterator[None]:
        """Load the kernels now, so that the wait for their first compile is explained."""
        rng, trace = np.random.default_rng(0), Trace(*np.empty((3, 0, SCALES)))
        arguments = rng, self.target, initial_chain(rng, self.target), initial_tuning(self.target), 0.0, 0, 0, 1, trace
        with compiling(run_sweeps, "the Gibbs sampler", progress):
            run_sweeps(*arguments)
        yield

    def start(self, rng: np.random.Generator) -> State:
        steps, start = np.full(len(self._joint.directions), 0.2), self._problem.start
        chain = (
            warm_chain(rng, self.target, self._X, self._problem, start) if start else initial_chain(rng, self.target)
        )
        return State(chain, initial_tuning(self.target), steps, self._joint_gap(0.0), np.zeros(len(chain.beta)), [])

    def adapt(self, state: State, window: int, rng: np.random.Generator, advance: Advance) -> tuple[State, int]:
        length, done = [*self._windows, *self._spaced][window], window + 1
        watched, history = np.argsort(-state.visits * self.target.shrunk, kind="stable")[:_WATCHED], []
        state.visits, gain = state.visits / 2, 0.7 / (done**2 * state.spacing**0.5)
        for part in blocks(length, len(state.visits)):
            trace = self._run(state, part.stop - part.start, rng, advance, gain)
            state.visits += (trace.beta**2 * state.tuning.information > _STANDS_OUT).sum(axis=0) / (2 * length)
            history.append(np.hstack([trace.log_scales, trace.beta[:, watched]]))
        weights = self._row_weights(state.chain, np.vstack(history)[length // 2 :, SIGMA].mean())
        state.tuning = retune(state.tuning, self.target, self._X, *weights, trace.variance[-1], state.visits)
        state.joint_gap = self._joint_gap(inactive_load(state.tuning, self.target, trace.variance[-1]))
        if done >= len(self._windows):
            state.spacings.append(self._spacing(state, np.vstack(history)))
            state.spacing = statistics.median_low(state.spacings)  # one window may catch a rare excursion
        return state, done

    def advance(self, state: State, iterations: int, rng: np.random.Generator, advance: Advance) -> tuple[State, Draws]:
        state, problem = copy.deepcopy(state), self._problem
        trace, shrunk = self._run(state, iterations, rng, advance, gain=0.0), self.target.shrunk
        intercept, extra = trace.beta[:, -1:] + problem.intercept_location, [NU] * (self.target.family == STUDENT_T)
        theta = np.hstack([intercept, trace.beta[:, :-1][:, problem.free], trace.log_scales[:, extra]])
        logs = dict(zip(("tau", "slab", "sigma"), trace.log_scales.T, strict=False))
        precision = 1 / (trace.variance.compress(shrunk, axis=1) + 1e-300)
        scales = {name: np.exp(logs[name]) for name in problem.scale_names}
        draws = Coefficients(theta, trace.beta.compress(shrunk, axis=1), precision, scales)
        return state, self._report(rng, draws, {"diverging": np.zeros(iterations)})

    def _run(self, state: State, draws: int, rng: np.random.Generator, advance: Advance, gain: float) -> Trace:
        """Update ``state`` in place."""
        size, done, total = len(state.chain.beta), 0, draws * state.spacing
        trace = Trace(np.empty((draws, size)), np.empty((draws, size)), np.empty((draws, SCALES)))
        while done < total:
            until_joint = state.joint_gap - state.sweeps % state.joint_gap
            count = min(total - done, until_joint, math.ceil(_PATIENCE / self._sweep_cost))
            run_sweeps(rng, self.target, state.chain, state.tuning, gain, done, done + count, state.spacing, trace)
            if not np.isfinite(state.chain.eta).all():
                raise SamplingError(
                    "A chain's numbers overflowed. Look for columns that fit the response exactly, "
                    "and use standardize=True with RegularizedHorseshoe."
                )
            if count == until_joint:
                accepted = self._joint.update(rng, state.chain, state.tuning, state.joint_steps)
                state.joint_steps = np.minimum(state.joint_steps * np.exp(4 * gain * (accepted - ACCEPTANCE)), 2)
            done, state.sweeps = done + count, state.sweeps + count
            advance(count / state.spacing)
        return trace

    def _row_weights(self, chain: Chain, log_sigma: float) -> tuple[float, float]:
        """The mean of the weights that ``augment`` draws, and of the true likelihood's."""
        target, sigma = self.target, math.exp(log_sigma)
        if target.family < LOGIT:  # these make no jumps, so the true weight has no use
            weight = (target.quantile * (1 - target.quantile) if target.family == QUANTILE else 1) / sigma**2
            return weight, weight
        eta = np.abs(target.offset + chain.eta) + 1e-9
        latent = np.mean(np.tanh(eta / 2) / (2 * eta)) if target.family == LOGIT else 1.0
        link = Bernoulli(link="logit" if target.family == LOGIT else "probit")
        return float(latent), float(link.derivatives(target.y, eta, {})[1].mean())

    def _joint_gap(self, load: float) -> int:
        """A sixth of the time goes to joint draws, and most of it where the other steps would be pinned."""
        return math.ceil(self._joint_cost / self._sweep_cost * (0.3 + 4.7 / (1 + (load / 5) ** 2)))

    def _spacing(self, state: State, history: Floats) -> int:
        """Enough sweeps a draw for the slowest quantity to forget in a few draws, since each draw has its cost."""
        history = history[:, np.ptp(history, axis=0) > 0]
        # One less the autocorrelation. An ESS from so few draws would be mostly noise.
        renewal = (np.mean(np.diff(history, axis=0) ** 2, axis=0) / (2 * history.var(axis=0) + 1e-300)).min()
        needed = state.spacing * math.log(_MEMORY) / math.log1p(-np.clip(renewal, 1e-3, 0.99))
        affordable = math.ceil(_PATIENCE / 2 / (self._sweep_cost + self._joint_cost / state.joint_gap))
        return max(1, min(round(needed), affordable, _WIDEST_SPACING))
