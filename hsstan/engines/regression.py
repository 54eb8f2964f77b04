"""Sample a regression posterior with whichever Stan program suits it."""

import functools
import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.cmdstan.nuts import MAX_DEPTH, Nuts
from hsstan.engines.cmdstan.programs import Marginal, Program, Regression
from hsstan.engines.coordinates import choose_coordinates
from hsstan.engines.pilot import Pilot, fit_pilot
from hsstan.engines.problem import Coefficients, Problem
from hsstan.engines.processes import Processes, unwind_on_sigterm
from hsstan.engines.rounds import ROUND, Plan, Run, sample
from hsstan.engines.store import Draws
from hsstan.engines.twins import find_twins, rotate_twins
from hsstan.families import Gaussian
from hsstan.machine import require_memory
from hsstan.progress import Progress

# Takes the intercept, the coefficients and the scales to the units in which they are judged and stored.
Convert = Callable[[Floats, Floats, dict[str, Floats]], dict[str, Floats]]

# A transition of the marginal program takes about 15 steps, and is worth about three of the other's.
_MARGINAL_STEPS = 5
_EASY_STEPS = 63  # below this, a second program is not worth compiling


def require_room(problem: Problem, plan: Plan) -> None:
    """Refuse a fit whose data, draws and chain processes would not fit in memory together."""
    at_once, stored = min(plan.cores, plan.chains), plan.most_stored * plan.chains
    n, p = problem.X.shape
    rows = min(n, p + 2) if isinstance(problem.family, Gaussian) else n
    # The table, design and standardised columns; the pilot's and each chain's copies; the draws; a round's output.
    numbers = 3 * n * p + (4 + 3 * at_once) * rows * p + 2 * stored * (p + 12) + at_once * 10 * ROUND * p
    require_memory(
        8.0 * numbers,
        f"Fitting {n:,} rows and {p:,} columns, with up to {stored:,} stored draws,",
        "Use fewer columns, draws or cores, or ask for more memory.",
    )


def choose_programs(problem: Problem, pilot: Pilot) -> list[tuple[Program, float]]:
    """The programs to try in turn, each with the leapfrog steps a transition at which to give it up."""
    coordinates, expected_steps = choose_coordinates(problem, pilot)
    regression = Regression(problem, pilot, coordinates)
    # The marginal program works with squares, and rounding would swamp a variance below 1e-12.
    if not isinstance(problem.family, Gaussian) or problem.free.all() or pilot.sigma < 1e-6:
        return [(regression, math.inf)]
    marginal = Marginal(problem, pilot)
    patience = max(_MARGINAL_STEPS * marginal.gradient_cost() / regression.gradient_cost(), _EASY_STEPS)
    if patience > 2**MAX_DEPTH:
        return [(regression, math.inf)]
    return [(regression, patience), (marginal, math.inf)][expected_steps > patience :]


def sample_regression(
    problem: Problem, convert: Convert, terms: Sequence[str], plan: Plan, progress: Progress
) -> tuple[Run, str]:
    """The run, and the Stan code that made it."""
    pilot = fit_pilot(problem)
    programs, twins = choose_programs(problem, pilot), find_twins(problem, pilot)
    information = (problem.rows.X**2).sum(axis=0) / problem.family.pseudo_sd(problem.y) ** 2

    def report(rng: np.random.Generator, draws: Coefficients, stats: dict[str, Floats]) -> Draws:
        rotate_twins(rng, problem, twins, draws)
        noise = draws.scales["sigma"][:, None] ** 2 if problem.family.has_sigma else 1.0
        escaped = information / (information + noise * draws.precision)
        beta = np.empty((len(escaped), len(problem.free)))
        beta[:, problem.free], beta[:, ~problem.free] = draws.theta[:, 1:], draws.beta
        posterior = convert(draws.theta[:, 0], beta, draws.scales)
        return Draws(posterior, stats | {"effective_nonzero": escaped.sum(axis=1)}, {"escaped": escaped})

    processes = Processes()
    with unwind_on_sigterm(), tempfile.TemporaryDirectory(prefix="hsstan-") as folder:
        samplers = [
            functools.partial(Nuts, program, report, patience, Path(folder), processes, progress)
            for program, patience in programs
        ]
        run, sampler = sample(samplers, terms, plan, processes, progress)
    return run, sampler.code
