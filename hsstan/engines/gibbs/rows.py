"""The likelihood: its value, and the latent variables that make it Gaussian."""

import math

import numpy as np

from hsstan.arrays import Floats
from hsstan.engines.gibbs.compiled import entry, leaf
from hsstan.engines.gibbs.target import GAUSSIAN, HINGE, LOGIT, NU, PROBIT, QUANTILE, SIGMA, STUDENT_T, Target

_JOIN = 0.64  # where the two series for the Polya-Gamma density meet


@leaf
def log_normal_cdf(x: float) -> float:
    if x > -35:
        return math.log(0.5 * math.erfc(-x / math.sqrt(2)))
    return -0.5 * x * x - math.log(-x * math.sqrt(2 * math.pi)) + math.log1p((3 / (x * x) - 1) / (x * x))


@leaf
def log_likelihood(target: Target, eta: Floats, log_scales: Floats) -> float:
    """Never above 0: the normalising constant is in ``log_hyperprior``."""
    y, offset, counts, total = target.y, target.offset, target.counts, 0.0
    if target.family == GAUSSIAN:
        for i in range(len(y)):
            total += counts[i] * (y[i] - offset[i] - eta[i]) ** 2
        return -0.5 * total * math.exp(-2 * log_scales[SIGMA])
    if target.family == QUANTILE:
        for i in range(len(y)):
            residual = y[i] - offset[i] - eta[i]
            total += counts[i] * (0.5 * abs(residual) + (target.quantile - 0.5) * residual)
        return -total * math.exp(-log_scales[SIGMA])
    if target.family == PROBIT:
        for i in range(len(y)):
            total += log_normal_cdf((2 * y[i] - 1) * (offset[i] + eta[i]))
        return total
    if target.family == HINGE:
        for i in range(len(y)):
            total += max(1 - (2 * y[i] - 1) * (offset[i] + eta[i]), 0.0)
        return -2 * total
    nu, product = 1 + math.exp(log_scales[NU]), 1.0  # one logarithm serves many rows
    precision = math.exp(-2 * log_scales[SIGMA]) / nu
    for i in range(len(y)):
        x = offset[i] + eta[i]
        if target.family == LOGIT:
            total, factor = total + counts[i] * (y[i] * x - max(x, 0.0)), 1 + math.exp(-abs(x))
        else:
            factor = 1 + precision * (y[i] - x) ** 2
        if counts[i] != 1:
            total -= counts[i] * math.log(factor)
        else:
            product *= factor
            if product > 1e200:
                total, product = total - math.log(product), 1.0
    return (total - math.log(product)) * (1.0 if target.family == LOGIT else 0.5 * (nu + 1))


@leaf
def inverse_gaussian(rng: np.random.Generator, inverse_mean: float, shape: float) -> float:
    """By Michael, Schucany and Haas (1976), in a form that does not cancel for a huge mean."""
    spread = 0.5 * rng.standard_normal() ** 2 / (inverse_mean * shape)
    ratio = 1 + spread + math.sqrt(spread * (2 + spread))
    return (1 / ratio if rng.random() * (1 + ratio) < ratio else ratio) / inverse_mean


@leaf
def normal_above(rng: np.random.Generator, cut: float) -> float:
    """A standard normal draw beyond ``cut``, by rejection (Robert 1995)."""
    while cut < -0.2:
        z = rng.standard_normal()
        if z > cut:
            return z
    rate = 0.5 * (cut + math.sqrt(cut * cut + 4))
    while True:
        z = cut + rng.standard_exponential() / rate
        if not rng.standard_exponential() < 0.5 * (z - rate) ** 2:
            return z


@leaf
def polya_gamma(rng: np.random.Generator, eta: float) -> float:
    """An exact draw of PG(1, eta), by Devroye's alternating series (Polson, Scott and Windle 2013).

    The envelope's left part is not normalised: a proposal beyond the join starts the draw again, which needs no erf.
    """
    z = 0.5 * abs(eta)
    rate = math.pi**2 / 8 + 0.5 * z * z
    near_zero = z < 1 / _JOIN
    left = 4 * 0.5 * math.erfc(1 / math.sqrt(2 * _JOIN)) if near_zero else 2.0
    right = 0.5 * math.pi / rate * math.exp((0.0 if near_zero else z) - rate * _JOIN)
    while True:
        if rng.random() * (left + right) < right:
            x = _JOIN + rng.standard_exponential() / rate
            decay = 0.5 * math.pi**2 * x
        else:
            if near_zero:
                x = normal_above(rng, 1 / math.sqrt(_JOIN)) ** -2
                if rng.standard_exponential() < 0.5 * z * z * x:
                    continue
            else:
                x = inverse_gaussian(rng, z, 1.0)
                if x > _JOIN:
                    continue
            decay = 2 / x
        # Relative to the envelope, the series is 1 - 3 exp(-2 decay) + 5 exp(-6 decay) - ...; its fifth term is 1e-26.
        u = rng.random()
        if u < 0.99:
            return 0.25 * x
        q = math.exp(-2 * decay)
        if not u > 1 - 3 * q + 5 * q**3 - 7 * q**6:
            return 0.25 * x


@entry
def augment(
    rng: np.random.Generator, target: Target, eta: Floats, log_scales: Floats, weights: Floats, z: Floats
) -> None:
    """Draw ``weights`` and ``z``, given which the likelihood is that of ``z ~ normal(eta, weights^-1/2)``."""
    y, offset, counts, q = target.y, target.offset, target.counts, target.quantile
    sigma, nu, spread = math.exp(log_scales[SIGMA]), 1 + math.exp(log_scales[NU]), q * (1 - q)
    for i in range(len(y)):
        z[i] = y[i] - offset[i]
        if target.family == GAUSSIAN:
            weights[i] = counts[i] / sigma**2
        elif target.family == STUDENT_T:
            weights[i] = 2 * rng.standard_gamma(0.5 * counts[i] * (nu + 1)) / (nu * sigma**2 + (z[i] - eta[i]) ** 2)
        elif target.family == QUANTILE:  # Kozumi and Kobayashi (2011), with sigma divided by the row's weight
            rate = 0.5 * counts[i] / sigma
            inverse = inverse_gaussian(rng, spread * max(abs(z[i] - eta[i]), 1e-12 * sigma), rate / spread)
            weights[i], z[i] = rate * spread * inverse, z[i] - (1 - 2 * q) / (spread * inverse)
        elif target.family == LOGIT:
            weights[i] = 0.0
            for _ in range(int(counts[i])):
                weights[i] += polya_gamma(rng, offset[i] + eta[i])
            z[i] = counts[i] * (y[i] - 0.5) / max(weights[i], 1e-300) - offset[i]
        elif target.family == HINGE:  # Polson and Scott (2011)
            side = 2 * y[i] - 1
            weights[i] = inverse_gaussian(rng, max(abs(1 - side * (offset[i] + eta[i])), 1e-8), 1.0)
            z[i] = side * (1 + 1 / weights[i]) - offset[i]
        else:
            side = 2 * y[i] - 1
            weights[i], z[i] = 1.0, eta[i] + side * normal_above(rng, -side * (offset[i] + eta[i]))
