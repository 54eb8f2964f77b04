"""The log variances given the steps, all at once (Kowal, Matteson and Ruppert 2019).

Polya-Gamma variables make the Z innovations normal, and a mixture does that for the log of each squared step.
"""

import math

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import kernel
from hsstan.engines.gibbs.rows import polya_gamma
from hsstan.engines.series.hierarchy import Process, expected

# The log of a chi-square on one degree of freedom, by Omori, Chib, Shephard and Nakajima (2007).
SHARES = np.array([0.00609, 0.04775, 0.13057, 0.20674, 0.22715, 0.18842, 0.12047, 0.05591, 0.01575, 0.00115])
MEANS = np.array([1.92677, 1.34744, 0.73504, 0.02266, -0.85173, -1.97278, -3.46788, -5.55246, -8.68384, -14.65])
VARIANCES = np.array([0.11265, 0.17788, 0.26768, 0.40611, 0.62699, 0.98583, 1.57469, 2.54498, 4.16591, 7.33342])
_HEIGHTS, _CURVATURES = SHARES / np.sqrt(VARIANCES), 0.5 / VARIANCES


@kernel
def draw_log_variances(rng: np.random.Generator, law: Process, h: Floats, steps: Floats) -> None:
    """``steps`` are in units of ``exp(h / 2)``, so that none underflows and no offset is needed."""
    T, below = len(h), np.empty(len(SHARES))
    xi, diagonal, pull = np.zeros(T + 1), np.empty(T), np.empty(T)
    for t in range(T):
        xi[t], logged, total = polya_gamma(rng, h[t] - expected(law, h, t)[0]), math.log(steps[t] ** 2 + 1e-30), 0.0
        for k in range(len(SHARES)):
            total += _HEIGHTS[k] * math.exp(-_CURVATURES[k] * (logged - MEANS[k]) ** 2)
            below[k] = total
        cut, k = rng.random() * total, 0
        while below[k] < cut:
            k += 1
        diagonal[t], pull[t] = 1 / VARIANCES[k], (h[t] + logged - MEANS[k] - law.mu) / VARIANCES[k]
    # A tridiagonal solve, from the last time back and then forward.
    for t in range(T - 1, -1, -1):
        diagonal[t] += xi[t]
        if t:
            link = law.phi * xi[t]
            diagonal[t - 1] += link * (law.phi - link / diagonal[t])
            pull[t - 1] += link * pull[t] / diagonal[t]
    last = 0.0
    for t in range(T):
        last = (pull[t] + law.phi * xi[t] * last) / diagonal[t] + rng.standard_normal() / math.sqrt(diagonal[t])
        h[t] = law.mu + last
