"""A law as two tables, so that a sampler needs no code for any one prior."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import interpolate, special

from hsstan.arrays import Floats
from hsstan.priors.laws import NEGLIGIBLE, Law

IMPOSSIBLE = -1e100  # a log density of zero that compiled arithmetic can still subtract
SCORE_REACH = 8.5  # a standard normal draw passes this once in 1e17
_SCORES = np.linspace(-SCORE_REACH, SCORE_REACH, 16384)
_KNOTS = 16384


class Table(NamedTuple):
    """Linear interpolation in either table is good to four digits or more."""

    quantiles: Floats  # of the log scale, at evenly spaced normal scores
    log_density: Floats  # at centre + width * sinh(w), for w evenly spaced from -reach to reach
    centre: float
    width: float
    reach: float

    def at_score(self, score: Floats | float) -> Floats:
        """The log scale with the same rank as this standard normal value."""
        return np.asarray(np.interp(score, _SCORES, self.quantiles))

    def score_at(self, u: Floats) -> Floats:
        return np.interp(u, self.quantiles, _SCORES)

    def log_density_at(self, u: Floats) -> Floats:
        knots = np.linspace(-self.reach, self.reach, len(self.log_density))
        return np.interp(np.arcsinh((u - self.centre) / self.width), knots, self.log_density, IMPOSSIBLE, IMPOSSIBLE)

    def sd(self) -> float:
        return float(np.sqrt(np.cov(self.quantiles, aweights=np.exp(-0.5 * _SCORES**2), ddof=0)))


@functools.lru_cache(maxsize=32)
def tabulate(law: Law) -> Table:
    centre, width, reach = 0.0, 1.0, 30.0
    for _ in range(5):
        u = centre + width * np.sinh(np.linspace(-reach, reach, 301))
        values = law.log_density(u)
        peak, inside = values.argmax(), values > values.max() - NEGLIGIBLE
        # A normalised density is as narrow as it is tall, but a coarse grid may miss its top.
        centre, gap = float(u[peak]), float(np.gradient(u)[peak])
        width = min(gap if inside.sum() < 10 else float(np.exp(-max(values[peak], 0))), 1.0)
        reach = float(np.arcsinh(2 * np.abs(u[inside] - centre).max(initial=25) / width))
    u = centre + width * np.sinh(np.linspace(-reach, reach, _KNOTS))
    values = np.maximum(law.log_density(u), IMPOSSIBLE)
    return Table(_quantiles(u, values), values, centre, width, reach)


def _quantiles(u: Floats, log_density: Floats) -> Floats:
    """Each tail is summed from its own end, and each cell is integrated as an exponential."""
    peak = np.maximum(log_density[:-1], log_density[1:])
    masses = np.diff(u) * np.exp(peak) * special.exprel(-np.abs(np.diff(log_density)))
    masses /= masses.sum()
    below, above = masses.cumsum()[:-1], masses[::-1].cumsum()[-2::-1]
    scores = np.where(below < 0.5, special.ndtri(below), -special.ndtri(above))
    inside = np.abs(scores) < 2 * SCORE_REACH
    return interpolate.PchipInterpolator(scores[inside], u[1:-1][inside])(_SCORES)
