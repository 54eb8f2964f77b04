"""Sample in rounds until converged, with any sampler.

Every run follows one schedule, and decides from its draws alone, so the result depends on neither the clock nor
the number of CPUs. A run that is resumed takes the same decisions again, on the rounds that it reads back.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from hsstan.arrays import Floats
from hsstan.convergence import Diagnostics
from hsstan.engines.chains import Chains
from hsstan.engines.plan import ROUND, Plan
from hsstan.engines.sampler import Sampler, State
from hsstan.engines.store import Store
from hsstan.engines.venue import Venue
from hsstan.mixing import Moments

_RESTARTS = 4
_FAR_APART = 1.1  # R-hat

S = TypeVar("S", bound=Sampler[Any])


@dataclass(frozen=True)
class Run:
    """Arrays have the axes (chain, draw, ...), except in ``means`` and ``moments``."""

    posterior: dict[str, Floats]
    stats: dict[str, Floats]
    means: dict[str, Floats]
    moments: Moments | None  # of the intercept and the coefficients, where too few draws could be kept
    diagnostics: Diagnostics


def sample(samplers: Sequence[Callable[[], S]], terms: Sequence[str], plan: Plan, venue: Venue) -> tuple[Run, S]:
    """Run the first of ``samplers`` that suits the posterior. The last one runs to the end whatever happens."""
    first_round = 0
    for position, make_sampler in enumerate(samplers, start=1):
        sampler = make_sampler()
        run, first_round = _attempt(sampler, terms, plan, venue, first_round, may_give_up=position < len(samplers))
        if run:
            return run, sampler
        venue.progress.say("This posterior is hard for the usual sampler; moving to one that suits it")
    raise AssertionError("the last sampler never gives up")


def _attempt(
    sampler: Sampler[State], terms: Sequence[str], plan: Plan, venue: Venue, first_round: int, *, may_give_up: bool
) -> tuple[Run | None, int]:
    """Also returns the number of the next round."""

    def patient(state: State) -> bool:
        return not (may_give_up and sampler.is_slow([state]))

    at_once = "" if venue.executor or venue.share else f", {min(plan.chains, plan.cores)} at a time"
    with Chains(sampler, plan, venue, first_round, patient) as chains:
        chains.start(f"Warming up {plan.chains} chains{at_once}")
        return _run(sampler, chains, terms, plan, venue, may_give_up=may_give_up), chains.round.number + 1


def _run(
    sampler: Sampler[State], chains: Chains[State], terms: Sequence[str], plan: Plan, venue: Venue, *, may_give_up: bool
) -> Run | None:
    for restarts in itertools.count():
        if may_give_up and sampler.is_slow(chains.states):
            return None
        store, title = Store(plan.chains, plan.most_stored, len(terms)), "Sampling"
        for length in plan.schedule():
            chains.advance(length, store, title)
            if plan.draws is not None and store.iterations < plan.draws:
                continue
            diagnostics = store.diagnose(terms, plan.min_ess, stop_at_failure=store.iterations < plan.budget)
            if venue.journal:
                venue.journal.note(diagnostics)
            if may_give_up and diagnostics.r_hat > _FAR_APART and store.iterations >= ROUND:
                return None
            if diagnostics.mixed or (diagnostics.diverged and restarts < _RESTARTS):
                break
            ess = min(diagnostics.ess_bulk, diagnostics.ess_mean)
            title = f"Sampling (ESS {ess:,.0f} of {plan.min_ess:,.0f}, R-hat {diagnostics.r_hat:.3f})"
            if math.log2(store.iterations / ROUND).is_integer():
                venue.progress.say(f"{store.iterations:,} draws a chain: ESS {ess:,.0f}, R-hat {diagnostics.r_hat:.3f}")
        if not diagnostics.diverged or restarts == _RESTARTS:
            break
        venue.progress.say(f"{diagnostics.divergences:,} transitions diverged; starting again with a smaller step")
        chains.restart(sampler.with_smaller_step)
    if may_give_up and not diagnostics.converged and plan.draws is None:
        return None
    return Run(*store.close(), store.means(), store.moments(), diagnostics)
