"""Leave-one-out for a Gaussian response, with the coefficients integrated out.

Given its prior sds the model is a ridge regression, whose leave-one-out residuals have a closed form. Importance
sampling is then left with the scales alone, which one row moves far less than it moves the coefficients.
"""

import math

import numpy as np
from scipy import linalg

from hsstan.arrays import Floats
from hsstan.families import Gaussian
from hsstan.machine import one_blas_thread
from hsstan.matrices import dense_columns
from hsstan.models.refit import reduced
from hsstan.results.record import Record
from hsstan.results.rows import rows_of, shifts
from hsstan.workflow.scores import Scores

_DRAWS = 2000
_PRODUCTS = 2e7  # multiplications a draw
_MOST_ROWS = 2000  # beyond this a refit costs less


def can_integrate(record: Record) -> bool:
    return isinstance(record.model.family, Gaussian) and len(record.y) <= _MOST_ROWS


def integrated_draws(rng: np.random.Generator, record: Record) -> tuple[Scores, Floats]:
    """Each draw's scores for each row given the others, and the log ratios that take it out."""
    record, n = record.thinned(_DRAWS), len(record.y)
    _, problem, units, columns = reduced(record.model, record)
    parameters, base, root = record.parameters, problem.base, np.sqrt(problem.weights)
    start = units.standardised(problem, {**parameters, "beta": parameters["beta"][:, columns]})
    # Group effects are held at their draws. So are the least variable coefficients, where all would cost too much.
    width = math.ceil(max(_PRODUCTS / n**2, math.sqrt(_PRODUCTS / n)))
    y = (record.y - shifts(record, rows_of(record))[..., 0] - units.y_centre) / units.y_scale
    intercepts = parameters["intercept"] + parameters["beta"][:, columns] @ units.columns.centre - units.y_centre
    # A Student-t is a normal with an unknown variance.
    squares = 3 * base.intercept_scale**2 + (intercepts / units.y_scale) ** 2
    intercept_sds = np.sqrt(squares / rng.chisquare(4, len(squares)))
    residuals, variances = np.empty((2, record.n_draws, n))
    with one_blas_thread():
        for draw, own in enumerate(np.broadcast_to(y, (record.n_draws, n))):
            _, slab, log_scales = problem.draw_log_scales(rng, start, draw)
            sd = np.full(len(columns), base.free_scale)
            sd[~problem.free] = np.exp(problem.prior.log_sd(log_scales, slab))
            chosen, held = np.sort(np.argsort(-sd)[:width]), start.beta[draw, 0].copy()
            held[chosen], scale = 0, root / start.scales["sigma"][draw]
            B = np.column_stack([dense_columns(problem.X, chosen) * sd[chosen], np.full(n, intercept_sds[draw])])
            residuals[draw], variances[draw] = _ridge_loo(B * scale[:, None], scale * (own - problem.X @ held))
    sigma, weights = parameters["sigma"][:, None], record.weights
    errors, spread = residuals * sigma / root, (variances - 1) / weights
    # A row of weight w is seen with the variance sigma^2 / w, and leaves a power of sigma.
    log_ratios = 0.5 * (residuals**2 / variances + np.log(variances)) + weights * np.log(sigma)
    log_density = -0.5 * ((errors / sigma) ** 2 / (1 + spread) + np.log(2 * np.pi * (1 + spread))) - np.log(sigma)
    return Scores(log_density, record.y - errors), log_ratios


def _ridge_loo(B: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The error and the variance of each row given the others, for ``y ~ normal(0, I + B B')``."""
    wide = len(B) <= B.shape[1]
    gram = B @ B.T if wide else B.T @ B
    gram[np.diag_indices_from(gram)] += 1 + 1e-14 * gram.diagonal()  # outweighs the rounding in the product
    inverse_root = linalg.lapack.dtrtri(np.linalg.cholesky(gram), lower=True)[0]
    if wide:
        precision, pull = (inverse_root**2).sum(axis=0), (inverse_root @ y) @ inverse_root
    else:
        whitened = inverse_root @ B.T
        precision, pull = (1 - (whitened**2).sum(axis=0)).clip(1e-14), y - (whitened @ y) @ whitened
    return pull / precision, 1 / precision
