"""Choose the prior's weight in the objective, on rows that are held out.

At 1 a mean-field posterior shuts off units that clean data could use. Far below 1 it memorises noisy data.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import jax
import numpy as np

from hsstan.arrays import Floats, Ints
from hsstan.deep import prediction
from hsstan.deep.members import stacked, unstacked
from hsstan.deep.network import Network, Rows
from hsstan.deep.scales import Params
from hsstan.deep.training import Schedule, Trained
from hsstan.families import Family
from hsstan.results.summary import interval

_TEMPERATURES = (1.0, 0.3, 0.1)
_FOLDS, _FEWEST_ROWS, _ENOUGH_HELD, _MOST_HELD = 5, 50, 400, 2000
_HASTE = 3  # a trial's tolerance, over the final run's
_LEVEL, _CLEAR = 0.9, 2.0
_LEAST_COVERAGE = (0.82, 0.6)  # of one network: if it is to stand alone, and if mixing several will widen its intervals


def choose_temperature(
    network: Network,
    family: Family,
    rows: Rows,
    run: Callable[[list[Ints], Schedule], Trained],
    schedule: Schedule,
    rng: np.random.Generator,
    members: int,
) -> float:
    """The lowest that predicts clearly better than 1, no worse than the one above it, and with fair intervals."""
    n, chosen, losses = len(rows.y), _TEMPERATURES[0], list[Floats]()
    if n < _FEWEST_ROWS:
        return chosen
    needed = math.ceil(_FOLDS * _ENOUGH_HELD / n)
    folds = [fold[:_MOST_HELD] for fold in np.array_split(rng.permutation(n), _FOLDS)[:needed]]
    for temperature in _TEMPERATURES:
        trial = replace(schedule, temperature=temperature, tolerance=_HASTE * schedule.tolerance)
        params = run([np.delete(np.arange(n), fold) for fold in folds], trial).params
        trials = zip(unstacked(params), folds, strict=True)
        loss, covered = np.hstack([_held_out(network, family, own, rows, fold, rng) for own, fold in trials])
        if losses:
            too_narrow = covered.mean() < _LEAST_COVERAGE[members >= 3]
            if too_narrow or _gain(losses[0], loss) < 0 or _gain(losses[-1], loss) < -_CLEAR:
                break
            chosen = temperature if _gain(losses[0], loss) > _CLEAR else chosen
        losses.append(loss)
    return chosen


def _gain(before: Floats, after: Floats) -> float:
    """In standard errors."""
    return float(np.mean(before - after) * math.sqrt(len(after)) / (np.std(before - after) + 1e-12))


def _held_out(
    network: Network, family: Family, params: Params, rows: Rows, fold: Ints, rng: np.random.Generator
) -> Floats:
    """Each row's loss, and whether its interval covers it. The loss ignores sigma, which one member understates."""
    (X, y, subjects), found = (own[fold] for own in jax.device_get(rows)), np.ones((2, len(fold)))
    for part, eta, parameters in prediction.variational_draws(network, stacked([params]), X, subjects, 0):
        eta = eta if family.predictors else eta[..., 0]
        if family.has_sigma:
            found[0, part] = -family.log_likelihood(y[part], eta.mean(axis=0), {"sigma": 1})
            lower, upper = interval(family.draw(rng, eta, parameters), _LEVEL)
            found[1, part] = (lower < y[part]) & (y[part] < upper)
        else:
            found[0, part] = -prediction.log_density(family, y[part], eta, parameters)
    return found
