"""What an engine must do for its chains to be run in rounds, checkpointed and sent to workers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol, TypeVar

import numpy as np

from hsstan.engines.segment import Draws
from hsstan.progress import Advance, Progress

State = TypeVar("State")


class Starter(Protocol[State]):
    """One chain's warm-up, a window at a time. A state is a dataclass of plain arrays and numbers."""

    name: str  # in the names of its checkpoints
    state_type: type[State]
    warmup_iterations: int
    windows: int

    def ready(self, progress: Progress, threads: int) -> AbstractContextManager[object]:
        """Compile if need be. Chains run only inside this, and the sampler is pickled only outside it."""
        return nullcontext()

    def start(self, rng: np.random.Generator) -> State: ...

    def adapt(self, state: State, window: int, rng: np.random.Generator, advance: Advance) -> tuple[State, int]:
        """Also returns the window to run next, or ``windows`` after the last. It may change ``state``."""


class Sampler(Starter[State], Protocol):
    batch: int  # the most iterations to ask for at once, since their draws are held in memory

    def advance(
        self, state: State, iterations: int, rng: np.random.Generator, advance: Advance
    ) -> tuple[State, Draws]: ...

    def with_smaller_step(self, state: State) -> State:
        raise AssertionError("only a sampler whose transitions diverge is asked")

    def is_slow(self, states: Sequence[State]) -> bool:
        """Whether these warmed-up chains show that the next sampler would be faster."""
        return False
