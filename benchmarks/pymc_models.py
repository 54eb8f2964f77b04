"""The default model in PyMC, in its textbook form."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import interpolate

from benchmarks.standardised import QUANTILE, Standardised


def build_model(data: Standardised) -> pm.Model:
    classes = (int(data.y.max()) + 1,) if data.family == "categorical" else ()
    shape = (data.X.shape[1], *classes)
    with pm.Model() as model:
        has_sigma = data.family in ("gaussian", "student_t", "quantile")
        sigma = pm.HalfStudentT("sigma", nu=3, sigma=2.5) if has_sigma else 1.0
        tau = pm.HalfCauchy("tau", data.global_scale * sigma)
        precision = (tau * pm.HalfCauchy("local", 1, shape=shape)) ** -2 + 1 / pm.InverseGamma("slab_variance", 2, 8)
        eta = data.X @ pm.Deterministic("beta", pm.Normal("z", shape=shape) / pm.math.sqrt(precision))
        if data.family != "ordinal":
            eta += pm.StudentT("intercept", nu=3, mu=data.intercept_location, sigma=2.5, shape=classes)
        if data.offset is not None:
            eta += data.offset
        if data.group is not None:
            effects = pm.HalfStudentT("sd", nu=3, sigma=2.5) * pm.Normal("effects", shape=len(set(data.group)))
            eta += effects[data.group]
        _observe(data, eta, sigma)
    return model


def _observe(data: Standardised, eta: pt.TensorVariable, sigma: pt.TensorVariable | float) -> None:
    y = data.y
    if data.family in ("negative_binomial", "gamma", "weibull"):
        shape = pm.InverseGamma("shape", 0.4, 0.3)
    match data.family:
        case "gaussian":
            pm.Normal("y", eta, sigma, observed=y)
        case "student_t":
            pm.StudentT("y", nu=1 + pm.Gamma("nu", 2, 0.1), mu=eta, sigma=sigma, observed=y)
        case "quantile":
            pm.AsymmetricLaplace("y", mu=eta, b=(QUANTILE * (1 - QUANTILE)) ** 0.5 / sigma, q=QUANTILE, observed=y)
        case "logit":
            pm.Bernoulli("y", logit_p=eta, observed=y)
        case "probit":
            pm.Bernoulli("y", p=pm.math.invprobit(eta), observed=y)
        case "binomial":
            pm.Binomial("y", data.second.astype(int), logit_p=eta, observed=y)
        case "poisson":
            pm.Poisson("y", pt.exp(eta), observed=y)
        case "negative_binomial":
            pm.NegativeBinomial("y", mu=pt.exp(eta), alpha=shape, observed=y)
        case "gamma":
            pm.Gamma("y", alpha=shape, beta=shape * pt.exp(-eta), observed=y)
        case "ordinal":
            start, ordered = np.linspace(-2, 2, int(y.max())), pm.distributions.transforms.ordered
            cuts = pm.StudentT("cuts", nu=3, sigma=2.5, shape=len(start), transform=ordered, initval=start)
            pm.OrderedLogistic("y", eta, cuts, compute_p=False, observed=y.astype(int))
        case "categorical":
            pm.Categorical("y", logit_p=eta, observed=y.astype(int))
        case "weibull":
            log_cumulative = eta + shape * np.log(y)
            pm.Potential("y", data.second * (log_cumulative + pt.log(shape)) - pt.exp(log_cumulative))
        case "cox":
            # PyMC has no such family, so it gets the one of brms: five cubic M-splines.
            knots = np.repeat([0, np.median(y), y.max() * 1.0001], [4, 1, 4])
            basis = interpolate.BSpline(knots, np.diag(4 / (knots[4:] - knots[:-4])), 3)
            shares = pm.Dirichlet("shares", np.ones(5))
            cumulative = basis.antiderivative()(y) @ shares
            pm.Potential("y", data.second * (eta + pt.log(basis(y) @ shares)) - pt.exp(eta) * cumulative)
