"""The rows' means, given a grid over what they share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special
from scipy.optimize import elementwise

from hsstan.arrays import Floats, Ints, blocks
from hsstan.quadrature.lattice import Lattice, evaluate
from hsstan.quadrature.local import Integrator
from hsstan.quadrature.shared import Grid, LogDensity

_MOMENT_TOLERANCE = 2e-6  # of interpolation between rows, in the logs of the moments
_QUANTILE_TOLERANCE = 2e-4  # and in noise sds
_DRAW_STEPS = (0.025, 0.04)  # a row draws its scale as one of the nodes around it does


class Moments(NamedTuple):
    mean: Floats
    sd: Floats
    shrinkage: Floats


class _Posteriors(NamedTuple):
    """Of a block of rows: each mixes ``1 - kappa`` over its columns."""

    x: Floats
    kept: Floats
    shrinkage: Floats
    weight: Floats

    def average(self, values: Floats) -> Floats:
        return np.einsum("rc,rc->r", self.weight, values)[:, None]


@dataclass(frozen=True)
class Rows:
    """``x`` is each observation, and ``s`` the log of its noise's scale over the typical one."""

    integrator: Integrator
    x: Floats
    s: Floats

    def take(self, rows: Ints | slice) -> Self:
        return replace(self, x=self.x[rows], s=self.s[rows])

    def log_likelihood(self) -> LogDensity:
        """Up to the observation's constant."""
        lattice = Lattice(np.abs(self.x), self.s, self.integrator.observation.discrete)
        x, s, counts = lattice.x, lattice.s, lattice.counts()
        return lambda points: self.integrator.log_likelihood(x, s, counts, points)

    def moments(self, grid: Grid) -> Moments:
        """In the units of ``x``, as everything here is."""

        def logs(own: _Posteriors) -> Floats:
            return np.log(np.hstack([own.average(own.kept) / own.average(own.shrinkage), self._sd(own)]))

        log_odds, log_sd = self._evaluate(grid, logs, _MOMENT_TOLERANCE).T
        mean = special.expit(log_odds) * self.integrator.observation.unshrunk(self.x)
        return Moments(mean, np.exp(log_sd), special.expit(-log_odds))

    def interval(self, grid: Grid, level: float) -> Floats:
        """The columns (lower, upper)."""
        tails, discrete = np.array([(1 - level) / 2, (1 + level) / 2]), self.integrator.observation.discrete

        def smooth_ends(own: _Posteriors) -> Floats:
            """The logs for a count. Otherwise the distances from ``x``, and the probability of a negative mean."""
            ends = np.column_stack([self._quantile(own, tail) for tail in tails])
            if discrete:
                return np.log(np.maximum(ends, 1e-300))
            return np.hstack([ends - own.x, own.average(self.integrator.observation.cdf(0 * own.x, own.x, own.kept))])

        values = self._evaluate(grid, smooth_ends, _QUANTILE_TOLERANCE)
        if discrete:
            return np.exp(values)
        # An end inside the spike at zero can be smaller than the tolerance, and its sign still matters.
        ends = np.copysign(values[:, :2] + np.abs(self.x)[:, None], tails - values[:, 2:])
        return np.where(self.x[:, None] < 0, -ends[:, ::-1], ends)

    def draws(self, grid: Grid, count: int, rng: np.random.Generator) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Independent draws, a few at a time and out of order: their numbers, their point, and the means."""
        observation, (points, weights) = self.integrator.observation, grid.support()
        lattice = Lattice(np.abs(self.x), self.s, observation.discrete, _DRAW_STEPS, order=2)
        chosen, precision = rng.choice(len(points), count, p=weights), np.exp(-2 * self.s)
        for point in np.unique(chosen):
            ladder, variances = self._ladder(lattice, points[[point]])
            numbers = np.flatnonzero(chosen == point)
            for part in blocks(len(numbers), len(self.x)):
                nodes = lattice.draw_nodes(rng, len(numbers[part]))
                odds = variances[_search(ladder, nodes + rng.random(nodes.shape))] * precision
                yield numbers[part], points[point], observation.draw(rng, self.x, odds / (1 + odds))

    def _ladder(self, lattice: Lattice, point: Floats) -> tuple[Floats, Floats]:
        """The nodes' cdfs of the squared scale, each raised by its number so that one search serves them all."""
        rungs, variances = [], []
        for part, (log_scale, weight) in self.integrator.mixtures(lattice.x, lattice.s, point, np.ones(1)):
            used = weight > 1e-10
            below = (weight * used).cumsum(axis=1)
            rungs.append((below / below[:, -1:] + np.arange(part.start, part.stop)[:, None])[used])
            variances.append(np.exp(2 * log_scale[used]))
        return np.concatenate(rungs), np.concatenate(variances)

    def _evaluate(self, grid: Grid, summarise: Callable[[_Posteriors], Floats], tolerance: float) -> Floats:
        def at_nodes(x: Floats, s: Floats) -> Floats:
            found = []
            for part, (log_scale, weight) in self.integrator.mixtures(x, s, *grid.support()):
                odds = np.exp(2 * (log_scale - s[part, None]))
                found.append(summarise(_Posteriors(x[part, None], odds / (1 + odds), 1 / (1 + odds), weight)))
            return np.vstack(found)

        return evaluate(at_nodes, np.abs(self.x), self.s, self.integrator.observation.discrete, tolerance)

    def _sd(self, own: _Posteriors) -> Floats:
        observation = self.integrator.observation
        spread = own.average((own.shrinkage - own.average(own.shrinkage)) ** 2)
        return np.sqrt(own.average(observation.variance(own.x, own.kept)) + observation.unshrunk(own.x) ** 2 * spread)

    def _quantile(self, own: _Posteriors, probability: float) -> Floats:
        observation = self.integrator.observation
        used = own.weight.max(axis=0) > 1e-7 * min(probability, 1 - probability)
        kept, weight = own.kept[:, used], own.weight[:, used]
        tiny = np.exp(-observation.power * observation.depth - 5)
        mean, sd = (own.average(own.kept) * observation.unshrunk(own.x))[:, 0], self._sd(own)[:, 0]

        def excess(stretched: Floats, rows: Ints) -> Floats:
            by_scale = observation.cdf(tiny * np.sinh(stretched)[:, None], own.x[rows], kept[rows])
            below = np.einsum("rc,rc->r", weight[rows], by_scale).clip(1e-15, 1 - 1e-15)
            return special.logit(below) - special.logit(probability)

        # Chebyshev's inequality brackets it. A logarithmic axis finds ends inside the spike as fast as others.
        low, high = mean - sd / np.sqrt(probability), mean + sd / np.sqrt(1 - probability)
        bracket = np.arcsinh((low.clip(0) if observation.discrete else low) / tiny), np.arcsinh(high / tiny)
        root = elementwise.find_root(excess, bracket, args=(np.arange(len(mean)),), tolerances={"fatol": 1e-6})
        return tiny * np.sinh(root.x)


def _search(ladder: Floats, values: Floats) -> Ints:
    """In order, since searches at random places miss the CPU's cache."""
    order, places = values.argsort(axis=None), np.empty(values.size, np.intp)
    places[order] = ladder.searchsorted(values.ravel()[order])
    return places.reshape(values.shape)
