"""A graph from one regression for each column (Williams, Piironen, Vehtari and Rast 2018)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hsstan.arrays import Bools, Floats
from hsstan.convergence import Diagnostics
from hsstan.errors import DataWarning, warn
from hsstan.results.graph import GraphModel, GraphRecord

_LEAST_EIGENVALUE, _MOST_REPAIRS = 1e-3, 100  # with a unit diagonal


class Neighbourhood(NamedTuple):
    """One standardised column's regression on the rest. Its own coefficient is 0."""

    chosen: Bools
    beta: Floats  # (draw, column)
    sigma: Floats
    diagnostics: Diagnostics


def join(model: GraphModel, nodes: Sequence[Neighbourhood], Y: Floats, sd: Floats) -> GraphRecord:
    """An edge is kept if either end chose it. Both are then projected onto their enlarged sets."""
    edges, gram = np.array([node.chosen for node in nodes]), Y.T @ Y / len(Y)
    edges |= edges.T
    projected = [_project(node, own, gram) for node, own in zip(nodes, edges, strict=True)]
    slopes, variances = (np.stack(parts, axis=1) for parts in zip(*projected, strict=True))
    precision, partial = assemble(slopes.mean(axis=0), variances.mean(axis=0))
    (i, j), units = model.pairs, np.outer(sd, sd)
    entries = -(slopes[:, i, j] / variances[:, i] + slopes[:, j, i] / variances[:, j]) / 2 / units[i, j]
    posterior = {"beta": entries[None], "diagonal": 1 / (variances * sd**2)[None]}
    positive = 0.5 + np.sign(partial) / 2  # slopes that differ in sign make no edge
    precision[partial == 0] = 0
    if np.linalg.eigvalsh(precision)[0] <= 0:
        precision = positive_definite(precision)
        advice = "Use the edges, but for the precision or its inverse use method='gibbs'."
        warn([f"The regressions make no positive definite precision, so the nearest was taken. {advice}"], DataWarning)
    means = {"precision": precision / units, "partial_correlation": partial, "positive": positive}
    worst = max((node.diagnostics for node in nodes), key=lambda own: (not own.converged, own.r_hat))
    return GraphRecord(model, posterior, {"diverging": np.zeros((1, len(entries)))}, means, worst)


def _project(node: Neighbourhood, kept: Bools, gram: Floats) -> tuple[Floats, Floats]:
    """Each draw's least squares on the kept columns, and its variance, which takes up what they miss."""
    slopes = np.zeros_like(node.beta)
    slopes[:, kept] = np.linalg.lstsq(gram[np.ix_(kept, kept)], gram[kept] @ node.beta.T)[0].T
    return slopes, node.sigma**2 + np.vecdot((node.beta - slopes) @ gram, node.beta - slopes)


def assemble(slopes: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The precision and the partial correlations, from each column's slopes on the others and its residual variance."""
    halves, product = slopes / variances[:, None] / 2, (slopes * slopes.T).clip(0, 1)
    return np.diag(1 / variances) - halves - halves.T, np.eye(len(slopes)) + np.sign(slopes) * np.sqrt(product)


def positive_definite(precision: Floats) -> Floats:
    """With the same zeros: by turns the nearest such matrix and the zeros again, and at last a larger diagonal."""
    units = np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    found = precision / units
    for _ in range(_MOST_REPAIRS):
        values, vectors = np.linalg.eigh(found)
        if values[0] > _LEAST_EIGENVALUE / 2:
            break
        found = (vectors * values.clip(_LEAST_EIGENVALUE)) @ vectors.T * (precision != 0)
    return (found + max(_LEAST_EIGENVALUE / 2 - np.linalg.eigvalsh(found)[0], 0) * np.eye(len(found))) * units
