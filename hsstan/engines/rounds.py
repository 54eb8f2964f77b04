"""Sample in rounds until converged, with any sampler.

Every run follows one schedule, and each round is seeded from (seed, chain, round), so the draws depend
on neither the clock nor the number of CPUs.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from hsstan.arrays import Floats
from hsstan.convergence import Diagnostics
from hsstan.engines.processes import Processes
from hsstan.engines.store import Draws, Store
from hsstan.errors import check_count, check_positive
from hsstan.mixing import Moments
from hsstan.progress import Advance, Progress

ROUND = 1000
_RESTARTS = 4
_FAR_APART = 1.1  # R-hat

T = TypeVar("T")
State = TypeVar("State")


class Sampler(Protocol[State]):
    """One chain's steps. A state is plain arrays and numbers."""

    @property
    def warmup_iterations(self) -> int: ...

    @property
    def batch(self) -> int:
        """The most iterations to ask for at once, since their draws are held in memory."""

    def start(self, rng: np.random.Generator, advance: Advance) -> State: ...

    def advance(
        self, state: State, iterations: int, rng: np.random.Generator, advance: Advance
    ) -> tuple[State, Draws]: ...

    def with_smaller_step(self, state: State) -> State: ...

    def is_slow(self, states: Sequence[State]) -> bool:
        """Whether these warmed-up chains show that the next sampler would be faster."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    chains: int
    draws: int | None
    min_ess: float
    seed: int
    cores: int
    threads: int | None = None  # inside a chain
    round: int = ROUND

    def __post_init__(self) -> None:
        check_count("chains", self.chains, 1)
        check_positive("min_ess", self.min_ess)
        check_count("seed", self.seed, 0)
        check_count("cores", self.cores, 1)
        if self.draws is not None:
            check_count("draws", self.draws, 10)

    @property
    def budget(self) -> int:
        """The most iterations that one chain runs between restarts."""
        return self.draws or ROUND * max(16, math.ceil(0.16 * self.min_ess / self.chains))

    @property
    def most_stored(self) -> int:
        """The most draws kept of one chain. That is enough for thinning to cost little of ``min_ess``."""
        return self.draws or max(2 * ROUND, math.ceil(8 * self.min_ess / self.chains))

    def schedule(self) -> Iterator[int]:
        """Round lengths. Many fits just miss after the first, so the next two are short."""
        left = self.budget
        for length in itertools.chain([self.round, self.round // 2, self.round // 2], itertools.repeat(self.round)):
            if left <= 0:
                return
            yield min(length, left)
            left -= length


@dataclass(frozen=True)
class Run:
    """Arrays have the axes (chain, draw, ...), except in ``means`` and ``moments``."""

    posterior: dict[str, Floats]
    stats: dict[str, Floats]
    means: dict[str, Floats]
    moments: Moments | None  # of the intercept and the coefficients, where too few draws could be kept
    diagnostics: Diagnostics


S = TypeVar("S", bound=Sampler[Any])


def sample(
    samplers: Sequence[Callable[[], S]], terms: Sequence[str], plan: Plan, processes: Processes, progress: Progress
) -> tuple[Run, S]:
    """Run the first of ``samplers`` that suits the posterior. The last one runs to the end whatever happens."""
    chains = _Chains(plan, processes, progress)
    for position, make_sampler in enumerate(samplers, start=1):
        sampler = make_sampler()
        if run := _run(sampler, chains, terms, may_give_up=position < len(samplers)):
            return run, sampler
        progress.say("This posterior is hard for the usual sampler; moving to one that suits it")
    raise AssertionError("the last sampler never gives up")


class _Chains:
    """Runs one round of every chain."""

    def __init__(self, plan: Plan, processes: Processes, progress: Progress) -> None:
        self.plan, self.progress, self._processes = plan, progress, processes
        self._rounds = itertools.count()

    def each(self, title: str, iterations: int, job: Callable[[int, np.random.Generator, Advance], T]) -> list[T]:
        plan, number = self.plan, next(self._rounds)
        # Off a terminal, only the first round of all prints a line.
        with self.progress.task(title, plan.chains * iterations, routine=number > 0) as show:

            def advance(amount: float) -> None:
                self._processes.raise_if_stopped()
                show(amount)

            return self._processes.map(
                lambda chain: job(chain, np.random.default_rng([plan.seed, chain, number]), advance),
                plan.chains,
                plan.cores,
            )

    def start(self, sampler: Sampler[State]) -> list[State]:
        title = f"Warming up {self.plan.chains} chains, {min(self.plan.chains, self.plan.cores)} at a time"
        return self.each(title, sampler.warmup_iterations, lambda _, rng, advance: sampler.start(rng, advance))

    def advance(
        self, sampler: Sampler[State], states: list[State], length: int, store: Store, title: str
    ) -> list[State]:
        def job(chain: int, rng: np.random.Generator, advance: Advance) -> State:
            state = states[chain]
            for done in range(0, length, sampler.batch):
                state, draws = sampler.advance(state, min(sampler.batch, length - done), rng, advance)
                store.add(chain, draws)
            return state

        return self.each(title, length, job)


def _run(sampler: Sampler[State], chains: _Chains, terms: Sequence[str], *, may_give_up: bool) -> Run | None:
    plan, states = chains.plan, chains.start(sampler)
    for restarts in itertools.count():
        if may_give_up and sampler.is_slow(states):
            return None
        store, title = Store(plan.chains, plan.most_stored, len(terms)), "Sampling"
        for length in plan.schedule():
            states = chains.advance(sampler, states, length, store, title)
            if plan.draws is not None and store.iterations < plan.draws:
                continue
            diagnostics = store.diagnose(terms, plan.min_ess, stop_at_failure=store.iterations < plan.budget)
            if may_give_up and diagnostics.r_hat > _FAR_APART and store.iterations >= ROUND:
                return None
            if diagnostics.mixed or (diagnostics.diverged and restarts < _RESTARTS):
                break
            ess = min(diagnostics.ess_bulk, diagnostics.ess_mean)
            title = f"Sampling (ESS {ess:,.0f} of {plan.min_ess:,.0f}, R-hat {diagnostics.r_hat:.3f})"
            if math.log2(store.iterations / ROUND).is_integer():
                chains.progress.say(
                    f"{store.iterations:,} draws a chain: ESS {ess:,.0f}, R-hat {diagnostics.r_hat:.3f}"
                )
        if not diagnostics.diverged or restarts == _RESTARTS:
            break
        chains.progress.say(f"{diagnostics.divergences:,} transitions diverged; starting again with a smaller step")
        states = [sampler.with_smaller_step(state) for state in states]
    if may_give_up and not diagnostics.converged and plan.draws is None:
        return None
    return Run(*store.close(), store.means(), store.moments(), diagnostics)
