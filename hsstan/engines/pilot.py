"""A quick Gaussian approximation of the posterior, from which the samplers take their coordinates.

It is expectation propagation under a regularized horseshoe, whatever the real prior is.
Nothing here changes the posterior that is sampled.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from hsstan.arrays import Bools, Floats, blocks
from hsstan.engines.effects import Spreads, update_spreads
from hsstan.engines.problem import Problem
from hsstan.engines.quadratic import Absorbed, Quadratic, expand
from hsstan.families import Gaussian
from hsstan.matrices import triangle
from hsstan.priors.base import Slab

_SWEEPS, _WARM_SWEEPS = 16, 6
_GRID = 40
_MOST_SWEEPS = 60  # while Newton steps still gain


@dataclass(frozen=True)
class Pilot:
    theta: Floats  # means of the intercept, the free terms and the family's extra parameters
    beta: Floats  # means of the shrunk terms
    precision: Floats  # typical prior precisions of the shrunk terms
    cavity: Floats  # the data's precision for each, with the others integrated out
    quadratic: Quadratic
    tau: float
    slab: float
    sigma: float
    effects: Floats
    spreads: Spreads

    @property
    def escaped(self) -> Floats:
        """One less each shrinkage weight."""
        return self.cavity / (self.cavity + self.precision)

    @property
    def certain(self) -> Bools:
        """The effects that are five standard errors from zero."""
        return self.beta**2 * self.cavity > 25


def unshrunk_prior(problem: Problem) -> tuple[Floats, Floats]:
    """The means and variances of theta, as if its prior were normal."""
    extra, extra_sd = problem.family.guess_extra(problem.y, problem.weights)
    means, sds = np.zeros((2, problem.n_predictors, 1 + problem.free.sum()))
    means[:, 0], sds[:, 0], sds[:, 1:] = (
        problem.intercept_location,
        problem.base.intercept_scale,
        problem.base.free_scale,
    )
    return np.append(means, extra), np.append(sds, np.full(len(extra), extra_sd)) ** 2


def fit_pilot(problem: Problem) -> Pilot:
    sets, p = problem.effect_sets, problem.n_predictors * problem.rows.X.shape[1]
    slab_prior = problem.prior.slab or Slab(2.0, 4.0)
    (ridge, sigma), (centre, variance) = _best_ridge(problem), unshrunk_prior(problem)
    k, tau, slab = len(centre), ridge**0.5, max(ridge**0.5, slab_prior.scale)
    centre, variance = np.pad(centre, (0, p)), np.append(variance, np.full(p, ridge))
    mean, effects, spreads = centre.copy(), np.zeros(problem.n_effects), Spreads(*np.zeros((3, len(sets))))
    if start := problem.start:
        beta = start.beta[..., ~problem.free].reshape(len(start.beta), p)
        mean[k:], variance[k:] = beta.mean(axis=0), (beta**2).mean(axis=0) + 1e-6 * sigma**2 / problem.observations
        tau, slab, sigma = (
            float(np.median(start.scales.get(name, guess)))
            for name, guess in (("tau", tau), ("slab", slab), ("sigma", sigma))
        )
    # Newton steps would take a shape or nu to the noise that is left after overfitting, so it is held there.
    if has_dispersion := k > problem.rows.U.shape[1] * problem.n_predictors and not problem.family.extra_shifts_eta:
        variance[k - 1] = 1e-12
    for sweep in range(_MOST_SWEEPS):
        quadratic = expand(problem, mean[:k], mean[k:], effects, sigma)
        A, target, precision = quadratic.A, quadratic.target - quadratic.A @ centre, spreads.precision(sets)
        if quadratic.Z is None:
            (step, kappa), new_effects = _ridge(A, target, variance), effects
        else:
            groups = Absorbed(quadratic.Z, precision)
            step, kappa = _ridge(groups.residuals(A), groups.residuals(target[:, None])[:, 0], variance)
            new_effects = groups.coefficients(target - A @ step)
            spreads = update_spreads(sets, spreads, groups, new_effects, problem.base.group_scale)
        prior = np.pad(centre, (0, len(effects))), np.append(1 / variance, precision)
        found, gain = _ascend(problem, np.append(mean, effects), np.append(centre + step, new_effects), prior, k, sigma)
        mean, effects = np.split(found, [k + p])
        cavity, pull = ((1 - kappa) / (kappa * variance))[k:], (mean / (kappa * variance))[k:]
        if p:
            tau, matched, slab = _update_scales(cavity, pull, problem.global_scale * sigma, tau, slab, slab_prior)
            variance[k:] = np.sqrt(variance[k:] * matched)
        # As in generalised cross-validation. The usual RSS / (n - df) sinks to zero on wide data.
        n, used = problem.observations, (1 - kappa).sum() + spreads.resolved.sum()
        inflation = (n / max(n - used, 1e-6)) ** (0.5 if sets and n > len(mean) else 1)
        if problem.family.has_sigma:
            sigma = max(inflation * _noise(problem, mean[:k], problem.eta(mean[:k], mean[k:], effects)), 1e-12)
        if has_dispersion:
            eta = problem.eta(mean[:k], mean[k:], effects)
            mean[k - 1] = centre[k - 1] = _dispersion(problem, mean[:k], eta, sigma, inflation)
        if sweep + 1 >= min(_WARM_SWEEPS if start else _SWEEPS, 6 + p // 4) and gain < 1:
            break
    return Pilot(mean[:k], mean[k:], 1 / variance[k:], cavity, quadratic, tau, slab, sigma, effects, spreads)


def _noise(problem: Problem, theta: Floats, eta: Floats) -> float:
    """The sigma of the highest likelihood."""
    size = float(np.sqrt(problem.rows.weights @ (problem.rows.y - eta) ** 2 / problem.observations))
    if isinstance(problem.family, Gaussian) or not size:
        return size

    def loss(log_ratio: float) -> float:
        return -float(problem.log_likelihood(eta, problem.parameters(theta, size * np.exp(log_ratio))))

    return float(size * np.exp(optimize.fminbound(loss, -14, 1, xtol=0.03)))


def _dispersion(problem: Problem, theta: Floats, eta: Floats, sigma: float, inflation: float) -> float:
    """The last of theta at its mode, once each row's residual has been inflated."""
    rows, ((guess,), sd) = problem.rows, problem.family.guess_extra(problem.y, problem.weights)
    root, residual = problem.family.linearise(rows.y, eta, problem.parameters(theta, sigma))
    held_out = eta - ((inflation - 1) * residual[:, 0] / root[:, 0, 0]).clip(-3, 3)

    def loss(value: float) -> float:
        fit = problem.log_likelihood(held_out, problem.parameters(np.append(theta[:-1], value), sigma))
        return float(0.5 * ((value - guess) / sd) ** 2 - fit)

    return float(optimize.fminbound(loss, guess - 8, guess + 22, xtol=0.02))


