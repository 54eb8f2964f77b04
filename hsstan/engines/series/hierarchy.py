"""The prior of the log variances and of theta."""

import math
from typing import NamedTuple

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import leaf
from hsstan.engines.series.problem import GLOBAL_GAMMA, LARGEST_LOG_VARIANCE, NOISE_FLOOR, VOLATILITY_BETA, Hierarchy


class Process(NamedTuple):
    """``h_t = mu + phi (h_{t-1} - mu) + sd eta_t``, with the sd ``first`` at the first time. An sd of 0 is constant."""

    mu: float
    phi: float
    sd: float
    first: float
    normal: bool  # or else eta is Fisher's Z


@leaf
def process(own: Hierarchy, theta: Floats, j: int) -> Process:
    end = len(theta) - 2 * own.volatile
    if j == own.p and own.volatile:
        phi, sd = math.tanh(0.5 * theta[end]), math.exp(theta[end + 1])
        return Process(theta[j], phi, sd, sd / math.sqrt(1 - phi * phi), True)
    if j == own.p or own.gamma:
        return Process(theta[j], 0.0, 0.0, 0.0, True)
    return Process(theta[j], math.tanh(0.5 * theta[end - own.p + j]) if own.persistent else 0.0, 1.0, 1.0, False)


@leaf
def expected(law: Process, h: Floats, t: int) -> tuple[float, float]:
    """The centre and the scale of ``h[t]``, given those before it."""
    return (law.mu + law.phi * (h[t - 1] - law.mu), law.sd) if t else (law.mu, law.first)


@leaf
def log_steps(law: Process, h: Floats, start: int, stop: int) -> float:
    """The log density of ``h[start:stop]`` given what comes before, less a constant."""
    total, product = 0.0, 1.0
    for t in range(start, stop):
        centre, sd = expected(law, h, t)
        if law.normal:
            total, product = total - 0.5 * ((h[t] - centre) / sd) ** 2, product * sd
        else:
            size = abs(h[t] - centre)
            total, product = total - 0.5 * size, product * (1 + math.exp(-size))
        if not 1e-100 < product < 1e100:
            total, product = total - math.log(product), 1.0
    return total - math.log(product)


@leaf
def variance(log_variance: float) -> float:
    return math.exp(min(log_variance, LARGEST_LOG_VARIANCE))


@leaf
def first_variances(own: Hierarchy, theta: Floats, out: Floats) -> None:
    for k in range(len(out)):
        out[k] = own.variances[k]
    for k in range(len(own.shrunk)):
        out[own.shrunk[k]] = variance(theta[own.p + 1 + k])


@leaf
def _log_z(x: float) -> float:
    return -0.5 * abs(x) - math.log1p(math.exp(-abs(x)))


@leaf
def _log_gamma(x: float, shape: float, rate: float) -> float:
    """The density of the log of a gamma variable."""
    return shape * (x + math.log(rate)) - rate * math.exp(x) - math.lgamma(shape)


@leaf
def _log_beta(x: float, a: float, b: float) -> float:
    """The density of the logit of a beta variable."""
    return 0.5 * (a - b) * x + (a + b) * _log_z(x)


@leaf
def log_hyperprior(own: Hierarchy, theta: Floats) -> float:
    p, q, noise = own.p, len(own.shrunk), theta[own.p]
    n_shared, shared, end = int(own.nested) + int(q > 0), p + 1 + q, len(theta) - 2 * own.volatile
    total = 0.5 * noise - 2 * math.log1p(math.exp(noise) / (3 * own.sigma_scale**2)) - NOISE_FLOOR**2 * math.exp(-noise)
    for k in range(n_shared):
        if own.gamma:
            total += _log_gamma(math.log(2) - theta[shared + k], GLOBAL_GAMMA, GLOBAL_GAMMA)
            total += _log_gamma(theta[shared + n_shared + k], own.constants[0], own.constants[1])
        else:
            total += _log_z(theta[shared + k] - noise - own.log_units[k])
    for k in range(p + q):
        moving = k < p
        value, top = theta[k if moving else k + 1], shared if moving else shared + 1
        if own.gamma:
            inner, shape = theta[shared + 2 * n_shared + k] if moving else value, math.exp(theta[top + n_shared])
            total += _log_gamma(inner - theta[top], shape, shape)
            total += _log_gamma(value - inner, 0.5, 0.5) if moving else 0.0
        else:
            total += _log_z(value - (theta[top] if own.nested else noise + own.log_units[0]))
    for k in range(end - p * own.persistent, end):
        total += _log_beta(theta[k], own.constants[0], own.constants[1])
    if own.volatile:
        total += _log_beta(theta[end], *VOLATILITY_BETA) + theta[end + 1] - 0.5 * math.exp(2 * theta[end + 1])
    return total
