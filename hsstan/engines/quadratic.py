"""Any family's log likelihood near one point, as a least squares problem."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from hsstan.arrays import Floats, blocks
from hsstan.engines.problem import Problem

_STEP = 1e-6  # of the finite differences in a family's extra parameters


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood is about ``-|target - A [theta, beta] - Z effects|^2 / 2``. ``Z`` is None without groups."""

    A: Floats
    Z: sparse.csc_array | None
    target: Floats


def expand(problem: Problem, theta: Floats, beta: Floats, effects: Floats, sigma: float) -> Quadratic:
    rows, K = problem.rows, problem.n_predictors
    eta, k, width = problem.eta(theta, beta, effects), K * rows.U.shape[1], len(theta) + len(beta)
    root, residual = problem.family.linearise(rows.y, eta, problem.parameters(theta, sigma))
    shifts, own = _extra_columns(problem, theta, eta, sigma, root[:, 0, 0], residual[:, 0])
    heft = np.sqrt(rows.weights)[:, None]
    root, residual, shifts = heft[..., None] * root, heft * residual, heft * shifts

    def stacked(part: slice) -> Floats:
        """K rows for each row of the data, with the residual as a last column."""
        size = K * (part.stop - part.start)
        U, X = ((root[part, :, :, None] * x[part, None, None]).reshape(size, -1) for x in (rows.U, rows.X))
        return np.hstack([U, shifts[part].repeat(K, axis=0), X, residual[part].reshape(-1, 1)])

    parts = map(stacked, blocks(len(root), K * width, at_least=2 * width // K))
    if problem.groups or K * len(root) <= 2 * width + 4:
        system = np.vstack(list(parts))
    else:
        system = _square_root(sum((part.T @ part for part in parts), np.zeros((width + 1, width + 1))))
    extra_rows = np.zeros((len(own), width + 1))
    extra_rows[:, k : len(theta)], extra_rows[:, -1] = own[:, :-1], own[:, -1]
    system = np.vstack([system, extra_rows]) if len(own) else system
    A = system[:, :-1]
    target = system[:, -1] + A @ np.append(theta, beta)
    if not problem.groups:
        return Quadratic(A, None, target)
    by_class = sparse.hstack([sparse.kron(rows.by_effect, unit[:, None]) for unit in np.eye(K)])
    Z = sparse.csc_array(sparse.bsr_array((root, np.arange(len(root)), np.arange(len(root) + 1))) @ by_class)
    Z = with_zero_rows(Z, len(own))
    return Quadratic(A, Z, target + Z @ effects)


def with_zero_rows(Z: sparse.csc_array, count: int) -> sparse.csc_array:
    return sparse.csc_array((Z.data, Z.indices, Z.indptr), (Z.shape[0] + count, Z.shape[1]))


def _extra_columns(
    problem: Problem, theta: Floats, eta: Floats, sigma: float, root: Floats, residual: Floats
) -> tuple[Floats, Floats]:
    """Columns through which the extra parameters act as a shift in ``eta`` would, and rows for what else they do.

    Those rows regress 1 on the scores that are left (Berndt, Hall, Hall and Hausman 1974), and end with a residual.
    """
    rows, family, k = problem.rows, problem.family, problem.n_predictors * problem.rows.U.shape[1]
    shifts, scores = np.zeros((len(root), len(theta) - k)), np.ones((len(root), len(theta) - k + 1))
    if k == len(theta):
        return shifts, np.empty((0, 1))
    fit = family.log_likelihood(rows.y, eta, problem.parameters(theta, sigma))
    for j, step in enumerate(_STEP * np.eye(len(theta))[k:]):
        moved = problem.parameters(theta + step, sigma)
        if family.extra_shifts_eta:
            shifts[:, j] = (residual - family.derivatives(rows.y, eta, moved)[0] / root) / _STEP
        scores[:, j] = (family.log_likelihood(rows.y, eta, moved) - fit) / _STEP - shifts[:, j] * residual
    return shifts, _square_root(scores.T @ (rows.weights[:, None] * scores))


def _square_root(gram: Floats) -> Floats:
    """Rows with these cross-products, which may be singular."""
    size = np.sqrt(gram.diagonal()) + 1e-50
    values, vectors = np.linalg.eigh(gram / np.outer(size, size))
    return np.sqrt(values.clip(0))[:, None] * vectors.T * size


class Absorbed:
    """Ridge regression on sparse columns, which integrates their coefficients out of a least squares problem."""

    def __init__(self, Z: sparse.csc_array, precision: Floats) -> None:
        self._Z, self._root = Z, np.sqrt(precision)[:, None]
        gram = sparse.csc_array(Z.T @ Z)
        gram = sparse.csc_array(gram + sparse.diags_array(precision + 1e-13 * gram.diagonal()))
        self.solve = splu(gram, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve

    def coefficients(self, columns: Floats) -> Floats:
        return self.solve(self._Z.T @ columns)

    def residuals(self, columns: Floats) -> Floats:
        """With a further row for each coefficient, so that their cross-products are the marginal ones."""
        found = self.coefficients(columns)
        return np.vstack([columns - self._Z @ found, self._root * found])


def probes(size: int, count: int) -> Floats:
    """Columns P with ``P P'`` near the identity, so that ``(P * (M @ P)).sum(axis=1)`` estimates a diagonal."""
    if size <= count:
        return np.eye(size)
    return np.random.default_rng(0).choice([-1.0, 1.0], (size, count)) / np.sqrt(count)
