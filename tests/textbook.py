"""Every prior as its paper states it, written with NumPy and SciPy alone."""

from typing import NamedTuple

import numpy as np
from scipy import integrate, stats

import hsstan

GIBBS_FAMILIES = [hsstan.Gaussian(), hsstan.Bernoulli(), hsstan.Bernoulli(link="probit")]
GIBBS_FAMILIES += [hsstan.StudentT(), hsstan.Quantile(0.7), hsstan.Binomial()]
SAMPLED_BY_STAN = [
    hsstan.RegularizedHorseshoe(slab_scale=1.3, slab_df=5),
    hsstan.Horseshoe(),
    hsstan.HorseshoePlus(),
    hsstan.GeneralizedDoublePareto(alpha=1.5, eta=0.4),
    hsstan.DirichletLaplace(a=0.5),
    hsstan.InverseGammaGamma(a=0.5, b=0.8),
    hsstan.R2D2(a=0.5, b=0.7),
    hsstan.Lasso(shape=2, rate=0.3),
    hsstan.Ridge(),
]
TINY_SHAPES = [hsstan.DirichletLaplace(a=0.001), hsstan.InverseGammaGamma(a=0.001, b=0.501), hsstan.R2D2(a=0.002)]


class Scales(NamedTuple):
    log_local: np.ndarray
    log_tau: float
    log_slab: float

    @property
    def sd(self):
        return np.exp(-0.5 * np.logaddexp(-2 * (self.log_local + self.log_tau), -2 * self.log_slab))


def draw_scales(rng, prior, p, unit):
    def log_gamma(shape, rate=1.0, size=p):
        return np.log(rng.gamma(shape + 1, 1 / rate, size)) + np.log(rng.random(size)) / shape

    def log_cauchy(size=p):
        return np.log(np.abs(rng.standard_cauchy(size)))

    log_psi, log_slab = np.log(rng.exponential(2, p)), np.inf
    match prior.name:
        case "regularized_horseshoe":
            local, ratio = log_cauchy(), log_cauchy(None)
            log_slab = -0.5 * log_gamma(prior.slab_df / 2, prior.slab_df * prior.slab_scale**2 / 2, None)
        case "horseshoe":
            local, ratio = log_cauchy(), log_cauchy(None)
        case "horseshoe_plus":
            local, ratio = log_cauchy() + log_cauchy(), log_cauchy(None)
        case "generalized_double_pareto":
            local, ratio = log_psi / 2 - log_gamma(prior.alpha, prior.eta), 0
        case "dirichlet_laplace":
            local, ratio = log_psi / 2 + log_gamma(prior.a, 0.5), 0
        case "inverse_gamma_gamma":
            local, ratio = (log_gamma(prior.a) - log_gamma(prior.b)) / 2, 0
        case "r2d2":
            local, ratio = (log_psi + log_gamma(prior.a) - np.log(2)) / 2, -log_gamma(prior.b, size=None) / 2
        case "lasso":
            local, ratio = log_psi / 2, -log_gamma(prior.shape, prior.rate, None) / 2
        case "ridge":
            local, ratio = np.zeros(p), log_cauchy(None)
    return Scales(local, np.log(unit) + ratio, log_slab)


def product_of_half_cauchys(x):
    return integrate.quad(lambda u: stats.halfcauchy.pdf(np.exp(u)) * stats.halfcauchy.pdf(x / np.exp(u)), -25, 25)[0]


def log_density(prior, point, unit):
    """Of the Stan program's log scales, up to a constant; and the prior sds that they give."""
    logs, jacobian = [point["log_lambda"], point["log_spread"]], 0.0
    if prior.name in ("dirichlet_laplace", "inverse_gamma_gamma", "r2d2"):
        x = logs[last := int(prior.name != "inverse_gamma_gamma")]
        logs[last], jacobian = x - np.exp(-5 - x), np.log1p(np.exp(-5 - x)).sum()
    density, sds = _log_density(prior, point, unit, *map(np.exp, logs))
    return density + jacobian, sds


def _log_density(prior, point, unit, local, spread):
    def of(distribution, values):
        return np.sum(distribution.logpdf(values) + np.log(values))

    tau, psi = np.exp(point["log_tau"][0]) if prior.global_law else unit, stats.expon(scale=2)
    half_cauchy_tau = of(stats.halfcauchy, tau / unit)
    match prior.name:
        case "regularized_horseshoe":
            c2, df = np.exp(2 * point["log_slab"][0]), prior.slab_df
            slab = of(stats.invgamma(df / 2, scale=df * prior.slab_scale**2 / 2), c2)
            sds = tau * np.sqrt(c2 * local**2 / (c2 + tau**2 * local**2))
            return of(stats.halfcauchy, local) + half_cauchy_tau + slab, sds
        case "horseshoe":
            return of(stats.halfcauchy, local) + half_cauchy_tau, tau * local
        case "horseshoe_plus":
            return sum(np.log(x * product_of_half_cauchys(x)) for x in local) + half_cauchy_tau, tau * local
        case "generalized_double_pareto":
            rates = of(stats.gamma(prior.alpha, scale=1 / prior.eta), 1 / spread)
            return of(psi, local**2) + rates, tau * local * spread
        case "dirichlet_laplace":
            return of(psi, local**2) + of(stats.gamma(prior.a, scale=2), spread), tau * local * spread
        case "inverse_gamma_gamma":
            return of(stats.betaprime(prior.a, prior.b), local**2), tau * local
        case "r2d2":
            xi, shares = (unit / tau) ** 2, 2 * (spread * tau / unit) ** 2
            density = of(psi, local**2) + of(stats.gamma(prior.a, scale=1 / xi), shares) + of(stats.gamma(prior.b), xi)
            return density, unit * np.sqrt(local**2 * shares / 2)
        case "lasso":
            penalty = (unit / tau) ** 2
            density = of(stats.expon(scale=2 / penalty), local**2 / penalty)
            return density + of(stats.gamma(prior.shape, scale=1 / prior.rate), penalty), tau * local
        case "ridge":
            return half_cauchy_tau, tau
    raise AssertionError(prior)
