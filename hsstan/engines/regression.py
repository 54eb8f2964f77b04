"""Sample a regression posterior with the engine and the program that suit it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hsstan.engines.backfitting import Backfitting
from hsstan.engines.choice import choose_grain, choose_method, gibbs_can_sample
from hsstan.engines.cmdstan.executable import Executable
from hsstan.engines.cmdstan.nuts import MAX_DEPTH, Nuts
from hsstan.engines.cmdstan.pathfinder import approximate
from hsstan.engines.cmdstan.programs import Marginal, Program, Regression, regression_code
from hsstan.engines.coordinates import choose_coordinates
from hsstan.engines.pilot import Pilot, fit_pilot
from hsstan.engines.plan import Plan
from hsstan.engines.problem import Problem
from hsstan.engines.report import Conversion, reporter
from hsstan.engines.rounds import Run, sample
from hsstan.engines.sampler import Sampler
from hsstan.engines.venue import Venue
from hsstan.families import Gaussian
from hsstan.priors import FunctionalHorseshoe

# A transition of the marginal program takes about 15 steps, and is worth about three of the other's.
_MARGINAL_STEPS = 5
_EASY_STEPS = 63  # below this, a second program is not worth compiling
_HARD_STEPS = 500  # beyond this, trajectories are reaching the greatest depth


class Sampled(NamedTuple):
    run: Run
    method: str
    stan_code: str  # the program that ran, or else one with the same posterior


def choose_programs(problem: Problem, pilot: Pilot, grain: int = 0) -> list[tuple[Program, float]]:
    """The programs to try in turn, each with the leapfrog steps a transition at which to give it up."""
    coordinates, expected_steps = choose_coordinates(problem, pilot)
    regression = Regression(problem, pilot, coordinates, grain)
    # The marginal program works with squares, and rounding would swamp a variance below 1e-12.
    if not isinstance(problem.family, Gaussian) or problem.free.all() or problem.groups or pilot.sigma < 1e-6:
        return [(regression, _HARD_STEPS)]
    marginal = Marginal(problem, pilot)
    patience = max(_MARGINAL_STEPS * marginal.gradient_cost() / regression.gradient_cost(), _EASY_STEPS)
    if patience > 2**MAX_DEPTH:
        return [(regression, _HARD_STEPS)]
    return [(regression, patience), (marginal, math.inf)][expected_steps > patience :]


def sample_regression(
    problem: Problem, method: str, conversion: Conversion, terms: Sequence[str], plan: Plan, venue: Venue
) -> Sampled:
    """``terms`` names each coefficient, for diagnostics."""
    chosen, code = choose_method(problem, method, plan.threads), regression_code(problem)

    def gibbs() -> Sampler[Any]:
        if isinstance(problem.prior, FunctionalHorseshoe):
            return Backfitting(problem, problem.prior, reporter(problem, conversion))
        from hsstan.engines.gibbs.sampler import Gibbs  # numba takes a moment to load

        return Gibbs(problem, reporter(problem, conversion))

    if chosen == "gibbs":
        return Sampled(sample([gibbs], terms, plan, venue)[0], chosen, code)
    pilot, grain = fit_pilot(problem), choose_grain(problem, plan.threads)
    report = reporter(problem, conversion, pilot)
    if chosen == "pathfinder":
        executable = Executable(Regression(problem, pilot, choose_coordinates(problem, pilot)[0], grain))
        return Sampled(approximate(executable, report, plan, venue), chosen, executable.code)
    programs = choose_programs(problem, pilot, grain)
    samplers: list[Callable[[], Sampler[Any]]] = [
        functools.partial(Nuts, program, report, patience) for program, patience in programs
    ]
    if method == "auto" and not isinstance(programs[-1][0], Marginal) and gibbs_can_sample(problem):
        samplers.append(gibbs)
    run, sampler = sample(samplers, terms, plan, venue)
    if isinstance(sampler, Nuts):
        return Sampled(run, "nuts", sampler.executable.code)
    return Sampled(run, "gibbs", code)
