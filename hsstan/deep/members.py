"""The networks of a mixture have one shape, so their parameters are kept as one tree with a first axis for them."""

import math

import jax
import numpy as np

from hsstan.deep.scales import Params


def count_members(params: Params) -> int:
    return len(params["location"])


def member(params: Params, number: int) -> Params:
    return jax.tree.map(lambda values: values[number], params)


def unstacked(params: Params) -> list[Params]:
    return [member(params, number) for number in range(count_members(params))]


def stacked(members: list[Params]) -> Params:
    return jax.tree.map(lambda *values: np.stack(values), *members)


def count_weights(params: Params) -> list[int]:
    """Of each layer of one member, with its biases."""
    return [math.prod(layer["mean"].shape[1:]) for layer in params["layers"]]
