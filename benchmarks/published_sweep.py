"""The graphical horseshoe's sampler as Li, Craig and Bhadra (2019) state it, in plain NumPy."""

import numpy as np
from scipy import linalg


def published_sweeps(rng: np.random.Generator, Y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the precision above its diagonal, and of tau, for centred columns."""

    def inverse_gamma(shape: float, scale: np.ndarray | float) -> np.ndarray:
        return scale / rng.standard_gamma(shape, np.shape(scale))

    (n, p), S = Y.shape, Y.T @ Y
    upper, omega, sigma = np.triu_indices(p, 1), np.eye(p), np.eye(p)
    lambda2, nu, tau2, xi = np.ones((p, p)), np.ones((p, p)), 1.0, 1.0
    entries, taus = np.empty((count, len(upper[0]))), np.empty(count)
    for draw in range(count):
        for i in range(p):
            rest = np.delete(np.arange(p), i)
            block = np.ix_(rest, rest)
            W = sigma[block] - np.outer(sigma[rest, i], sigma[rest, i] / sigma[i, i])
            root = linalg.cholesky(S[i, i] * W + np.diag(1 / (lambda2[rest, i] * tau2)), check_finite=False)
            shift = linalg.solve_triangular(root, -S[rest, i], trans="T", check_finite=False)
            b = linalg.solve_triangular(root, shift + rng.standard_normal(p - 1), check_finite=False)
            gamma, u = rng.gamma(n / 2 + 1, 2 / S[i, i]), W @ b
            omega[rest, i], omega[i, rest], omega[i, i] = b, b, gamma + b @ u
            lambda2[rest, i] = lambda2[i, rest] = inverse_gamma(1, 1 / nu[rest, i] + b**2 / (2 * tau2))
            nu[rest, i] = nu[i, rest] = inverse_gamma(1, 1 + 1 / lambda2[rest, i])
            sigma[block] = W + np.outer(u, u / gamma)
            sigma[rest, i], sigma[i, rest], sigma[i, i] = -u / gamma, -u / gamma, 1 / gamma
        tau2 = inverse_gamma((len(upper[0]) + 1) / 2, 1 / xi + (omega[upper] ** 2 / lambda2[upper]).sum() / 2)
        xi, sigma = inverse_gamma(1, 1 + 1 / tau2), np.linalg.inv(omega)
        entries[draw], taus[draw] = omega[upper], np.sqrt(tau2)
    return entries, taus
