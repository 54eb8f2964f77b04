"""Exact draws of Gaussian regression coefficients, given their prior precisions."""

import numpy as np
from scipy import linalg

from hsstan.arrays import Floats


def draw_coefficients(rng: np.random.Generator, X: Floats, y: Floats, precision: Floats, sigma: Floats) -> Floats:
    """One draw for each row of ``precision`` and entry of ``sigma``.

    Each solves the ridge equations for perturbed data (Bhattacharya, Chakraborty and Mallick 2016),
    in whichever of the two dimensions is smaller.
    """
    n, p = X.shape
    beta = rng.standard_normal(precision.shape) / np.sqrt(precision)
    residuals = y - beta @ X.T - sigma[:, None] * rng.standard_normal((len(sigma), n))
    gram = X.T @ X if p <= n else None
    for draw, residual in enumerate(residuals):
        if gram is not None:
            beta[draw] += _solve(gram, sigma[draw] ** 2 * precision[draw], residual @ X)
        else:
            root = X / np.sqrt(precision[draw])
            beta[draw] += _solve(root @ root.T, sigma[draw] ** 2, residual) @ X / precision[draw]
    return beta


def _solve(gram: Floats, ridge: Floats, b: Floats) -> Floats:
    matrix = gram.copy()
    matrix.flat[:: len(matrix) + 1] += ridge
    # Stan factored the same matrix, but its draws are rounded on the way here; LU needs no definiteness.
    return linalg.lu_solve(linalg.lu_factor(matrix, check_finite=False), b, check_finite=False)
