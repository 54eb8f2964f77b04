"""The time series model written out densely with SciPy alone, and draws from its prior."""

import numpy as np
from scipy import special, stats

from hsstan.engines.series.problem import Hierarchy, Series, Space

# order, moving columns, constant columns, prior, volatility
MODELS = {
    "spikes": (0, 1, 0, "static", False),
    "steps": (1, 1, 0, "dynamic", False),
    "curves": (2, 1, 0, "dynamic", True),
    "effects": (1, 2, 4, "dynamic", False),
    "walks": (1, 2, 1, "gamma", False),
}


def series_of(rng, name, T=9):
    """Times are uneven, and some have two rows or none."""
    order, p, q, prior, volatile = MODELS[name]
    counts, m = np.resize([1, 1, 2, 1, 0, 1], T), 2 if order == 2 else p + q
    X = np.eye(m)[[0] * counts.sum()] if p == 1 else rng.normal(size=(counts.sum(), m))
    loadings = np.eye(m)[-1:] if p == 1 else np.eye(p, m) + 0.3 * np.eye(p, m, 1) * (np.arange(m) < p)
    gaps = rng.uniform(0.5, 2, T) if order else np.ones(T)
    space = Space(
        X, rng.normal(size=len(X)), np.append(0, counts.cumsum()), gaps, loadings, float(order > 0), order == 2
    )
    constants = np.array([30.0, 20.0] if prior == "gamma" else [6.0, 3.0])
    flags = p > 1, prior == "gamma", prior == "dynamic", volatile
    return Series(
        space, Hierarchy(p, np.arange(1, m * (p > 1)), np.full(m, 1.5), *flags, constants, np.array([-3.0, -1.0]), 0.7)
    )


def pieces(series, theta):
    return {name: theta[part] for name, part in series.pieces.items()}


def first_variances(series, theta):
    variances = series.hierarchy.variances.copy()
    variances[series.hierarchy.shrunk] = np.exp(pieces(series, theta)["initial"])
    return variances


def state_root(series, theta, H):
    """The states, with the axes (time, entry), as a linear function of independent standard normals."""
    space, (p, m) = series.space, series.space.loadings.shape
    root, roots = np.eye(m, m + p * len(space.gaps)) * np.sqrt(first_variances(series, theta))[:, None], []
    for t, gap in enumerate(space.gaps):
        root = space.keep * root
        root[:, m + p * t : m + p * (t + 1)] = space.loadings.T * np.sqrt(gap * np.exp(H[:-1, t]))
        roots.append(root := (np.eye(m) + space.drift * gap * np.eye(m, k=1)) @ root)
    return np.array(roots)


def times_of(series):
    return np.arange(series.n_times).repeat(np.diff(series.space.starts))


def row_moments(series, theta, H):
    """The covariance of y, and the root of its signal."""
    signal = np.einsum("ik,ikz->iz", series.space.X, state_root(series, theta, H)[times_of(series)])
    return signal @ signal.T + np.diag(np.exp(H[-1, times_of(series)])), signal


