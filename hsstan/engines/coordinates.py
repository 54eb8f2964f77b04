"""The coordinates of ``stan/regression.stan``: chosen from the pilot fit, and mapped back to coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from hsstan.arrays import Floats
from hsstan.engines.pilot import Pilot, unshrunk_precision
from hsstan.engines.problem import Problem

_MOST_STIFF = 3
# A direction is worth its cost in every gradient when its precision passes 4, and stands clear of the rest.
_STIFF, _CLEAR = 4.0, 1.5


@dataclass(frozen=True)
class Coordinates:
    """The fields are the Stan program's data of the same names: see ``stan/functions/coordinates.stan``."""

    h: Floats
    score: Floats
    stiff: Floats
    stiff_fit: Floats
    theta_centre: Floats
    theta_root: Floats
    theta_slope: Floats

    def beta(self, z: Floats, precision: Floats) -> Floats:
        """Writing the coefficients from Stan would cost more than deriving them here. Rows are draws."""
        scale = (precision + self.h) ** -0.5
        centre, spread = scale * self.score, z.copy()
        for direction, fit in zip(self.stiff, self.stiff_fit, strict=True):
            d = scale * direction
            s2 = 1 + np.vecdot(d, d)
            spread += d * ((fit - np.vecdot(d, centre)) / s2 - np.vecdot(d, spread) / (np.sqrt(s2) + s2))[:, None]
        return scale * (centre + spread)

    def theta(self, u: Floats, beta: Floats) -> Floats:
        return self.theta_centre + u @ self.theta_root.T + beta @ self.theta_slope.T


def choose_coordinates(problem: Problem, pilot: Pilot) -> tuple[Coordinates, float]:
    """The coordinates, and the leapfrog steps that a transition is expected to take in them."""
    root_weights = np.sqrt(pilot.weights)[:, None]
    U, X = root_weights * problem.rows.U, root_weights * problem.rows.X
    # Regress the shrunk columns on the unshrunk ones, whose prior enters as extra rows.
    Q, R = np.linalg.qr(np.vstack([U, np.diag(np.sqrt(unshrunk_precision(problem)))]))
    theta_root = linalg.solve_triangular(R, np.eye(len(R)))
    explained = Q[: len(U)].T @ X
    X, theta_slope = np.vstack([X, np.zeros((len(R), X.shape[1]))]) - Q @ explained, -theta_root @ explained

    own = (X**2).sum(axis=0)
    scale = (pilot.precision + own) ** -0.5
    stiff, stiffness = _stiff_directions(X * scale)
    stiff /= scale
    rest = np.maximum(own - (stiff**2).sum(axis=0), pilot.cavity)
    # Between a column's precision given the others and with them integrated out, leaning to non-centred.
    h = 0.35 * np.sqrt(rest * pilot.cavity)
    # Only escaped coefficients are shifted to their means: a thousand small shifts would move the fit together.
    score = pilot.beta * (pilot.precision + h) * pilot.escaped**2
    centre = pilot.theta - theta_slope @ pilot.beta
    widest = ((pilot.precision + rest) / (pilot.precision + pilot.cavity)).max(initial=1)
    coordinates = Coordinates(h, score, stiff, stiff @ pilot.beta, centre, theta_root, theta_slope)
    # The steps go with the ratio of the widest posterior sd to the narrowest.
    return coordinates, float(5 * np.sqrt(widest * max(stiffness, 1)))


def _stiff_directions(B: Floats) -> tuple[Floats, float]:
    """The leading right singular vectors that stand out, times their singular values; and the next value squared."""
    size = min(B.shape)
    if size < 2:
        return np.empty((0, B.shape[1])), 1.0
    tall = B.shape[0] >= B.shape[1]
    leading = (max(size - _MOST_STIFF - 1, 0), size - 1)
    values, vectors = linalg.eigh(B.T @ B if tall else B @ B.T, subset_by_index=leading)
    values, vectors = values[::-1], vectors.T[::-1]
    count = int((values[:-1] > max(_STIFF, _CLEAR * values[-1])).sum())
    directions = vectors[:count] * np.sqrt(values[:count, None]) if tall else vectors[:count] @ B
    return directions, float(values[count])
