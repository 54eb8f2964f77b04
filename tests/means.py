"""Many means by brute force: one fine, even grid for every row, and no interpolation between rows."""

import numpy as np
import pandas as pd
from scipy import optimize, special, stats


def scores(n):
    return stats.norm.ppf((np.arange(n) + 0.5) / n)


def sparse_sample(rng, n, spread):
    """A twentieth of the means are 3 t_3, and the log sds have this spread."""
    sd = rng.lognormal(0, spread, n)
    return rng.normal(3 * rng.standard_t(3, n) * (rng.random(n) < 0.05), sd), sd


def brute_means(y, sd, prior, log_taus, rows, log_slabs=(np.inf,), step=0.1):
    """The posterior of log tau on the even grid given, and a table of the rows asked for. Only the laws are shared."""
    v, unit = np.arange(-16, 26, step), np.median(sd)
    if prior.local_law is None:
        v, masses = log_taus, np.eye(len(log_taus))
    else:
        masses = step * np.exp(prior.local_law.log_density(v[:, None] - log_taus))
        masses[0] = np.maximum(1 - masses[1:].sum(axis=0), 0)
    variances = unit**2 / (np.exp(-2 * v) + np.exp(-2 * np.array(log_slabs))[:, None])

    def kernel(own, variance):
        total = variance + sd[own, None] ** 2
        logs = -0.5 * (y[own, None] ** 2 / total + np.log(total))
        return np.exp(logs - (peak := logs.max(axis=1, keepdims=True))), peak

    logs = np.zeros((len(variances), len(log_taus))) + (
        prior.global_law.log_density(log_taus) if prior.global_law else 0
    )
    for number, variance in enumerate(variances):
        for own in np.array_split(np.arange(len(y)), len(y) // 2000 + 1):
            likelihood, peak = kernel(own, variance)
            logs[number] += (np.log(likelihood @ masses + 1e-300) + peak).sum(axis=0)
        if prior.slab:
            half, square = prior.slab_df / 2, np.exp(2 * log_slabs[number])
            logs[number] += stats.invgamma.logpdf(square, half, scale=half * prior.slab_scale**2) + np.log(square)
    shared, table = special.softmax(logs), []
    for row in rows:
        likelihoods = np.array([kernel([row], variance)[0][0] for variance in variances])
        weights = (likelihoods * ((shared / (likelihoods @ masses + 1e-300)) @ masses.T)).ravel()
        kept = (variances / (variances + sd[row] ** 2)).ravel()
        table.append(describe(weights, stats.norm(kept * y[row], sd[row] * np.sqrt(kept)), kept))
    return shared.sum(axis=0), pd.DataFrame(table, rows)


def brute_count(count, exposure, tau, gamma, alpha):
    """One row's summary and its log marginal, for an exposure in units of the median."""
    logit = np.arange(-70, 70, 0.02)
    log_kappa, log_rest = special.log_expit(logit), special.log_expit(-logit)
    log_prior = special.log_softmax(
        (log_kappa + log_rest) / 2 - gamma * np.logaddexp(log_rest, log_kappa + 2 * np.log(tau))
    )
    rate = np.exp(logit)
    logs = log_prior + alpha * np.log(rate / (rate + exposure)) - count * np.log1p(rate / exposure)
    logs += special.gammaln(count + alpha) - special.gammaln(count + 1) - special.gammaln(alpha)
    given = stats.gamma(count + alpha, scale=1 / (rate + exposure))
    return describe(special.softmax(logs), given, exposure / (rate + exposure)), special.logsumexp(logs)


def describe(weights, given, kept):
    mean = weights @ given.mean()
    sd = np.sqrt(weights @ (given.var() + (given.mean() - mean) ** 2))
    lower, upper = (
        optimize.brentq(lambda x, p: weights @ given.cdf(x) - p, mean - 5 * sd, mean + 5 * sd, (p,), xtol=1e-13)
        for p in (0.05, 0.95)
    )
    return {"mean": mean, "sd": sd, "lower": lower, "upper": upper, "shrinkage": 1 - weights @ kept}


def assert_matches(summary, expected, units):
    errors = (summary.loc[expected.index, expected.columns] - expected).abs()
    assert errors["shrinkage"].max() < 1e-5
    errors = errors.div(units, axis=0).max()
    assert errors[["mean", "sd"]].max() < 1e-4
    assert errors[["lower", "upper"]].max() < 5e-4


def assert_uniform(ranks, draws, tests=1):
    assert stats.chisquare(np.bincount(ranks, minlength=draws + 1)).pvalue > 1e-3 / tests
