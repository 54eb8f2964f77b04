"""The horseshoe network as a NumPyro user would train it, with an automatic normal guide."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import optax
from numpyro import distributions as dist
from numpyro.infer import SVI, Trace_ELBO, init_to_value
from numpyro.infer.autoguide import AutoNormal
from scipy import special, stats

from hsstan.arrays import Floats

WIDTH = 50


def _output(own: dict[str, Any], X: Any) -> Any:
    scales = ((own["local"] * own["shared"]) ** -2 + 1 / own["slab"]) ** -0.5
    hidden = jax.nn.relu(scales * (X @ own["first"][:-1] + own["first"][-1]))
    return own["kappa"] * (hidden @ own["last"][:-1] + own["last"][-1])


def _model(X: Any, y: Any, batch: int) -> None:
    priors = {
        "local": dist.HalfCauchy(1).expand([WIDTH]).to_event(),
        "shared": dist.HalfCauchy(1e-5),
        "slab": dist.InverseGamma(2, 6),
        "first": dist.Normal().expand([X.shape[1] + 1, WIDTH]).to_event(),
        "kappa": dist.HalfCauchy(5),
        "last": dist.Normal().expand([WIDTH + 1]).to_event(),
        "sigma": dist.HalfCauchy(1),
    }
    own = {name: numpyro.sample(name, prior) for name, prior in priors.items()}
    with numpyro.plate("rows", len(y), subsample_size=batch) as rows:
        numpyro.sample("y", dist.Normal(_output(own, X[rows]), own["sigma"]), obs=y[rows])


class Trainer:
    """It starts where hsstan does, clips its gradient, and lets its rate fall to zero in the same way."""

    def __init__(self, fitted: Floats, held: Floats, batch: int) -> None:
        """The response is the first column."""
        started, rng = time.process_time(), np.random.default_rng(0)
        centre, self.sd = fitted.mean(axis=0), fitted.std(axis=0)
        fitted, self.held, (n, rows) = (fitted - centre) / self.sd, (held - centre) / self.sd, fitted.shape
        first = {"local": np.ones(WIDTH), "shared": rows**-0.5, "slab": 4.0, "kappa": WIDTH**-0.5, "sigma": 0.3}
        first |= {"first": rng.normal(size=(rows, WIDTH)), "last": rng.normal(size=WIDTH + 1)}
        self.guide = AutoNormal(_model, init_loc_fn=init_to_value(values=first), init_scale=0.02)
        data = {"X": jnp.asarray(fitted[:, 1:]), "y": jnp.asarray(fitted[:, 0]), "batch": batch}

        def svi(steps: Any, rate: Any) -> SVI:
            adam = optax.adam(lambda step: rate * jnp.minimum((steps - step) / (0.3 * steps), 1), b2=0.99)
            clipped = optax.chain(optax.clip_by_global_norm(10.0 * n), adam)
            return SVI(_model, self.guide, clipped, Trace_ELBO(), **data)

        initial = svi(1, 0.01)
        state = initial.init(jax.random.key(0))

        def run(steps: Any, rate: Any) -> Any:
            own = svi(steps, rate)
            own.constrain_fn = initial.constrain_fn
            return own.get_params(jax.lax.fori_loop(0, steps, lambda _, state: own.update(state)[0], state))

        self.run = jax.jit(run).lower(1, 0.01).compile()
        self.compiling = time.process_time() - started

    def train(self, steps: int, rate: float) -> tuple[float, float]:
        """The held-out log likelihood, which is NaN if training overflowed, and the CPU seconds."""
        started = time.process_time()
        params = jax.block_until_ready(self.run(steps, rate))
        seconds = time.process_time() - started
        if not all(np.isfinite(own).all() for own in params.values()):
            return np.nan, seconds
        draws = self.guide.sample_posterior(jax.random.key(1), params, sample_shape=(2000,))
        means = jax.vmap(lambda own: _output(own, self.held[:, 1:]))(draws)
        logs = stats.norm.logpdf(self.held[:, 0], means, draws["sigma"][:, None])
        return float(np.mean(special.logsumexp(logs, axis=0) - np.log(len(logs) * self.sd[0]))), seconds
