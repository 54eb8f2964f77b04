"""Which engine runs a regression, and whether it fits in memory."""

import math

from hsstan.engines.gaussian import LARGEST_FACTOR
from hsstan.engines.problem import Problem
from hsstan.engines.rounds import ROUND, Plan
from hsstan.engines.store import most_kept
from hsstan.errors import InputError
from hsstan.machine import require_memory
from hsstan.matrices import CentredSparse, stored_count
from hsstan.priors.tables import tabulate

METHODS = ("auto", "nuts", "gibbs", "pathfinder")

# Where Gibbs becomes clearly faster: docs/performance.md has the measurements.
_GIBBS_COLUMNS = 400
_RARE = 0.05  # an event rate below which latent variables mix slowly on tall data
_GIBBS_CELLS = 2e7  # Stan would hold about ten copies of these


def stan_can_sample(problem: Problem) -> bool:
    """Stan's precisions overflow where a log scale is far below zero, which would silently cut off the prior."""
    law = problem.prior.local_law
    return law is None or bool(problem.free.all() or tabulate(law).at_score(-3.5) > -100)


def choose_method(problem: Problem, method: str) -> str:
    if method in ("nuts", "pathfinder") and not stan_can_sample(problem):
        raise InputError(
            f"method={method!r} cannot sample {problem.prior.describe('')}: with so small a shape, most scales "
            "underflow. Use method='gibbs' or 'auto', or give the prior a shape such as a=0.5."
        )
    if method != "auto":
        return method
    p, sparse = problem.X.shape[1], isinstance(problem.X, CentredSparse) and not problem.rotates
    rare = not problem.family.has_sigma and problem.observations > p and abs(problem.y.mean() - 0.5) > 0.5 - _RARE
    large = (p >= _GIBBS_COLUMNS and not rare) or problem.n_rows * p >= _GIBBS_CELLS
    return "gibbs" if sparse or large or not stan_can_sample(problem) else "nuts"


def require_room(problem: Problem, plan: Plan, method: str) -> None:
    """Refuse a fit whose data, draws and chains would not fit in memory together."""
    (n, p), at_once = problem.X.shape, min(plan.cores, plan.chains)
    stored = plan.chains * most_kept(plan.chains, plan.most_stored, p)
    # The user's data and their standardised copy, the draws, and each chain's state and running sums.
    numbers = 2.5 * stored_count(problem.X) + 1.2 * stored * (p + 12) + plan.chains * (30 * p + 10 * n)
    numbers += 12 * plan.chains * plan.most_stored  # the scalars are judged unthinned
    remedy = "Use fewer columns, draws or cores, or ask for more memory."
    if method == "gibbs":
        factor = min(n, p, math.sqrt(stored_count(problem.X)), LARGEST_FACTOR)
        numbers += problem.rotates * 12 * p**2 + at_once * 6 * factor**2
    else:
        # The pilot's and each chain's dense copies, and a round's output.
        numbers += (4 + 3 * at_once) * problem.n_rows * p + at_once * 10 * ROUND * p
        numbers += (method == "pathfinder") * 6 * plan.chains * max(plan.draws or 0, ROUND) * p
        remedy = f"Use method='gibbs', which needs far less. Or else: {remedy.lower()}"
    require_memory(8.0 * numbers, f"Fitting {n:,} rows and {p:,} columns, with up to {stored:,} stored draws,", remedy)
