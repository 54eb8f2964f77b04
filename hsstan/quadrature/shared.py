"""Grids over the two shared hyperparameters, which close in on a posterior of any width."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import interpolate, optimize, special

from hsstan.arrays import Floats
from hsstan.errors import SamplingError
from hsstan.quadrature.local import PHASES

LogDensity = Callable[[Floats], Floats]  # of points, each the logs of both hyperparameters

_NEGLIGIBLE = 18.0
_SEARCH_POINTS, _MOST_ROUNDS, _MOST_RIPPLE = 17, 100, 0.03


class Span(NamedTuple):
    """A search starts between ``low`` and ``high``, and may go ``beyond`` them. Equal ends fix the value."""

    low: float
    high: float
    beyond: float = 0.0
    points: tuple[int, int] = (17, 257)  # the fewest and the most in the last grid
    bend: float | None = None  # beyond this distance from zero, the steps grow in proportion to it

    @classmethod
    def at(cls, value: float) -> "Span":
        return cls(math.log(value), math.log(value))

    def axis(self, low: float, high: float, count: int) -> Floats:
        if self.bend is None or low == high:
            return np.linspace(low, high, count if low < high else 1)
        axis = self.bend * np.sinh(np.linspace(math.asinh(low / self.bend), math.asinh(high / self.bend), count))
        axis[[0, -1]] = low, high  # exactly, since they are compared with the limits
        return axis


@dataclass(frozen=True)
class Grid:
    axes: tuple[Floats, Floats]
    log_density: Floats

    @classmethod
    def of(cls, log_density: LogDensity, axes: Sequence[Floats]) -> "Grid":
        return cls((axes[0], axes[1]), log_density(_points(axes)).reshape(len(axes[0]), -1))

    @property
    def _log_masses(self) -> Floats:
        first, second = map(_trapezoid, self.axes)
        return self.log_density + np.log(np.outer(first, second))

    @property
    def weights(self) -> Floats:
        return special.softmax(self._log_masses)

    def support(self) -> tuple[Floats, Floats]:
        """The points that matter, and their weights."""
        weights = self.weights.ravel()
        return _points(self.axes)[weights > 1e-11], weights[weights > 1e-11] / weights[weights > 1e-11].sum()

    def log_integral(self) -> float:
        return float(special.logsumexp(self._log_masses))

    def describe(self, axis: int, level: float) -> list[float]:
        """The mean, the sd and the central interval of one hyperparameter."""
        logs = self.axes[axis]
        if len(logs) == 1:
            return [math.exp(logs[0]), 0.0, math.exp(logs[0]), math.exp(logs[0])]
        weights, fine = self.weights.sum(axis=1 - axis), np.linspace(logs[0], logs[-1], 4001)
        mean = weights @ np.exp(logs)
        curve = interpolate.Akima1DInterpolator(logs, np.log((weights + 1e-30) / _trapezoid(logs)), method="makima")
        density = np.exp(curve(fine))
        below = (density.cumsum() - density / 2) / density.sum()
        ends = np.exp(np.interp([(1 - level) / 2, (1 + level) / 2], below, fine))
        return [mean, math.sqrt(weights @ (np.exp(logs) - mean) ** 2), *ends]


def _trapezoid(axis: Floats) -> Floats:
    return np.convolve(np.diff(axis), [0.5, 0.5]) if len(axis) > 1 else np.ones(1)


def _points(axes: Sequence[Floats]) -> Floats:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)


def explore(log_density: LogDensity, spans: Sequence[Span]) -> Grid:
    """Move each window until the mass fills it, and then add points until they resolve it."""
    axes = [span.axis(span.low, span.high, max(_SEARCH_POINTS, span.points[0] // 2 + 1)) for span in spans]
    for _ in range(_MOST_ROUNDS):
        grid = Grid.of(log_density, axes)
        moved = [_reframed(grid, number, span) for number, span in enumerate(spans)]
        if all(new is old for new, old in zip(moved, axes, strict=True)):
            moved = [_resolved(grid, number, span) for number, span in enumerate(spans)]
        if all(new is old for new, old in zip(moved, axes, strict=True)):
            return grid
        axes = moved
    raise SamplingError("The search for the posterior of tau did not settle. Give tau= a number.")


def _reframed(grid: Grid, number: int, span: Span) -> Floats:
    axis, profile = grid.axes[number], grid.log_density.max(axis=1 - number)
    first, last = np.flatnonzero(profile >= profile.max() - _NEGLIGIBLE)[[0, -1]]
    growth = (axis[-1] - axis[0]) / 2
    low = axis[first - 1] if first > 0 else max(axis[0] - growth, span.low - span.beyond)
    high = axis[last + 1] if last < len(axis) - 1 else min(axis[-1] + growth, span.high + span.beyond)
    framed = low >= axis[0] and high <= axis[-1] and (high - low >= 1.2 * growth or growth < 1e-9)
    return axis if framed else span.axis(low, high, len(axis))


def _resolved(grid: Grid, number: int, span: Span) -> Floats:
    axis = grid.axes[number]
    ripple = np.abs(np.moveaxis(grid.weights, number, -1) @ PHASES[np.arange(len(axis)) % 3]).sum()
    enough = len(axis) == 1 or len(axis) >= span.points[1] or (len(axis) >= span.points[0] and ripple < _MOST_RIPPLE)
    return axis if enough else span.axis(axis[0], axis[-1], 2 * len(axis) - 1)


def maximise(log_density: LogDensity, spans: Sequence[Span], *, second: bool = True) -> Grid:
    """A grid of the best point alone. Unless the ``second`` axis is maximised too, it stays whole."""
    grid = explore(log_density, spans)
    best = np.unravel_index(grid.log_density.argmax(), grid.log_density.shape)
    free = [number for number in range(1 + second) if len(grid.axes[number]) > 1]
    if not free:
        return grid
    # Moves are counted in the grid's steps, which are about a posterior sd.
    start = np.array([grid.axes[number][best[number]] for number in free])
    steps = np.array([_trapezoid(grid.axes[number])[best[number]] for number in free])
    limits = (np.array([grid.axes[number][[0, -1]] for number in free]).T - start) / steps

    def moved(move: Floats) -> Grid:
        chosen = dict(zip(free, (start + steps * move)[:, None], strict=True))
        return Grid.of(log_density, [chosen.get(number, axis) for number, axis in enumerate(grid.axes)])

    def shortfall(move: Floats) -> float:
        return grid.log_density.max() - moved(move).log_integral()

    found = optimize.minimize(
        shortfall,
        np.zeros(len(free)),
        method="L-BFGS-B",
        jac="3-point",
        bounds=limits.T.tolist(),
        options={"ftol": 1e-11, "gtol": 1e-7},
    )
    return moved(found.x)
