"""A quick Gaussian approximation of the posterior, from which the samplers take their coordinates.

It is expectation propagation under a regularized horseshoe, whatever the real prior is.
Nothing here changes the posterior that is sampled.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from hsstan.arrays import Bools, Floats, blocks
from hsstan.engines.problem import Problem
from hsstan.priors.base import Slab

_SWEEPS = 16
_GRID = 40
_SMALLEST_WEIGHT = 1e-4  # keeps the working response of a far-out row finite


@dataclass(frozen=True)
class Pilot:
    theta: Floats  # means of the intercept and the free terms
    beta: Floats  # means of the shrunk terms
    precision: Floats  # typical prior precisions of the shrunk terms
    cavity: Floats  # the data's precision for each, with the others integrated out
    weights: Floats  # each row's Fisher weight
    tau: float
    slab: float
    sigma: float

    @property
    def escaped(self) -> Floats:
        """One less each shrinkage weight."""
        return self.cavity / (self.cavity + self.precision)

    @property
    def certain(self) -> Bools:
        """The effects that are five standard errors from zero."""
        return self.beta**2 * self.cavity > 25


def unshrunk_precision(problem: Problem) -> Floats:
    """Prior precisions of the intercept (as if its prior were normal) and the free terms."""
    return np.append(problem.base.intercept_scale, np.full(problem.free.sum(), problem.base.free_scale)) ** -2.0


def fit_pilot(problem: Problem) -> Pilot:
    rows, family = problem.rows, problem.family
    A, k, p = np.column_stack([rows.U, rows.X]), rows.U.shape[1], rows.X.shape[1]
    slab_prior = problem.prior.slab or Slab(2.0, 4.0)
    ridge, sigma = _best_ridge(problem)
    variance = np.append(1 / unshrunk_precision(problem), np.full(p, ridge))
    tau, slab = ridge**0.5, max(ridge**0.5, slab_prior.scale)
    mean = np.append(problem.intercept_location, np.zeros(k - 1 + p))
    for _ in range(_SWEEPS):
        eta = rows.offset + A @ mean
        weights = np.maximum(family.fisher_weight(eta, sigma), _SMALLEST_WEIGHT * (not family.has_sigma))
        working = eta - rows.offset + family.score(rows.y, eta, sigma) / weights
        newton, kappa = _ridge(A, working, weights, variance)
        mean = _ascend(problem, A, mean, newton, variance, sigma)
        cavity, pull = ((1 - kappa) / (kappa * variance))[k:], (mean / (kappa * variance))[k:]
        if p:
            tau, matched, slab = _update_scales(cavity, pull, problem.global_scale * sigma, tau, slab, slab_prior)
            variance[k:] = np.sqrt(variance[k:] * matched)
        if family.has_sigma:
            # The generalised cross-validation error. The usual RSS / (n - df) sinks to zero on wide data.
            n, residual = problem.observations, rows.y - rows.offset - A @ mean
            sigma = max(float(np.linalg.norm(residual) * np.sqrt(n) / max(n - (1 - kappa).sum(), 1e-6)), 1e-12)
    return Pilot(mean[:k], mean[k:], 1 / variance[k:], cavity, weights, tau, slab, sigma)


def _best_ridge(problem: Problem) -> tuple[float, float]:
    """The prior variance and sigma to start from: for Gaussian data, the ridge with the highest evidence.

    Spectra can hide their signal in directions of tiny variance, which only huge coefficients of opposite sign
    reach. A search that starts from small coefficients never finds that mode.
    """
    rows, n = problem.rows, problem.observations
    p, squares = rows.X.shape[1], float((rows.X**2).sum())
    if not (problem.family.has_sigma and p):
        return n / squares if p else 1.0, 1.0
    basis = np.linalg.qr(rows.U)[0]
    X, y = rows.X * np.sqrt(p / squares), rows.y - rows.offset
    X, y = X - basis @ (basis.T @ X), y - basis @ (basis.T @ y)
    values, vectors = np.linalg.eigh(X @ X.T)
    ratios = np.geomspace(1e-2, 1e12, 57)  # of a column's prior contribution to the noise
    spread = 1 + ratios[:, None] * np.maximum(values, 0)
    dof = max(n - basis.shape[1], 1)
    noise = ((vectors.T @ y) ** 2 / spread).sum(axis=1) / dof + 1e-24
    # Wide data can be fitted with no noise, and the evidence is then flat: the last term prefers some.
    best = (dof * np.log(noise) + np.log(spread).sum(axis=1) + np.log1p(ratios)).argmin()
    return float(ratios[best] * noise[best] * p / squares), float(np.sqrt(noise[best]))


def _ridge(A: Floats, y: Floats, weights: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Posterior means, and the posterior over the prior variance, in whichever of the two dimensions is smaller."""
    B, b = A * np.sqrt(weights)[:, None] * np.sqrt(variance), y * np.sqrt(weights)
    tall = B.shape[0] >= B.shape[1]
    gram = B.T @ B if tall else B @ B.T
    # The tiny multiple of the diagonal outweighs the rounding in the product.
    gram[np.diag_indices_from(gram)] += 1 + 1e-12 * gram.diagonal()
    inverse_root, _ = linalg.lapack.dtrtri(linalg.cholesky(gram, lower=True), lower=True)
    if tall:
        mean, kappa = inverse_root.T @ (inverse_root @ (B.T @ b)), (inverse_root**2).sum(axis=0)
    else:
        whitened = inverse_root @ B
        mean, kappa = whitened.T @ (inverse_root @ b), 1 - (whitened**2).sum(axis=0)
    return mean * np.sqrt(variance), kappa.clip(1e-14, 1 - 1e-12)


