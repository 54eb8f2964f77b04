"""A compiled program with its data, run as a CmdStan process."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import orjson

from hsstan.arrays import Floats
from hsstan.engines.cmdstan.build import THREADED, build
from hsstan.engines.processes import CommandFailed, Processes
from hsstan.errors import SamplingError
from hsstan.progress import Progress


@dataclass(frozen=True)
class Guess:
    """Roughly where a parameter's posterior lies. The mean has the parameter's shape."""

    mean: Floats
    sd: Floats | float


class Runnable(Protocol):
    """A Stan program with its data."""

    @property
    def name(self) -> str:
        """Tells it from the other programs that a fit may run."""

    @property
    def flags(self) -> tuple[str, ...]:
        """To build it with."""

    def code(self) -> str: ...

    def data(self) -> dict[str, Any]: ...

    def guesses(self) -> dict[str, Guess]:
        """One for each parameter, in the order that the program declares them."""

    def coefficients(self, rng: np.random.Generator, parameters: dict[str, Floats]) -> Any:
        """What its model reports on. Each parameter has the axes (draw, element)."""

    def gradient_cost(self) -> float:
        """About how many microseconds a gradient takes. A function of the shape alone, so that seeds reproduce."""


def write_json(path: Path, values: dict[str, Any]) -> None:
    # orjson takes contiguous arrays itself, and passes any other array or number to ``default``.
    path.write_bytes(orjson.dumps(values, default=_contiguous, option=orjson.OPT_SERIALIZE_NUMPY))


def _contiguous(value: Any) -> Any:
    return np.ascontiguousarray(value) if np.ndim(value) else float(value)


class Output(NamedTuple):
    """What a run wrote, with a row for each draw."""

    positions: Floats
    columns: dict[str, Floats]  # CmdStan's own
    gradients: Floats | None = None


class Executable:
    """For a program whose parameters are all unconstrained."""

    def __init__(self, program: Runnable) -> None:
        self.program, self.code = program, program.code()
        self._guesses = program.guesses()
        self._ends = np.cumsum([guess.mean.size for guess in self._guesses.values()])[:-1]
        self.mean = np.concatenate([guess.mean.ravel() for guess in self._guesses.values()])
        self.sd = np.concatenate([np.broadcast_to(guess.sd, guess.mean.size) for guess in self._guesses.values()])

    @contextmanager
    def ready(self, progress: Progress, threads: int = 1) -> Iterator[None]:
        """Compile the program if need be, and write its data. It runs only inside this."""
        self._binary = build(self.code, self.program.flags, progress).path
        self._threads = threads if self.program.flags == THREADED else 1
        with tempfile.TemporaryDirectory(prefix="hsstan-") as self._folder:
            write_json(Path(self._folder, "data.json"), self.program.data())
            yield

    def dispersed_start(self, rng: np.random.Generator) -> Floats:
        """A point drawn wider than the pilot's posterior."""
        return self.mean + self.sd * rng.uniform(-2, 2, len(self.mean))

    def coefficients(self, rng: np.random.Generator, positions: Floats) -> Any:
        return self.program.coefficients(rng, dict(zip(self._guesses, np.hsplit(positions, self._ends), strict=True)))

    def run(
        self,
        rng: np.random.Generator,
        method: Sequence[str],
        start: Floats,
        rows: int,
        *,
        files: dict[str, dict[str, Any]] | None = None,
        refresh: int = 1,
        on_line: Callable[[str], None] | None = None,
        gradients: bool = False,
    ) -> Output:
        """``files`` are JSON that ``method`` names."""
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            folder = Path(name)
            parts = zip(self._guesses.items(), np.split(start, self._ends), strict=True)
            write_json(folder / "init.json", {key: part.reshape(guess.mean.shape) for (key, guess), part in parts})
            for file, values in (files or {}).items():
                write_json(folder / file, values)
            command = [str(self._binary), *method, "data", "file=../data.json", "init=init.json"]
            command += ["random", f"seed={rng.integers(2**31)}", f"num_threads={self._threads}"]
            command += ["output", "file=draws.csv", f"refresh={refresh}", "sig_figs=7"]
            command += ["diagnostic_file=gradients.csv"] * gradients
            # CmdStan refuses to start if this variable and its argument disagree.
            environment = os.environ | {"STAN_NUM_THREADS": str(self._threads)}
            try:
                Processes().run(command, environment=environment, folder=folder, on_line=on_line)
            except (CommandFailed, OSError) as failure:
                raise SamplingError(
                    "A chain failed. If it was killed, give the job more memory or use fewer cores. "
                    f"If it could not start, delete {self._binary.parent} to compile it again.\n{failure}"
                ) from None
            names, table = _read_draws(folder / "draws.csv", rows)
            slopes = _read_draws(folder / "gradients.csv", rows)[1][:, -len(start) :] if gradients else None
        columns = {name: table[:, column].copy() for column, name in enumerate(names[: -len(start)])}
        return Output(table[:, -len(start) :], columns, slopes)


def _read_draws(path: Path, rows: int) -> tuple[list[str], Floats]:
    written = path.read_bytes()
    header, *lines = [line for line in written.splitlines() if not line.startswith(b"#")] or [b""]
    # CmdStan ignores write errors. Its timings come last, so without them the file was cut off.
    if len(lines) != rows or b"Elapsed Time" not in written[-1000:]:
        raise SamplingError(
            f"A chain wrote {len(lines):,} of {rows:,} draws. Check that {tempfile.gettempdir()} "
            "has free space, or set TMPDIR to a folder that does."
        )
    names = header.decode().split(",")
    values = np.empty((rows, len(names)))
    for row, line in enumerate(lines):
        # numpy.loadtxt is slower, and this is the hot path. JSON has no -inf or nan, which hold an n.
        values[row] = line.split(b",") if b"n" in line else orjson.loads(b"[%b]" % line)
    return names, values
