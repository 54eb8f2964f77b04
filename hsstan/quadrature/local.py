"""Integrals over each row's own scale.

The trapezoid rule in the log scale converges geometrically. One grid serves every row and every point of the
hyperparameters, which makes the sums a product of two matrices. Integrands too sharp for it get grids of their own.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hsstan.arrays import Floats, Ints, blocks
from hsstan.priors import Prior
from hsstan.quadrature.hierarchies import Density, Hierarchy
from hsstan.quadrature.mixtures import Bins, Mixture
from hsstan.quadrature.observations import Observation

# A grid resolves a function that has nothing left at a period of three steps. The error is that ripple cubed, or less.
PHASES, MOST_RIPPLE = np.exp(2j * np.pi * np.arange(3) / 3), 0.005
_STEP, _SHARED_STEPS = 0.2, (0.2, 0.05)
_TAIL = 16.0  # above the data and the prior's mode, the integrand falls at least like e^-v
_NEGLIGIBLE = 25.0
_HALVINGS = range(3, 28)  # the first three may uncover a narrow second peak


class _Grid(NamedTuple):
    """Even above the knee. Below it the steps grow exponentially, since a shape of 1e-9 has a tail 1e10 long."""

    low: float
    knee: float
    high: float

    def ticks(self, step: float) -> Ints:
        return np.arange(math.floor(self.low / step), math.ceil(self.high / step) + 1)

    def at(self, ticks: Ints, step: float) -> tuple[Floats, Floats]:
        """The log scales, and the logs of their weights."""
        stretch = np.exp(self.knee - ticks * step)
        return ticks * step - stretch, np.log(step * (1 + stretch))


@dataclass(frozen=True)
class Integrator:
    """For rows given as ``x`` and the log ``s`` of their noise's scale. Log scales below ``floor`` count as that."""

    observation: Observation
    hierarchy: Hierarchy
    floor: float

    def log_likelihood(self, x: Floats, s: Floats, counts: Floats, points: Floats) -> Floats:
        """At each point, the sum over rows of their count times their log marginal."""
        total = np.zeros(len(points))
        for which, rule in self._rules(x, s, points):
            for part in blocks(len(x), max(3 * len(which), 400)):
                total[which] += counts[part] @ rule.integrate(x[part], s[part])
        return total

    def mixtures(self, x: Floats, s: Floats, points: Floats, weights: Floats) -> Iterator[tuple[slice, Mixture]]:
        """The posteriors of a block of rows at a time, averaged over the points with these weights."""
        rules = list(self._rules(x, s, points))
        for part in blocks(len(x), max(3 * len(points) // len(rules), 800)):
            if rules[0][1].density is None:
                yield part, Mixture(*(np.tile(own, (len(x[part]), 1)) for own in (points[:, 0], weights)))
                continue
            bins = Bins(len(x[part]), self.floor, max(rule.grid.high for _, rule in rules))
            for which, rule in rules:
                rule.integrate(x[part], s[part], (bins, weights[which]))
            yield part, bins.mixture()

    def _rules(self, x: Floats, s: Floats, points: Floats) -> Iterator[tuple[Ints, "_Rule"]]:
        """Each is for some points that have the same slab."""
        extent, slabs = self.hierarchy.extent(points), self.hierarchy.slabs(points)
        knee = min(self.floor - 2, extent.lowest_mode - 6)
        high = max((np.log1p(np.abs(x)) / self.observation.power + s).max(), extent.highest_mode) + _TAIL
        grid = _Grid(knee - math.log(max(knee - extent.least, 40)), knee, high)
        for slab in np.unique(slabs):
            which = np.flatnonzero(slabs == slab)
            for part in blocks(len(which), 500):
                yield which[part], _Rule(self, grid, slab, points[which[part]])


class _Rule:
    def __init__(self, integrator: Integrator, grid: _Grid, slab: float, points: Floats) -> None:
        self.observation, self.floor = integrator.observation, integrator.floor
        self.grid, self.slab, self.points = grid, slab, points
        self.density = integrator.hierarchy.log_density(points)
        self._shared: dict[float, tuple[Floats, Floats, Floats]] = {}

    def integrate(self, x: Floats, s: Floats, into: tuple[Bins, Floats] | None = None) -> Floats:
        """The log marginals by row and point. ``into`` takes the posteriors, with a weight for each point."""
        count, rows = len(self.points), np.arange(len(x))
        if self.density is None:
            return self.observation.log_marginal(x[:, None], self.points[:, 0] - s[:, None])
        result, wanted = np.empty((len(x), count)), np.ones((len(x), count), bool)
        for step in _SHARED_STEPS:
            log_scale, masses, log_peaks = self._masses(self.density, step)
            kernel = self.observation.log_marginal(x[rows, None], log_scale - s[rows, None])
            peaks = kernel.max(axis=1, keepdims=True)
            kernel = _exp(kernel - peaks)
            total, real, imaginary = np.hsplit(kernel @ masses, 3)
            solved = wanted & (total > 1e-120) & (real**2 + imaginary**2 < (MOST_RIPPLE * total) ** 2)
            result[rows] = np.where(wanted, np.log(total) + peaks + log_peaks, result[rows])
            if into:
                into[0].add(rows, kernel * ((solved * into[1] / total) @ masses[:, :count].T), log_scale)
            wanted &= ~solved
            rows, wanted = rows[wanted.any(axis=1)], wanted[wanted.any(axis=1)]
            if not len(rows):
                return result
        places, columns = np.nonzero(wanted)
        for part in blocks(len(places), 1000):
            row, column = rows[places[part]], columns[part]
            for pair, log_total, share, log_scale in self._refine(self.density, x[row], s[row], column):
                result[row[pair], column[pair]] = log_total
                if into:
                    entries = share * into[1][column[pair]], (row[pair], np.arange(len(pair)))
                    into[0].add(slice(None), sparse.csr_array(entries, (len(x), len(pair))), log_scale)
        return result

    def _masses(self, density: Density, step: float) -> tuple[Floats, Floats, Floats]:
        """The grid's log scales; the prior's masses at each point, plain and times the phases; and their log units."""
        if step not in self._shared:
            v, log_weights = self.grid.at(ticks := self.grid.ticks(step), step)
            logs = density(v[:, None], np.arange(len(self.points))) + log_weights[:, None]
            plain, phases = _exp(logs - logs.max(axis=0)), PHASES[ticks % 3, None]
            masses, lumped = np.hstack([plain, plain * phases.real, plain * phases.imag]), np.sum(v < self.floor)
            masses[lumped - 1] = masses[:lumped].sum(axis=0)
            self._shared[step] = self._bounded(v[lumped - 1 :]), masses[lumped - 1 :], logs.max(axis=0)
        return self._shared[step]

    def _bounded(self, v: Floats) -> Floats:
        return np.maximum(v if self.slab == math.inf else Prior.log_sd(v, self.slab), self.floor)

    def _refine(
        self, density: Density, x: Floats, s: Floats, column: Ints
    ) -> Iterator[tuple[Ints, Floats, Floats, Floats]]:
        """Halve each pair's step where it has mass or a peak, until it is resolved.

        Yields the nodes of finished pairs: their pair, its log integral, their share of that, and their log scale.
        """
        first = self.grid.ticks(_STEP)
        pair, ticks = np.repeat(np.arange(len(x)), len(first)), np.tile(first, len(x))
        for halvings in range(_HALVINGS.stop):
            v, log_weights = self.grid.at(ticks, _STEP / 2**halvings)
            log_scale = self._bounded(v)
            terms = self.observation.log_marginal(x[pair], log_scale - s[pair]) + density(v, column[pair]) + log_weights
            opens = np.diff(pair, prepend=-1) > 0
            starts, owner = np.flatnonzero(opens), opens.cumsum() - 1
            peak = np.maximum.reduceat(terms, starts)[owner]
            mass = _exp(terms - peak)
            total = np.add.reduceat(mass, starts)[owner]
            ripple = np.abs(np.add.reduceat(mass * PHASES[ticks % 3], starts))[owner] / total
            done = ((ripple < MOST_RIPPLE) & (halvings in _HALVINGS)) | (halvings == _HALVINGS[-1])
            if done.any():
                yield pair[done], (peak + np.log(total))[done], (mass / total)[done], log_scale[done]
            if done.all():
                return
            before, after = np.where(opens, -np.inf, np.roll(terms, 1)), np.roll(np.where(opens, -np.inf, terms), -1)
            live = ~done & ((terms > peak - _NEGLIGIBLE) | (terms == peak) | ((terms > before) & (terms > after)))
            pair, ticks = np.repeat(pair[live], 3), (2 * ticks[live, None] + np.arange(-1, 2)).ravel()
            fresh = (np.diff(pair, prepend=-1) > 0) | (ticks != np.roll(ticks, 1))
            pair, ticks = pair[fresh], ticks[fresh]


def _exp(logs: Floats) -> Floats:
    """Bounded below, since products that underflow are many times slower."""
    return np.exp(np.maximum(logs, -320))
