"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry 2024).

This equals ArviZ's, but treats many rows at once: ArviZ's loop over rows takes far longer than a fit to tall data.
"""

import math

import numpy as np
from scipy import special

from hsstan.arrays import Floats, blocks

_PRIOR_K, _PRIOR_DRAWS = 0.5, 10  # k is drawn towards this, as if by so many more draws


def smooth(log_ratios: Floats) -> tuple[Floats, Floats]:
    """Normalised log weights for ratios with the axes (draw, row), and each row's Pareto k."""
    count, rows = log_ratios.shape
    length = int(3 * math.sqrt(count)) if count > 225 else count // 5
    with np.errstate(all="ignore"):
        logs, k = np.subtract(log_ratios.T, log_ratios.max(axis=0)[:, None], order="C"), np.zeros(rows)
        for part in blocks(rows, 200 * length):
            k[part] = _smooth_tails(logs[part], length)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
    return logs.T, np.where(np.isnan(k), np.inf, k)


def _smooth_tails(logs: Floats, length: int) -> Floats:
    """Put a Pareto's quantiles in place of the largest of each row, whose maximum is 0. Returns its shape."""
    rows, largest = np.arange(len(logs))[:, None], logs.argpartition(-length - 1, axis=1)[:, -length - 1 :]
    largest = largest[rows, logs[rows, largest].argsort(axis=1)]
    cutoff, tail = np.hsplit(np.exp(logs[rows, largest]), [1])
    k, scale = _fit_pareto(tail - cutoff)
    depths = -np.log1p(-(np.arange(length) + 0.5) / length)
    smoothed = np.log(cutoff + scale * depths * special.exprel(k * depths)).clip(max=0)
    # A row that is predicted with certainty has a flat tail, which needs no smoothing.
    varies = tail[:, -np.clip(logs.shape[1] // 100, 2, length)] < 1 - 1e-9
    fitted = varies & np.isfinite(k[:, 0])
    logs[rows[fitted], largest[fitted, 1:]] = smoothed[fitted]
    return np.where(varies | np.isnan(tail[:, -1]), k[:, 0], 0)


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """The shape and the scale for each sorted row, by the grid of Zhang and Stephens (2009)."""
    length = excess.shape[1]
    points, quartile = 30 + math.isqrt(length), excess[:, [int(length / 4 + 0.5) - 1]]
    slopes = (np.sqrt(points / (np.arange(points) + 0.5)) - 1) / (3 * quartile) - 1 / excess[:, -1:]
    shapes = np.log1p(slopes[..., None] * excess[:, None]).mean(axis=2)
    weights = special.softmax(length * (np.log(slopes / shapes) - shapes), axis=1)
    slope = np.vecdot(slopes, weights)[:, None]
    shape = np.log1p(slope * excess).mean(axis=1, keepdims=True)
    return (length * shape + _PRIOR_DRAWS * _PRIOR_K) / (length + _PRIOR_DRAWS), shape / slope
