"""Every family as a textbook states it, written with NumPy and SciPy alone."""

from dataclasses import replace

import numpy as np
from scipy import integrate, special, stats

import hsstan

CATEGORICAL = hsstan.Categorical(classes="abc")
ORDINAL = hsstan.Ordinal(list("abcd"), middle=1)
COX = hsstan.Cox(knots=(0.2, 0.9, 1.5, 6.0), horizon=40.0)
FAMILIES = [
    hsstan.Gaussian(),
    hsstan.StudentT(),
    hsstan.Quantile(0.7),
    hsstan.Bernoulli(),
    hsstan.Bernoulli(link="probit"),
    hsstan.Binomial(),
    hsstan.Poisson(),
    hsstan.NegativeBinomial(),
    hsstan.Gamma(),
    ORDINAL,
    CATEGORICAL,
    hsstan.Weibull(),
    COX,
    replace(COX, tied=True),
]
VISITS = np.array([0, 0.3, 1, 2, 7, 20])
SHAPE, NU = stats.invgamma(0.4, scale=0.3), stats.gamma(2, scale=10)


def any_response(rng, family, n):
    match family.name:
        case "bernoulli" | "ordinal" | "categorical":
            return np.arange(n, dtype=float) % len(getattr(family, "classes", "01"))
        case "binomial":
            return np.column_stack([rng.binomial(np.arange(n) % 7, 0.5), np.arange(n) % 7]).astype(float)
        case "poisson" | "negative_binomial":
            return rng.poisson(2, n).astype(float)
        case "gamma":
            return rng.lognormal(size=n)
        case "weibull" | "cox":
            return survival_response(family, rng.lognormal(0, 1.5, n), np.arange(n) % 3 > 0)
    return rng.normal(size=n)


def survival_response(family, time, event):
    """Tied times are those of the next visit."""
    if family.likelihood != "cox_tied":
        return np.column_stack([time, event])
    visit = np.searchsorted(VISITS, time).clip(1, len(VISITS) - 1)
    return np.column_stack([VISITS[visit], event, VISITS[visit - 1]])


def _thresholds(family, extra):
    """Relative to an eta that includes the intercept."""
    sums = np.append(0, np.cumsum(np.exp(extra)))
    return sums - sums[family.middle]


def _cox_baseline(family, extra, time):
    """The hazard and the cumulative hazard."""
    knots, middle = np.log(family.knots), len(family.knots) // 2
    walk = np.append(0, np.cumsum(extra[1:])) * 1.5 / np.sqrt(len(knots) - 1)
    slopes = np.exp(1.5 * extra[0] + walk - walk[middle])
    # The trapezoid rule is exact, on a grid with every knot.
    grid = np.union1d(knots, np.log(time))
    area = integrate.cumulative_trapezoid(np.interp(grid, knots, slopes), grid, initial=0)
    if family.tied:
        steps = slopes[(np.searchsorted(knots, grid[:-1], "right") - 1).clip(0)]
        area = np.append(0, np.cumsum(steps * np.diff(grid)))
    cumulative = np.exp(np.interp(np.log(time), grid, area) - np.interp(knots[middle], grid, area))
    return cumulative * np.interp(np.log(time), knots, slopes) / time, cumulative


def log_likelihood(family, y, eta, sigma, extra):
    shape = np.exp(extra[0]) if len(extra) else None
    match family.likelihood:
        case "gaussian":
            return stats.norm.logpdf(y, eta, sigma)
        case "student_t":
            return stats.t.logpdf(y, 1 + shape, eta, sigma)
        case "quantile":
            q = family.q
            return stats.laplace_asymmetric.logpdf(y, np.sqrt(q / (1 - q)), eta, sigma / np.sqrt(q * (1 - q)))
        case "bernoulli" | "bernoulli_probit":
            noise = stats.logistic if family.link == "logit" else stats.norm
            return np.where(y, noise.logsf(-eta), noise.logcdf(-eta))
        case "binomial":
            return stats.binom.logpmf(y[:, 0], y[:, 1], special.expit(eta))
        case "poisson":
            return stats.poisson.logpmf(y, np.exp(eta))
        case "negative_binomial":
            return stats.nbinom.logpmf(y, shape, shape / (shape + np.exp(eta)))
        case "gamma":
            return stats.gamma.logpdf(y, shape, scale=np.exp(eta) / shape)
        case "ordinal":
            cuts = np.concatenate([[-np.inf], _thresholds(family, extra), [np.inf]])
            return np.log(
                stats.logistic.cdf(cuts[y.astype(int) + 1], eta) - stats.logistic.cdf(cuts[y.astype(int)], eta)
            )
        case "categorical":
            return eta[np.arange(len(y)), y.astype(int)] - special.logsumexp(eta, axis=1)
        case "weibull":
            times = stats.weibull_min(shape, scale=np.exp(-eta / shape))
            return np.where(y[:, 1], times.logpdf(y[:, 0]), times.logsf(y[:, 0]))
    hazard, cumulative = _cox_baseline(family, extra, y[:, 0])
    if family.tied:
        earlier = _cox_baseline(family, extra, y[:, 2] + 1e-300)[1] * (y[:, 2] > 0)
        alive, before = np.exp(-np.exp(eta) * [cumulative, earlier])
        return np.log(np.where(y[:, 1], before - alive, alive))
    return y[:, 1] * np.log(hazard * np.exp(eta)) - cumulative * np.exp(eta)


def log_prior(family, intercept, extra, scale):
    """Of the unconstrained extra parameters, up to a constant."""
    match family.name:
        case "student_t":
            return NU.logpdf(1 + np.exp(extra[0])) + extra[0]
        case "negative_binomial" | "gamma" | "weibull":
            return SHAPE.logpdf(np.exp(extra[0])) + extra[0]
        case "ordinal":
            return stats.t.logpdf(_thresholds(family, extra) - intercept, 3, scale=scale).sum() + extra.sum()
    return stats.norm.logpdf(extra).sum()


def draw_extra(rng, family, scale=1.0):
    """The intercept if the family's prior sets it, and the extra parameters."""
    match family.name:
        case "student_t":
            return None, np.log([next(nu for nu in rng.gamma(2, 10, 20) if nu > 1) - 1])
        case "negative_binomial" | "gamma" | "weibull":
            return None, np.log(SHAPE.rvs(1, random_state=rng))
        case "ordinal":
            thresholds = np.sort(scale * rng.standard_t(3, len(family.classes) - 1))
            return -thresholds[[family.middle]], np.log(np.diff(thresholds))
    return None, rng.normal(size=len(getattr(family, "knots", ())))
