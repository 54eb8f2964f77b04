"""One simulated study for each family. The slopes of a, b and c are 0.3, -0.6 and 0."""

import numpy as np
import pandas as pd
from scipy import special

import hsstan
from tests.support import fit

N = 1500
LEFT = {"binomial": "Trials(y, total)", "weibull": "Surv(y, event)", "cox": "Surv(y, event)"}
OPTIONS = {"quantile": hsstan.Quantile(0.8), "probit": hsstan.Bernoulli(link="probit")}
NAMES = ["student_t", "quantile", "probit", "binomial", "poisson", "negative_binomial", "gamma"]
NAMES += ["ordinal", "categorical", "weibull", "cox"]


def study(name, n=N):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"a": rng.normal(5, 2, n), "b": rng.integers(2, size=n), "c": rng.normal(size=n)})
    eta = (0.3 * (data.a - 5) - 0.6 * data.b).to_numpy()
    total, censored, unit = rng.integers(8, size=n), rng.uniform(0, 300, n), rng.exponential(size=n) * np.exp(-eta)
    # Cox's hazard falls and then rises, as no Weibull's does.
    time = 100 * unit ** (1 / 1.5) if name == "weibull" else np.minimum(150 * unit**2, 120 * unit**0.4)
    columns = {
        "student_t": {"y": 10 + eta + rng.standard_t(3, n)},
        "quantile": {"y": eta + rng.gamma(2, size=n)},
        "probit": {"y": 1 * (rng.normal(eta) > 0)},
        "binomial": {"y": rng.binomial(total, special.expit(eta)), "total": total},
        "poisson": {"y": rng.poisson(np.exp(eta))},
        "negative_binomial": {"y": rng.poisson(np.exp(1 + eta) * rng.gamma(2, 0.5, n))},
        "gamma": {"y": 1000 * np.exp(eta) * rng.gamma(3, size=n)},
        "ordinal": {"y": 2 + np.digitize(rng.logistic(eta), [-2, 0, 0.5])},
        "categorical": {"y": np.array(list("uvw"))[rng.gumbel(np.c_[0 * eta, eta, -data.b]).argmax(axis=1)]},
    }
    return data.assign(**columns.get(name, {"y": np.minimum(time, censored), "event": 1 * (time < censored)}))


def fit_study(name, data, right="free(a + b + c)", **options):
    return fit(f"{LEFT.get(name, 'y')} ~ {right}", data, family=OPTIONS.get(name, name), **options)
