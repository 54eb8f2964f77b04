"""Draws of a trained network's output, and the tables made from them."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from scipy import special

from hsstan.arrays import Floats, Ints
from hsstan.deep.members import count_members, count_weights, member
from hsstan.deep.network import Network
from hsstan.deep.noise import Noise, needed_by
from hsstan.deep.padding import padded
from hsstan.deep.scales import Params
from hsstan.errors import check_choice, check_level
from hsstan.families import Family, Parameters
from hsstan.results.prediction import KINDS
from hsstan.results.summary import interval

_BLOCK = 128  # rows
_FEWEST_DRAWS, _MOST_DRAWS, _WORK = 100, 2000, 2e7


class Drawn(NamedTuple):
    """For a block of rows."""

    rows: slice
    eta: Floats  # by draw, row and any class
    parameters: Parameters


def variational_draws(network: Network, params: Params, X: Floats, subjects: Ints, seed: int) -> Iterator[Drawn]:
    """On the standardised scale. A large network has fewer."""
    members, rng = count_members(params), np.random.default_rng(seed)
    count = math.ceil(np.clip(_WORK / sum(count_weights(params)), _FEWEST_DRAWS, _MOST_DRAWS) / members)
    first = jax.device_put(member(params, 0))
    needed = needed_by(lambda noise: network(first, jnp.zeros((1, X.shape[1])), jnp.zeros(1, int), noise), 1)
    normals, own = jax.device_put(rng.standard_normal((members, count, needed), np.float32)), params["sigma"]["own"]
    sigma = np.exp(rng.normal(own["mean"], np.exp(own["log_sd"]), (members, count)).ravel() / 2)
    for rows, block in padded((X, subjects), _BLOCK):
        eta = np.asarray(_outputs(network, params, normals, *block), float).reshape(len(sigma), _BLOCK, -1)
        yield Drawn(rows, eta[:, : rows.stop - rows.start], {"sigma": sigma})


@functools.partial(jax.jit, static_argnums=0)
def _outputs(network: Network, members: Params, normals: Array, X: Array, subjects: Array) -> Array:
    def one(given: tuple[Params, Array]) -> Array:
        return jax.lax.map(lambda own: network(given[0], X, subjects, Noise(own)), given[1])

    return jax.lax.map(one, (members, normals))


def table(family: Family, draws: Iterator[Drawn], index: pd.Index, kind: str, level: float, seed: int) -> pd.DataFrame:
    check_choice("kind", kind, KINDS)
    check_level(level)
    columns, rng = list(family.predictors or ("mean", "lower", "upper")), np.random.default_rng(seed)
    values = np.empty((len(index), len(columns)))
    for rows, eta, parameters in draws:
        expected = eta if kind == "link" else family.mean(eta, parameters)
        if family.predictors:
            values[rows] = expected.mean(axis=0)
            continue
        spread = family.draw(rng, eta, parameters) if kind == "response" else expected
        values[rows] = np.column_stack([expected.mean(axis=0), *interval(spread, level, discrete=kind == "response")])
    return pd.DataFrame(values, index, columns)


def log_density(family: Family, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
    """The densities are averaged over the draws, and not their logs."""
    return special.logsumexp(family.log_likelihood(y, eta, parameters), axis=0) - math.log(len(eta))
