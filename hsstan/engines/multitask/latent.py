"""Two normal vectors for each task, u and v, whose ratio is the local scales. Their correlation is of low rank."""

from typing import NamedTuple

import numpy as np

from hsstan.arrays import Floats, blocks


def factors(P: Floats) -> tuple[Floats, Floats]:
    """Loadings L and own variances: I + P P', scaled to a unit diagonal, is L L' + diag(own)."""
    own = 1 / (1 + np.vecdot(P, P))
    return P * np.sqrt(own)[:, None], own


class Latent(NamedTuple):
    """Each vector's prior times its sites, which are normal with mean zero."""

    covariance: Floats  # of the common factors
    log_mass: Floats  # NaN where the sites leave no proper normal
    gradient: Floats  # of the summed log masses, by P


def combine(P: Floats, sites: Floats) -> Latent:
    """``sites`` has a row of precisions for each vector, which may be negative. A row costs features x rank^2."""
    (L, own), rank = factors(P), P.shape[1]
    covariance, log_mass, by_loadings = np.empty((len(sites), rank, rank)), np.empty(len(sites)), np.zeros_like(P)
    for part in blocks(len(sites), 8 * P.size):
        widened = 1 + own * sites[part]
        felt = sites[part] / widened  # by the common factors, through each feature's own variance
        with np.errstate(invalid="ignore"):
            covariance[part], log_determinant = _invert(np.eye(rank) + L.T @ (felt[..., None] * L))
            log_mass[part] = -(np.log(widened).sum(axis=1) + log_determinant) / 2
        solved = L @ covariance[part]
        diagonal = felt - felt**2 * np.vecdot(solved, L)
        by_loadings += diagonal.sum(axis=0)[:, None] * L - np.einsum("vj,vjr->jr", felt, solved)
    gradient = np.sqrt(own)[:, None] * (by_loadings - np.vecdot(by_loadings, L)[:, None] * L)
    return Latent(covariance, log_mass, gradient)


def _invert(matrices: Floats) -> tuple[Floats, Floats]:
    """Also the log determinants, which are NaN for those that are not positive definite."""
    try:
        logs = 2 * np.log(np.diagonal(np.linalg.cholesky(matrices), axis1=1, axis2=2))
    except np.linalg.LinAlgError:
        logs = np.log(np.linalg.eigvalsh(matrices))
    return np.asarray(np.linalg.inv(matrices), float), logs.sum(axis=1)