def log_variances(series, theta, eta, epsilon):
    own, T, p = pieces(series, theta), series.n_times, series.hierarchy.p
    H, phi = np.zeros((p + 1, T)), np.zeros(p + 1)
    H[: len(eta) // T] = eta.reshape(-1, T)
    phi[: len(own["persistence"])] = 2 * special.expit(own["persistence"]) - 1
    if len(epsilon):
        phi[-1] = 2 * special.expit(own["volatility"][0]) - 1
        H[-1] = np.exp(own["volatility"][1]) * epsilon / np.append(np.sqrt(1 - phi[-1] ** 2), np.ones(T - 1))
    for t in range(1, T):
        H[:, t] += phi * H[:, t - 1]
    return H + theta[: p + 1, None]


def _logged(law, x, power=1.0):
    """The density of x, where exp(x / power) has this law."""
    return np.sum(law.logpdf(np.exp(x / power)) + x / power)


def _logit(a, b, x):
    return np.sum(stats.beta(a, b).logpdf(special.expit(x)) + special.log_expit(x) + special.log_expit(-x))


def log_prior(series, theta):
    own, prior = pieces(series, theta), series.hierarchy
    (noise,), shared = own["noise"], own["shared"]
    total = _logged(stats.t(3, scale=prior.sigma_scale), noise, 2) - 1e-6 * np.exp(-noise)
    total += _logit(*prior.constants, own["persistence"])
    if prior.volatile:
        total += _logit(20, 1.5, own["volatility"][0]) + _logged(stats.halfnorm, own["volatility"][1])
    if not prior.gamma:
        centres = [*shared] or [noise + prior.log_units[0]]
        gaps = (
            own["level"] - centres[0],
            own["initial"] - centres[-1],
            shared - (noise + prior.log_units)[: len(shared)],
        )
        return total + _logged(stats.halfcauchy, np.concatenate(gaps), 2)
    a, kappa = np.exp(own["shape"]), 2 * np.exp(-shared)
    total += _logged(stats.gamma(0.001, scale=1000), np.log(kappa)) + _logged(
        stats.chi2(1), own["level"] - own["inner"]
    )
    total += _logged(stats.gamma(prior.constants[0], scale=1 / prior.constants[1]), own["shape"])
    return total + sum(
        _logged(stats.gamma(a[k], scale=2 / (a[k] * kappa[k])), own[name])
        for k, name in ((0, "inner"), (-1, "initial"))
    )


def log_posterior(series, theta, eta, epsilon):
    covariance = row_moments(series, theta, log_variances(series, theta, eta, epsilon))[0]
    innovations = _logged(stats.halfcauchy, eta, 2) + stats.norm.logpdf(epsilon).sum()
    return log_prior(series, theta) + innovations + stats.multivariate_normal(cov=covariance).logpdf(series.space.y)


def simulate(rng, series):
    """theta, the log variances and the states from the prior, and the series with a y from those.

    A fit can only be calibrated on data of a size that standardising would give, so others are drawn again. That
    depends on y alone, and so leaves each posterior as it is.
    """
    prior, T, p = series.hierarchy, series.n_times, series.hierarchy.p
    sizes = {name: part.stop - part.start for name, part in series.pieces.items()}

    def z(name):
        return np.log(rng.standard_cauchy(sizes.get(name, name)) ** 2)

    while True:
        own = {"noise": np.log((prior.sigma_scale * rng.standard_t(3, 1)) ** 2), "shape": [], "inner": []}
        own["persistence"] = special.logit(rng.beta(*prior.constants, sizes["persistence"]))
        own["volatility"] = [special.logit(rng.beta(20, 1.5)), np.log(abs(rng.normal()))][: sizes["volatility"]]
        if prior.gamma:
            a = rng.gamma(prior.constants[0], 1 / prior.constants[1], 2)
            # log kappa is nearly flat. Below this range, y would be too large anyway.
            grid = np.linspace(-20, 12, 2001)
            logs = rng.choice(grid, 2, p=special.softmax(1e-3 * (grid - np.exp(grid))))
            own |= {"shared": np.log(2) - logs, "shape": np.log(a)}
            own["inner"], own["initial"] = (
                own["shared"][k] + np.log(rng.gamma(a[k], 1 / a[k], sizes[name]))
                for k, name in enumerate(("inner", "initial"))
            )
            own["level"] = own["inner"] + np.log(rng.chisquare(1, p))
        else:
            own["shared"] = (own["noise"] + prior.log_units)[: sizes["shared"]] + z("shared")
            centres = [*own["shared"]] or own["noise"] + prior.log_units[0]
            own["level"], own["initial"] = centres[0] + z("level"), centres[-1] + z("initial")
        theta = np.concatenate([own[name] for name in sizes])
        H = log_variances(series, theta, z(p * T * (not prior.gamma)), rng.normal(size=T * prior.volatile))
        root = state_root(series, theta, H.clip(max=100))
        states, times = root @ rng.normal(size=root.shape[2]), times_of(series)
        y = rng.normal(np.vecdot(series.space.X, states[times]), np.exp(H[-1, times] / 2))
        if np.abs(y).max() < 30 and np.exp(-1e-6 * np.exp(-own["noise"][0])) > rng.random():
            return theta, H, states, Series(series.space._replace(y=y), prior)