def _ascend(problem: Problem, A: Floats, start: Floats, newton: Floats, variance: Floats, sigma: float) -> Floats:
    """The Newton step, halved until it raises the log posterior."""

    def objective(mean: Floats) -> float:
        fit = problem.family.log_likelihood(problem.rows.y, problem.rows.offset + A @ mean, sigma)
        return float(fit.sum() - 0.5 * (mean**2 / variance).sum())

    floor = objective(start)
    steps = (start + (newton - start) / 2**halvings for halvings in range(20))
    return next((mean for mean in steps if objective(mean) >= floor), start)


def _update_scales(
    cavity: Floats, pull: Floats, global_scale: float, tau: float, slab: float, slab_prior: Slab
) -> tuple[float, Floats, float]:
    """tau, prior variances and slab, given each coefficient's likelihood ``exp(pull beta - cavity beta^2 / 2)``."""
    resolution = cavity**-0.5
    low, high = 0.02 * resolution.min(), 10 * max(np.abs(pull / cavity).max(), resolution.min())
    edges = np.geomspace(low, high, _GRID + 1)
    grid = 1 / (1 / (edges[:-1] * edges[1:]) + slab**-2)
    taus = np.geomspace(low / 100, high, 2 * _GRID)
    masses = np.diff(np.arctan(np.concatenate([[0], edges[1:-1], [np.inf]])[:, None] / taus), axis=0)

    likelihood = np.empty((len(cavity), _GRID))
    log_posterior = -np.log(taus / global_scale + global_scale / taus)
    for part in blocks(len(cavity), 2 * _GRID):
        spread = 1 / (1 / grid + cavity[part, None])
        log_likelihood = 0.5 * (spread * pull[part, None] ** 2 + np.log(spread / grid))
        likelihood[part] = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
        log_posterior += np.log(likelihood[part] @ masses).sum(axis=0)
    best = np.abs(2 * np.log(taus) - np.log(tau * taus[log_posterior.argmax()])).argmin()  # half way, or it oscillates

    posterior = likelihood * masses[:, best]
    posterior /= posterior.sum(axis=1, keepdims=True)
    spread = 1 / (1 / grid + cavity[:, None])
    moment = (posterior * (spread + (spread * pull[:, None]) ** 2)).sum(axis=1)
    # The normal prior under which each coefficient has the same second moment.
    matched = 2 * moment / (1 + np.sqrt(1 + 4 * pull**2 * moment))
    variance = (matched / np.maximum(1 - matched * cavity, 1e-14)).clip(grid[0], grid[-1])
    # One fixed-point step for the slab, which governs the share grid / slab^2 of each prior precision.
    governed = (posterior @ grid).sum() / slab**2
    slab2 = (slab_prior.df * slab_prior.scale**2 + moment.sum()) / (slab_prior.df + governed)
    return float(taus[best]), variance, float(np.sqrt(slab2))
