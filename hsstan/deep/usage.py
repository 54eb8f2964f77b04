"""Measure what each layer's inputs do, on the training rows and with every weight at its centre."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hsstan.arrays import Floats
from hsstan.deep.members import stacked, unstacked
from hsstan.deep.network import Network, Rows
from hsstan.deep.noise import Noise
from hsstan.deep.scales import Params
from hsstan.families import Family

_WIDEST = 1024
_LEAST_INFORMATION = 0.002  # rows that are fitted perfectly would allow any change


def with_usage(network: Network, family: Family, params: Params, rows: Rows, rng: np.random.Generator) -> Params:
    """Adds ``noise``, the change in the linear predictor that a typical row could just detect. Each layer gets:

    - its inputs' ``average``;
    - their ``effect``, the rms change in the linear predictor, to first order, if one is held there;
    - their ``covariance``, where they are the units of a dense layer.

    Rows count by their information, so those near a boundary between classes count most.
    """
    X, y, members = np.asarray(rows.X), np.asarray(rows.y), []
    # Random signs give the sum of squares over the classes in one backward pass.
    signs = rng.choice(np.array([-1, 1], X.dtype), (len(X), family.n_predictors))
    for own in unstacked(params):
        values, slopes, eta = jax.device_get(_passes(network, own, X, signs))
        eta = (eta if family.predictors else eta[:, 0]).astype(float)
        sigma = float(np.exp(own["sigma"]["own"]["mean"][0] / 2))
        curvatures = family.derivatives(y, eta, {"sigma": sigma})[1]
        information = curvatures.reshape(len(y), -1).mean(axis=1) + _LEAST_INFORMATION
        layers, shares = [], information / information.sum()
        for depth, (kind, layer) in enumerate(zip(network.layers, own["layers"], strict=True)):
            count = len(layer["mean"][:-1]) // kind.area
            layers.append(layer | _usage(values[depth], slopes[depth], shares, count, hidden=depth > 0))
        members.append(own | {"layers": layers, "noise": information.mean() ** -0.5})
    return stacked(members)


def _usage(values: np.ndarray, slopes: np.ndarray, shares: Floats, count: int, *, hidden: bool) -> Params:
    by_place = values.reshape(len(values), -1, count)
    average = shares @ by_place.mean(axis=1)
    centred = by_place - average
    found = {
        "average": average,
        "effect": np.sqrt(shares @ np.sum(slopes.reshape(centred.shape) * centred, axis=1) ** 2),
    }
    if hidden and values.ndim == 2 and count <= _WIDEST:
        found["covariance"] = centred[:, 0].T * shares @ centred[:, 0]
    return found


@functools.partial(jax.jit, static_argnums=0)
def _passes(network: Network, params: Params, X: Array, signs: Array) -> tuple[list[Array], list[Array], Array]:
    """What each layer is given, the slopes of the signed outputs in those, and the outputs."""
    given, slopes = network.activations(params, X, Noise()), [signs]
    for layer, own, values in reversed(list(zip(network.layers, params["layers"], given, strict=True))):
        finish = layer.activate if len(slopes) > 1 else jnp.asarray
        slopes += jax.vjp(lambda a: finish(layer(own, a, Noise())), values)[1](slopes[-1])  # noqa: B023
    return given, slopes[:0:-1], network.layers[-1](params["layers"][-1], given[-1], Noise()) + params["location"]
