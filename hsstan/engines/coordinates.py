"""The coordinates of ``stan/regression.stan``: chosen from the pilot fit, and mapped back to coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from hsstan.arrays import Floats
from hsstan.engines.effects import EffectCoordinates, choose_effect_coordinates, integrate_effects
from hsstan.engines.pilot import Pilot, unshrunk_prior
from hsstan.engines.problem import Problem
from hsstan.engines.quadratic import with_zero_rows

_MOST_STIFF = 3
# A direction is worth its cost in every gradient when its precision passes 4, and stands clear of the rest.
_STIFF, _CLEAR = 4.0, 1.5


@dataclass(frozen=True)
class Coordinates:
    """The fields are the Stan program's data of the same names: see ``stan/functions/coordinates.stan``."""

    h: Floats
    score: Floats
    common: Floats  # a row for each linear predictor
    stiff: Floats
    stiff_fit: Floats
    theta_centre: Floats
    theta_root: Floats
    theta_slope: Floats
    groups: EffectCoordinates

    def data(self) -> dict[str, Any]:
        own = {name: values for name, values in vars(self).items() if name != "groups"}
        return own | {"common": self.common.ravel(), "n_stiff": len(self.stiff)} | self.groups.data()

    def beta(self, z: Floats, precision: Floats) -> Floats:
        """Writing the coefficients from Stan would cost more than deriving them here. Rows are draws."""
        scale = (precision + self.h) ** -0.5
        centre, spread = scale * self.score, z.copy()
        if len(self.common) > 1:
            shape = len(z), *self.common.shape
            d = scale.reshape(shape) * self.common
            s2 = 1 - (d * d).sum(axis=1, keepdims=True)
            for values, divisor in ((centre, s2), (spread, np.sqrt(s2) + s2)):
                values += (d * (d * values.reshape(shape)).sum(axis=1, keepdims=True) / divisor).reshape(len(z), -1)
        for direction, fit in zip(self.stiff, self.stiff_fit, strict=True):
            d = scale * direction
            s2 = 1 + np.vecdot(d, d)
            spread += d * ((fit - np.vecdot(d, centre)) / s2 - np.vecdot(d, spread) / (np.sqrt(s2) + s2))[:, None]
        return scale * (centre + spread)

    def theta(self, u: Floats, beta: Floats) -> Floats:
        return self.theta_centre + u @ self.theta_root.T + beta @ self.theta_slope.T


def choose_coordinates(problem: Problem, pilot: Pilot) -> tuple[Coordinates, float]:
    """The coordinates, and the leapfrog steps that a transition is expected to take in them."""
    k, K, Z = len(pilot.theta), problem.n_predictors, pilot.quadratic.Z
    # The prior on theta enters as extra rows.
    A = np.vstack([pilot.quadratic.A, np.eye(k, k + len(pilot.beta)) / np.sqrt(unshrunk_prior(problem)[1])[:, None]])
    theta, groups = pilot.theta.copy(), EffectCoordinates.empty(k, len(pilot.beta))
    if Z is not None:
        sets, intercepts = problem.effect_sets, np.arange(K) * problem.rows.U.shape[1]
        Z, precision = with_zero_rows(Z, k), pilot.spreads.precision(sets)
        marginal, means = integrate_effects(A, Z, intercepts, precision)
        theta[intercepts] += means @ pilot.effects
        groups = choose_effect_coordinates(sets, A, Z, intercepts, means, precision, theta, pilot.beta, pilot.effects)
        A = marginal
    # Regress the shrunk columns on the others.
    Q, R = np.linalg.qr(A[:, :k])
    theta_root = linalg.solve_triangular(R, np.eye(k))
    explained = Q.T @ A[:, k:]
    X, theta_slope = A[:, k:] - Q @ explained, -theta_root @ explained

    own = (X**2).sum(axis=0)
    scale = (pilot.precision + own) ** -0.5
    stiff, stiffness = _stiff_directions(X * scale)
    stiff /= scale
    cavity = pilot.cavity if K == 1 else _given_other_classes(pilot, own.reshape(K, -1))
    rest = np.maximum(own - (stiff**2).sum(axis=0), cavity)
    # Between a column's precision given the others and with them integrated out, leaning to non-centred.
    h = (0.35 * np.sqrt(rest * cavity) * K / max(K - 1, 1)).reshape(K, -1)
    common = h * np.sqrt((K > 1) * (1 - 1e-9) / h.sum(axis=0))
    # Only escaped coefficients are shifted to their means: a thousand small shifts would move the fit together.
    beta, precision, escaped = (x.reshape(K, -1) for x in (pilot.beta, pilot.precision, pilot.escaped))
    score = (beta * (precision + h) - common * (common * beta).sum(axis=0)) * escaped.max(axis=0) ** 2
    centre = theta - theta_slope @ pilot.beta
    widest = ((pilot.precision + rest) / (pilot.precision + cavity)).max(initial=1)
    coordinates = Coordinates(
        h.ravel(), score.ravel(), common, stiff, stiff @ pilot.beta, centre, theta_root, theta_slope, groups
    )
    # The steps go with the ratio of the widest posterior sd to the narrowest.
    return coordinates, float(5 * np.sqrt(widest * max(stiffness, 1)))


def _given_other_classes(pilot: Pilot, own: Floats) -> Floats:
    """The cavity precisions, had the other classes' coefficients of the same column been held fixed."""
    precision = pilot.precision.reshape(own.shape)
    shift_variance = 1 / ((1 - np.eye(len(own))) @ precision)
    return 1 / np.maximum(1 / pilot.cavity - shift_variance.ravel(), 1 / np.maximum(own.ravel(), pilot.cavity))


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
