"""Where a fit's work is done, shown and kept. None of it changes the draws."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from hsstan.engines.journal import Journal
from hsstan.engines.remote import Executor
from hsstan.progress import Progress


@dataclass(frozen=True)
class Share:
    """In place of an executor: this process runs only these chains, and cluster jobs run the rest."""

    chains: tuple[int, ...] = ()


class Unfinished(Exception):
    """The run waits for chains that are outside this process's share."""

    def __init__(self, chains: list[int], sampler: str, compile: Callable[[Progress], None]) -> None:
        self.chains, self.sampler, self.compile = chains, sampler, compile


@dataclass(frozen=True)
class Venue:
    progress: Progress = field(default_factory=lambda: Progress(enabled=False))
    executor: Executor | None = None
    journal: Journal | None = None
    share: Share | None = None

    def within(self, name: str) -> Self:
        """For one of several fits, which is quiet and runs its own chains."""
        journal = self.journal and self.journal.within(name)
        return replace(self, progress=Progress(enabled=False), executor=None, journal=journal)
