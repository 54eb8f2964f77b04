"""Sample a regression posterior with the engine and the program that suit it."""

import functools
import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.choice import choose_method
from hsstan.engines.cmdstan.executable import Executable
from hsstan.engines.cmdstan.nuts import MAX_DEPTH, Nuts
from hsstan.engines.cmdstan.pathfinder import approximate
from hsstan.engines.cmdstan.programs import Marginal, Program, Regression, regression_code
from hsstan.engines.coordinates import choose_coordinates
from hsstan.engines.pilot import Pilot, fit_pilot
from hsstan.engines.problem import Coefficients, Problem, Report
from hsstan.engines.processes import Processes, unwind_on_sigterm
from hsstan.engines.rounds import Plan, Run, Sampler, sample
from hsstan.engines.store import Draws
from hsstan.engines.twins import Twins, find_twins, rotate_twins
from hsstan.families import Gaussian
from hsstan.matrices import column_squares
from hsstan.progress import Progress

# Takes the intercept, the coefficients and the scales to the units in which they are judged and stored.
Convert = Callable[[Floats, Floats, dict[str, Floats]], dict[str, Floats]]

# A transition of the marginal program takes about 15 steps, and is worth about three of the other's.
_MARGINAL_STEPS = 5
_EASY_STEPS = 63  # below this, a second program is not worth compiling
_HARD_STEPS = 500  # beyond this, trajectories are reaching the greatest depth


class Sampled(NamedTuple):
    run: Run
    method: str
    stan_code: str  # the program that ran, or else one with the same posterior


def choose_programs(problem: Problem, pilot: Pilot) -> list[tuple[Program, float]]:
    """The programs to try in turn, each with the leapfrog steps a transition at which to give it up."""
    coordinates, expected_steps = choose_coordinates(problem, pilot)
    regression = Regression(problem, pilot, coordinates)
    # The marginal program works with squares, and rounding would swamp a variance below 1e-12.
    if not isinstance(problem.family, Gaussian) or problem.free.all() or pilot.sigma < 1e-6:
        return [(regression, _HARD_STEPS)]
    marginal = Marginal(problem, pilot)
    patience = max(_MARGINAL_STEPS * marginal.gradient_cost() / regression.gradient_cost(), _EASY_STEPS)
    if patience > 2**MAX_DEPTH:
        return [(regression, _HARD_STEPS)]
    return [(regression, patience), (marginal, math.inf)][expected_steps > patience :]


def sample_regression(
    problem: Problem, method: str, convert: Convert, terms: Sequence[str], plan: Plan, progress: Progress
) -> Sampled:
    processes, chosen, code = Processes(), choose_method(problem, method), regression_code(problem)

    def gibbs() -> Sampler[Any]:
        from hsstan.engines.gibbs.sampler import Gibbs  # numba takes a moment to load

        return Gibbs(problem, _reporter(problem, convert, []), progress)

    if chosen == "gibbs":
        return Sampled(sample([gibbs], terms, plan, processes, progress)[0], chosen, code)
    pilot = fit_pilot(problem)
    report = _reporter(problem, convert, find_twins(problem, pilot))
    with unwind_on_sigterm(), tempfile.TemporaryDirectory(prefix="hsstan-") as folder:

        def nuts(program: Program, patience: float) -> Nuts:
            return Nuts(Executable(program, Path(folder), processes, progress), report, patience)

        if chosen == "pathfinder":
            program = Regression(problem, pilot, choose_coordinates(problem, pilot)[0])
            executable = Executable(program, Path(folder), processes, progress)
            return Sampled(approximate(executable, report, plan, processes, progress), chosen, code)
        programs = choose_programs(problem, pilot)
        samplers: list[Callable[[], Sampler[Any]]] = [functools.partial(nuts, *entry) for entry in programs]
        if method == "auto" and not isinstance(programs[-1][0], Marginal):
            samplers.append(gibbs)
        run, sampler = sample(samplers, terms, plan, processes, progress)
    if isinstance(sampler, Nuts):
        return Sampled(run, "nuts", sampler.executable.code)
    return Sampled(run, "gibbs", code)


def _reporter(problem: Problem, convert: Convert, twins: list[Twins]) -> Report:
    information = column_squares(problem.X)[~problem.free] / problem.family.pseudo_sd(problem.y) ** 2
    width = len(problem.free)
    intercepts = convert(np.array([0.0, 1.0]), np.zeros((2, width)), {})["intercept"]
    units = np.append(np.ptp(intercepts), convert(np.zeros(1), np.ones((1, width)), {})["beta"])

    def report(rng: np.random.Generator, draws: Coefficients, stats: dict[str, Floats]) -> Draws:
        rotate_twins(rng, problem, twins, draws)
        noise = draws.scales["sigma"][:, None] ** 2 if problem.family.has_sigma else 1.0
        with np.errstate(over="ignore"):
            escaped = information / (information + noise * draws.precision)
        beta = np.empty((len(escaped), width))
        beta[:, problem.free], beta[:, ~problem.free] = draws.theta[:, 1:], draws.beta
        posterior = convert(draws.theta[:, 0], beta, draws.scales)
        return Draws(posterior, stats | {"effective_nonzero": escaped.sum(axis=1)}, {"escaped": escaped}, units)

    return report
