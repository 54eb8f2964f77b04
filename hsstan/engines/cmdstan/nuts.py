"""One chain of NUTS, a round at a time. Each round is one CmdStan process."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from hsstan.arrays import Floats
from hsstan.engines.cmdstan.build import build
from hsstan.engines.cmdstan.programs import Program
from hsstan.engines.problem import Coefficients
from hsstan.engines.processes import CommandFailed, Processes
from hsstan.engines.store import Draws
from hsstan.errors import SamplingError
from hsstan.progress import Advance, Progress

MAX_DEPTH = 10
# Warm-up iterations: to reach the posterior, to learn the metric there, and to tune the step under that metric.
_APPROACH, _METRIC, _STEP = 30, 80, 40
_MOST_WINDOWS = 8
# CmdStan's columns before the parameters, under ArviZ's names.
_STATS = ("lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy")

# Turns a round's coefficients and sampler statistics into what is stored.
Report = Callable[[np.random.Generator, Coefficients, dict[str, Floats]], Draws]


@dataclass(frozen=True)
class State:
    position: Floats
    inverse_metric: Floats
    step_size: float
    leapfrogs: float  # per transition, lately


def write_json(path: Path, values: dict[str, Any]) -> None:
    # orjson takes contiguous arrays itself, and passes any other array or number to ``default``.
    path.write_bytes(orjson.dumps(values, default=_contiguous, option=orjson.OPT_SERIALIZE_NUMPY))


def _contiguous(value: Any) -> Any:
    return np.ascontiguousarray(value) if np.ndim(value) else float(value)


def _longest_trajectories(step_size: float) -> float:
    """Lower the step where that buys a much longer trajectory.

    On a standardised posterior NUTS doubles its trajectory until the length passes pi, so the length falls
    between pi and 2 pi. The slowest quantities diffuse, and gain with its square: just past pi is the worst case.
    """
    length = 2 ** (np.log2(step_size / np.pi) % 1)  # in units of pi
    return float(step_size / length * (0.9 if length < 1.25 else min(length, 1.8)))


class Nuts:
    """Samples a program whose parameters are all unconstrained. Building one compiles the program if need be."""

    warmup_iterations = _APPROACH + _METRIC + _STEP

    def __init__(
        self, program: Program, report: Report, patience: float, folder: Path, processes: Processes, progress: Progress
    ) -> None:
        """``patience`` is the number of leapfrog steps a transition beyond which another program would be faster."""
        self.program, self.code, self._report, self._patience = program, program.code(), report, patience
        self._binary = build(self.code, progress=progress).path
        self._folder, self._processes = Path(tempfile.mkdtemp(dir=folder)), processes
        write_json(self._folder / "data.json", program.data())
        self._guesses = program.guesses()
        self._ends = np.cumsum([guess.mean.size for guess in self._guesses.values()])[:-1]

    def start(self, rng: np.random.Generator, advance: Advance) -> State:
        """Warm up from a point drawn wider than the pilot's posterior.

        The program's coordinates are close to standard already, so one short window corrects the metric.
        It is repeated while the chain is still on its way.
        """
        guesses = self._guesses.values()
        mean = np.concatenate([guess.mean.ravel() for guess in guesses])
        sd = np.concatenate([np.broadcast_to(guess.sd, guess.mean.size) for guess in guesses])
        state = State(mean + sd * rng.uniform(-2, 2, len(mean)), sd**2, 0.7 * len(mean) ** -0.25, 31)
        for _ in range(_MOST_WINDOWS):
            state, positions, lp = self._adapt(state, _APPROACH + _METRIC, rng, advance)
            # So few draws give noisy variances: keep the guess, except where they clearly contradict it.
            surprise = np.log(positions[_APPROACH:].var(axis=0) / sd**2 + 1e-4)
            state = replace(state, inverse_metric=sd**2 * np.exp(surprise**3 / (surprise**2 + 0.25)))
            # A settled log density has an sd of about sqrt(d / 2) in d dimensions.
            early, late = np.array_split(lp[_APPROACH:], [_METRIC // 4])
            if abs(early.mean() - late.mean()) < 2.5 * np.sqrt(len(mean) / 2) and surprise.min() > -5:
                break
        state = self._adapt(state, _STEP, rng, advance)[0]
        return replace(state, step_size=_longest_trajectories(state.step_size))

    def advance(self, state: State, iterations: int, rng: np.random.Generator, advance: Advance) -> tuple[State, Draws]:
        method = ["num_warmup=0", f"num_samples={iterations}", "adapt", "engaged=false"]
        positions, stats = self._run(state, method, iterations, rng, advance)
        parameters = dict(zip(self._guesses, np.hsplit(positions, self._ends), strict=True))
        stats["reached_max_treedepth"] = 1.0 * (stats["tree_depth"] == MAX_DEPTH)
        state = replace(state, position=positions[-1].copy(), leapfrogs=float(stats["n_steps"].mean()))
        return state, self._report(rng, self.program.coefficients(rng, parameters), stats)

    def with_smaller_step(self, state: State) -> State:
        return replace(state, step_size=state.step_size / 2, leapfrogs=2 * state.leapfrogs)

    def is_slow(self, states: Sequence[State]) -> bool:
        return bool(np.mean([state.leapfrogs for state in states]) > self._patience)

    def _adapt(
        self, state: State, iterations: int, rng: np.random.Generator, advance: Advance
    ) -> tuple[State, Floats, Floats]:
        """Tune the step size under a fixed metric. Stan's one metric window ends with the run, and goes unused."""
        method = [f"num_warmup={iterations}", "num_samples=0", "save_warmup=true", "adapt"]
        method += ["delta=0.8", "gamma=0.15", "init_buffer=0", f"window={iterations}", "term_buffer=0"]
        # Dual averaging leans towards ten times the step that it is given. The large gamma damps its swings.
        positions, stats = self._run(replace(state, step_size=state.step_size / 10), method, iterations, rng, advance)
        late = slice(iterations // 3, None)
        step_size, leapfrogs = np.exp(np.log(stats["step_size"][late]).mean()), stats["n_steps"][late].mean()
        return State(positions[-1], state.inverse_metric, float(step_size), float(leapfrogs)), positions, stats["lp"]

    def _run(
        self, state: State, method: list[str], iterations: int, rng: np.random.Generator, advance: Advance
    ) -> tuple[Floats, dict[str, Floats]]:
        # About 20 lines a second move the bar, and end the chain soon after Python is killed outright.
        refresh = int(np.clip(50_000 / (state.leapfrogs * self.program.gradient_cost()), 1, iterations))
        reported = 0

        def on_line(line: str) -> None:
            nonlocal reported
            if line.startswith("Iteration:"):
                done = int(line.split()[1])
                advance(done - reported)
                reported = done

        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            folder = Path(name)
            parts = zip(self._guesses.items(), np.split(state.position, self._ends), strict=True)
            write_json(folder / "init.json", {key: part.reshape(guess.mean.shape) for (key, guess), part in parts})
            write_json(folder / "metric.json", {"inv_metric": state.inverse_metric})
            command = [str(self._binary), "sample", *method, "algorithm=hmc", "engine=nuts", f"max_depth={MAX_DEPTH}"]
            command += ["metric=diag_e", "metric_file=metric.json", f"stepsize={state.step_size!r}"]
            command += ["data", "file=../data.json", "init=init.json", "random", f"seed={rng.integers(2**31)}"]
            command += ["output", "file=draws.csv", f"refresh={refresh}", "sig_figs=7"]
            try:
                self._processes.run(command, folder=folder, on_line=on_line)
            except (CommandFailed, OSError) as failure:
                raise SamplingError(
                    "A chain failed. If it was killed, give the job more memory or use fewer cores. "
                    f"If it could not start, delete {self._binary.parent} to compile it again.\n{failure}"
                ) from None
            written = (folder / "draws.csv").read_bytes()
        lines = [line for line in written.splitlines() if not line.startswith(b"#")][1:]
        # CmdStan ignores write errors. Its timings come last, so without them the file was cut off.
        if len(lines) != iterations or b"(Total)" not in written[-1000:]:
            raise SamplingError(
                f"A chain wrote {len(lines):,} of {iterations:,} draws. Check that {tempfile.gettempdir()} "
                "has free space, or set TMPDIR to a folder that does."
            )
        output = np.empty((iterations, len(_STATS) + len(state.position)))
        for row, line in enumerate(lines):
            output[row] = orjson.loads(b"[%b]" % line)  # numpy.loadtxt is slower, and this is the hot path
        return output[:, len(_STATS) :], {name: output[:, column].copy() for column, name in enumerate(_STATS)}
