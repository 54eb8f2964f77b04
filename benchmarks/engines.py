"""One adapter per engine.

An adapter compiles what it needs and returns the call to be timed. Peers run with their own default
settings, in double precision, on the textbook form of hsstan's default model.
"""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks import johndrow
from benchmarks.cases import standardise

CHAINS = 4


@dataclass(frozen=True)
class Sample:
    beta: NDArray[np.float64]  # chain, draw, term; standardised
    tau: NDArray[np.float64]  # chain, draw
    divergences: int


Sampler = Callable[[int], Sample]


def hsstan_fit(table: pd.DataFrame, method: str = "auto") -> Sampler:
    import hsstan

    data = standardise(table)
    formula = f"`{table.columns[0]}` ~ ."

    def sample(seed: int, draws: int | None = None) -> Sample:
        fit = hsstan.fit(formula, table, method=method, draws=draws, chains=CHAINS, seed=seed, progress=False)
        beta = fit.idata.posterior["beta"].values * data.x_scale / data.y_scale
        return Sample(beta, fit.idata.posterior["tau"].values, fit.diagnostics().divergences)

    sample(0, draws=10)  # compiles whichever programs this data set needs
    return sample


def textbook_stan(table: pd.DataFrame) -> Sampler:
    from cmdstanpy import CmdStanModel, disable_logging

    from hsstan.engines.cmdstan.build import STOCK, build

    data = standardise(table)
    binary = build(Path(__file__).with_name("textbook.stan").read_text(), STOCK)
    os.environ["CMDSTAN"] = str(binary.toolchain.cmdstan)
    model = CmdStanModel(exe_file=binary.path)
    n, p = data.X.shape
    inputs = {
        "n": n,
        "p": p,
        "X": data.X,
        "binary": int(data.binary),
        "y": [] if data.binary else data.y,
        "event": data.y.astype(int) if data.binary else [],
        "intercept_location": data.intercept_location,
        "global_scale": data.global_scale,
    }

    def sample(seed: int) -> Sample:
        with disable_logging():
            fit = model.sample(inputs, chains=CHAINS, parallel_chains=1, seed=seed, show_progress=False)
        beta, tau = fit.stan_variable("beta"), fit.stan_variable("tau")
        return Sample(beta.reshape(CHAINS, -1, p), tau.reshape(CHAINS, -1), int(fit.divergences.sum()))

    return sample


def pymc_nutpie(table: pd.DataFrame) -> Sampler:
    import nutpie
    import pymc as pm

    data = standardise(table)
    p = data.X.shape[1]
    with pm.Model() as model:
        sigma = 1.0 if data.binary else pm.HalfStudentT("sigma", nu=3, sigma=2.5)
        tau = pm.HalfCauchy("tau", data.global_scale * sigma)
        precision = (tau * pm.HalfCauchy("local", 1, shape=p)) ** -2 + 1 / pm.InverseGamma("slab_variance", 2, 8)
        beta = pm.Deterministic("beta", pm.Normal("z", shape=p) / pm.math.sqrt(precision))
        eta = pm.StudentT("intercept", nu=3, mu=data.intercept_location, sigma=2.5) + data.X @ beta
        if data.binary:
            pm.Bernoulli("y", logit_p=eta, observed=data.y)
        else:
            pm.Normal("y", eta, sigma, observed=data.y)
    compiled = nutpie.compile_pymc_model(model)

    def sample(seed: int) -> Sample:
        fit = nutpie.sample(compiled, chains=CHAINS, cores=1, seed=seed, progress_bar=False, save_warmup=False)
        divergences = int(fit.sample_stats["diverging"].sum())
        return Sample(fit.posterior["beta"].values, fit.posterior["tau"].values, divergences)

    return sample


def numpyro_nuts(table: pd.DataFrame) -> Sampler:
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    numpyro.enable_x64()
    data = standardise(table)
    p = data.X.shape[1]

    def model(X: jax.Array, y: jax.Array) -> None:
        sigma = 1.0 if data.binary else numpyro.sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 2.5)))
        tau = numpyro.sample("tau", dist.HalfCauchy(data.global_scale * sigma))
        local = numpyro.sample("local", dist.HalfCauchy(1).expand([p]))
        precision = (tau * local) ** -2 + 1 / numpyro.sample("slab_variance", dist.InverseGamma(2, 8))
        beta = numpyro.deterministic("beta", numpyro.sample("z", dist.Normal().expand([p])) * precision**-0.5)
        eta = numpyro.sample("intercept", dist.StudentT(3, data.intercept_location, 2.5)) + X @ beta
        numpyro.sample("y", dist.BernoulliLogits(eta) if data.binary else dist.Normal(eta, sigma), obs=y)

    def chain(key: jax.Array, X: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=1000, progress_bar=False)
        mcmc.run(key, X, y)
        draws = mcmc.get_samples()
        return draws["beta"], draws["tau"], mcmc.get_extra_fields()["diverging"]

    # Compiling the whole chain ahead keeps every trace of JAX's compiler out of the timing.
    compiled = jax.jit(chain).lower(jax.random.key(0), data.X, data.y).compile()

    def sample(seed: int) -> Sample:
        keys = jax.random.split(jax.random.key(seed), CHAINS)
        beta, tau, diverging = map(np.array, zip(*(compiled(key, data.X, data.y) for key in keys), strict=True))
        return Sample(beta, tau, int(diverging.sum()))

    return sample


def johndrow_gibbs(table: pd.DataFrame) -> Sampler:
    data = standardise(table)

    def sample(seed: int) -> Sample:
        chains = [johndrow.chain(data, np.random.default_rng([seed, chain])) for chain in range(CHAINS)]
        beta, tau = map(np.array, zip(*chains, strict=True))
        return Sample(beta, tau, 0)

    return sample


ENGINES: dict[str, Callable[[pd.DataFrame], Sampler]] = {
    "hsstan": hsstan_fit,
    "hsstan_nuts": functools.partial(hsstan_fit, method="nuts"),
    "hsstan_gibbs": functools.partial(hsstan_fit, method="gibbs"),
    "textbook": textbook_stan,
    "nutpie": pymc_nutpie,
    "numpyro": numpyro_nuts,
    "johndrow": johndrow_gibbs,
}
