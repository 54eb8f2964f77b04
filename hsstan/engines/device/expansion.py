"""Where the chains start, and the surrogate likelihood. A poor choice of either costs time and never accuracy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import linalg, optimize

from hsstan.arrays import Floats
from hsstan.engines.device.normal import Quadratic
from hsstan.engines.device.rows import Rows
from hsstan.engines.problem import Problem

_RIDGE = 2.5**-2  # keeps the mode finite where the classes are separated
_STALE = 0.05  # the change in the rows' curvatures at which their cross-products are worth taking again

_times, _transposed_times, _cross_products = map(jax.jit, (Rows.times, Rows.transposed_times, Rows.cross_products))


class Expansion:
    """Holds the rows on the device, and expands their likelihood about one point after another."""

    def __init__(self, problem: Problem, device: Any) -> None:
        self.rows, self._problem = Rows.of(problem.X, device), problem  # type: ignore[arg-type]
        self.gram = np.asarray(_cross_products(self.rows, jnp.ones(len(problem.y))))
        self._curvatures, self._hessian = np.ones(len(problem.y)), self.gram

    def mode(self) -> Floats:
        """Under a weak ridge prior. Whitened columns leave L-BFGS only the few directions that the response sets."""
        problem, root = self._problem, _ridge_root(self.gram)

        def loss(white: Floats) -> tuple[float, Floats]:
            theta = linalg.solve_triangular(root, white)
            eta, _, gradient = self._slopes(theta)
            value = 0.5 * _RIDGE * theta @ theta - problem.family.log_likelihood(problem.y, eta, {}).sum()
            return value, linalg.solve_triangular(root, _RIDGE * theta - gradient, trans="T")

        options: Any = {"maxfun": 60, "gtol": 0.01, "ftol": 1e-8}
        found = optimize.minimize(loss, np.zeros(len(root)), jac=True, method="L-BFGS-B", options=options)
        return linalg.solve_triangular(root, found.x)

    def about(self, theta: Floats) -> Quadratic:
        eta, slopes, gradient = self._slopes(theta)
        curvatures = np.clip(slopes * (slopes + eta), 1e-12, 1)
        if np.abs(curvatures - self._curvatures).sum() > _STALE * curvatures.sum():
            self._curvatures = curvatures
            self._hessian = np.asarray(_cross_products(self.rows, curvatures.astype(self.rows.head.dtype)))
        return Quadratic.about(theta, gradient, self._hessian)

    def _slopes(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """The linear predictor, and the log likelihood's derivatives in that and in ``theta``."""
        problem = self._problem
        eta = np.asarray(_times(self.rows, theta), float) + problem.intercept_location
        slopes = problem.family.derivatives(problem.y, eta, {})[0]
        return eta, slopes, np.asarray(_transposed_times(self.rows, slopes))


def _ridge_root(precision: Floats) -> Floats:
    return linalg.cholesky(precision + np.diag(_RIDGE + 1e-10 * precision.diagonal()))


def spread(likelihood: Quadratic) -> Floats:
    """A root of the covariance under the ridge prior."""
    precision = np.asarray(likelihood.precision)
    return linalg.solve_triangular(_ridge_root(precision), np.eye(len(precision)))
