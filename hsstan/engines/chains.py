"""Have each round of every chain done: read from a checkpoint, run here, or sent to an executor.

A round is seeded from (seed, chain, round), and starts where the last one ended. So all three give the same draws.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, Self

import numpy as np

from hsstan.arrays import thinning
from hsstan.engines.plan import ROUND, Plan
from hsstan.engines.processes import Processes, unwind_on_sigterm
from hsstan.engines.remote import submitted
from hsstan.engines.sampler import Sampler, Starter, State
from hsstan.engines.segment import Segment, least_thinning
from hsstan.engines.store import Store
from hsstan.engines.venue import Unfinished, Venue
from hsstan.progress import Advance, Progress, ignore


@dataclass(frozen=True)
class Round:
    """The warm-up is a round of no draws."""

    sampler: str
    number: int
    first: int = 0  # draws since the last restart
    count: int = 0
    history: tuple[int, ...] = ()  # the length of each round since the warm-up, and 0 for each restart

    @property
    def name(self) -> str:
        lineage = hashlib.sha256(",".join(map(str, self.history)).encode()).hexdigest()[:8]
        return f"{self.number:04}_{self.sampler}_{self.first + self.count}_{lineage}"

    @staticmethod
    def parse(name: str) -> tuple[int, int, str]:
        """The number, the draws at its end and the sampler."""
        number, sampler, draws, _ = name.split("_")
        return int(number), int(draws), sampler

    def then(self, count: int) -> Self:
        return type(self)(self.sampler, self.number + 1, self.first + self.count, count, (*self.history, count))

    def restarted(self) -> Self:
        return replace(self, first=0, count=0, history=(*self.history, 0))


@dataclass(frozen=True)
class Reached(Generic[State]):
    """How far a chain has come in a round."""

    state: State
    window: int  # of the warm-up: the next to run
    generator: dict[str, Any] | None = None  # while the warm-up lasts
    segment: Segment | None = None


def run_round(
    sampler: Starter[State], plan: Plan, chain: int, round: Round, reached: Reached[State] | None, advance: Advance
) -> Iterator[Reached[State]]:
    """Yields at each point from which it could go on."""
    rng = np.random.default_rng([plan.seed, chain, round.number])
    if round.count:
        assert reached
        yield _sample(sampler, reached.state, rng, round, plan.chains, advance)  # type: ignore[arg-type]
        return
    state, window = (reached.state, reached.window) if reached else (sampler.start(rng), 0)
    if reached and reached.generator:
        rng.bit_generator.state = reached.generator
    while window < sampler.windows:
        state, window = sampler.adapt(state, window, rng, advance)
        yield Reached(state, window, dict(rng.bit_generator.state) if window < sampler.windows else None)


def _sample(
    sampler: Sampler[State], state: State, rng: np.random.Generator, round: Round, chains: int, advance: Advance
) -> Reached[State]:
    def batches() -> Iterator[Any]:
        nonlocal state
        for done in range(0, round.count, sampler.batch):
            state, draws = sampler.advance(state, min(sampler.batch, round.count - done), rng, advance)
            yield draws

    segment = Segment.of(batches(), round.first, round.count, chains)
    return Reached(state, sampler.windows, segment=segment)


class Chains(Generic[State]):
    """One sampler's chains. ``patient`` says whether a chain in this state is worth running ahead of the others."""

    def __init__(
        self,
        sampler: Starter[State],
        plan: Plan,
        venue: Venue,
        first_round: int = 0,
        patient: Callable[[State], bool] = lambda _: False,
    ) -> None:
        self.round, self._sampler, self._plan, self._venue = Round(sampler.name, first_round), sampler, plan, venue
        self._reached: list[Reached[State] | None] = [None] * plan.chains
        self._patient, self._resources, self._is_ready = patient, ExitStack(), False
        self._processes = Processes()

    def __enter__(self) -> Self:
        self._resources.enter_context(unwind_on_sigterm())
        return self

    def __exit__(self, *failure: Any) -> bool | None:
        return self._resources.__exit__(*failure)

    @property
    def states(self) -> list[State]:
        return [own.state for own in self._reached if own]

    def start(self, title: str) -> None:
        self._complete(title, self._sampler.warmup_iterations, None)

    def advance(self, count: int, store: Store, title: str) -> None:
        self.round = self.round.then(count)
        self._complete(title, count, store)

    def restart(self, change: Callable[[State], State]) -> None:
        self.round = self.round.restarted()
        self._reached = [Reached(change(state), self._sampler.windows) for state in self.states]

    def _complete(self, title: str, iterations: int, store: Store | None) -> None:
        def take(chain: int, reached: Reached[State]) -> None:
            if store and reached.segment:
                store.add(chain, reached.segment)
            self._reached[chain] = replace(reached, segment=None)

        venue, waiting = self._venue, []
        for chain in range(self._plan.chains):
            if found := self._read(chain, self.round):
                take(chain, found)
            if not found or found.generator:
                waiting.append(chain)
        if not waiting:
            return
        if venue.share and not set(waiting) <= set(venue.share.chains):
            for chain in venue.share.chains:
                self._run_ahead(chain, finished=chain not in waiting)
            raise Unfinished(waiting, self._sampler.name, self._compile)
        if venue.executor:
            with self._task(title, len(waiting)) as advance:
                for chain, reached in self._run_elsewhere(waiting):
                    take(chain, self._written(chain, self.round, reached))
                    advance(1)
            return
        self._get_ready()
        with self._task(title, len(waiting) * iterations) as advance:

            def job(position: int) -> None:
                take(waiting[position], self._run_here(waiting[position], self.round, advance))

            self._processes.map(job, len(waiting), self._plan.cores)

    @contextmanager
    def _task(self, title: str, total: int) -> Iterator[Advance]:
        # Off a terminal, only the first round of all prints a line.
        with self._venue.progress.task(title, total, routine=self.round.number > 0) as show:

            def advance(amount: float) -> None:
                self._processes.raise_if_stopped()
                show(amount)

            yield advance

    def _get_ready(self) -> None:
        if not self._is_ready:
            venue, plan = self._venue, self._plan
            threads = plan.cores if venue.share else plan.threads or max(plan.cores // plan.chains, 1)
            self._resources.enter_context(self._sampler.ready(venue.progress, threads))
            self._is_ready = True

    def _compile(self, progress: Progress) -> None:
        with self._sampler.ready(progress, 1):
            pass

    def _run_here(self, chain: int, round: Round, advance: Advance) -> Reached[State]:
        for reached in run_round(self._sampler, self._plan, chain, round, self._reached[chain], advance):
            self._written(chain, round, reached)
        return reached

    def _run_elsewhere(self, chains: Sequence[int]) -> Iterator[tuple[int, Reached[State]]]:
        sampler, plan, round, before = self._sampler, self._plan, self.round, self._reached

        def job(chain: int) -> Reached[State]:
            with sampler.ready(Progress(enabled=False), plan.threads or plan.cores):
                *_, reached = run_round(sampler, plan, chain, round, before[chain], ignore)
            return reached

        assert self._venue.executor
        with submitted(self._venue.executor, job, chains) as results:
            failures = []
            for chain, result in zip(chains, results, strict=True):
                try:
                    yield chain, result()
                except Exception as error:  # the other chains' rounds are worth keeping
                    if not self._venue.journal:
                        raise
                    failures.append(error)
        if failures:
            raise failures[0]

    def _run_ahead(self, chain: int, *, finished: bool) -> None:
        """Waiting for a verdict costs a turn in the queue, so a cluster job goes on until the draws have doubled."""
        round, plan = self.round, self._plan
        if not finished:
            self._get_ready()
            self._reached[chain] = self._run_here(chain, round, ignore)
        if not round.count and not self._patient(self._reached[chain].state):  # type: ignore[union-attr]
            return
        goal = plan.draws or max(ROUND * thinning(round.first + 1, ROUND), 2 * ROUND)
        for count in plan.schedule(after=round.first + round.count):
            if (round := round.then(count)).first >= goal:
                return
            if not (found := self._read(chain, round)):
                self._get_ready()
            self._reached[chain] = replace(found or self._run_here(chain, round, ignore), segment=None)

    def _read(self, chain: int, round: Round) -> Reached[State] | None:
        journal, kind = self._venue.journal, Reached[self._sampler.state_type]  # type: ignore[name-defined]
        found = journal.read(chain, round.name, kind) if journal else None
        if found and (own := found.segment):
            width = int(np.prod(own.posterior["beta"].shape[1:]))
            # A run with more chains had less room for each.
            return found if own.thin <= least_thinning(self._plan.chains, own.first + own.count, width) else None
        return found

    def _written(self, chain: int, round: Round, reached: Reached[State]) -> Reached[State]:
        if self._venue.journal:
            self._venue.journal.write(chain, round.name, reached)
        return reached
