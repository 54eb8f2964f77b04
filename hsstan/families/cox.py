"""Proportional hazards with a smooth baseline of any shape."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import interpolate, special

from hsstan.arrays import Floats
from hsstan.families.base import Parameters, exponential
from hsstan.families.response import Response
from hsstan.families.survival import Survival

_MOST_KNOTS = 12
_FIRST_SD, _WALK_SD = 1.5, 1.5  # of the log slope: in the middle, and of its change from one end to the other
_NODES, _SHARES = np.polynomial.legendre.leggauss(4)
_TIED_SHARE, _TIED_EVENTS = 0.05, 5  # at one time
_LATE_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class Cox(Survival):
    """The log cumulative hazard is ``eta`` plus an increasing spline in log time (Royston and Parmar 2002).

    The spline's slope is linear between knots at quantiles of the event times, and constant beyond them, as a
    Weibull's is everywhere. Its values at the knots are the parameter ``baseline``, whose log is a random walk.
    The data say nothing of times past ``horizon``, the longest of theirs, so means and draws stop there.

    Where the times are ``tied``, as at visits, an event fell after the time before its own, which is y's last column.
    Each slope then holds from its knot to the next, so that the hazard between two visits has a parameter of its own.
    """

    name = "cox"

    # Read from the response.
    knots: Sequence[float] = field(default=(), repr=False)
    horizon: float = field(default=0.0, repr=False)
    tied: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "knots", tuple(map(float, self.knots)))

    @property
    def likelihood(self) -> str:
        return self.name + "_tied" * self.tied

    @property
    def axes(self) -> dict[str, tuple[str, Sequence[str]]]:
        return {"baseline": ("knot", [f"{knot:.10g}" for knot in self.knots])}

    def encode(self, response: Response) -> tuple[Self, Floats]:
        y = super().encode(response)[1]
        (times, codes), events = np.unique(y[:, 0], return_inverse=True), y[:, 1] * response.weights
        at_each = np.bincount(codes, events)
        if tied := bool(at_each.max() >= max(_TIED_SHARE * events.sum(), _TIED_EVENTS)):
            y = np.column_stack([y, np.minimum(np.append(0, times)[codes], y[:, 0] * (1 - 1e-6))])
        knots = times[:-1] if tied and len(times) <= _MOST_KNOTS + 1 else _knots(y, events, int(np.sum(at_each > 0)))
        return replace(self, knots=knots.tolist(), horizon=float(times[-1]), tied=tied), y

    def describe(self) -> str:
        ties = "; tied times, so each event fell after the time before" * self.tied
        return f"cox (proportional hazards; a spline baseline with {len(self.knots)} knots{ties})"

    def describe_priors(self) -> list[str]:
        return ["baseline log-normal random walk"]

    def baseline(self, log_time: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        splines, integrals = self._basis(log_time)
        return parameters["baseline"] @ integrals.T, parameters["baseline"] @ splines.T

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        if not self.tied:
            return super().log_likelihood(y, eta, parameters)
        earlier, own = self._cumulative(y, eta, parameters)
        return np.where(y[:, 1], np.log(1e-300 - np.expm1(earlier - own)) - earlier, -own)

    def derivatives(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        if not self.tied:
            return super().derivatives(y, eta, parameters)
        earlier, own = self._cumulative(y, eta, parameters)
        slope = 1 / special.exprel(own - earlier)
        bend = np.maximum(slope * (own - earlier + slope - 1), 0)
        return np.where(y[:, 1], slope - earlier, -own), np.where(y[:, 1], earlier + bend, own)

    def _cumulative(self, y: Floats, eta: Floats, parameters: Parameters) -> tuple[Floats, Floats]:
        """The cumulative hazard at the time before each row's own, and at its own."""
        earlier, own = (exponential(eta + self.baseline(logs, parameters)[0]) for logs in _log_bounds(y))
        return earlier * (y[:, 2] > 0), own

    def mean(self, eta: Floats, parameters: Parameters) -> Floats:
        """The restricted mean: the area under the survival curve, by Gauss-Legendre panels in log time."""
        inner = np.log([*self.knots, self.horizon])
        edges = np.union1d(np.append(inner, inner[0] - [0.5, 2, 5, 10]), np.arange(inner[0], inner[-1]))
        half = np.diff(edges)[:, None] / 2
        nodes = (edges[:-1, None] + half * (1 + _NODES)).ravel()
        logs, rate = self.baseline(nodes, parameters)[0], np.exp(eta.clip(-100, 100))
        area = np.full(eta.shape, np.exp(edges[0]))
        for node, width in enumerate((half * _SHARES).ravel() * np.exp(nodes)):
            area += width * np.exp(-rate * exponential(logs[..., node, None]))
        return area

    def draw(self, rng: np.random.Generator, eta: Floats, parameters: Parameters) -> Floats:
        """Between knots the log cumulative hazard is quadratic, so it inverts exactly."""
        knots, slopes, wanted = np.log(self.knots), parameters["baseline"], -rng.gumbel(eta)
        at_knots = self.baseline(knots, parameters)[0]
        bends = np.diff(slopes, append=slopes[..., -1:]) / np.append(np.diff(knots), 1) * (not self.tied)
        piece = (wanted[..., None] > at_knots[..., None, 1:]).sum(axis=-1)
        start, slope, bend = (np.take_along_axis(values, piece, -1) for values in (at_knots, slopes, bends))
        rise = wanted - start
        step = 2 * rise / (slope + np.sqrt(np.maximum(slope**2 + 2 * bend * np.maximum(rise, 0), 0)))
        return np.minimum(exponential(knots[piece] + step), self.horizon)

    def guess_extra(self, y: Floats, weights: Floats) -> tuple[Floats, float]:
        return np.zeros(len(self.knots)), 1.0

    def parameters(self, extra: Floats) -> dict[str, Floats]:
        return {"baseline": np.exp(extra @ self._walk.T)}

    def draw_extra(self, rng: np.random.Generator, draws: int) -> Floats:
        return rng.standard_normal((draws, len(self.knots)))

    def stan_columns(self, y: Floats) -> Floats:
        if self.tied:
            return np.column_stack([y[:, 1], y[:, 2] > 0, *(self._basis(logs)[1] for logs in _log_bounds(y))])
        return np.column_stack([y[:, 1], *self._basis(np.log(y[:, 0]))])

    def stan_constants(self, y: Floats, weights: Floats) -> Floats:
        return self._walk

    @cached_property
    def _walk(self) -> Floats:
        """Takes standard normal steps to the log slopes."""
        count = len(self.knots)
        sums = np.tri(count, count - 1, -1) * _WALK_SD / np.sqrt(max(count - 1, 1))
        return np.column_stack([np.full(count, _FIRST_SD), sums - sums[count // 2]])

    @cached_property
    def _splines(self) -> tuple[interpolate.BSpline, interpolate.BSpline]:
        # A flat piece at each end makes the extrapolation constant.
        knots, rows = np.log(self.knots), np.eye(len(self.knots))
        padded = np.concatenate([knots[:1] - 1, knots, knots[-1:] + 1])
        if self.tied:
            splines = interpolate.BSpline(padded, np.vstack([rows[0], rows]), 0)
        else:
            splines = interpolate.make_interp_spline(padded, np.vstack([rows[0], rows, rows[-1]]), k=1)
        return splines, splines.antiderivative()

    def _basis(self, log_time: Floats) -> tuple[Floats, Floats]:
        """The B-splines, and their integrals from the middle knot."""
        splines, integrals = self._splines
        return splines(log_time), integrals(log_time) - integrals(np.log(self.knots[len(self.knots) // 2]))


def _knots(y: Floats, events: Floats, distinct: int) -> Floats:
    # Exact times with a knot each would let the hazard spike at every one of them.
    count = min(round(events.sum() ** (1 / 3)) + 1, _MOST_KNOTS, (distinct + 1) // 2)
    # Closer together at the ends, where the quantiles lie far apart in log time.
    shares = 0.5 - 0.49 * np.cos(np.linspace(0, np.pi, count)) if count > 1 else [0.5]
    knots = np.quantile(y[:, 0], shares, weights=events, method="inverted_cdf")
    # Where many are followed long after the last events, the hazard must be free to fall.
    late = y[:, 0] > 1.5 * knots[-1]
    return np.union1d(knots, [1.25 * knots[-1]] if late.mean() > _LATE_SHARE else [])


def _log_bounds(y: Floats) -> Floats:
    """Of the time before each row's own, and of its own. The first time has none before it, and stands for both."""
    return np.log([np.where(y[:, 2] > 0, y[:, 2], y[:, 0]), y[:, 0]])