def _best_ridge(problem: Problem) -> tuple[float, float]:
    """The prior variance and sigma to start from: where there is a sigma, the ridge with the highest evidence.

    Spectra can hide their signal in directions of tiny variance, which only huge coefficients of opposite sign
    reach. A search that starts from small coefficients never finds that mode.
    """
    rows, n = problem.rows, len(problem.y)
    k, p, squares = rows.U.shape[1], rows.X.shape[1], float((rows.X**2).sum())
    if not (problem.family.has_sigma and p):
        return len(rows.y) / squares if p else 1.0, 1.0
    basis = np.linalg.qr(rows.U)[0]
    X, y = rows.X * np.sqrt(p / squares), rows.y - rows.offset
    X, y = X - basis @ (basis.T @ X), y - basis @ (basis.T @ y)
    if len(X) > p + k + 1:
        X, y = np.hsplit(triangle([np.column_stack([X, y])], p + 1), [p])
    values, vectors = np.linalg.eigh(X @ X.T)
    ratios = np.geomspace(1e-2, 1e12, 57)  # of a column's prior contribution to the noise
    spread = 1 + ratios[:, None] * np.maximum(values, 0)
    dof = max(n - k, 1)
    noise = ((vectors.T @ y.ravel()) ** 2 / spread).sum(axis=1) / dof + 1e-24
    # Wide data can be fitted with no noise, and the evidence is then flat: the last term prefers some.
    best = (dof * np.log(noise) + np.log(spread).sum(axis=1) + np.log1p(ratios)).argmin()
    return float(ratios[best] * noise[best] * p / squares), float(np.sqrt(noise[best]))


def _ridge(A: Floats, b: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Posterior means, and the posterior over the prior variance, in whichever of the two dimensions is smaller."""
    B = A * np.sqrt(variance)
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


def _ascend(
    problem: Problem, start: Floats, newton: Floats, prior: tuple[Floats, Floats], k: int, sigma: float
) -> tuple[Floats, float]:
    """The Newton step in (theta, beta, effects), halved until it raises the log posterior; and that rise."""
    centre, precision = prior

    def objective(point: Floats) -> float:
        theta, beta, effects = np.split(point, [k, len(point) - problem.n_effects])
        with np.errstate(all="ignore"):  # a wild step gives NaN, and is halved
            fit = problem.log_likelihood(problem.eta(theta, beta, effects), problem.parameters(theta, sigma))
            return float(fit - 0.5 * precision @ (point - centre) ** 2)

    floor = objective(start)
    for halvings in range(30):
        point = start + (newton - start) / 2**halvings
        if (height := objective(point)) >= floor:
            return point, height - floor
    return start, 0.0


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
