"""From cross products and priors to what the kernels take, and what the warm-up learns."""

import math

import numpy as np

from hsstan.arrays import Bools, Floats, Ints
from hsstan.engines.gibbs.setup import at_score, table_of
from hsstan.engines.gibbs.target import NO_SLAB, TAU
from hsstan.engines.graphs.scales import carry
from hsstan.engines.graphs.target import FREE, KNEES, SHRUNK, SKIPPED, Chain, Entries, Pairs, Shrinkage, Target, Tuning
from hsstan.priors import Prior
from hsstan.priors.base import Slab
from hsstan.priors.laws import Law

_CUT = 1.0
_MOST_RESOLVED = 20  # in a row, on average: each entry's update costs the square of this
_STEADY, _FIXED = 0.04, 0.004  # variances of a sum of standardised columns, whose squared weights add up to 1
_PARTNERS, _MOST_RIVALS, _ALIKE = 2, 24, 0.5


def edge_shrinkage(q: int, local_law: Law | None, global_law: Law | None, global_scale: float) -> Shrinkage:
    kinds = np.where(np.eye(q), SKIPPED, SHRUNK).astype(np.int8)
    return Shrinkage(kinds, True, table_of(local_law), table_of(global_law), math.log(global_scale), 1.0, 0.0, 1.0)


def effect_shrinkage(q: int, free: Bools, prior: Prior | None, global_scale: float, free_scale: float) -> Shrinkage:
    kinds, slab = np.tile(np.where(free, FREE, SHRUNK).astype(np.int8), (q, 1)), (prior and prior.slab) or Slab(1, 0)
    laws = (table_of(prior.local_law), table_of(prior.global_law)) if prior else (table_of(None),) * 2
    return Shrinkage(kinds, False, *laws, math.log(global_scale), float(slab.scale), float(slab.df), float(free_scale))


def build_target(
    rows: float,
    Y: Floats,
    X: Floats,
    edges: Shrinkage,
    effects: Shrinkage | None = None,
    *,
    tied: bool = False,
    noise_scale: float = 0.0,
) -> Target:
    YY, YX, XX = (np.ascontiguousarray(first.T @ second) for first, second in ((Y, Y), (Y, X), (X, X)))
    effects = effects or effect_shrinkage(len(YY), np.zeros(0, bool), None, 1.0, 1.0)
    nearest, likeness = _nearest(YY, _MOST_RIVALS)
    layout = _pairs(YY), _pairs(XX), nearest, (likeness > _ALIKE).sum(axis=1)
    return Target(float(rows), YY, YX, XX, edges, effects, tied, float(noise_scale), *layout)


def _nearest(products: Floats, most: int) -> tuple[Ints, Floats]:
    """For each column, the others that are most like it, and the sizes of those correlations."""
    lengths = np.sqrt(np.diag(products))
    likeness = np.abs(products / lengths / lengths[:, None]) - np.eye(len(products))
    nearest = np.argsort(-likeness, axis=1, kind="stable")[:, :most].copy()
    return nearest, np.take_along_axis(likeness, nearest, axis=1)


def _pairs(products: Floats) -> Pairs:
    nearest, likeness = _nearest(products, _PARTNERS)
    own, alike = np.indices(nearest.shape)[0], likeness > _ALIKE
    pairs, first = np.unique(np.sort(np.column_stack([own[alike], nearest[alike]])), axis=0, return_index=True)
    return Pairs(np.ascontiguousarray(pairs), likeness[alike][first] ** 2)


def initial_chain(rng: np.random.Generator, target: Target) -> Chain:
    """Next to no edges and no effects yet, with scales that differ widely from chain to chain."""
    diagonal = target.rows / np.diag(target.YY) * np.exp(rng.uniform(-0.5, 1.5))
    steady = _steady_sums(target) * math.exp(rng.uniform(-1, 0.5))
    error = float(np.log(diagonal).mean()) - 0.5 * math.log(target.rows)
    edges = _initial_entries(rng, target.edges, np.diag(diagonal) + steady, error + rng.uniform(-3, 0))
    np.maximum(edges.local, np.abs(steady) / math.exp(edges.log_scales[TAU]), out=edges.local)
    np.log(edges.local, out=edges.log_local, where=steady != 0)
    effects = _initial_entries(
        rng, target.effects, np.zeros(target.YX.shape), rng.uniform(-3, 0) - 0.5 * math.log(target.rows)
    )
    return Chain(edges, effects, np.zeros(len(diagonal)))


