"""Which engine runs a regression, and whether it fits in memory."""

import math

from hsstan.arrays import Floats
from hsstan.engines.gaussian import LARGEST_FACTOR
from hsstan.engines.gibbs.target import FAMILY_CODES
from hsstan.engines.plan import ROUND, Plan
from hsstan.engines.problem import Problem
from hsstan.engines.segment import most_kept
from hsstan.errors import InputError
from hsstan.machine import require_memory
from hsstan.matrices import CentredSparse, stored_count
from hsstan.priors import FunctionalHorseshoe
from hsstan.priors.tables import tabulate

METHODS = ("auto", "nuts", "gibbs", "pathfinder")

# Where Gibbs becomes clearly faster: docs/performance.md has the measurements.
_GIBBS_COLUMNS = 400
_RARE = 0.05  # an event rate below which latent variables mix slowly on tall data
_GIBBS_CELLS = 2e7  # Stan would hold about ten copies of these
_MOST_TRIALS = 200  # each costs a Polya-Gamma draw
# Where X outgrows the CPU's cache, so that the threaded program costs little even on one thread.
_THREADED_CELLS, _THREADED_ROWS, _THREADED_COLUMNS = 8e6, 40_000, 50
_SHARD_CELLS, _SHARD_ROWS, _FEWEST_SHARDS = 40_000, 256, 8


def _has_tiny_shape(problem: Problem) -> bool:
    """Such a prior is nearly a spike and a slab, and NUTS crosses between the two slowly."""
    law = problem.prior.local_law
    return law is not None and not problem.free.all() and bool(tabulate(law).at_score(-3.5) < -100)


def _gibbs_obstacle(problem: Problem) -> str | None:
    likelihood, weights = problem.family.likelihood, problem.weights
    if likelihood not in FAMILY_CODES:
        return f"the {problem.family.name} family"
    if problem.groups or problem.bundles:
        return "group effects" if problem.groups else "s() or grouped() terms"
    if likelihood == "bernoulli_probit" and (weights != 1).any():
        return "weights under a probit link"
    if not problem.family.has_sigma and ((weights % 1).any() or _trials(problem).mean() > _MOST_TRIALS):
        return f"weights that are not whole numbers, or over {_MOST_TRIALS} trials a row"
    return None


def _trials(problem: Problem) -> Floats:
    return problem.weights * (problem.y[:, 1] if problem.y.ndim == 2 else 1)


def gibbs_can_sample(problem: Problem) -> bool:
    return _gibbs_obstacle(problem) is None


def choose_method(problem: Problem, method: str, threads: int | None = None) -> str:
    if isinstance(problem.prior, FunctionalHorseshoe):
        if method not in ("auto", "gibbs"):
            raise InputError(f"method={method!r} cannot cross the spike of FunctionalHorseshoe. Use method='auto'.")
        return "gibbs"
    obstacle = _gibbs_obstacle(problem)
    if method == "gibbs" and obstacle:
        raise InputError(f"method='gibbs' cannot sample a model with {obstacle}. Use method='auto' or 'nuts'.")
    if method != "auto" or obstacle:
        return "nuts" if method == "auto" else method
    (n, p), sparse = problem.X.shape, isinstance(problem.X, CentredSparse) and not problem.rotates
    rate = (
        0.5 if problem.family.has_sigma else problem.weights @ problem.y.reshape(n, -1)[:, 0] / _trials(problem).sum()
    )
    rare = n > p and min(rate, 1 - rate) < _RARE
    large = (p >= _GIBBS_COLUMNS and not rare) or (problem.n_rows * p >= _GIBBS_CELLS and (threads or 1) == 1)
    return "gibbs" if sparse or large or _has_tiny_shape(problem) else "nuts"


def choose_grain(problem: Problem, threads: int | None) -> int:
    """The rows that a thread sums at a time, or 0 for the serial program. The number of CPUs has no say."""
    n, width = problem.n_rows, problem.X.shape[1] + 1
    # Each shard copies every parameter, so it must have rows enough to be worth that.
    grain = max(_SHARD_CELLS // width, _SHARD_ROWS, 2 * problem.n_effects)
    pays = n * width >= _THREADED_CELLS and width >= _THREADED_COLUMNS and n >= max(_THREADED_ROWS, 16 * grain)
    if problem.rotates or threads == 1 or (threads is None and not pays):
        return 0
    return min(grain, math.ceil(n / _FEWEST_SHARDS))


def require_room(problem: Problem, plan: Plan, method: str) -> None:
    """Refuse a fit whose data, draws and chains would not fit in memory together."""
    (n, p), at_once = problem.X.shape, min(plan.cores, plan.chains)
    K, effects = problem.n_predictors, problem.n_effects
    stored = plan.chains * most_kept(plan.chains, plan.most_stored, K * p)
    # The user's data and their standardised copy, the draws, and each chain's state and running sums.
    numbers = 2.5 * stored_count(problem.X) + 1.2 * stored * (K * p + 12) + plan.chains * (30 * p + 10 * n)
    numbers += (12 + 2 * effects) * plan.chains * plan.most_stored  # these are judged unthinned
    numbers += at_once * min(ROUND, stored / plan.chains) * K * p  # the rounds under way
    remedy = "Use fewer columns, draws or cores, or ask for more memory."
    if method == "gibbs":
        factor = min(n, p, math.sqrt(stored_count(problem.X)), LARGEST_FACTOR)
        numbers += problem.rotates * 12 * p**2 + at_once * 6 * factor**2
    else:
        # The pilot's and each chain's dense copies, and a round's output.
        rows = problem.n_rows * K if effects else min(problem.n_rows * K, 2 * K * p)  # of the pilot's system
        numbers += (4 + 3 * at_once) * problem.n_rows * p + 5 * rows * K * p + at_once * 10 * ROUND * (K * p + effects)
        numbers += (method == "pathfinder") * 6 * plan.chains * max(plan.draws or 0, ROUND) * (K * p + effects)
        if gibbs_can_sample(problem):
            remedy = f"Use method='gibbs', which needs far less. Or else: {remedy.lower()}"
    require_memory(8.0 * numbers, f"Fitting {n:,} rows and {p:,} columns, with up to {stored:,} stored draws,", remedy)
