"""The exact posterior of coefficients under a horseshoe, given their normal cavities."""

import math
from typing import NamedTuple, Self

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import entry, leaf

_BELOW, _ABOVE, _REACH = 6.0, 7.5, 40.0  # in log lambda


class Grid(NamedTuple):
    """For the trapezoid rule over log lambda, where lambda is half-Cauchy(1)."""

    step: float
    square: Floats  # lambda^2
    log_prior: Floats
    weights: Floats  # room to work in

    @classmethod
    def of(cls, sharers: int) -> Self:
        step = min(0.4, 0.8 / math.sqrt(sharers))  # the posterior's sd is 0.7 / sqrt(sharers) or more
        z = np.arange(-_REACH, _REACH, step)
        return cls(step, np.exp(2 * z), math.log(2 * step / math.pi) - np.logaddexp(z, -z), np.empty_like(z))


@leaf
def _position(grid: Grid, z: float) -> int:
    """On the grid whatever z is, even NaN."""
    return int(min((z + _REACH) / grid.step, len(grid.square) - 1)) if z > -_REACH else 0


@leaf
def tilt(grid: Grid, cavity: Floats, scale_squared: float, moments: Floats) -> tuple[float, float]:
    """``cavity`` has a mean and a variance for each coefficient that shares the local scale, and ``moments`` gets them.

    Returns the log of the mass, and E[2 / (1 + lambda^2)]: 1 under the prior, and near 0 for a clear signal.
    """
    least, most, weights = scale_squared, scale_squared, grid.weights
    for k in range(len(cavity)):
        least, most = min(least, cavity[k, 1]), max(most, cavity[k, 1] + cavity[k, 0] ** 2)
    first = _position(grid, math.log(least / scale_squared) / 2 - _BELOW)
    last = _position(grid, math.log(most / scale_squared) / 2 + _ABOVE) + 1
    peak = -np.inf
    for i in range(first, last):
        weights[i] = grid.log_prior[i]
        for k in range(len(cavity)):
            total = cavity[k, 1] + scale_squared * grid.square[i]
            weights[i] -= (cavity[k, 0] ** 2 / total + math.log(total)) / 2
        peak = max(peak, weights[i])
    for i in range(first, last):
        weights[i] = math.exp(weights[i] - peak)
    weights[first] /= -math.expm1(-grid.step)  # below the grid the likelihood is flat, so the tail is geometric
    mass = smallness = 0.0
    for i in range(first, last):
        mass += weights[i]
        smallness += 2 * weights[i] / (1 + grid.square[i])
    for k in range(len(cavity)):
        kept = both = 0.0
        for i in range(first, last):
            share = 1 / (cavity[k, 1] + scale_squared * grid.square[i])
            own = weights[i] * scale_squared * grid.square[i] * share / mass
            kept, both = kept + own, both + own * cavity[k, 1] * share
        # With kappa + kept = 1, Var(kept) = E kept E kappa - E[kept kappa].
        moments[k, 0] = cavity[k, 0] * kept
        moments[k, 1] = cavity[k, 1] * kept + cavity[k, 0] ** 2 * max(kept * (1 - kept) - both, 0.0)
    return peak + math.log(mass) - len(cavity) * math.log(2 * math.pi) / 2, smallness / mass


@entry
def tilt_each(grid: Grid, cavities: Floats, scale_squared: Floats, moments: Floats, found: Floats) -> None:
    """The first axis of each array has the local scales. ``found`` gets the two values of :func:`tilt`."""
    for j in range(len(cavities)):
        found[j, 0], found[j, 1] = tilt(grid, cavities[j], scale_squared[j], moments[j])
