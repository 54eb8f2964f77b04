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


def _model(X: Any, y: Any, batch: int, temperature: float) -> None:
    priors = {
        "local": dist.HalfCauchy(1).expand([WIDTH]).to_event(),
        "shared": dist.HalfCauchy(1e-5),
        "slab": dist.InverseGamma(2, 6),
        "first": dist.Normal().expand([X.shape[1] + 1, WIDTH]).to_event(),
        "kappa": dist.HalfCauchy(5),
        "last": dist.Normal().expand([WIDTH + 1]).to_event(),
        "sigma": dist.HalfCauchy(1),
    }
    with numpyro.handlers.scale(scale=temperature):
        own = {name: numpyro.sample(name, prior) for name, prior in priors.items()}
    with numpyro.plate("rows", len(y), subsample_size=batch) as rows:
        numpyro.sample("y", dist.Normal(_output(own, X[rows]), own["sigma"]), obs=y[rows])


def train(
    fitted: Floats, held: Floats, steps: int, rate: float, batch: int, temperature: float
) -> tuple[float, float, float]:
    """The held-out log likelihood, and the CPU seconds of compiling and of training. The response comes first.

    It starts where hsstan does, and its rate falls to zero in the same way.
    """
    centre, sd, rng, started = fitted.mean(axis=0), fitted.std(axis=0), np.random.default_rng(0), time.process_time()
    fitted, held = (fitted - centre) / sd, (held - centre) / sd
    first = {
        "local": np.ones(WIDTH),
        "shared": fitted.shape[1] ** -0.5,
        "slab": 4.0,
        "kappa": WIDTH**-0.5,
        "sigma": 0.3,
    }
    first |= {"first": rng.normal(size=(fitted.shape[1], WIDTH)), "last": rng.normal(size=WIDTH + 1)}
    guide = AutoNormal(_model, init_loc_fn=init_to_value(values=first), init_scale=0.02)
    adam = optax.adam(lambda step: rate * jnp.minimum((steps - step) / (0.3 * steps), 1), b2=0.99)
    data = {"X": jnp.asarray(fitted[:, 1:]), "y": jnp.asarray(fitted[:, 0]), "batch": batch, "temperature": temperature}
    svi = SVI(_model, guide, adam, Trace_ELBO(), **data)
    state = svi.init(jax.random.key(0))
    run = (
        jax.jit(lambda state: jax.lax.scan(lambda own, _: svi.update(own), state, length=steps)[0])
        .lower(state)
        .compile()
    )
    compiled = time.process_time()
    state = jax.block_until_ready(run(state))
    trained = time.process_time()
    draws = guide.sample_posterior(jax.random.key(1), svi.get_params(state), sample_shape=(2000,))
    means = jax.vmap(lambda own: _output(own, held[:, 1:]))({name: draws[name] for name in first})
    logs = stats.norm.logpdf(held[:, 0], means, draws["sigma"][:, None])
    return (
        float(np.mean(special.logsumexp(logs, axis=0) - np.log(len(logs) * sd[0]))),
        compiled - started,
        trained - compiled,
    )
