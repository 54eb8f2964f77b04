"""Carry out one job, in a run folder if there is one; or many at once, here or on an executor."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from hsstan.convergence import Diagnostics
from hsstan.engines.journal import writing_to
from hsstan.engines.plan import Plan
from hsstan.engines.processes import Processes, unwind_on_sigterm
from hsstan.engines.remote import submitted
from hsstan.engines.venue import Venue
from hsstan.errors import ConvergenceWarning, InputError, warn
from hsstan.machine import allotted_memory, one_blas_thread
from hsstan.models.options import Options
from hsstan.models.run_folder import Job


class Judged(Protocol):
    @property
    def diagnostics(self) -> Diagnostics: ...


Result = TypeVar("Result", bound=Judged)
A = TypeVar("A")
T = TypeVar("T")
Outcome = TypeVar("Outcome", covariant=True)


class Runnable(Protocol[Outcome]):
    def run(self, plan: Plan, venue: Venue) -> Outcome: ...


def carry_out(job: Job[Result], plan: Plan, options: Options) -> Result:
    if not (folder := options.folder):
        return run_job(job, plan, options.venue())
    with folder.claimed(job, plan) as journal:
        result = run_job(job, plan, options.venue(journal))
    folder.finish(plan, converged=result.diagnostics.converged)
    return result


def run_job(job: Runnable[Result], plan: Plan, venue: Venue) -> Result:
    with one_blas_thread():
        result = job.run(plan, venue)
    if not result.diagnostics.converged:
        warn([result.diagnostics.verdict()], ConvergenceWarning)
    return result


def map_jobs(
    job: Callable[[A, int], T],
    arguments: Sequence[A],
    cores: int,
    venue: Venue,
    title: str,
    *,
    bytes_each: float,
    if_lost: Callable[[Exception], T] | None = None,
) -> list[T]:
    """``job`` gets an argument and its share of the cores. ``if_lost`` stands in for one that an executor loses."""
    at_once = max(min(cores, len(arguments), int(allotted_memory() / 2 / bytes_each)), 1)
    with unwind_on_sigterm(), venue.progress.task(title, len(arguments)) as advance:

        def counted(result: T) -> T:
            advance(1)
            return result

        if not venue.executor:
            with one_blas_thread():
                return Processes().map(lambda i: counted(job(arguments[i], cores // at_once)), len(arguments), at_once)
        with submitted(venue.executor, _where_visible(job, cores, venue), arguments) as results:
            return [counted(_outcome(result, if_lost)) for result in results]


def _where_visible(job: Callable[[A, int], T], cores: int, venue: Venue) -> Callable[[A], T]:
    """Such a job writes its own checkpoints."""
    if folder := venue.journal and venue.journal.folder:
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)

    def run(argument: A) -> T:
        if folder and not folder.is_dir():
            raise InputError(f"A worker cannot see {str(folder)!r}. Put run_dir on a disk that all workers share.")
        return job(argument, cores)

    return run


def _outcome(result: Callable[[], T], if_lost: Callable[[Exception], T] | None) -> T:
    try:
        return result()
    except Exception as error:  # each executor has errors of its own
        if if_lost is None:
            raise
        return if_lost(error)
