"""One adapter per engine.

An adapter compiles what it needs and returns the call to be timed. Peers run with their own default
settings, in double precision, on the textbook form of hsstan's default model.
"""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks import johndrow
from benchmarks.standardised import QUANTILE, Standardised

CHAINS = 4
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Sample:
    beta: NDArray[np.float64]  # chain, draw, term; standardised
    tau: NDArray[np.float64]  # chain, draw
    divergences: int


Sampler = Callable[[int], Sample]


def hsstan_fit(data: Standardised, method: str = "auto") -> Sampler:
    import hsstan

    special = {"logit": "bernoulli", "probit": hsstan.Bernoulli(link="probit"), "quantile": hsstan.Quantile(QUANTILE)}
    options = {"family": special.get(data.family, data.family), "method": method, "chains": CHAINS, "progress": False}

    def sample(seed: int, draws: int | None = None) -> Sample:
        fit = hsstan.fit(data.formula, data.table, draws=draws, seed=seed, **options)
        beta = fit.idata.posterior["beta"].transpose(..., "term").values * data.x_scale / data.y_scale
        return Sample(
            beta.reshape(*beta.shape[:2], -1), fit.idata.posterior["tau"].values, fit.diagnostics().divergences
        )

    sample(0, draws=10)  # compiles whichever programs this data set needs
    return sample


def _stock_stan(code: str, inputs: dict[str, Any], beta: str, tau: str) -> Sampler:
    """``beta`` and ``tau`` are patterns for the names of those variables. Of several scales, the first counts."""
    from cmdstanpy import CmdStanModel, disable_logging

    from hsstan.engines.cmdstan.build import STOCK, build

    binary = build(code, STOCK)
    os.environ["CMDSTAN"] = str(binary.toolchain.cmdstan)
    model = CmdStanModel(exe_file=binary.path)

    def sample(seed: int) -> Sample:
        with disable_logging():
            fit = model.sample(inputs, chains=CHAINS, parallel_chains=1, seed=seed, show_progress=False)
        draws, names = fit.draws().swapaxes(0, 1), pd.Index(fit.column_names)
        betas, taus = (draws[..., names.str.fullmatch(pattern)] for pattern in (beta, tau))
        return Sample(betas, taus[..., 0], int(fit.divergences.sum()))

    return sample


def textbook_stan(data: Standardised) -> Sampler:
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
    return _stock_stan((_HERE / "textbook.stan").read_text(), inputs, r"beta\[.*", "tau")


def brms_stan(data: Standardised) -> Sampler:
    """The program and data that brms makes, run by CmdStan as its cmdstanr backend does. R's time is not counted."""
    from benchmarks.brms_models import write_model

    return _stock_stan(*write_model(data), r"b(_mu\w+)?\[.*", r"hs_global\w*")


def pymc_nutpie(data: Standardised) -> Sampler:
    import nutpie

    from benchmarks.pymc_models import build_model

    compiled = nutpie.compile_pymc_model(build_model(data))

    def sample(seed: int) -> Sample:
        fit = nutpie.sample(compiled, chains=CHAINS, cores=1, seed=seed, progress_bar=False, save_warmup=False)
        beta, divergences = fit.posterior["beta"].values, int(fit.sample_stats["diverging"].sum())
        return Sample(beta.reshape(*beta.shape[:2], -1), fit.posterior["tau"].values, divergences)

    return sample


def numpyro_nuts(data: Standardised) -> Sampler:
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    numpyro.enable_x64()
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


def johndrow_gibbs(data: Standardised) -> Sampler:
    def sample(seed: int) -> Sample:
        chains = [johndrow.chain(data, np.random.default_rng([seed, chain])) for chain in range(CHAINS)]
        beta, tau = map(np.array, zip(*chains, strict=True))
        return Sample(beta, tau, 0)

    return sample


ENGINES: dict[str, Callable[[Standardised], Sampler]] = {
    "hsstan": hsstan_fit,
    "hsstan_nuts": functools.partial(hsstan_fit, method="nuts"),
    "hsstan_gibbs": functools.partial(hsstan_fit, method="gibbs"),
    "textbook": textbook_stan,
    "nutpie": pymc_nutpie,
    "brms": brms_stan,
    "numpyro": numpyro_nuts,
    "johndrow": johndrow_gibbs,
}
