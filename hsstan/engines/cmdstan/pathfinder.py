"""Pathfinder (Zhang, Carpenter, Gelman and Vehtari 2022): normal approximations along optimisation paths."""

import math

import numpy as np
from scipy import special

from hsstan.arrays import Floats
from hsstan.convergence import PARETO_K_LIMIT, Diagnostics
from hsstan.engines.cmdstan.executable import Executable
from hsstan.engines.problem import Report
from hsstan.engines.processes import Processes
from hsstan.engines.rounds import ROUND, Plan, Run
from hsstan.engines.store import Store
from hsstan.errors import SamplingError
from hsstan.progress import Progress

_FEWEST_WEIGHED = 1000  # draws a path: the Pareto k of fewer is mostly noise


def approximate(executable: Executable, report: Report, plan: Plan, processes: Processes, progress: Progress) -> Run:
    """One path for each chain. The draws are pooled, so that a chain of the result is no one path."""
    draws = plan.draws or ROUND
    weighed = max(draws, _FEWEST_WEIGHED)

    def path(number: int) -> tuple[Floats, Floats]:
        rng = np.random.default_rng([plan.seed, number, 0])
        method = ["pathfinder", "num_paths=1", f"num_draws={weighed}"]
        positions, columns = executable.run(rng, method, executable.dispersed_start(rng), weighed)
        return positions, columns["lp__"] - columns["lp_approx__"]

    with progress.task(f"Following {plan.chains} paths"):
        positions, log_ratios = map(np.concatenate, zip(*processes.map(path, plan.chains, plan.cores), strict=True))
    usable = np.flatnonzero(np.isfinite(log_ratios))
    if len(usable) < len(log_ratios) / 2:
        raise SamplingError("Pathfinder found no usable approximation. Use method='auto'.")
    rng, (weights, pareto_k) = np.random.default_rng([plan.seed, 0, 1]), smoothed_weights(log_ratios[usable])
    if pareto_k <= PARETO_K_LIMIT:
        chosen = rng.choice(usable, (plan.chains, draws), p=weights)
    else:  # resampling would repeat a handful of draws
        chosen = np.resize(rng.permutation(usable), (plan.chains, draws))
    reports = [
        report(rng, executable.coefficients(rng, positions[own]), {"log_ratio": log_ratios[own]}) for own in chosen
    ]
    store = Store(plan.chains, draws, reports[0].posterior["beta"][0].size)
    for chain, reported in enumerate(reports):
        store.add(chain, reported)
    nan = math.nan
    diagnostics = Diagnostics(nan, nan, nan, {}, 0, 0, nan, plan.chains, draws, float(plan.min_ess), pareto_k)
    return Run(*store.close(), store.means(), store.moments(), diagnostics)


def smoothed_weights(log_ratios: Floats) -> tuple[Floats, float]:
    """Pareto-smoothed importance weights that sum to 1, and their Pareto k."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        log_weights, pareto_k = array_stats.psislw(-log_ratios)  # it takes log likelihoods, as for leave-one-out
    return special.softmax(log_weights), float(np.nan_to_num(pareto_k, nan=np.inf))
