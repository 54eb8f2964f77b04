"""One chain of NUTS, a round at a time. Each round is one CmdStan process."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.cmdstan.executable import Executable, Output, Runnable
from hsstan.engines.cmdstan.metric import credible, dense_pays, with_correlations
from hsstan.engines.plan import ROUND
from hsstan.engines.problem import Report
from hsstan.engines.sampler import Sampler
from hsstan.engines.segment import Draws
from hsstan.progress import Advance, Progress

MAX_DEPTH = 10
# Warm-up iterations: to reach the posterior, to learn the metric there, and to tune the step under that metric.
_APPROACH, _METRIC, _STEP = 30, 80, 40
_MOST_WINDOWS = 8
_FIRST_STEPS = 10  # iterations that are too far out to say anything of correlations
# CmdStan's columns before the parameters, under ArviZ's names.
_STATS = ("lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy")


@dataclass(frozen=True)
class State:
    position: Floats
    inverse_metric: Floats  # variances, or a covariance
    step_size: float
    leapfrogs: float  # per transition, lately


def _longest_trajectories(step_size: float) -> float:
    """Lower the step where that buys a much longer trajectory.

    On a standardised posterior NUTS doubles its trajectory until the length passes pi, so the length falls
    between pi and 2 pi. The slowest quantities diffuse, and gain with its square: just past pi is the worst case.
    """
    length = 2 ** (np.log2(step_size / np.pi) % 1)  # in units of pi
    return float(step_size / length * (0.9 if length < 1.25 else min(length, 1.8)))


class Nuts(Sampler[State]):
    """The program's coordinates are close to standard already, so one short window corrects the metric.

    It is repeated while the chain is still on its way. The last window tunes the step.
    """

    state_type = State
    warmup_iterations, windows = _APPROACH + _METRIC + _STEP, _MOST_WINDOWS + 1

    def __init__(self, program: Runnable, report: Report, patience: float, batch: int = ROUND) -> None:
        """``patience`` is the number of leapfrog steps a transition beyond which another sampler would be faster."""
        self.executable, self._report, self._patience = Executable(program), report, patience
        self.name, self.batch = f"nuts-{program.name}", batch

    def ready(self, progress: Progress, threads: int) -> AbstractContextManager[None]:
        return self.executable.ready(progress, threads)

    def start(self, rng: np.random.Generator) -> State:
        sd = self.executable.sd
        return State(self.executable.dispersed_start(rng), sd**2, 0.7 * len(sd) ** -0.25, 31)

    def adapt(self, state: State, window: int, rng: np.random.Generator, advance: Advance) -> tuple[State, int]:
        if window == _MOST_WINDOWS:
            state = self._tune_step(state, _STEP, rng, advance)[0]
            return replace(state, step_size=_longest_trajectories(state.step_size)), self.windows
        sd, dense = self.executable.sd, dense_pays(len(state.position), self.executable.program.gradient_cost())
        state, (positions, stats, gradients) = self._tune_step(
            state, _APPROACH + _METRIC, rng, advance, gradients=dense
        )
        surprise = np.log(positions[_APPROACH:].var(axis=0) / sd**2 + 1e-4)
        metric = sd**2 * credible(surprise)
        # A settled log density has an sd of about sqrt(d / 2) in d dimensions.
        early, late = np.array_split(stats["lp"][_APPROACH:], [_METRIC // 4])
        settled = abs(early.mean() - late.mean()) < 2.5 * np.sqrt(len(sd) / 2) and surprise.min() > -5
        if settled and gradients is not None:
            metric = with_correlations(metric, positions[_FIRST_STEPS:], gradients[_FIRST_STEPS:])
        return replace(state, inverse_metric=metric), _MOST_WINDOWS if settled else window + 1

    def advance(self, state: State, iterations: int, rng: np.random.Generator, advance: Advance) -> tuple[State, Draws]:
        method = ["num_warmup=0", f"num_samples={iterations}", "adapt", "engaged=false"]
        positions, stats, _ = self._run(state, method, iterations, rng, advance)
        stats["reached_max_treedepth"] = 1.0 * (stats["tree_depth"] == MAX_DEPTH)
        state = replace(state, position=positions[-1].copy(), leapfrogs=float(stats["n_steps"].mean()))
        return state, self._report(rng, self.executable.coefficients(rng, positions), stats)

    def with_smaller_step(self, state: State) -> State:
        return replace(state, step_size=state.step_size / 2, leapfrogs=2 * state.leapfrogs)

    def is_slow(self, states: Sequence[State]) -> bool:
        return bool(np.mean([state.leapfrogs for state in states]) > self._patience)

    def _tune_step(
        self, state: State, iterations: int, rng: np.random.Generator, advance: Advance, *, gradients: bool = False
    ) -> tuple[State, Output]:
        """Tune the step size under a fixed metric. Stan's one metric window ends with the run, and goes unused."""
        method = [f"num_warmup={iterations}", "num_samples=0", "save_warmup=true", "adapt"]
        method += ["delta=0.8", "gamma=0.15", "init_buffer=0", f"window={iterations}", "term_buffer=0"]
        # Dual averaging leans towards ten times the step that it is given. The large gamma damps its swings.
        output = self._run(replace(state, step_size=state.step_size / 10), method, iterations, rng, advance, gradients)
        positions, stats, _ = output
        late = slice(iterations // 3, None)
        step_size, leapfrogs = np.exp(np.log(stats["step_size"][late]).mean()), stats["n_steps"][late].mean()
        return State(positions[-1], state.inverse_metric, float(step_size), float(leapfrogs)), output

    def _run(
        self,
        state: State,
        method: list[str],
        iterations: int,
        rng: np.random.Generator,
        advance: Advance,
        gradients: bool = False,
    ) -> Output:
        # About 20 lines a second move the bar, and end the chain soon after Python is killed outright.
        refresh = int(np.clip(50_000 / (state.leapfrogs * self.executable.program.gradient_cost()), 1, iterations))
        reported = 0

        def on_line(line: str) -> None:
            nonlocal reported
            if line.startswith("Iteration:"):
                done = int(line.split()[1])
                advance(done - reported)
                reported = done

        arguments = ["sample", *method, "algorithm=hmc", "engine=nuts", f"max_depth={MAX_DEPTH}"]
        form = "dense_e" if state.inverse_metric.ndim == 2 else "diag_e"
        arguments += [f"metric={form}", "metric_file=metric.json", f"stepsize={state.step_size!r}"]
        files = {"metric.json": {"inv_metric": state.inverse_metric}}
        output = self.executable.run(
            rng,
            arguments,
            state.position,
            iterations,
            files=files,
            refresh=refresh,
            on_line=on_line,
            gradients=gradients,
        )
        return output._replace(columns=dict(zip(_STATS, output.columns.values(), strict=True)))
