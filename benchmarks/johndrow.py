"""The baseline for wide data: the exact blocked sampler of Johndrow, Orenstein and Bhattacharya (2020), in NumPy.

Each sweep makes one Metropolis step on the shared scales with the coefficients integrated out, draws those by the
O(n^2 p) method, and slice-samples the local scales. So that it has the same posterior as every other engine,
sigma and the slab join that one step, the slice step is corrected for the slab, and a binary response
gets Polya-Gamma weights.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from benchmarks.standardised import Standardised

Floats = NDArray[np.float64]
WARMUP, SWEEPS, THIN = 1000, 4000, 4
_STEPS = np.array([0.8, 0.3, 0.15])  # for log tau^2 (the authors' value), log slab^2 and log sigma^2


def _log_prior(data: Standardised, logs: Floats) -> float:
    tau2, slab2, sigma2 = np.exp(logs)
    ratio = tau2 / (data.global_scale**2 * sigma2)
    return 0.5 * np.log(ratio * sigma2) - np.log1p(ratio) - 2 * logs[1] - 8 / slab2 - 2 * np.log1p(sigma2 / 18.75)


def _local_precisions(rng: np.random.Generator, current: Floats, beta: Floats, tau2: float, slab2: float) -> Floats:
    rate, bound = beta**2 / (2 * tau2), (1 + current) / rng.random(len(beta)) - 1
    proposed = -np.log1p(rng.random(len(beta)) * np.expm1(-rate * bound)) / rate
    odds = np.sqrt((1 + tau2 / (slab2 * proposed)) / (1 + tau2 / (slab2 * current)))
    return np.where(rng.random(len(beta)) < odds, proposed, current)


def chain(data: Standardised, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draws of the coefficients and of tau."""
    from polyagamma import random_polyagamma

    X, (n, p) = data.X, data.X.shape
    logs, local = np.array([2 * np.log(data.global_scale), np.log(4), 0.0]), np.ones(p)
    eta, intercept, betas, taus = np.zeros(n), 0.0, [], []

    def marginal(logs: Floats, z: Floats, noise: Floats, spread: float) -> tuple[float, Floats, tuple[Floats, bool]]:
        variance = 1 / (local * np.exp(-logs[0]) + np.exp(-logs[1]))
        root = X * np.sqrt(variance)
        factor = linalg.cho_factor(root @ root.T + spread + np.diag(noise * np.exp(logs[2])), check_finite=False)
        fit = -np.log(factor[0].diagonal()).sum() - 0.5 * z @ linalg.cho_solve(factor, z, check_finite=False)
        return fit + _log_prior(data, logs), variance, factor

    for sweep in range(-WARMUP, SWEEPS):
        noise = 1 / random_polyagamma(1, eta, random_state=rng) if data.binary else np.ones(n)
        z = ((data.y - 0.5) * noise if data.binary else data.y) - data.intercept_location
        spread = (18.75 + intercept**2) / rng.chisquare(4)  # the intercept's Student-t as a normal mixture
        new = logs + _STEPS * rng.standard_normal(3) * [1, 1, not data.binary]
        current, proposed = marginal(logs, z, noise, spread), marginal(new, z, noise, spread)
        if proposed[0] - current[0] > -rng.standard_exponential():
            logs, current = new, proposed
        _, variance, factor = current
        beta, intercept = np.sqrt(variance) * rng.standard_normal(p), np.sqrt(spread) * rng.standard_normal()
        gap = z - X @ beta - intercept - np.sqrt(noise * np.exp(logs[2])) * rng.standard_normal(n)
        solved = linalg.cho_solve(factor, gap, check_finite=False)
        beta, intercept = beta + variance * (solved @ X), intercept + spread * solved.sum()
        eta = X @ beta + intercept + data.intercept_location
        local = _local_precisions(rng, local, beta, *np.exp(logs[:2]))
        if sweep >= 0 and sweep % THIN == 0:
            betas.append(beta)
            taus.append(np.exp(logs[0] / 2))
    return np.array(betas), np.array(taus)
