"""The options that ``fit`` and ``fit_matrix`` share, checked before any work is done."""

import secrets
from dataclasses import dataclass

from hsstan.engines.choice import METHODS
from hsstan.engines.rounds import Plan
from hsstan.errors import InputError, check_choice, check_count, check_flag
from hsstan.families import Family
from hsstan.machine import allotted_cpus
from hsstan.priors import BasePriors, FunctionalHorseshoe, Prior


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

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        if not isinstance(self.prior, Prior | None):
            raise InputError(f"prior={self.prior!r}: give a prior such as hsstan.RegularizedHorseshoe(), with its ().")
        if not isinstance(self.base_priors, BasePriors | None):
            raise InputError(f"base_priors={self.base_priors!r}: give, for example, hsstan.BasePriors(free_scale=5).")
        check_flag("standardize", self.standardize)
        check_flag("progress", self.progress)

    @property
    def smooth_size(self) -> int | None:
        """The k of an s() term that gives none, where the prior has its own."""
        return self.prior.smooth_size if isinstance(self.prior, FunctionalHorseshoe) else None

    def plan(self) -> Plan:
        seed = secrets.randbits(31) if self.seed is None else self.seed
        if self.threads is not None:
            check_count("threads", self.threads, 1)
        cores = max(allotted_cpus() // (self.threads or 1), 1) if self.cores is None else self.cores
        return Plan(
            chains=self.chains, draws=self.draws, min_ess=self.min_ess, seed=seed, cores=cores, threads=self.threads
        )
