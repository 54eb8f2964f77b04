"""Expectation propagation at fixed hyperparameters."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hsstan.arrays import Bools, Floats, Ints
from hsstan.engines.multitask.sharing import Correlation, Scales, Tilted
from hsstan.engines.multitask.task import Cavities, Task
from hsstan.progress import Advance

_DAMPING = (0.5, 0.7)  # the share of each update that is taken: by the coefficients' sites, and by the latent ones
MOST_ITERATIONS = 400
_LEAST_PRECISION = 0.01  # of a coefficient's site, over its cavity's. The prior is not log-concave.
_FIRMNESS = (0.25, 8.0)  # at first, and at most
_WINDOW, _STILL, _PATIENCE, _LEAST_DAMPING = 10, 0.002, 100, (0.25, 0.05)


class Step(NamedTuple):
    cavities: Cavities
    tilted: Tilted
    mean: Floats
    sd: Floats
    excess: Floats  # of the tilted variances over the approximation's, where a site's precision is at its floor
    log_evidence: float
    mismatch: Floats  # by task: the most that a tilted mean differs from the approximation's, in sds


class Propagation:
    """The sites of every task. A free column's site is its normal prior, and never moves."""

    def __init__(
        self, tasks: Sequence[Task], free: Bools, free_scale: float, sharing: Correlation | Scales, tau: float
    ) -> None:
        self.tasks, self.sharing, self.shrunk = tasks, sharing, ~free
        # From a higher sigma, a task with few rows can settle on calling everything noise.
        self.tau, self.sigma = tau, np.full(len(tasks), 0.4)
        self.precision = np.tile(np.where(free, free_scale**-2, 2.0 * len(free)), (len(tasks), 1))
        self.shift = np.zeros_like(self.precision)  # a site's precision times its mean
        # A site's variance is at most the coefficient's mean square over this. Wide ones let twins take turns.
        self.firmness = np.full(len(tasks), _FIRMNESS[0])
        self.damping = np.tile(_DAMPING, (len(tasks), 1))

    @property
    def strained(self) -> Bools:
        """Tasks whose sites are so firm that, if they are still, it is far from a fixed point of EP."""
        return self.firmness > 2

    def branch(self, chosen: Ints, P: Floats) -> Self:
        """A copy for some of the tasks, under this correlation."""
        other = copy.copy(self)
        other.tasks, other.sharing = [self.tasks[k] for k in chosen], Correlation.of(len(chosen), P)
        for name in ("sigma", "precision", "shift", "firmness", "damping"):
            setattr(other, name, getattr(self, name)[chosen])
        return other

    def step(self, chosen: Ints | None = None, *, update: bool = True) -> Step:
        """Update the sites of the chosen tasks. What is returned holds for the sites as they were."""
        chosen = np.arange(len(self.tasks)) if chosen is None else chosen
        own, latent = (update * self.damping[chosen]).T.copy()
        precision, shift, shrunk = self.precision[chosen], self.shift[chosen], self.shrunk
        sites = zip(chosen, shift / precision, 1 / precision, strict=True)
        found = [self.tasks[k].cavities(mean, variance, self.sigma[k]) for k, mean, variance in sites]
        cavity = Cavities(*map(np.array, zip(*found, strict=True)))
        tilted = self.sharing.tilt(chosen, cavity.pairs(shrunk), self.tau, latent)
        variance = 1 / (precision + 1 / cavity.variance)
        approximate = variance * (shift + cavity.mean / cavity.variance)
        mean = approximate.copy()
        mean[:, shrunk], variance[:, shrunk] = np.moveaxis(tilted.moments, 2, 0)
        matched = np.maximum(1 / variance - 1 / cavity.variance, _LEAST_PRECISION / cavity.variance)
        matched = np.maximum(matched, self.firmness[chosen, None] / (mean**2 + variance))
        share = own[:, None] * shrunk
        self.precision[chosen] += share * (matched - precision)
        self.shift[chosen] += share * (matched * mean + (mean - cavity.mean) / cavity.variance - shift)
        spread = cavity.variance + 1 / precision
        overlap = -(np.log(2 * math.pi * spread) + (cavity.mean - shift / precision) ** 2 / spread) / 2
        log_evidence = cavity.log_mass.sum() + tilted.log_mass - overlap[:, shrunk].sum()
        sd, excess = np.sqrt(variance), variance - 1 / (matched + 1 / cavity.variance)
        mismatch = (np.abs(mean - approximate) / sd).max(axis=1)
        return Step(cavity, tilted, approximate, sd, excess, log_evidence, mismatch)

    def steady(self, cycling: Ints) -> None:
        """Under a correlation it is mostly the latent sites that cycle, so damping is tried first."""
        correlated = isinstance(self.sharing, Correlation) and self.sharing.P.size > 0
        firmer = cycling[self.damping[cycling, 1] <= _LEAST_DAMPING[1]] if correlated else cycling
        self.firmness[firmer] = np.minimum(2 * self.firmness[firmer], _FIRMNESS[1])
        self.damping[cycling] = np.maximum(self.damping[cycling] / 2, _LEAST_DAMPING)

    def settle(self, tolerance: float, advance: Advance) -> Floats:
        """Iterate each task until it is still. Returns how far its means moved in its last iterations, in sds.

        A task that stalls gets more damping and firmer sites. In time it is left if it keeps within the tolerance.
        """
        count = len(self.tasks)
        movement, chosen = np.full(count, np.inf), np.arange(count)
        for done in range(_WINDOW, MOST_ITERATIONS + 1, _WINDOW):
            first = self.step(chosen)
            moved = first.mismatch
            for _ in range(_WINDOW - 1):
                step = self.step(chosen)
                moved = np.max([moved, step.mismatch, (np.abs(step.mean - first.mean) / step.sd).max(axis=1)], axis=0)
            stalled = chosen[moved > 0.8 * movement[chosen]]
            movement[chosen] = moved
            self.steady(stalled[movement[stalled] > tolerance])
            moving = moved > (_STILL if done < _PATIENCE else tolerance)
            advance(_WINDOW)
            if not moving.any():
                break
            chosen = chosen if self.sharing.ties_tasks else chosen[moving]
        return movement