def _steady_sums(target: Target) -> Floats:
    """The precision of any sums of columns that hardly vary. From no edges, a chain would take long to climb to it."""
    sd = np.sqrt(np.diag(target.YY) / target.rows)
    variances, directions = np.linalg.eigh(target.YY / target.rows / sd / sd[:, None])
    steady = (variances < _STEADY) & (target.rows > 2 * len(sd))  # with fewer rows, chance makes some
    roots = directions[:, steady] / np.sqrt(variances[steady]) / sd[:, None]
    return roots @ roots.T


def _initial_entries(rng: np.random.Generator, prior: Shrinkage, values: Floats, log_size: float) -> Entries:
    log_local = at_score(prior.local_law, rng.standard_normal(values.shape)).clip(max=20)
    if prior.symmetric:
        log_local = np.tril(log_local) + np.tril(log_local, -1).T
    log_tau = log_size if len(prior.global_law.quantiles) else prior.log_global_scale
    log_slab = math.log(prior.slab_scale) + rng.uniform(-0.5, 0.5) if prior.slab_df else NO_SLAB
    return Entries(values, log_local, np.exp(log_local), np.array([log_tau, log_slab]))


def tune(target: Target, chain: Chain, steps: list[Floats] | None = None) -> tuple[Tuning, Tuning]:
    """Of the edges and of the effects, at this state."""
    steps = steps or [np.full(len(KNEES) + 1, 0.1) for _ in range(2)]
    diagonal, drifts = np.diag(chain.edges.values), np.zeros((len(KNEES), len(target.YY)))
    covariance: Floats = np.linalg.inv(chain.edges.values).astype(float)
    information = np.outer(diagonal, np.diag(target.XX))
    effects = Tuning(information, _cut(chain.effects, information), steps[1], drifts.copy())
    cut = _cut(chain.edges, target.rows * np.outer(np.diag(covariance), np.diag(covariance)))
    edges = Tuning(target.rows / np.outer(diagonal, diagonal), cut, steps[0], drifts)
    if len(target.edges.global_law.quantiles):
        edges = edges._replace(
            drifts=np.array([_drift(target, chain, edges, covariance, move) for move in range(len(KNEES))])
        )
    return edges, effects


def _cut(own: Entries, information: Floats) -> float:
    if min(information.shape) == 0 or max(information.shape) <= _MOST_RESOLVED:
        return _CUT
    loads = (math.exp(own.log_scales[TAU]) * own.local) ** 2 * information
    return max(_CUT, float(np.quantile(loads, 1 - _MOST_RESOLVED / max(information.shape))))


def plan_joint_moves(chain: Chain) -> tuple[Floats, float]:
    """The covariance, and the share of draws that need a joint move: the more, the less some sum of columns varies."""
    covariance = np.linalg.inv(chain.edges.values)
    sd = np.sqrt(np.diag(covariance))
    least = max(float(np.linalg.eigvalsh(covariance / sd / sd[:, None])[0]), _FIXED)
    return (covariance + covariance.T) / 2, _FIXED / least * (least < _STEADY)


def _drift(target: Target, chain: Chain, tuning: Tuning, covariance: Floats, move: int) -> Floats:
    """Where a common factor drives the columns, the small edges add up to much. The diagonal can make up for that."""
    change = (carry(target.edges, chain.edges, tuning, move, 1e-4)[0].values - chain.edges.values) / 1e-4
    sd = np.sqrt(np.diag(covariance))
    correlation, change = covariance / sd / sd[:, None], change * sd * sd[:, None]
    # The least change of the distribution, by its Fisher information.
    return -np.linalg.lstsq(correlation**2, np.vecdot(correlation @ change, correlation))[0] / sd**2
