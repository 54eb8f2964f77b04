"""The options that ``fit`` and ``fit_matrix`` share, checked before any work is done."""

import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

from hsstan.engines.choice import METHODS
from hsstan.engines.journal import Journal
from hsstan.engines.plan import Plan
from hsstan.engines.remote import Executor
from hsstan.engines.venue import Share, Venue
from hsstan.errors import InputError, check_choice, check_count, check_flag, seed_or
from hsstan.families import Family
from hsstan.machine import allotted_cpus
from hsstan.models.run_folder import RunFolder
from hsstan.priors import BasePriors, FunctionalHorseshoe, Prior
from hsstan.progress import Progress

RunDir = str | os.PathLike[str] | None


def checked_seed(seed: int | None) -> int:
    return seed_or(seed, secrets.randbits(31))


@dataclass(frozen=True)
class Options:
    family: Family | str | None = None
    prior: Prior | None = None
    base_priors: BasePriors | None = None
    draws: int | None = None
    seed: int | None = None
    missing: str = "error"
    standardize: bool = True
    # The rest steer the chains, so prior draws leave them alone.
    method: str = "auto"
    chains: int = 1
    min_ess: float = 1
    cores: int | None = None
    threads: int | None = None
    progress: bool = False
    run_dir: RunDir = None
    executor: Executor | Share | None = None

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From those of a call's arguments that are options."""
        return cls(**{own.name: arguments[own.name] for own in fields(cls) if own.name in arguments})

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        if not isinstance(self.prior, Prior | None):
            raise InputError(f"prior={self.prior!r}: give a prior such as hsstan.RegularizedHorseshoe(), with its ().")
        if not isinstance(self.base_priors, BasePriors | None):
            raise InputError(f"base_priors={self.base_priors!r}: give, for example, hsstan.BasePriors(free_scale=5).")
        check_flag("standardize", self.standardize)
        check_flag("progress", self.progress)
        if isinstance(self.executor, type) or not (
            isinstance(self.executor, Share | None) or hasattr(self.executor, "submit")
        ):
            raise InputError(
                f"executor={self.executor!r}: give an object with a submit method, such as "
                "concurrent.futures.ProcessPoolExecutor() or a Dask client."
            )

    @cached_property
    def folder(self) -> RunFolder | None:
        return None if self.run_dir is None else RunFolder.at(self.run_dir)

    @property
    def smooth_size(self) -> int | None:
        """The k of an s() term that gives none, where the prior has its own."""
        return self.prior.smooth_size if isinstance(self.prior, FunctionalHorseshoe) else None

    def plan(self) -> Plan:
        folder = self.folder
        seed = (
            folder.specification["seed"]
            if self.seed is None and folder and folder.is_started
            else checked_seed(self.seed)
        )
        if self.threads is not None:
            check_count("threads", self.threads, 1)
        # A worker's CPUs are for its executor to share out.
        own = 1 if self.venue().executor else max(allotted_cpus() // (self.threads or 1), 1)
        cores = own if self.cores is None else self.cores
        return Plan(
            chains=self.chains, draws=self.draws, min_ess=self.min_ess, seed=seed, cores=cores, threads=self.threads
        )

    def venue(self, journal: Journal | None = None) -> Venue:
        if isinstance(self.executor, Share):
            return Venue(Progress(self.progress), None, journal, self.executor)
        return Venue(Progress(self.progress), self.executor, journal)

    def batch_venue(self) -> Venue:
        """For jobs that each make a run folder inside this one. Its journal only tells workers where that is."""
        return self.venue(Journal(self.folder.path, "") if self.folder else None)
