"""Progress on standard error: bars on a terminal, a few plain lines anywhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

Advance = Callable[[float], None]


def ignore(amount: float) -> None:
    """The ``Advance`` of a task that shows no bar."""


@dataclass(frozen=True)
class Progress:
    enabled: bool = True

    def say(self, message: str) -> None:
        if self.enabled:
            print(f"hsstan: {message}", file=sys.stderr, flush=True)

    @contextmanager
    def task(self, description: str, total: float | None = None, *, routine: bool = False) -> Iterator[Advance]:
        """Show a bar while the block runs. Off a terminal, print one line unless the task is routine."""
        if not (self.enabled and sys.stderr.isatty()):
            if not routine:
                self.say(description)
            yield ignore
            return
        from rich import console, progress

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        ) as bars:
            bar = bars.add_task(description, total=total)
            yield lambda amount: bars.advance(bar, amount)
