"""Independent draws from a regression's prior."""

import numpy as np

from hsstan.arrays import Floats
from hsstan.convergence import Diagnostics
from hsstan.engines.problem import Coefficients, Problem
from hsstan.engines.report import Conversion, covariance_root, reporter
from hsstan.engines.rounds import Run
from hsstan.machine import require_memory


def sample_prior(rng: np.random.Generator, problem: Problem, conversion: Conversion, draws: int) -> Run:
    size = problem.n_predictors * len(problem.free) + problem.n_effects
    require_memory(64.0 * draws * size, f"Making {draws:,} draws of {size:,} coefficients", "Ask for fewer draws.")
    found = reporter(problem, conversion)(rng, draw_prior(rng, problem, draws), {})
    posterior, stats = ({name: values[None] for name, values in own.items()} for own in (found.posterior, found.stats))
    means = {name: values.mean(axis=0) for name, values in found.averaged.items()}
    # Independent draws are as good as their number.
    worst = dict.fromkeys(("r_hat", "ess_bulk", "ess_mean"), "independent draws")
    return Run(posterior, stats, means, None, Diagnostics(1.0, draws, draws, worst, 0, 0, np.nan, 1, draws, draws))


def draw_prior(rng: np.random.Generator, problem: Problem, draws: int) -> Coefficients:
    base, K = problem.base, problem.n_predictors
    sigma = base.sigma_scale * np.abs(rng.standard_t(3, draws)) if problem.family.has_sigma else np.ones(draws)
    log_tau, slab = problem.prior.draw_shared(rng, np.log(problem.global_scale * sigma)[:, None])
    log_sds = problem.prior.draw_log_sds(rng, log_tau, slab, problem.scale_of.max(initial=-1) + 1)
    sds = np.exp(log_sds.clip(-300, 300))[:, problem.scale_of]
    intercepts, extra = problem.family.draw_prior(rng, draws, problem.intercept_location, base.intercept_scale)
    unshrunk = np.dstack([intercepts[..., None], rng.normal(0, base.free_scale, (draws, K, problem.free.sum()))])
    scales = {"tau": np.exp(log_tau[:, 0]), "slab": slab[:, 0], "sigma": sigma}
    return Coefficients(
        np.hstack([unshrunk.reshape(draws, -1), extra]),
        rng.normal(0, sds),
        sds**-2,
        {name: scales[name] for name in problem.scale_names},
        *_draw_effects(rng, problem, draws),
    )


def _draw_effects(rng: np.random.Generator, problem: Problem, draws: int) -> tuple[Floats, ...]:
    """The effects, their sds and their partial correlations, which under LKJ(1) are independent betas."""
    parts: list[tuple[Floats, ...]] = [tuple(np.empty((3, draws, 0)))]
    for group in problem.groups * problem.n_predictors:
        shapes = np.array([(run - column) / 2 for run in group.runs for row in range(run) for column in range(row)])
        sds = problem.base.group_scale * np.abs(rng.standard_t(3, (draws, group.Z.shape[1])))
        pairs = 2 * rng.beta(shapes, shapes, (draws, len(shapes))) - 1
        effects = covariance_root(sds, pairs, group.runs) @ rng.standard_normal((*sds.shape, group.n_levels))
        parts.append((effects.reshape(draws, -1), sds, pairs))
    return tuple(map(np.hstack, zip(*parts, strict=True)))
