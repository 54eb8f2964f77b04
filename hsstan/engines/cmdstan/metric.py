"""The metric of NUTS, from one short window of warm-up."""

from collections.abc import Callable

import numpy as np

from hsstan.arrays import Floats

# CmdStan's dense metric adds a microsecond to a step for every 2,000 entries. It may add 30%, since it saves more.
_AFFORDABLE_ENTRIES, _STEP_OVERHEAD, _MOST_DENSE = 600, 4, 400
_RIDGE = 0.1  # leaves alone the directions that so few draws did not explore


def dense_pays(size: int, gradient_cost: float) -> bool:
    return size <= _MOST_DENSE and size**2 <= _AFFORDABLE_ENTRIES * (gradient_cost + _STEP_OVERHEAD)


def credible(log_ratios: Floats) -> Floats:
    """So few draws give noisy variances: keep the guess, except where they clearly contradict it."""
    return np.exp(log_ratios**3 / (log_ratios**2 + 0.25))


def with_correlations(variances: Floats, positions: Floats, gradients: Floats) -> Floats:
    """A covariance with these variances, and the correlations that the draws and their gradients agree on.

    A normal's gradients have its precision as their covariance. In the geometric mean of the two estimates,
    the chance correlations of a few draws cancel, as in nutpie's low-rank metric.
    """
    unit = ((positions.var(axis=0) + 1e-100) / (gradients.var(axis=0) + 1e-100)) ** 0.25
    ridge = _RIDGE * np.eye(len(unit))
    spread, precision = np.cov((positions / unit).T) + ridge, np.cov((gradients * unit).T) + ridge
    root, inverse_root = _of_eigenvalues(np.sqrt, precision), _of_eigenvalues(lambda x: x**-0.5, precision)
    mean = inverse_root @ _of_eigenvalues(np.sqrt, root @ spread @ root) @ inverse_root
    covariance = _of_eigenvalues(lambda values: credible(np.log(values)), mean)
    scale = np.sqrt(variances / np.diag(covariance))
    return (covariance + covariance.T) / 2 * np.outer(scale, scale)


def _of_eigenvalues(function: Callable[[Floats], Floats], symmetric: Floats) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * function(values.clip(1e-8)) @ vectors.T
